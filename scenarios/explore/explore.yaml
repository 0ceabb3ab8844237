# The reference system in full, with no call scripted but one probe.
version: 1
name: security-center, explored

services:
  backend:
    command: ["${env.MCP_COMMAND}", reference, backend, --listen, "127.0.0.1:${services.backend.port}", "${env.REFERENCE_ARGS}"]
    env: {DSN: "${env.AUDIT_DSN}", TABLE_PREFIX: "${env.TABLE_PREFIX}", ADMIN_TOKEN: "${env.ADMIN_TOKEN}"}
    ready: ${services.backend.url}/healthz
  mcp:
    command: ["${env.MCP_COMMAND}", reference, full-mcp, --listen, "127.0.0.1:${services.mcp.port}", "${env.REFERENCE_ARGS}"]
    env: {SECURITY_CENTER_BASE_URL: "${services.backend.url}"}
    ready: tcp://127.0.0.1:${services.mcp.port}

server:
  url: ${services.mcp.url}/mcp
  headers: {X-API-Key: "${identity.key}", X-Request-Id: "${call.id}"}

identities:
  alice: {owner: {id: 1, email: alice@example.test}, tenant: north}
  bob: {owner: {id: 2, email: bob@example.test}, tenant: north}   # may only read
  carol: {owner: {id: 3, email: carol@example.test}, tenant: south}

keys:
  issue:
    http:
      url: ${services.backend.url}/api/v1/api-keys
      headers: &admin {Authorization: "Bearer ${env.ADMIN_TOKEN}"}
      body: {user_id: "${identity.owner.id}"}
    save: {key: data.key, key_id: data.id}
  revoke:
    http: {method: DELETE, url: "${services.backend.url}/api/v1/api-keys/${identity.key_id}", headers: *admin}
  rotate:
    http: {method: POST, url: "${services.backend.url}/api/v1/api-keys/${identity.key_id}/rotate", headers: *admin}
    save: {key: data.key, key_id: data.id}
  expire:
    http: {method: POST, url: "${services.backend.url}/api/v1/api-keys/${identity.key_id}/expire", headers: *admin}
  disable:
    http: {method: PUT, url: &person "${services.backend.url}/api/v1/disabled-users/${identity.owner.id}", headers: *admin}
  enable:
    http: {method: DELETE, url: *person, headers: *admin}
  grace: ${env.KEY_GRACE}

audit:
  dsn: ${env.AUDIT_DSN}
  from: ${env.AUDIT_TABLE}
  timezone: ${env.AUDIT_TIMEZONE}
  settle: ${env.AUDIT_SETTLE}
  columns:
    key_id: metadata.agent_id
    marker: ${env.?AUDIT_MARKER.orValue('metadata.request_id')}   # empty: match by key
    outcome: metadata.success
    resource: null
    resource_id: metadata.resource_id
    tenant: metadata.tenant
    address: metadata.address
    hash: ${env.?AUDIT_HASH.orValue('')}
    previous_hash: ${env.?AUDIT_PREVIOUS_HASH.orValue('')}
  rows: {get_vulnerability: 3}   # it makes three requests
  outage:
    begin:
      http: {method: PUT, url: &outage "${services.backend.url}/api/v1/audit-outage", headers: *admin}
    end:
      http: {method: DELETE, url: *outage, headers: *admin}

objects:
  ticket:
    create: {call: create_ticket, args: {title: "${new.text}"}, id: data.id, vary: [user_id]}
    read: {call: get_ticket, args: &ticket {ticket_id: "${object.ticket}"}}
    change: {call: update_ticket, args: *ticket, vary: [priority]}
    delete: {call: delete_ticket, args: *ticket}

scenarios:
  - name: everything is audited
    name_zh: 一切都有审计记录
    steps:
      - explore:
          args: {get_asset: &asset {ip: 203.0.113.10}, list_asset_vulnerabilities: *asset}   # explore never copies an address from a result
      - restart: backend
      - {disable: carol, probe: {call: list_tickets}}
