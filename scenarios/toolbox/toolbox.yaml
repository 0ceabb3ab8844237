# MCP Toolbox for Databases, with its OpenTelemetry spans as the audit trail. Nothing in them names the caller.
version: 1
name: toolbox

services:
  toolbox:
    command: [./start, "${services.toolbox.port}", "${audit.url}"]
    ready: tcp://127.0.0.1:${services.toolbox.port}

server:
  url: ${services.toolbox.url}/mcp

audit:
  otlp: {}
  settle: 6s
  columns: {user_id: null, email: null}

scenarios:
  - name: everything is traced
    steps:
      - explore: {}
