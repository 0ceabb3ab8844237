// Package verifiertest runs a suite from go test.
package verifiertest

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Run runs the suite at path and reports each scenario as a subtest. A verdict
// other than pass fails the test. The flags -run and -skip select scenarios as
// they do any subtests. If MCPVERIFY_OUT is set, the run's folder is kept under it.
func Run(t *testing.T, path string) {
	t.Helper()
	keepOutOfCache()
	suite, err := verifier.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	var result *history.Result
	var chosen []string
	var finishes []func(*history.Result)
	defer func() {
		for _, finish := range finishes {
			finish(result)
		}
	}()
	for _, name := range suite.Scenarios() {
		if finish := begin(t, name); finish != nil {
			chosen, finishes = append(chosen, regexp.QuoteMeta(name)), append(finishes, finish)
		}
	}
	if chosen == nil {
		t.Skip("none of the suite's scenarios is selected")
	}
	options := verifier.Options{Select: regexp.MustCompile("^(" + strings.Join(chosen, "|") + ")$")}
	if out := os.Getenv("MCPVERIFY_OUT"); out != "" {
		options.Out = filepath.Join(out, filepath.FromSlash(t.Name()))
	}
	// A test binary that is interrupted or times out just exits, and would leave issued keys live.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if deadline, ok := t.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/10, 30*time.Second)))
		defer cancel()
	}
	if result, err = suite.Run(ctx, options); err != nil {
		t.Error(err)
	}
	if result == nil {
		return
	}
	if showFindings(t, result, ""); result.Verdict != history.Pass {
		t.Errorf("the verdict is %s", result.Verdict)
	}
}

// keepOutOfCache keeps go test from showing this result again, as "ok (cached)", without running anything. It
// caches by a log of the files and variables that a test has read, and knows nothing of the system under test.
// Without that log it stores no result.
func keepOutOfCache() {
	if log := flag.Lookup("test.testlogfile"); log != nil && log.Value.String() != "" {
		_ = os.Remove(log.Value.String()) // another Run may have removed it, and Windows does not let an open file go
	}
}

// begin starts a scenario's subtest and leaves it waiting for the result: the
// audit rules judge a run as a whole, so it must be known beforehand which
// scenarios are wanted. It returns nil for one that go test leaves out.
func begin(t *testing.T, name string) (finish func(*history.Result)) {
	begun, ended, results := make(chan struct{}), make(chan struct{}), make(chan *history.Result)
	go func() {
		defer close(ended)
		t.Run(name, func(t *testing.T) {
			close(begun)
			report(t, <-results, name)
		})
	}()
	select {
	case <-ended:
		return nil
	case <-begun:
		return func(result *history.Result) {
			results <- result
			<-ended
		}
	}
}

func report(t *testing.T, result *history.Result, name string) {
	t.Helper()
	if result == nil {
		t.Fatal("the suite could not be started")
	}
	showFindings(t, result, name)
	for _, scenario := range result.Scenarios {
		switch {
		case scenario.Name != name || scenario.Status == history.StatusPassed || t.Failed():
		case scenario.Status == history.StatusNotRun:
			t.Skip(scenario.Skipped)
		default:
			t.Errorf("the scenario is %s", scenario.Status)
		}
	}
}

func showFindings(t *testing.T, result *history.Result, scenario string) {
	t.Helper()
	for _, f := range result.Findings {
		if f.Scenario == scenario {
			t.Error("\n" + reports.Finding(f))
		}
	}
	for _, f := range result.Waived {
		if f.Scenario == scenario {
			t.Log("\n" + reports.Finding(f))
		}
	}
}
