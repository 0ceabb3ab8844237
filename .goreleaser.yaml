version: 2
project_name: mcpverify
builds:
  - main: ./cmd/mcpverify
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]   # Go itself stamps the version, from the tag
    targets: [linux_amd64, linux_arm64, darwin_arm64, windows_amd64]
archives:
  - files: [LICENSE, README.md, suite.schema.json, docs/*]
    format_overrides:
      - goos: windows
        formats: [zip]
checksum:
  name_template: checksums.txt
release:
  github: {owner: mcpverify, name: mcpverify}
changelog:
  disable: true
