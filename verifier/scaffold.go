package verifier

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/internal/scaffold"
)

// InitOptions say what Init looks at. One of Command, URL and ClientConfig is set.
type InitOptions struct {
	DSN string
	// Command is a stdio server. It inherits this process's environment.
	Command []string
	URL     string
	Headers map[string]string
	// ClientConfig is an MCP client's configuration file, and ClientName the entry in it.
	ClientConfig, ClientName string
	// Probe calls the tools that say they only read, to count their rows.
	Probe bool
}

// ErrUnreachable is wrapped by the error of Init when the options were sound,
// but the server or the database did not give what was needed.
var ErrUnreachable = errors.New("no suite was written")

// Init writes a first suite to a new file. It returns the names of the
// environment variables that the suite reads and that are not set yet.
func Init(ctx context.Context, path string, o InitOptions) (unset []string, err error) {
	given := 0
	for _, set := range []bool{len(o.Command) > 0, o.URL != "", o.ClientConfig != ""} {
		if set {
			given++
		}
	}
	if given != 1 {
		return nil, errors.New("name the server in one way: a command, a URL or a client's configuration")
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s exists already; choose another name", path)
	}
	here, err := os.Getwd()
	dir, dirErr := filepath.Abs(filepath.Dir(path))
	dsn, dsnErr := sqldsn.Parse(o.DSN, here)
	if err := errors.Join(err, dirErr, dsnErr); err != nil {
		return nil, err
	}
	text, unset, err := scaffold.Suite(ctx, scaffold.Request{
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
	_, err = file.WriteString(text)
	return unset, errors.Join(err, file.Close())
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
	return []byte(scaffold.Scenario(recording.History)), nil
}
