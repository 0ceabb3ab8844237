// Command mcpverify verifies the audit trail of an MCP server.
package main

import (
	"os"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
