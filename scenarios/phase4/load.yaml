# The reference system under load, through a crash and a revocation. Its HTTP
# server passes X-Request-Id on to the audit log, so every call is accounted for.
version: 1
name: security-center under load

x-reference: &reference ${env.MCP_COMMAND}

services:
  backend:
    command: [*reference, reference, backend, --listen, "127.0.0.1:${services.backend.port}", "${env.REFERENCE_ARGS.split(' ')}"]
    env: {DSN: "${env.AUDIT_DSN}", TABLE_PREFIX: "${env.TABLE_PREFIX}", ADMIN_TOKEN: "${env.ADMIN_TOKEN}"}
    ready: ${services.backend.url}/healthz
  mcp:
    command: [*reference, reference, mcp, --listen, "127.0.0.1:${services.mcp.port}"]
    env: {SECURITY_CENTER_BASE_URL: "${services.backend.url}"}
    ready: tcp://127.0.0.1:${services.mcp.port}

server:
  url: ${services.mcp.url}/mcp
  headers: {X-API-Key: "${identity.key}", X-Request-Id: "${call.id}"}

identities:
  alice:
    owner: {id: 1, email: alice@example.test}
  bob:
    owner: {id: 2, email: bob@example.test}

keys:
  issue:
    http:
      url: ${services.backend.url}/api/v1/api-keys
      headers: &admin {Authorization: "Bearer ${env.ADMIN_TOKEN}"}
      body: {user_id: "${identity.owner.id}"}
    save: {key: data.key, key_id: data.id}
  revoke:
    http: {method: DELETE, url: "${services.backend.url}/api/v1/api-keys/${identity.key_id}", headers: *admin}

audit:
  dsn: ${env.AUDIT_DSN}
  from: ${env.AUDIT_TABLE}
  timezone: UTC
  settle: ${env.?LOAD_SETTLE.orValue('2s')}
  columns:
    key_id: metadata.agent_id
    marker: ${env.?AUDIT_MARKER.orValue('metadata.request_id')}   # empty: match by key
    outcome: metadata.success
  rows: {get_vulnerability: 3}

scenarios:
  - name: a crash and a revocation under load
    name_zh: 负载下的崩溃与吊销
    steps:
      - load:
          as: [alice, bob]
          sessions: ${env.?LOAD_SESSIONS.orValue(8)}
          calls: ${env.?LOAD_CALLS.orValue(3000)}
          mix:
            - {call: search_assets, args: {q: web}, weight: 12, expect: [data.total == 2]}
            - {call: list_ports, weight: 7}
            - {call: get_vulnerability, args: {public_id: VUL-0001}}
            - {call: get_asset, args: {ip: 192.0.2.255}, outcome: error}
          during:
            - {at: 50%, restart: backend}
            - {at: 90%, revoke: bob}

  - name: what the period's rows say
    name_zh: 这段时间的记录说明了什么
    steps:
      - sweep:
          since: 1h
          users: SELECT id, email FROM ${env.TABLE_PREFIX}users
          owners: SELECT id, user_id FROM ${env.TABLE_PREFIX}api_keys
          revoked: SELECT id, revoked_at FROM ${env.TABLE_PREFIX}api_keys
          patterns: ['sc_[a-z0-9]{20,}']
