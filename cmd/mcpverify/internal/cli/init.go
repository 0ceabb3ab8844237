package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier"
)

type initCommand struct {
	DSN     string   `required:"" placeholder:"DSN" help:"The database with the audit table. A SELECT-only account is enough."`
	Out     string   `default:"suite.yaml" placeholder:"FILE" help:"The suite to write (default: suite.yaml). It must not exist."`
	URL     string   `help:"A streamable HTTP server."`
	Header  []string `sep:"none" placeholder:"'NAME: VALUE'" help:"A header for that server. Can be repeated."`
	Client  string   `and:"client" placeholder:"FILE" help:"The configuration of Claude Desktop, Claude Code, Cursor or VS Code."`
	Name    string   `and:"client" help:"The server's entry in it."`
	Probe   bool     `help:"Call the read-only tools that need no argument, and count their rows."`
	Command []string `arg:"" optional:"" help:"After --, a stdio server. It inherits your environment."`
}

func (*initCommand) Help() string {
	return `Examples:

    mcpverify init --dsn "$AUDIT_DSN" --probe -- ./my-mcp-server
    mcpverify init --dsn "$AUDIT_DSN" --url http://127.0.0.1:8055/mcp --header "Authorization: Bearer $TOKEN"
    mcpverify init --dsn "$AUDIT_DSN" --client ~/.cursor/mcp.json --name my-server`
}

func (c *initCommand) Run(ctx context.Context) error {
	headers := map[string]string{}
	for _, header := range c.Header {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return errors.New(`write a header as "Name: value"`)
		}
		headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	unset, err := verifier.Init(ctx, c.Out, verifier.InitOptions{
		DSN: c.DSN, Command: c.Command, URL: c.URL, Headers: headers, ClientConfig: c.Client, ClientName: c.Name, Probe: c.Probe,
	})
	if errors.Is(err, verifier.ErrUnreachable) {
		return couldNot(err)
	}
	if err != nil {
		return err
	}
	out := printable.Line(c.Out)
	fmt.Printf("Wrote %s. Next:\n  Check what it marks GUESSED, and complete what it marks FILL IN.\n", out)
	if unset != nil {
		fmt.Printf("  Set %s: the suite holds no secret itself.\n", strings.Join(unset, " and "))
	}
	fmt.Printf("  mcpverify run %s\n", out)
	return nil
}
