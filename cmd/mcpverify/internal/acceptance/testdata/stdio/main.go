// Stdio is "mcpverify reference mcp" without the rest of mcpverify. It starts in
// a quarter of the time, and the fault tables start it thousands of times.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
)

func main() {
	mode := securitycenter.Switch(strings.TrimPrefix(os.Args[3], "--switch="))
	if err := securitycenter.ServeStdio(context.Background(), os.Getenv("SECURITY_CENTER_BASE_URL"), os.Getenv("SECURITY_CENTER_API_KEY"), mode); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
