# Lasso's MCP Gateway before the notes server, with its tracing log as the audit trail. Nothing in it names the caller.
# WORK is an empty folder.
version: 1
name: lasso

server:
  command: [./start, "${env.WORK}"]

audit:
  file: ${env.WORK}/logs/*
  pattern: '^[^{]*(?P<event>\{.*\})$'
  columns: {action: record.event.capability_name, user_id: null, email: null}   # the log names nobody
  actions: {notes_list_notes: list_notes, notes_get_note: get_note}

scenarios:
  - name: calls are traced
    steps:
      - call: notes_list_notes
      - {call: notes_get_note, args: {note_id: N-1}}
