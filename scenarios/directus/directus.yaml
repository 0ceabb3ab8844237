# Directus 11's own MCP endpoint, against its directus_activity table.
# It needs a collection assets(name, ip) that both users may write.
version: 1
name: directus

server:
  url: ${env.MCP_URL}
  headers:
    Authorization: Bearer ${identity.key}
    User-Agent: mcpverify/${call.id}   # Directus stores it, which makes it a marker

identities:
  alice:
    owner: {id: "${env.ALICE_ID}", email: alice@example.com}
    key: ${env.ALICE_TOKEN}
  bob:
    owner: {id: "${env.BOB_ID}", email: bob@example.com}
    key: ${env.BOB_TOKEN}
    disposable: true

keys:
  revoke:
    http:
      method: PATCH
      url: &user ${env.BASE_URL}/users/${identity.owner.id}
      headers: &admin {Authorization: "Bearer ${env.ADMIN_TOKEN}"}
      body: {token: null}

audit:
  dsn: ${env.AUDIT_DSN}
  from: directus_activity a LEFT JOIN directus_users u ON u.id = a.user
  columns:
    id: a.id
    time: a.timestamp
    user_id: a.user
    email: u.email
    action: a.action
    resource: a.collection
    marker: a.user_agent
    actor_type: null
    metadata: null
  actions: {items: [create, update]}

scenarios:
  - name: writes are attributed
    steps:
      - call: items
        name: alice creates an asset
        as: alice
        args: {action: create, collection: assets, data: {name: "web-${run.id}", ip: 203.0.113.10}}
        expect: ["rows.map(r, r.action + ' ' + r.resource) == ['create assets']"]
        save: {id: "data.raw[0].id"}
      - call: items
        name: bob updates it
        as: bob
        args: {action: update, collection: assets, keys: ["${vars.id}"], data: {ip: 203.0.113.11}}
        expect: ["rows.map(r, r.action) == ['update']"]
      - call: items
        name: bob creates two at once
        as: bob
        args: {action: create, collection: assets, data: [{name: "db-${run.id}"}, {name: "ci-${run.id}"}]}
        rows: 2

  - name: a revoked token is refused
    steps:
      - revoke: bob
        probe: {call: items, args: {action: read, collection: assets}, rows: 0}   # reads are not logged
      - name: give bob his token back
        as: bob
        http: {method: PATCH, url: *user, headers: *admin, body: {token: "${identity.key}"}}
