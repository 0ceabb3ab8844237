// Package cli is the command line: it turns flags into calls of the public API,
// and their outcomes into text and an exit status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/joho/godotenv"
	containerlog "github.com/testcontainers/testcontainers-go/log"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A status is an exit status. As an error it means that all has been said.
type status int

const (
	passed       status = 0
	failed       status = 1
	misused      status = 2
	inconclusive status = 3
)

func (s status) Error() string { return fmt.Sprint("exit status ", int(s)) }

func statusOf(v history.Verdict) status {
	return map[history.Verdict]status{history.Pass: passed, history.Fail: failed, history.Inconclusive: inconclusive}[v]
}

// couldNot marks an error that is not the user's mistake.
func couldNot(err error) error {
	if err == nil {
		return nil
	}
	complain(err)
	return inconclusive
}

func complain(err error) {
	soon, cancel := context.WithCancel(context.Background())
	cancel()
	stdout.flush(soon) // so that the two streams stay in order
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, printable.Line(line))
	}
}

type commands struct {
	Version kong.VersionFlag `help:"Print the version."`
	Verbose bool             `short:"v" help:"Also print what was tested, measured, assumed and not checked."`
	EnvFile []string         `placeholder:"FILE" sep:"none" help:"Read variables from this file of NAME=value lines. Those that are set already stay."`

	Demo       demoCommand       `cmd:"" help:"Run a shipped suite against the built-in reference system."`
	Init       initCommand       `cmd:"" help:"Write a first suite for your server and your audit table."`
	Validate   validateCommand   `cmd:"" help:"Check a suite for mistakes, and start nothing."`
	Plan       planCommand       `cmd:"" help:"Print the writing calls that a run would make, and call no tool."`
	Run        runCommand        `cmd:"" help:"Run a suite and write its reports."`
	Lock       lockCommand       `cmd:"" help:"Approve the tools that the server offers now."`
	Check      checkCommand      `cmd:"" help:"Verify a run's folder and judge it again, offline."`
	Diff       diffCommand       `cmd:"" help:"Compare two runs: what is new, fixed, still there and not reached."`
	Cleanup    cleanupCommand    `cmd:"" help:"Undo what a run that was killed has left behind."`
	Sign       signCommand       `cmd:"" help:"Sign a run with an SSH key."`
	Record     recordCommand     `cmd:"" help:"Stand between a real MCP client and the server, and judge its calls."`
	Scenario   scenarioCommand   `cmd:"" help:"Print a recording as a scenario for a suite."`
	Serve      serveCommand      `cmd:"" help:"Run suites on a schedule, with a status page, an API and metrics."`
	MCP        mcpCommand        `cmd:"" name:"mcp" help:"Offer suites to an agent, as an MCP server on stdio."`
	Schema     schemaCommand     `cmd:"" help:"Print the JSON Schema of suite files."`
	Completion completionCommand `cmd:"" help:"Print a completion script for bash, zsh or fish."`

	Reference referenceCommand `cmd:"" hidden:""`
}

const description = `Shows that every call through an MCP server is in the audit log, under the right person's name, and that a revoked key stops working.

Examples:

    mcpverify demo
    mcpverify demo --fault sticky-identity
    mcpverify init --dsn "$AUDIT_DSN" -- ./my-mcp-server
    mcpverify run suite.yaml --out nightly

Exit status: 0 pass, 1 fail, 2 bad usage or a bad suite, 3 inconclusive.`

// readEnvFiles lets a later file override an earlier one.
func readEnvFiles(paths []string) error {
	for _, path := range slices.Backward(paths) {
		_, text, err := textfile.Read(path)
		if err != nil {
			return err
		}
		variables, err := godotenv.UnmarshalBytes(text)
		if _, nameless := variables[""]; err != nil || nameless {
			return fmt.Errorf("%s is not a list of NAME=value lines", path) // the parser's reason may quote a secret
		}
		for name, value := range variables {
			if _, set := os.LookupEnv(name); !set {
				err = errors.Join(err, os.Setenv(name, value))
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// Main runs a command and returns its exit status.
func Main(args []string) (exitStatus int) {
	defer func() {
		if cause := recover(); cause != nil {
			complain(crashed(cause))
			exitStatus = int(inconclusive)
		}
	}()
	containerlog.SetDefault(log.New(io.Discard, "", 0)) // it would describe the Docker engine on stderr
	var all commands
	parser := kong.Must(&all, kong.Name("mcpverify"), kong.Description(description),
		kong.Vars{"version": "mcpverify " + verifier.Version()}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	if len(args) == 0 {
		parser.Exit = func(int) {}
		_, _ = parser.Parse([]string{"--help"}) // it prints the help, and then misses a command
		return int(misused)
	}
	command, err := parser.Parse(args)
	if err != nil {
		complain(fmt.Errorf("%w\nSee mcpverify --help", err))
		return int(misused)
	}
	verbose = all.Verbose
	if err := readEnvFiles(all.EnvFile); err != nil {
		complain(err)
		return int(misused)
	}
	ctx, stop := onSignals()
	defer stop()
	defer stdout.flush(ctx)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stdout must not leave issued keys live
	command.BindTo(ctx, (*context.Context)(nil))
	var exit status
	if err := command.Run(); err != nil && !errors.As(err, &exit) {
		complain(err)
		return int(misused)
	}
	return int(exit)
}

// crashed words a panic. It gives the functions that it came through, and none of their values, which may be secrets.
func crashed(cause any) error {
	var places []string
	counters := make([]uintptr, 12)
	for frames, more := runtime.CallersFrames(counters[:runtime.Callers(3, counters)]), true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.Contains(frame.Function, "mcpverify") {
			places = append(places, fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line))
		}
	}
	what := "a panic"
	if fault, isRuntime := cause.(runtime.Error); isRuntime {
		what = fault.Error()
	}
	return fmt.Errorf("mcpverify has crashed, so there is no verdict. That is our fault, and not your system's. Please report it: %s at %s", what, strings.Join(places, ", "))
}
