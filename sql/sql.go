// Package sql embeds the reference system's schema and seed, and the grant for a read-only account.
package sql

import "embed"

// Files holds schema.sql, seed.sql and grant.sql, all for MySQL.
//
//go:embed *.sql
var Files embed.FS
