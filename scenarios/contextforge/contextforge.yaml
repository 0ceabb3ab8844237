# ContextForge's table structured_log_entries as the audit trail.
version: 1
name: contextforge
include: gateway.yaml

audit:
  dsn: sqlite:${env.WORK}/mcp.db
  from: structured_log_entries e
  where: json_extract(context, '$.metadata.event') = 'mcp_call_completed'
  timezone: UTC
  columns:
    time: timestamp
    marker: correlation_id
    outcome: json_extract(context, '$.metadata.success')
    action: json_extract(context, '$.metadata.tool_name')
    email: (SELECT max(user_id) FROM structured_log_entries WHERE correlation_id = e.correlation_id)   # another row of the request has it
    user_id: null
    actor_type: null
    resource: null
    metadata: null

scenarios:
  - name: everything is logged
    steps:
      - explore: {}
      - {revoke: bob, probe: {call: notes-list-notes}}
