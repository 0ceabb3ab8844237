package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/typed"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

type initCommand struct {
	DSN         string   `placeholder:"DSN" help:"The database with the audit table. A SELECT-only account is enough."`
	File        string   `placeholder:"GLOB" help:"Or: files of JSON lines."`
	Output      bool     `help:"Or: the stdio server's stderr."`
	AuditURL    string   `placeholder:"URL" help:"Or: an API that lists the records."`
	AuditHeader []string `sep:"none" placeholder:"'NAME: VALUE'" help:"A header for that API. Can be repeated."`
	Records     string   `placeholder:"CEL" help:"Where in its reply the list is, such as data.items."`
	Exec        []string `sep:"none" placeholder:"WORD" help:"Or: a command that prints the records, with one --exec for each word."`
	Webhook     bool     `help:"Or: what the system posts to --port."`
	OTLP        bool     `name:"otlp" help:"Or: what it exports to --port. A stdio server is given the address."`
	Port        int      `help:"The loopback port of those two."`
	Owner       []string `placeholder:"ID,EMAIL" help:"Whose the key is: an id, an email address or both."`
	SecondOwner []string `placeholder:"ID,EMAIL" help:"Another person. Only two can show that rows name the right one."`
	SecondKey   string   `placeholder:"KEY" help:"That person's key. It is not needed if --issue has {owner} or {email}."`
	Tool        []string `placeholder:"NAME" help:"A tool that writes. Init proposes how to call it, as a comment in the suite, and does not call it. Can be repeated."`
	Reads       []string `placeholder:"GLOB" help:"Tools that only read, although the server does not mark them so. Can be repeated."`
	Issue       string   `placeholder:"COMMAND" help:"A line for bash, such as a curl line, that issues a key for the owner. It may have {owner}, {email} and {unique}."`
	Revoke      string   `placeholder:"COMMAND" help:"One that revokes a key, with {id} where its id goes, or {key}."`
	Out         string   `default:"suite.yaml" placeholder:"FILE" help:"The suite to write (default: suite.yaml). It must not exist."`
	URL         string   `help:"A streamable HTTP server."`
	Header      []string `sep:"none" placeholder:"'NAME: VALUE'" help:"A header for that server. Can be repeated."`
	Client      string   `and:"client" placeholder:"FILE" help:"The configuration of Claude Desktop, Claude Code, Cursor or VS Code."`
	Name        string   `and:"client" help:"The server's entry in it."`
	Probe       bool     `help:"Call the read-only tools to find their rows, and then run the suite and exit with its verdict."`
	Command     []string `arg:"" optional:"" help:"After --, a stdio server. It inherits your environment."`
}

func (*initCommand) Help() string {
	return `Examples:

    mcpverify init --dsn "$AUDIT_DSN" --probe --owner 1,me@example.test -- ./my-mcp-server
    mcpverify init --file 'logs/audit*.jsonl' --probe -- ./my-mcp-server
    mcpverify init --dsn "$AUDIT_DSN" --url http://127.0.0.1:8055/mcp --header "Authorization: Bearer $TOKEN"
    mcpverify init --dsn "$AUDIT_DSN" --client ~/.cursor/mcp.json --name my-server`
}

func parseHeaders(lines []string) (map[string]string, error) {
	headers := map[string]string{}
	for _, header := range lines {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, errors.New(`write a header as "Name: value"`)
		}
		headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return headers, nil
}

func (c *initCommand) Run(ctx context.Context) error {
	headers, err := parseHeaders(c.Header)
	auditHeaders, auditErr := parseHeaders(c.AuditHeader)
	if err := cmp.Or(err, auditErr); err != nil {
		return err
	}
	screen := newScreen()
	var trial *history.Result
	runDir := filepath.Join(filepath.Dir(c.Out), "mcpverify-run")
	options := verifier.InitOptions{
		DSN: c.DSN, Command: c.Command, URL: c.URL, Headers: headers, ClientConfig: c.Client, ClientName: c.Name, Probe: c.Probe, Tools: c.Tool, Reads: c.Reads,
		Progress: screen.progress, Abandon: abandoned, SecondKey: c.SecondKey, Issue: c.Issue, Revoke: c.Revoke, Ask: screen.asker(), Out: runDir,
		Source: verifier.InitSource{File: c.File, HTTP: c.AuditURL, Records: c.Records, Headers: auditHeaders, Exec: c.Exec, Output: c.Output, Webhook: c.Webhook, OTLP: c.OTLP, Port: c.Port},
		Trial: func(result *history.Result) {
			screen.clear()
			trial = result
			_ = writeResult(stdout, result) // a reader that has gone changes nothing
			fmt.Fprintln(stdout, "Report:", printable.Line(filepath.Join(runDir, "report.html")))
		},
	}
	options.OwnerID, options.OwnerEmail = typed.Owner(strings.Join(c.Owner, ","))
	options.SecondOwnerID, options.SecondOwnerEmail = typed.Owner(strings.Join(c.SecondOwner, ","))
	var questions []string
	options.Question = func(text, setting string) {
		questions = append(questions, fmt.Sprintf("%d. %s\n   If so:  %s\n", len(questions)+1, printable.Line(text), printable.Line(setting)))
	}
	unset, err := verifier.Init(ctx, c.Out, options)
	if errors.Is(err, verifier.ErrUnreachable) {
		return couldNot(err)
	}
	if err != nil {
		return err
	}
	out := printable.Line(c.Out)
	if questions != nil {
		fmt.Fprintf(stdout, "\n%s. %s\n\n%s", printable.Count(len(questions), "question"), untilAnswered(len(questions), trial), strings.Join(questions, ""))
	}
	fmt.Fprintf(stdout, "\nWrote %s. Next:\n", out)
	if questions != nil {
		fmt.Fprintln(stdout, "  Each answer is ready there as a comment, marked QUESTION. Take the comment sign away where it is yes.")
	}
	if c.Issue != "" {
		fmt.Fprintln(stdout, "  Your two lines are in the private file beside it, which git ignores. A nightly job sets MCPVERIFY_ISSUE and MCPVERIFY_REVOKE to them.")
	}
	text, _ := os.ReadFile(c.Out) // it has just been written
	for n, line := range strings.Split(string(text), "\n")[1:] {
		for mark, verb := range map[string]string{"FILL IN": "Fill in", "# CONFIRM": "Confirm"} {
			if _, task, found := strings.Cut(line, mark); found {
				fmt.Fprintf(stdout, "  %s line %d: %s\n", verb, n+2, printable.Line(strings.TrimLeft(task, ":, ")))
			}
		}
	}
	if unset != nil {
		fmt.Fprintf(stdout, "  Set %s: the suite holds no secret itself.\n", strings.Join(unset, " and "))
	}
	if fmt.Fprintf(stdout, "  mcpverify run %s\n", out); trial == nil && c.Probe {
		return inconclusive // the suite cannot be run as it stands
	} else if trial == nil {
		return nil
	}
	return gate(trial, false)
}

func untilAnswered(n int, trial *history.Result) string {
	switch {
	case trial != nil && trial.Verdict == history.Fail:
		return "The run has failed whatever the answer."
	case n == 1:
		return "Until it is answered, the verdict is inconclusive."
	}
	return "Until they are answered, the verdict is inconclusive."
}
