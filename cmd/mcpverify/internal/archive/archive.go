// Package archive runs a fixed set of suites and keeps their runs, as ordinary
// run folders under DATA/SUITE/RUN. The service and the MCP interface share it.
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/notify"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// The file that gives the data folder's format.
const (
	formatFile = "FORMAT"
	format     = "mcpverify data 1"
	idLayout   = "20060102-150405.000"
)

// ErrBusy says that a suite is running already.
var ErrBusy = errors.New("the suite is running already")

// Config says what to run and where to keep it.
type Config struct {
	Suites []string
	Dir    string
	// Keep is how many runs of each suite to keep; 0 keeps all.
	Keep     int
	Language reports.Language
	Approve  []string
	Log      *slog.Logger
	Notifier *notify.Notifier
	// PublicURL is where people reach the service, if that is known.
	PublicURL string
}

// An Archive is safe for concurrent use.
type Archive struct {
	Config
	suites  []*Suite
	running sync.WaitGroup
}

// A Suite is a configured suite with its runs.
type Suite struct {
	// Name is the suite's name in paths and URLs, and Title as it is written.
	Name, Title string
	file, dir   string

	mu sync.Mutex
	// runs is oldest first, and is replaced rather than modified.
	runs    []Run
	current string
	// notice says what went wrong around the latest run, outside it.
	notice string
	// untold is the result that people last heard of, if the notification about a later one was not delivered.
	untold *history.Result
}

var notInName = regexp.MustCompile(`[^\pL\pN_-]+`)

// Open checks the suites and reads the runs that are there.
func Open(config Config) (*Archive, error) {
	a := &Archive{Config: config}
	for _, file := range config.Suites {
		loaded, err := verifier.Load(file, nil)
		if err != nil {
			return nil, err
		}
		name := notInName.ReplaceAllString(loaded.Name(), "-")
		if slices.ContainsFunc(a.suites, func(s *Suite) bool { return strings.EqualFold(s.Name, name) }) {
			return nil, fmt.Errorf("two suites are named %s; give %s another name", name, file)
		}
		a.suites = append(a.suites, &Suite{Name: name, Title: loaded.Name(), file: file, dir: filepath.Join(config.Dir, name)})
	}
	if err := claim(config.Dir); err != nil {
		return nil, err
	}
	for _, s := range a.suites {
		entries, err := os.ReadDir(s.dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if _, err := time.Parse(idLayout, entry.Name()); err == nil && entry.IsDir() {
				s.runs = append(s.runs, s.read(entry.Name()))
			}
		}
	}
	return a, nil
}

// claim makes the data folder, or checks its format.
func claim(dir string) error {
	path := filepath.Join(dir, formatFile)
	text, err := os.ReadFile(path)
	switch found := strings.TrimSpace(string(text)); {
	case found == format:
		return nil
	case found != "":
		return fmt.Errorf("%s has the format %q, and this mcpverify reads %q", dir, found, format)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(format+"\n"), 0o600)
}

// All returns the suites, in the configured order.
func (a *Archive) All() []*Suite { return a.suites }

// Find returns the suite with the name or title, or nil.
func (a *Archive) Find(name string) *Suite {
	for _, s := range a.suites {
		if s.Name == name || s.Title == name {
			return s
		}
	}
	return nil
}

// Runs returns the finished runs, oldest first, and the id of the one under way, if any.
func (s *Suite) Runs() (runs []Run, current string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs, s.current
}

// Start runs the suite in the background. The channel gets the run when it has been stored.
func (a *Archive) Start(ctx context.Context, s *Suite) (id string, done <-chan Run, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != "" {
		return s.current, nil, ErrBusy
	}
	if err := ctx.Err(); err != nil {
		return "", nil, err
	}
	started := time.Now().UTC()
	if n := len(s.runs); n > 0 && !started.After(s.runs[n-1].Started.Add(time.Millisecond)) {
		started = s.runs[n-1].Started.Add(time.Millisecond) // ids sort by time, even if the clock was set back
	}
	id = started.Format(idLayout)
	s.current = id
	finished := make(chan Run, 1)
	a.running.Go(func() {
		run := a.carryOut(ctx, s, id)
		s.mu.Lock()
		s.runs, s.current = a.prune(s, append(slices.Clip(s.runs), run)), ""
		s.mu.Unlock()
		finished <- run
	})
	return id, finished, nil
}

// Wait waits for the runs that are under way.
func (a *Archive) Wait() { a.running.Wait() }

