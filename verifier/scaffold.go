package verifier

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/setup"
)

// InitOptions say what Init looks at. One of Command, URL and ClientConfig is set, and one of DSN and Source.
type InitOptions struct {
	DSN    string
	Source InitSource
	// OwnerID and OwnerEmail say whose the key is. Init never takes that from the audit log.
	OwnerID, OwnerEmail string
	// Tools may be called although they write, on objects that the run creates.
	Tools []string
	// Reads are tools that only read although the server does not mark them so, as glob patterns.
	Reads []string
	// Command is a stdio server. It inherits this process's environment.
	Command []string
	URL     string
	Headers map[string]string
	// ClientConfig is an MCP client's configuration file, and ClientName the entry in it.
	ClientConfig, ClientName string
	// Probe calls the tools that say they only read, to find their rows.
	Probe bool
	// Trial, if set with Probe, is given the result of running the suite that was written.
	Trial func(*history.Result)
	// Issue and Revoke, with Probe, are commands such as curl lines that make a key for the owner and revoke one.
	// Revoke has {id} where the key's id goes, or {key}.
	Issue, Revoke string
	// Out, Ask, Progress and Abandon are as in Options. With Ask, Init offers to prove a revocation by hand.
	Out      string
	Ask      func(ctx context.Context, question string, hidden bool) (string, error)
	Progress func(history.Progress)
	Abandon  <-chan struct{}
}

// An InitSource is an audit source that is no SQL table, as the keys of a suite's audit section name them.
type InitSource struct {
	// File is a glob, HTTP a URL, and Records where in its reply the list is.
	File, HTTP, Records string
	Headers             map[string]string
	Exec                []string
	// Output is a stdio server's stderr. Port is that of the other two.
	Output, Webhook, OTLP bool
	Port                  int
}

func count(flags ...bool) int {
	return len(slices.DeleteFunc(flags, func(set bool) bool { return !set }))
}

// ErrUnreachable is wrapped by the error of Init when the options were sound,
// but the server or the database did not give what was needed.
var ErrUnreachable = errors.New("no suite was written")

// Init writes a first suite to a new file. It returns the names of the
// environment variables that the suite reads and that are not set yet.
func Init(ctx context.Context, path string, o InitOptions) (unset []string, err error) {
	if s := o.Source; count(o.DSN != "", s.File != "", s.HTTP != "", s.Exec != nil, s.Output, s.Webhook, s.OTLP) != 1 {
		return nil, errors.New("name the audit log in one way, such as --dsn or --file")
	}
	if count(len(o.Command) > 0, o.URL != "", o.ClientConfig != "") != 1 {
		return nil, errors.New("name the server in one way: a command, a URL or a client's configuration")
	}
	if (o.Issue == "") != (o.Revoke == "") || o.Issue != "" && !o.Probe {
		return nil, errors.New("--issue and --revoke go together, and with --probe")
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s exists already; choose another name", path)
	}
	here, err := os.Getwd()
	dir, dirErr := filepath.Abs(filepath.Dir(path))
	var dsn *sqldsn.DSN
	var dsnErr error
	if o.DSN != "" {
		dsn, dsnErr = sqldsn.Parse(o.DSN, here)
	}
	if err := errors.Join(err, dirErr, dsnErr); err != nil {
		return nil, err
	}
	written, err := setup.Suite(ctx, setup.Request{
		Stream: setup.Stream(o.Source), OwnerID: o.OwnerID, OwnerEmail: o.OwnerEmail, Tools: o.Tools, Reads: o.Reads, Issue: o.Issue, Revoke: o.Revoke, Ask: o.Ask,
		Tell: func(note string) {
			if o.Progress != nil {
				o.Progress(history.Progress{Note: note, Stays: true})
			}
		},
		DSN: dsn, DSNText: o.DSN, Command: o.Command, URL: o.URL, Headers: o.Headers, ClientConfig: o.ClientConfig, ClientName: o.ClientName,
		Probe: o.Probe, Env: environment(nil), Here: here, Dir: dir, Version: Version(),
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(written.Text)
	if unset, err = slices.Sorted(maps.Keys(written.Needed)), errors.Join(err, file.Close()); err != nil || !o.Probe || o.Trial == nil {
		return unset, err
	}
	return unset, trySuite(ctx, path, written, o)
}

// trySuite runs the suite that Init has written.
func trySuite(ctx context.Context, path string, written setup.Written, o InitOptions) error {
	if written.ByHand != "" && o.Ask != nil {
		answer, err := o.Ask(ctx, "Prove revocation by hand? At the end you revoke the key that you gave mcpverify, for good. [y/N]", false)
		if err != nil {
			return err
		}
		if strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y") {
			// That can be done once only, so it is not in the suite that stays.
			path += ".by-hand.yaml"
			if err := os.WriteFile(path, []byte(written.ByHand), 0o600); err != nil {
				return err
			}
			defer os.Remove(path)
		}
	}
	suite, err := Load(path, written.Needed)
	if err != nil {
		return err
	}
	result, err := suite.Run(ctx, Options{Out: o.Out, Ask: o.Ask, Progress: o.Progress, Abandon: o.Abandon})
	if result != nil {
		o.Trial(result)
	}
	return err
}

// ScenarioOf writes the calls of the recording in dir as an item for a suite's scenarios.
func ScenarioOf(dir string) ([]byte, error) {
	recording, err := readRecording(dir)
	if err != nil {
		return nil, err
	}
	if len(recording.History.Calls) == 0 {
		return nil, fmt.Errorf("the recording in %s has no calls", dir)
	}
	return []byte(setup.Scenario(recording.History)), nil
}
