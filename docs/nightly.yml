# Copy to .github/workflows/ in the repository that holds your server and its suite.
name: MCP audit trail

on:
  schedule:
    - cron: "0 18 * * *"
  workflow_dispatch:

permissions:
  contents: read
  checks: write

# Two runs at once would see each other's rows.
concurrency: mcpverify

jobs:
  verify:
    runs-on: ubuntu-latest # it must be able to reach the backend and the database
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a scan step searches all history
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - run: go install github.com/mcpverify/mcpverify/cmd/mcpverify@latest

      # Build or download your MCP server here.

      - run: mcpverify run suite.yaml --out mcpverify-run
        env:
          BASE_URL: ${{ vars.BASE_URL }}
          ADMIN_TOKEN: ${{ secrets.ADMIN_TOKEN }}
          AUDIT_DSN: ${{ secrets.AUDIT_DSN }}

      - name: Show the sign-off
        if: ${{ !cancelled() }}
        run: cat mcpverify-run/signoff.md >> "$GITHUB_STEP_SUMMARY"
      - name: Publish the JUnit
        if: ${{ !cancelled() }}
        uses: mikepenz/action-junit-report@v5
        with:
          report_paths: mcpverify-run/junit.xml
      - name: Keep the evidence # it holds real audit rows, so use a private repository
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: mcpverify-run
          path: mcpverify-run
