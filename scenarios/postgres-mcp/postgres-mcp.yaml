# Postgres MCP Pro with a database role for each person, and PostgreSQL's own log as the audit trail.
# WORK is an empty folder.
version: 1
name: postgres-mcp

services:
  postgres:
    command: [./database, "${services.postgres.port}", "${env.WORK}"]
    ready: tcp://127.0.0.1:${services.postgres.port}

server:
  command: [./start]
  env: {DATABASE_URI: "postgres://${identity.owner.id}@127.0.0.1:${services.postgres.port}/postgres"}

identities:
  alice: {owner: {id: alice}}
  bob: {owner: {id: bob}}

keys:
  disable:
    sql: {dsn: &admin "postgres://admin@127.0.0.1:${services.postgres.port}/postgres", query: ALTER ROLE bob NOLOGIN}
  enable:
    sql: {dsn: *admin, query: ALTER ROLE bob LOGIN}
  refused: call.text.startsWith('Error:')   # it reports errors as results
  connections: 1

audit:
  file: ${env.WORK}/data/log/*.json
  where: record.message.startsWith('statement:')
  columns: {time: record.timestamp, user_id: record.user, marker: record.message}

scenarios:
  - name: statements are attributed
    steps:
      - {as: alice, call: execute_sql, args: &marked {sql: "SELECT 1 /* ${call.id} */"}}
      - {as: bob, call: execute_sql, args: *marked}

  - name: a person who may not log in
    steps:
      - disable: bob
        timeout: 2m   # the server tries to connect for a long time
        probe: {call: execute_sql, args: *marked}
