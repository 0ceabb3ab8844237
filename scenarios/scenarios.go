// Package scenarios embeds the suites that ship with mcpverify.
package scenarios

import "embed"

// Files has a folder for each system.
//
//go:embed */*.yaml */*.lock.json
var Files embed.FS