// carryOut loads the suite anew, so that an edit takes effect without a restart.
func (a *Archive) carryOut(ctx context.Context, s *Suite, id string) Run {
	s.setNotice("")
	// As with the run command, a clean-up that failed has one more try. Later, an id may have been given out again.
	if runs, _ := s.Runs(); len(runs) > 0 && runs[len(runs)-1].cleanUpFailed {
		a.cleanUp(ctx, s, runs[len(runs)-1].ID)
	}
	out := filepath.Join(s.dir, id)
	_, err := verifier.Load(s.file, nil)
	if err == nil {
		err = a.runApart(ctx, s, out)
	} else {
		_, err = verifier.Unstarted(s.Title, err, verifier.Options{Out: out, Language: a.Language})
	}
	run := s.read(id)
	if run.Interrupted {
		a.Log.Error("run not stored", "suite", s.Name, "run", id, "error", err)
		a.cleanUp(ctx, s, id)
	}
	a.Log.Info("run finished", "suite", s.Name, "run", id, "verdict", run.Verdict)
	if a.Notifier != nil {
		var before *history.Result
		if runs, _ := s.Runs(); len(runs) > 0 {
			before, _ = s.stored(runs[len(runs)-1].ID)
		}
		before, s.untold = cmp.Or(s.untold, before, &history.Result{Verdict: history.Pass}), nil
		after, _ := s.stored(id)
		link := ""
		if a.PublicURL != "" {
			link = a.PublicURL + "/suites/" + url.PathEscape(s.Name) + "/runs/" + id + "/report.html"
		}
		if err := a.Notifier.Changed(ctx, before, after, link); err != nil {
			a.Log.Error("notification failed", "suite", s.Name, "run", id, "error", err)
			s.untold = before
			s.setNotice(err.Error())
		}
	}
	return run
}

// runApart gives a run a process of its own, so that whatever ends it leaves the service and other runs alone.
// The process cleans up and ends when its stdin closes, and so also if we are killed.
func (a *Archive) runApart(ctx context.Context, s *Suite, out string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"run", "--attached", "--out=" + out, "--lang=" + string(cmp.Or(a.Language, reports.English))}
	for _, tool := range a.Approve {
		args = append(args, "--approve="+tool)
	}
	cmd := exec.Command(program, append(args, "--", s.file)...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = stdin.Close() })() // nothing is buffered
	return cmd.Run()
}

// CleanUp undoes what interrupted runs have left behind.
func (a *Archive) CleanUp(ctx context.Context) {
	for _, s := range a.suites {
		runs, _ := s.Runs()
		for _, run := range runs {
			if run.Interrupted {
				a.cleanUp(ctx, s, run.ID)
			}
		}
	}
}

func (a *Archive) cleanUp(ctx context.Context, s *Suite, id string) {
	suite, err := verifier.Load(s.file, nil)
	var duties []history.Duty
	if err == nil {
		duties, err = suite.Cleanup(ctx, filepath.Join(s.dir, id), verifier.Options{})
	}
	if err != nil {
		a.Log.Error("not cleaned up", "suite", s.Name, "run", id, "error", err)
	}
	var left []string
	for _, d := range duties {
		if a.Log.Info("clean-up", "suite", s.Name, "run", id, "of", d.String(), "done", d.Done, "why", d.Why); !d.Done {
			left = append(left, d.String())
		}
	}
	if left != nil {
		s.setNotice("the run " + id + " may have left " + strings.Join(left, ", "))
	}
}

func (s *Suite) setNotice(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notice = text
}

// Notice says what went wrong around the latest run, such as a notification that was not delivered.
func (s *Suite) Notice() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.notice
}

// prune removes the oldest runs, but never a signed one, the latest pass, or the first run after that.
func (a *Archive) prune(s *Suite, runs []Run) []Run {
	if a.Keep == 0 || len(runs) <= a.Keep {
		return runs
	}
	pass, since, firstKept := LastPass(runs).ID, FailingSince(runs).ID, runs[len(runs)-a.Keep].ID
	return slices.DeleteFunc(runs, func(run Run) bool {
		if run.ID >= firstKept || run.ID == pass || run.ID == since {
			return false
		}
		dir := filepath.Join(s.dir, run.ID)
		entries, err := os.ReadDir(dir)
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), ".sig") }) {
			return false
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = os.RemoveAll(dir)
		}
		if err != nil {
			a.Log.Error("old run not removed", "suite", s.Name, "run", run.ID, "error", err)
		}
		return err == nil
	})
}

// LastPass returns the latest run that passed, or the zero run.
func LastPass(runs []Run) Run {
	for _, run := range slices.Backward(runs) {
		if run.Verdict == history.Pass {
			return run
		}
	}
	return Run{}
}
