# ContextForge's log search API as the audit trail.
version: 1
name: contextforge, by its API
include: gateway.yaml

audit:
  http:
    login:
      http: {url: "${services.gateway.url}/auth/login", body: {email: admin@example.com, password: "${env.ADMIN_PASSWORD}"}}
      save: {token: data.access_token}
    url: ${services.gateway.url}/api/logs/search
    headers: {Authorization: "Bearer ${vars.token}"}
    body: {search_text: "Tool '", limit: 100, offset: "${paging.offset}"}
    records: data.results
    newest_first: true
  timezone: UTC
  columns: {id: record.id, time: record.timestamp, email: record.user_id, marker: record.correlation_id, outcome: record.level != 'ERROR'}

scenarios:
  - name: calls are attributed
    steps:
      - {call: notes-list-notes, each: identities}
      - {call: notes-get-note, each: identities, args: {note_id: none}, outcome: error, rows: 1}
      - {revoke: bob, probe: {call: notes-list-notes}}
