package securitycenter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/mcpverify/mcpverify/internal/host"
)

// A Part is one of the reference system's programs.
type Part struct {
	// Name is backend, mcp or full-mcp. The second serves stdio unless Listen is set.
	Name, Listen string
	Switch       Switch
	Getenv       func(name string) string
	Stdout       io.Writer
	Stderr       io.Writer
}

// IsStdio reports whether the part is served with NewStdioServer, and not with Serve.
func (p Part) IsStdio() bool { return p.Name == "mcp" && p.Listen == "" }

// Serve prints its URL, and serves HTTP until the context ends.
func (p Part) Serve(ctx context.Context) error {
	var handler http.Handler
	switch backendURL := p.Getenv("SECURITY_CENTER_BASE_URL"); p.Name {
	case "mcp":
		handler = NewMCPHandler(backendURL, p.Switch)
	case "full-mcp":
		handler = NewFullHandler(backendURL, p.Switch)
	default:
		store, err := OpenStore(p.Getenv("DSN"), p.Getenv("TABLE_PREFIX"))
		if err != nil {
			return err
		}
		defer store.Close()
		handler = newBackend(ctx, store, p)
	}
	listener, err := host.Listen(ctx, cmp.Or(p.Listen, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	fmt.Fprintf(p.Stdout, "http://%s\n", listener.Addr())
	server := host.Server(ctx, handler)
	context.AfterFunc(ctx, func() { _ = server.Close() }) // the program is ending
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
