# ContextForge before the notes server, with two people who may call its tools. The other files here include this one.
# WORK is an empty folder, and ADMIN_PASSWORD a strong password of your choice.
version: 1

services:
  notes:
    command: [../fastmcp/start, "${services.notes.port}"]
    ready: tcp://127.0.0.1:${services.notes.port}
  gateway:
    command: [./start, "${services.gateway.port}", "${env.WORK}"]
    env: {ADMIN_PASSWORD: "${env.ADMIN_PASSWORD}"}
    ready: ${services.gateway.url}/health
    timeout: 3m

server:
  url: ${services.gateway.url}/mcp
  headers: {Authorization: "Bearer ${identity.key}", X-Correlation-Id: "${call.id}"}

identities:
  alice: {owner: {email: alice@example.com}}   # it refuses addresses under .test
  bob: {owner: {email: bob@example.com}}

keys:
  issue:
    - http: {url: "${services.gateway.url}/auth/login", body: {email: "${identity.owner.email}", password: &password "Xq7!-${env.ADMIN_PASSWORD}"}}
      save: {session_token: data.access_token}
    - http:
        url: ${services.gateway.url}/tokens
        headers: &own {Authorization: "Bearer ${identity.vars.session_token}"}
        body: {name: "${call.id}", expires_in_days: 1}
      save: {key: data.access_token, handle: data.token.id}
  revoke:
    http: {method: DELETE, url: "${services.gateway.url}/tokens/${identity.vars.handle}", headers: *own}

scenarios:
  - name: set up
    steps:
      - http: {url: "${services.gateway.url}/auth/login", body: {email: admin@example.com, password: "${env.ADMIN_PASSWORD}"}}
        save: {admin_token: data.access_token}
      - http:
          url: ${services.gateway.url}/gateways
          headers: &admin {Authorization: "Bearer ${vars.admin_token}"}
          body: {name: notes, url: "${services.notes.url}/mcp", transport: STREAMABLEHTTP}
      - http:
          url: ${services.gateway.url}/rbac/roles
          headers: *admin
          body: {name: caller, scope: global, permissions: [tools.execute, tools.read, servers.use]}
        save: {role: data.id}
      - each: &people [alice@example.com, bob@example.com]
        http: {url: "${services.gateway.url}/auth/email/admin/users", headers: *admin, body: {email: "${item}", password: *password, full_name: Caller}}
      - each: *people
        http: {url: "${services.gateway.url}/rbac/users/${item}/roles", headers: *admin, body: {role_id: "${vars.role}", scope: global}}
