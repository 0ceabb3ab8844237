# The reference system's assets page, whose tools a browser agent reaches through
# WebMCP. Keys are issued and revoked on its API Keys page.
version: 1
name: security-center web

server:
  page: ${env.BASE_URL}/assets
  cookies: {sc_key: "${identity.key}"}

identities:
  alice:
    owner: {id: 1, email: alice@example.test}
  bob:
    owner: {id: 2, email: bob@example.test}

keys:
  issue:
    browser:
      cookies: &admin {sc_admin: "${env.ADMIN_TOKEN}"}
      steps:
        - goto: ${env.BASE_URL}/keys
        - fill: {role: combobox, name: Owner, value: "${identity.owner.email}"}
        - fill: {role: textbox, name: Key name, value: "mcpverify ${run.id}"}
        - click: {role: button, name: Issue key}
        - read: {test_id: new-key, into: key}
        - read: {test_id: new-key-id, into: id}
    save: {key: data.key, key_id: data.id}
  revoke:
    browser:
      cookies: *admin
      steps:
        - goto: ${env.BASE_URL}/keys
        - click: {role: button, name: "Revoke key ${identity.key_id}"}
        - see: {test_id: "state-${identity.key_id}", text: revoked}

audit:
  dsn: ${env.AUDIT_DSN}
  from: ${env.AUDIT_TABLE}
  settle: ${env.AUDIT_SETTLE}
  timezone: UTC
  columns: {key_id: metadata.agent_id, outcome: metadata.success}
  rows: {clear_results: 0}
  actions: {search_assets: asset.list, get_asset: asset.get}

policy:
  environment: production
  environments:
    production: {deny: [debug_*]}

scenarios:
  - name: the page shows what its tools did
    name_zh: 页面显示其工具所做的事
    steps:
      - {as: alice, call: search_assets, args: {q: web}, expect: [data.total == 2]}
      - {as: alice, see: {role: cell, name: web-01.example.test}}
      - {as: bob, call: get_asset, args: {ip: 192.0.2.20}}
      - {as: bob, see: {test_id: summary, text: 支付中心}}
      - {as: alice, call: clear_results}
      - {as: alice, see: {role: cell, name: web-01.example.test, hidden: true}}

  - name: a revoked key is refused in the open tab
    name_zh: 已打开的标签页中，已吊销的密钥被拒绝
    steps:
      - revoke: alice
        probe: {call: search_assets, args: {q: web}}
      - {as: alice, see: {role: alert, text: revoked API key}}
