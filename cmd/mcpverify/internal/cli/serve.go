package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/agentapi"
	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/archive"
	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/notify"
	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/serve"
	"github.com/mcpverify/mcpverify/reports"
)

// archiveFlags are those that serve and mcp share.
type archiveFlags struct {
	Suites  []string         `arg:"" name:"suite" help:"The suite files."`
	Data    string           `default:"mcpverify-data" placeholder:"DIR" help:"Where runs are kept (default: mcpverify-data)."`
	Keep    uint16           `placeholder:"N" help:"Keep only the last N runs of each suite, besides signed ones and the latest pass."`
	Lang    reports.Language `enum:"en,zh" default:"en" help:"The language of the reports: en or zh."`
	Approve []string         `placeholder:"TOOL" help:"Allow calls of this destructive tool. Can be repeated."`
}

func (f archiveFlags) open(notifier *notify.Notifier, publicURL string) (*archive.Archive, error) {
	return archive.Open(archive.Config{
		Notifier: notifier, PublicURL: strings.TrimSuffix(publicURL, "/"),
		Suites: f.Suites, Dir: f.Data, Keep: int(f.Keep), Language: f.Lang, Approve: f.Approve, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
}

type serveCommand struct {
	archiveFlags
	Listen    string `default:"127.0.0.1:8787" placeholder:"ADDR" help:"Where to listen (default: 127.0.0.1:8787). Beyond loopback, MCPVERIFY_TOKEN must be set."`
	Schedule  string `placeholder:"CRON" help:"When to run every suite, in local time. Without it, suites run only on request."`
	PublicURL string `placeholder:"URL" help:"Where people reach it, if that is through a proxy, such as https://ci.example.test/mcpverify."`
	notifyFlag
}

func (*serveCommand) Help() string {
	return `Example:

    mcpverify serve suite.yaml --schedule "0 2 * * *" --keep 90`
}

func (c *serveCommand) Run(ctx context.Context) error {
	notifier, err := c.notifier()
	if err != nil {
		return err
	}
	runs, err := c.open(notifier, c.PublicURL)
	if err != nil {
		return err
	}
	config := serve.Config{Listen: c.Listen, Schedule: c.Schedule, Token: os.Getenv("MCPVERIFY_TOKEN")}
	return serve.Serve(ctx, runs, config, func(url string) { fmt.Fprintln(stdout, "Listening on", url) })
}

type mcpCommand struct {
	archiveFlags
}

func (*mcpCommand) Help() string {
	return `The tools are list_suites, run_suite and get_findings. Each call is logged to stderr and to calls.jsonl under --data.`
}

func (c *mcpCommand) Run(ctx context.Context) error {
	runs, err := c.open(nil, "")
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(c.Data, "calls.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	return couldNot(agentapi.Serve(ctx, runs, slog.New(slog.NewJSONHandler(io.MultiWriter(log, os.Stderr), nil)), os.Stdin, os.Stdout))
}
