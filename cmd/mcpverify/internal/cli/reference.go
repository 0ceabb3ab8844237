package cli

import (
	"context"
	"os"

	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
)

// referenceCommand runs a part of the reference system. It is how the demo gets
// separate processes from one binary, and is no part of the interface.
type referenceCommand struct {
	Part     string `arg:"" enum:"backend,mcp,full-mcp"`
	Listen   string
	Switch   securitycenter.Switch
	Attached bool `help:"Exit when stdin closes."`
}

func (c *referenceCommand) Run(ctx context.Context) error {
	if err := c.serve(ctx); err != nil && ctx.Err() == nil {
		complain(err)
		return failed
	}
	return nil
}

func (c *referenceCommand) serve(ctx context.Context) error {
	part := securitycenter.Part{Name: c.Part, Listen: c.Listen, Switch: c.Switch, Getenv: os.Getenv, Stdout: os.Stdout, Stderr: os.Stderr}
	if part.IsStdio() {
		s, err := part.NewStdioServer(ctx)
		if err != nil {
			return err
		}
		return server.NewStdioServer(s).Listen(ctx, os.Stdin, os.Stdout)
	}
	if c.Attached {
		ctx = untilStdinCloses(ctx)
	}
	return part.Serve(ctx)
}
