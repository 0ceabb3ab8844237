# Security Center's Phase 4 acceptance. docs/phase4.md says how to point it at a
# deployment. This file has all that is yours to fill in.
version: 1
name: security-center
include: checklist.yaml   # the 17 items and their scenarios, which use the x- values below

server:
  command:
    - ${env.MCP_COMMAND}
    - ${env.?MCP_ARGS.orValue('').split(' ').filter(a, a != '')}
  env:
    SECURITY_CENTER_BASE_URL: ${tap.url}
    SECURITY_CENTER_API_KEY: ${identity.key}

tap:
  target: ${env.BASE_URL}

identities:
  alice:
    owner: {id: 1, email: alice@example.test}
  bob:
    owner: {id: 2, email: bob@example.test}
  stranger:
    key: sc_not_a_key_at_all

# Assumed: the real key API is not known.
keys:
  issue:
    http:
      method: POST
      url: ${env.BASE_URL}/api/v1/api-keys
      headers: &admin {Authorization: "Bearer ${env.ADMIN_TOKEN}"}
      body: {user_id: "${identity.owner.id}", name: "mcpverify ${run.id}"}
    expect: &no-error-code ["type(data) != map || data.?code.orValue(0) == 0"]   # errors come as HTTP 200
    save: {key: data.key, key_id: data.id}
  revoke:
    http:
      method: DELETE
      url: ${env.BASE_URL}/api/v1/api-keys/${identity.key_id}
      headers: *admin
    expect: *no-error-code
  grace: ${env.?KEY_GRACE.orValue('0s')}
  connections: ${env.?KEY_CONNECTIONS.orValue(19)}

audit:
  dsn: ${env.AUDIT_DSN}
  from: ${env.?AUDIT_TABLE.orValue('audit_logs')}
  settle: ${env.?AUDIT_SETTLE.orValue('2s')}
  timezone: ${env.?AUDIT_TIMEZONE.orValue('')}
  columns:
    key_id: metadata.agent_id                      # assumed: agent_id is the key's id
    outcome: ${env.?AUDIT_OUTCOME.orValue('')}     # where rows say how a request ended
  refusals: ${env.?AUDIT_REFUSALS.orValue(false)}  # not part of Phase 4
  revoked: api_key.revoke
  rows: {get_vulnerability: 3}                     # assumed: a row for each backend request
  min_coverage: 100
  expect:
    - row.metadata.auth_method == 'api_key'
    - row.metadata.agent_name == 'mcpverify ' + run.id   # assumed: agent_name is the key's name
  actions:                                         # assumed; delete to leave wrong-action unchecked
    search_assets: asset.list
    list_ports: port.list
    search_vulnerabilities: vulnerability.list
    get_vulnerability: [vulnerability.get, vulnerability.events, vulnerability.comments]

x-tools: &tools
  - search_assets
  - list_ports
  - search_vulnerabilities
  - get_vulnerability
  - list_vuln_lookup_options
  - list_high_risk_ports
  # Assumed: the other eight.
  - get_asset
  - get_asset_stats
  - get_vulnerability_stats
  - list_asset_vulnerabilities
  - list_business_units
  - list_domains
  - list_overdue_vulnerabilities
  - list_services

# Assumed: arguments that find something in your data, where a result has an asset's
# address and a vulnerability's id, and the paths of get_vulnerability's three requests.
x-asset-query: &asset-query {q: web, exposure: public}
x-vulnerability-query: &vulnerability-query {severity: "critical,high", status: "open,overdue"}
x-first-ip: &first-ip data.items[0].ip
x-first-id: &first-id data.items[0].public_id
x-three-paths: &three-paths requests.map(r, r.path) == ['', '/events', '/comments'].map(p, '/api/v1/vulnerabilities/' + vars.id + p)

# A call of each tool. They must succeed on the data that is there.
x-every-tool: &every-tool
  - {as: alice, call: search_assets, args: *asset-query, save: {ip: *first-ip}}
  - {as: bob, call: get_asset, args: {ip: "${vars.ip}"}}
  - {as: alice, call: list_asset_vulnerabilities, args: {ip: "${vars.ip}"}}
  - {as: bob, call: list_ports, args: {exposure: public}}
  - {as: alice, call: list_high_risk_ports}
  - {as: bob, call: list_domains}
  - {as: alice, call: list_services}
  - {as: bob, call: list_business_units}
  - {as: alice, call: get_asset_stats}
  - {as: bob, call: search_vulnerabilities, args: {severity: "critical,high"}, save: {id: *first-id}}
  - {as: alice, call: get_vulnerability, args: {public_id: "${vars.id}"}}
  - {as: bob, call: list_vuln_lookup_options, args: {kind: tags}}
  - {as: alice, call: list_overdue_vulnerabilities}
  - {as: bob, call: get_vulnerability_stats}
  - {as: alice, call: search_assets, name: a Chinese argument, name_zh: 中文参数, args: {q: 电商平台}}
  - {as: bob, call: search_assets, name: a long argument, name_zh: 很长的参数, args: {q: "${lists.range(150).map(i, 'x' + string(i)).join()}"}}
  - {as: alice, call: get_vulnerability, name: a call that fails, name_zh: 失败的调用, args: {public_id: no-such-id}, outcome: error}

x-exposure-question: &exposure-question 203.0.113.10 在公网上暴露了什么？有哪些相关漏洞？请给出其中一个漏洞的详情。

policy:
  environment: ${env.?ENVIRONMENT.orValue('production')}
  environments:
    production: {deny: [debug_*, test_*]}
    staging: {}
