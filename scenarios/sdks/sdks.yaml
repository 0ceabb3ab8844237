# One small server, built on each of three SDKs as their READMEs teach.
# SDK is python, fastmcp or typescript, and WORK an empty folder. FAULT may be denial, choice or secret.
version: 1
name: notes on an SDK
server:
  command: [./start, "${env.SDK}"]
  env: {WORK: "${env.WORK}", API_KEY: "${identity.key}"}
  inherit: [FAULT, MCPVERIFY_SYSTEMS]
  throttled: call.code == -32000   # FastMCP's rate limiter
identities:
  alice: {key: key-of-alice-0123456789, key_id: k-alice, owner: {id: alice}}
  bob: {key: key-of-bob-0123456789, key_id: k-bob, owner: {id: bob}}
audit:
  file: ${env.WORK}/audit.log
  columns: {time: record.time, user_id: record.user, key_id: record.key, action: record.tool, outcome: record.ok, resource_id: record.details.note}
  settle: 500ms
  unlogged: [invalid, throttled]   # the SDK turns those down before a tool runs
objects:
  note:
    create: {call: create_note, args: {title: "${new.text}"}, id: data.id}
    read: {call: get_note, args: {note_id: "${object.note}"}}
    delete: {call: delete_note, args: {note_id: "${object.note}"}}
scenarios:
  - name: calls are audited
    steps:
      - explore: {}
