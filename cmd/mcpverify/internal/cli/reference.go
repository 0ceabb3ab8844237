package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
)

// referenceCommand runs a part of the reference system. It is how the demo gets
// separate processes from one binary, and is no part of the interface.
type referenceCommand struct {
	Part     string `arg:"" enum:"backend,mcp,full-mcp"`
	Listen   string
	Switch   securitycenter.Switch
	Attached bool `help:"Exit when stdin closes, and at no signal."`
}

func (c *referenceCommand) Run(ctx context.Context) error {
	if err := c.serve(ctx); err != nil && ctx.Err() == nil {
		complain(err)
		return failed
	}
	return nil
}

func (c *referenceCommand) serve(ctx context.Context) error {
	backendURL := os.Getenv("SECURITY_CENTER_BASE_URL")
	if c.Part == "mcp" && c.Listen == "" {
		return securitycenter.ServeStdio(ctx, backendURL, os.Getenv("SECURITY_CENTER_API_KEY"), c.Switch)
	}
	if c.Attached {
		// Ctrl-C reaches this process too, and the verifier still needs it to revoke keys.
		ctx = untilStdinCloses(context.WithoutCancel(ctx))
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute}
	switch c.Part {
	case "mcp":
		server.Handler = securitycenter.NewMCPHandler(backendURL, c.Switch)
	case "full-mcp":
		server.Handler = securitycenter.NewFullHandler(backendURL, c.Switch)
	default:
		store, err := securitycenter.OpenStore(os.Getenv("DSN"), os.Getenv("TABLE_PREFIX"))
		if err != nil {
			return err
		}
		server.Handler = securitycenter.NewBackend(ctx, store, os.Getenv("ADMIN_TOKEN"), os.Getenv("AUDIT_MIRROR"), c.Switch)
	}
	listener, err := net.Listen("tcp", cmp.Or(c.Listen, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	context.AfterFunc(ctx, func() { _ = server.Close() }) // the process is ending
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
