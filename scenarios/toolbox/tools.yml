kind: source
name: memory
type: sqlite
database: ":memory:"
---
kind: tool
name: double
type: sqlite-sql
source: memory
description: Doubles a number.
annotations: {readOnlyHint: true}
statement: SELECT 2 * ? AS n
parameters:
  - {name: n, type: integer, description: The number.}
---
kind: tool
name: missing_table
type: sqlite-sql
source: memory
description: Always fails.
annotations: {readOnlyHint: true}
statement: SELECT * FROM nowhere
