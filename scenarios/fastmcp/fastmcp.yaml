# FastMCP behind OAuth, with its OpenTelemetry spans as the audit trail. NPM is a folder with oidc-provider.
version: 1
name: fastmcp

services:
  issuer:
    command: [node, ../issuer/issuer.mjs, "${env.NPM}", "${services.issuer.port}"]
    ready: ${services.issuer.url}/.well-known/openid-configuration
  notes:
    command: [./start, "${services.notes.port}"]
    env: {ISSUER: "${services.issuer.url}", OTEL_EXPORTER_OTLP_ENDPOINT: "${audit.url}"}
    ready: tcp://127.0.0.1:${services.notes.port}

server:
  url: ${services.notes.url}/mcp

identities:
  alice:
    owner: {id: alice}
    oauth:
      issuer: &issuer ${services.issuer.url}
      client_id: alice
      client_secret: alice-secret-0123456789
      scopes: &scopes tools
      other_resource: https://billing.example.test/mcp
  bob:
    owner: {id: bob}
    oauth: {issuer: *issuer, client_id: bob, client_secret: bob-secret-0123456789, scopes: *scopes}
  carol:   # a person, with a client that registers itself
    owner: {id: carol}
    oauth:
      issuer: *issuer
      scopes: *scopes
      login:
        - http: {url: "${oauth.url}"}
          save: {form: response.url}
        - http: {url: "${identity.vars.form}", headers: &form {Content-Type: application/x-www-form-urlencoded}, body: prompt=login&login=carol&password=any}
          save: {form: response.url}
        - http: {url: "${identity.vars.form}", headers: *form, body: prompt=consent}

audit:
  otlp: {}

scenarios:
  - name: everything is traced
    steps:
      - explore: {as: [alice, bob]}
      - {revoke: bob, probe: {call: list_notes}}

  - name: a person's token
    steps:
      - {revoke: carol, probe: {call: list_notes}}
