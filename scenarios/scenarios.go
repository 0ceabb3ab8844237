// Package scenarios embeds the suites that ship with mcpverify.
package scenarios

import "embed"

// Files holds the folders phase4, directus and webmcp.
//
//go:embed */*.yaml */*.lock.json
var Files embed.FS
