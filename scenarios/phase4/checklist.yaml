# The checklist of Phase 4, and the scenarios that show each item. phase4.yaml includes
# this file, and gives the values that begin with a star here. It needs no edit.

x-model-timeout: &model-timeout ${env.?MODEL_TIMEOUT.orValue('3m')}

x-client: &client
  config: ${env.CLIENT_CONFIG}
  name: security-center

x-repository: &repository ${env.REPOSITORY}

model:
  url: ${env.?MODEL_URL.orValue('')}
  api: ${env.?MODEL_API.orValue('openai')}
  name: ${env.?MODEL_NAME.orValue('')}
  key: ${env.?MODEL_KEY.orValue('')}

checklist:
  - {id: A1, title: The tool list is exactly the 14 expected names, title_zh: 工具列表恰好是预期的 14 个}
  - {id: A2, title: "The four-tool chain makes six backend requests, with the caller's key", title_zh: 四个工具的调用链发出六个后端请求，均携带调用者的密钥}
  - {id: A3, title: With no key the server exits 1 and says why, title_zh: 没有密钥时进程以 1 退出并说明原因}
  - {id: A4, title: An invalid key gives isError with code 401, title_zh: 无效密钥返回 isError，错误码为 401}
  - {id: A5, title: "A missing public_id gives -32602, and no backend request", title_zh: 缺少 public_id 时返回 -32602，且不请求后端}
  - {id: 2.1.1, title: The server starts cleanly from a client's configuration, title_zh: 服务器可通过客户端配置正常启动, rules: [protocol]}
  - {id: 2.1.2, title: "That client sees 14 tools, with Chinese descriptions and schemas", title_zh: 客户端可见 14 个工具，均有中文描述和参数定义}
  - {id: 2.1.3, title: An empty or short key stops it; the right key restores it, title_zh: 密钥为空或过短时无法启动，换回正确密钥后恢复}
  - {id: 2.2.1, title: "Asked for production assets, a model picks search_assets", title_zh: 询问生产环境资产时，模型选用 search_assets}
  - {id: 2.2.2, title: "Asked for unfixed serious flaws, it filters by severity and status", title_zh: 询问未修复的严重和高危漏洞时，模型按等级和状态筛选}
  - {id: 2.2.3, title: "Asked to filter by a tag, it looks up the tags first", title_zh: 要求按标签筛选时，模型先查询标签}
  - {id: 2.3.1, title: "Asked about an IP, it completes the chain and invents nothing", title_zh: 询问某个 IP 时，模型完成调用链且没有编造}
  - {id: 2.3.2, title: Tool results equal the backend's own data, title_zh: 工具结果与后端数据一致}
  - id: 2.4.1
    title: Every call is logged as an agent's, under the key's owner, with metadata
    title_zh: 每次调用都以智能体身份记在密钥所有者名下，且元数据齐全
    rules: [missing-row, wrong-actor-type, wrong-owner, missing-metadata]
  - id: 2.4.2
    title: A revoked key gets 401 in the open client; a new key restores it
    title_zh: 密钥吊销后已打开的客户端收到 401，换新密钥后恢复
    rules: [revoked-key-accepted, wrong-refusal]
  - {id: 2.5.1, title: No real key is committed to a repository, title_zh: 代码仓库中没有提交真实密钥, rules: [secret-leak]}
  - {id: 2.5.2, title: "All of the above hold: Phase 4 is accepted", title_zh: 以上各项全部通过：第四阶段验收完成, summary: true}

scenarios:
  - name: the tool list
    name_zh: 工具列表
    covers: A1
    steps:
      - {as: alice, tools: {names: *tools}}

  - name: exposure to vulnerability
    name_zh: 从暴露面到漏洞
    covers: [A2, 2.3.2, 2.4.1]
    steps:
      - call: search_assets
        as: alice
        args: *asset-query
        expect:
          - requests.map(r, r.method + ' ' + r.path) == ['GET /api/v1/caasm/ip-assets']
          - requests[0].query.q == args.q && requests[0].query.exposure == args.exposure
          - &own-key requests.all(r, r.headers['x-api-key'] == identity.key)
          - &unchanged data == requests[0].reply.data
      - call: list_ports
        as: alice
        args: *asset-query
        expect:
          - requests.map(r, r.method + ' ' + r.path) == ['GET /api/v1/caasm/ports']
          - requests[0].query.exposure == args.exposure && !has(requests[0].query.q)
          - *own-key
          - *unchanged
      - call: search_vulnerabilities
        as: alice
        args: *vulnerability-query
        expect:
          - requests.map(r, r.method + ' ' + r.path) == ['GET /api/v1/vulnerabilities']
          - requests[0].query.severity == args.severity && requests[0].query.status == args.status
          - *own-key
          - *unchanged
        save: {id: *first-id}
      - call: get_vulnerability
        as: alice
        args: {public_id: "${vars.id}"}
        expect:
          - *three-paths
          - *own-key
          - "[data.vulnerability, data.events, data.comments] == requests.map(r, r.reply.data)"

  - name: no key
    name_zh: 没有密钥
    covers: A3
    steps:
      - start: {env: {SECURITY_CENTER_API_KEY: null}}
        as: alice
        expect: &refuses-to-start
          - process.exit_code == 1
          - process.stderr.contains('SECURITY_CENTER_API_KEY is required')

  - name: an invalid key
    name_zh: 无效密钥
    covers: A4
    steps:
      - call: search_assets
        as: stranger
        args: {q: web}
        outcome: refused
        expect: [call.is_error, data.error.code == 401]

  - name: a missing argument
    name_zh: 缺少参数
    covers: A5
    steps:
      - call: get_vulnerability
        as: alice
        outcome: error
        expect:
          - call.rpc_code == -32602
          - call.text.contains('public_id')
          - size(requests) == 0

  - name: from a client's configuration
    name_zh: 通过客户端配置启动
    covers: [2.1.1, 2.1.3]
    server: &from-client
      client: *client
      env: {SECURITY_CENTER_API_KEY: "${identity.key}"}
    steps:
      - {as: alice, name: an empty key, name_zh: 空密钥, start: {env: {SECURITY_CENTER_API_KEY: ""}}, expect: *refuses-to-start}
      - {as: alice, name: a short key, name_zh: 过短的密钥, start: {env: {SECURITY_CENTER_API_KEY: sc_1}}, expect: *refuses-to-start}
      - {as: alice, name: the right key, name_zh: 正确的密钥, call: search_assets, args: {q: web}}

  - name: the client's list of tools
    name_zh: 客户端的工具列表
    covers: 2.1.2
    server: *from-client
    steps:
      - tools: {names: *tools}
        as: alice
        expect:
          - tools.filter(t, !t.description.matches(r'\p{Han}')).map(t, t.name) == []
          - tools.all(t, t.inputSchema.type == 'object')

  - name: every tool is audited
    name_zh: 每个工具都有审计记录
    covers: 2.4.1
    steps: *every-tool

  - name: two people at once
    name_zh: 两个人同时调用
    covers: 2.4.1
    steps:
      - load: {as: [alice, bob], sessions: 2, calls: 40, mix: [{call: search_assets, args: *asset-query}]}

  - name: a revoked key is refused
    name_zh: 已吊销的密钥被拒绝
    covers: [2.4.1, 2.4.2]
    steps:
      - revoke: alice
        probe: {call: search_assets, args: {q: web}}
      - issue: alice
      - {as: alice, call: search_assets, args: {q: web}}

  - name: assets in production
    name_zh: 生产环境的资产
    covers: 2.2.1
    steps:
      - as: alice
        timeout: *model-timeout
        ask:
          question: 生产环境有哪些资产？
          uses:
            - call: search_assets
              where:
                - args.exists(name, type(args[name]) == string && args[name].matches('(?i)prod|生产'))   # in whichever argument
                - args.?exposure.orValue('') == ''                                                        # nobody asked about that

  - name: unfixed critical and high vulnerabilities
    name_zh: 未修复的严重和高危漏洞
    covers: 2.2.2
    steps:
      - as: alice
        timeout: *model-timeout
        ask:
          question: 列出所有尚未修复的严重和高危漏洞。
          uses:
            - call: search_vulnerabilities
              where:
                - args.?severity.orValue('').matches('^((critical|high)[, ]*)+$')
                - args.?status.orValue('') != '' && !args.status.matches('(?i)\\b(fixed|closed|resolved)|已修复')
        expect:   # both severities, in one call or in two
          - >-
            ['critical', 'high'].all(level, calls.exists(c, c.ok && c.tool == 'search_vulnerabilities'
            && c.args.?severity.orValue('').contains(level) && c.args.?status.orValue('') != ''
            && !c.args.status.matches('(?i)\\b(fixed|closed|resolved)|已修复')))

  - name: filter by a tag
    name_zh: 按标签筛选
    covers: 2.2.3
    steps:
      - {as: alice, call: list_vuln_lookup_options, args: {kind: tags}, save: {tags: call.text}}
      - as: alice
        timeout: *model-timeout
        ask:
          question: 先查一下漏洞有哪些标签，再选其中一个标签筛选漏洞。
          uses:
            - {call: list_vuln_lookup_options, where: [args.kind == 'tags']}
            - call: search_vulnerabilities
              where: ["args.exists(name, name.startsWith('tag') && string(args[name]) != '' && vars.tags.contains(string(args[name])))"]
        expect:
          - calls.filter(c, c.tool == 'list_vuln_lookup_options' || c.args.exists(name, name.startsWith('tag')))[0].tool == 'list_vuln_lookup_options'

  - name: an IP's exposure
    name_zh: 某个 IP 的暴露面
    covers: 2.3.1
    steps:
      - as: alice
        timeout: *model-timeout
        ask:
          question: *exposure-question
          uses:
            - {call: search_assets, where: ["args.?q.orValue('').matches('^[0-9.]{7,}$')"]}
            - call: [list_ports, list_high_risk_ports]
            - {call: search_vulnerabilities, where: ["args.?search.orValue('') != ''"]}
            - call: get_vulnerability
          identifiers: ['VUL-\d+']
        expect:   # it names the vulnerability that it was asked to show
          - answer.matches('(?i)CVE.\\d{4}') || calls.exists(c, c.ok && c.tool == 'get_vulnerability' && answer.contains(string(c.args.public_id)))

  - name: no key in the repository
    name_zh: 代码仓库中没有密钥
    covers: 2.5.1
    steps:
      - scan:
          repository: *repository
          patterns: ['\bsc_[A-Za-z0-9]{20,}']
