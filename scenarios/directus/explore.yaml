# Explores Directus 11's one tool for items, and checks old and new values in directus_revisions.
# It needs the collection of directus.yaml, the right to delete in it, and "Allow Deletes" in the MCP settings.
version: 1
name: directus, explored

server:
  url: ${env.MCP_URL}
  headers:
    Authorization: Bearer ${identity.key}
    User-Agent: mcpverify/${call.id}

identities:
  alice: {key: "${env.ALICE_TOKEN}", owner: {id: "${env.ALICE_ID}"}}
  bob: {key: "${env.BOB_TOKEN}", owner: {id: "${env.BOB_ID}"}}

audit:
  dsn: ${env.AUDIT_DSN}
  from: directus_activity a LEFT JOIN directus_revisions r ON r.activity = a.id
  unlogged: [reads, failed, denied]   # Directus logs only writes that succeed
  columns:
    id: a.id
    time: a.timestamp
    user_id: a.user
    action: a.action
    resource: a.collection
    resource_id: a.item
    marker: a.user_agent
    after: r.delta
    before: (SELECT p.data FROM directus_revisions p WHERE p.collection = a.collection AND p.item = a.item AND p.activity < a.id ORDER BY p.id DESC LIMIT 1)
    actor_type: null
    email: null
    metadata: null

objects:
  asset:
    create: {call: items, args: {action: create, collection: assets, data: {name: "${new.text}"}}, id: "data.raw[0].id"}
    read: {call: items, args: {action: read, collection: assets, keys: ["${object.asset}"]}, fields: "data.raw[0]"}
    change: {call: items, args: {action: update, collection: assets, keys: ["${object.asset}"], data: {name: "${new.text}"}}, vary: [data.ip]}
    delete: {call: items, args: {action: delete, collection: assets, keys: ["${object.asset}"]}}

scenarios:
  - name: writes are audited
    steps:
      - explore: {skip: [prompts/get, system-prompt, schema, files, folders, assets, trigger-flow]}
