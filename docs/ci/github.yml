name: MCP audit trail
on:
  schedule: [cron: "0 18 * * *"]
  workflow_dispatch:
permissions: {contents: read}
concurrency: mcpverify   # two runs at once would see each other's rows
jobs:
  verify:
    runs-on: ubuntu-latest   # it must be able to reach the backend and the database
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}   # a scan step searches all history
      - uses: mcpverify/mcpverify@main
        with: {suite: suite.yaml}
        env:
          ADMIN_TOKEN: ${{ secrets.ADMIN_TOKEN }}
          AUDIT_DSN: ${{ secrets.AUDIT_DSN }}
