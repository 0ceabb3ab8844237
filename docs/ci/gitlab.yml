# For .gitlab-ci.yml. Add a pipeline schedule, and set the suite's variables, such as AUDIT_DSN,
# as masked CI/CD variables. MCPVERIFY_GIT is the URL of this repository, or of your mirror of it.
mcp-audit-trail:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  resource_group: mcpverify   # two runs at once would see each other's rows
  variables:
    GIT_DEPTH: 0   # a scan step searches all history
  script:
    - tools=$(mktemp -d)
    - git clone --depth 1 "$MCPVERIFY_GIT" "$tools/source"
    - go build -C "$tools/source" -o "$tools/mcpverify" ./cmd/mcpverify
    - '"$tools/mcpverify" run suite.yaml --label "commit=$CI_COMMIT_SHA"'
  artifacts:
    when: always
    access: developer   # the folder holds real audit rows
    paths: [mcpverify-run]
    reports: {junit: mcpverify-run/junit.xml}
