package verifier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/setup"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// InitOptions say what Init looks at. One of Command, URL and ClientConfig is set, and one of DSN and Source.
type InitOptions struct {
	DSN    string
	Source InitSource
	// OwnerID and OwnerEmail say whose the key is. Init never takes that from the audit log.
	OwnerID, OwnerEmail string
	// SecondOwnerID and SecondOwnerEmail are another person's, whose key is SecondKey. That may be left out if Issue has {owner} or {email}.
	SecondOwnerID, SecondOwnerEmail, SecondKey string
	// Tools write. The suite gets a proposal of how to call them, as a comment.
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
	// Question, if set, is given each question that is still open at the end, with the setting that a yes would make.
	Question func(text, setting string)
	// Issue and Revoke, with Probe, are lines for bash that make a key for the owner and revoke one. Revoke has {id}
	// where the key's id goes, or {key}. They are kept in a private file beside the suite, which git is told to ignore.
	Issue, Revoke string
	// Out, Ask, Progress and Abandon are as in Options. With Ask, Init asks its questions, and offers to prove a revocation by hand.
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

// ErrUnreachable is wrapped by the error of Init when the options were sound,
// but the server or the database did not give what was needed.
var ErrUnreachable = errors.New("no suite was written")

// Init writes a first suite to a new file. It returns the names of the
// environment variables that the suite reads and that are not set yet.
func Init(ctx context.Context, path string, o InitOptions) (unset []string, err error) {
	if s := o.Source; truth.Count(o.DSN != "", s.File != "", s.HTTP != "", s.Exec != nil, s.Output, s.Webhook, s.OTLP) != 1 {
		return nil, errors.New("name the audit log in one way, such as --dsn or --file")
	}
	if truth.Count(len(o.Command) > 0, o.URL != "", o.ClientConfig != "") != 1 {
		return nil, errors.New("name the server in one way: a command, a URL or a client's configuration")
	}
	if (o.Issue == "") != (o.Revoke == "") || o.Issue != "" && !o.Probe {
		return nil, errors.New("--issue and --revoke go together, and with --probe")
	}
	for _, file := range []string{path, suite.PrivatePath(path)} {
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) && (file == path || o.Issue != "") {
			return nil, fmt.Errorf("%s exists already; choose another name", file)
		}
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
	request := setup.Request{
		Second: setup.Person{ID: o.SecondOwnerID, Email: o.SecondOwnerEmail, Key: o.SecondKey},
		Stream: setup.Stream(o.Source), OwnerID: o.OwnerID, OwnerEmail: o.OwnerEmail, Tools: o.Tools, Reads: o.Reads, Issue: o.Issue, Revoke: o.Revoke, Ask: o.Ask,
		Tell: func(note string) {
			if o.Progress != nil {
				o.Progress(history.Progress{Note: note, Stays: true})
			}
		},
		DSN: dsn, DSNText: o.DSN, Command: o.Command, URL: o.URL, Headers: o.Headers, ClientConfig: o.ClientConfig, ClientName: o.ClientName,
		Probe: o.Probe, Env: environment(nil), Here: here, Dir: dir, Version: Version(),
	}
	if err := errors.Join(request.Check(), os.MkdirAll(dir, 0o755)); err != nil {
		return nil, err
	}
	draft, err := setup.Look(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if err = draft.Create(path); err == nil && o.Probe && o.Trial != nil && draft.CanRun() {
		err = firstRun(ctx, path, draft, o)
	}
	for _, q := range draft.Questions() {
		if o.Question != nil {
			o.Question(q.Text, q.Setting)
		}
	}
	return slices.Sorted(maps.Keys(draft.Needed())), err
}

// firstRun runs the suite that Init has written, and adds to it what the findings ask.
func firstRun(ctx context.Context, path string, draft *setup.Draft, o InitOptions) error {
	if err := draft.OfferRevocationByHand(ctx); err != nil {
		return err
	}
	spec, err := draft.ForFirstRun(path)
	if err != nil {
		return err
	}
	s, options := &Suite{spec: spec}, Options{Out: o.Out, Ask: o.Ask, Progress: o.Progress, Abandon: o.Abandon}
	driving := options.driving(s)
	driving.Inherited, driving.Hint = s.finishEarlier(ctx, options), draft.Revision()
	result, err := keep(options, false, driving, func(d play.Options) (*history.History, error) {
		h, err := run.Run(ctx, spec, d)
		if err != nil {
			return h, err
		}
		events, err := draft.Review(ctx, path, h)
		for _, e := range events {
			h.Add(e)
			err = errors.Join(err, json.NewEncoder(d.History).Encode(e))
		}
		return h, err
	})
	if result != nil {
		o.Trial(result)
	}
	return errors.Join(err, draft.Update(path))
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
