version: "2"
linters:
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, rowserrcheck, sqlclosecheck, unconvert, unparam]
  settings:
    depguard:
      rules:
        no-verdict-rests-on-a-name:
          files: ["**/verifier/internal/judge/**", "**/verifier/internal/trail/**", "**/verifier/internal/run/pace/**"]
          deny:
            - pkg: github.com/mcpverify/mcpverify/internal/vocabulary
              desc: a name may suggest a line, fill a read's arguments or mark a secret, and never excuses a row or fails a run
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
