// Package verifiertest runs a suite from go test.
package verifiertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Run runs the suite at path and reports each scenario as a subtest. A verdict
// other than pass fails the test. The -run flag selects scenarios as it does
// any subtests. If MCPVERIFY_OUT is set, the run's folder is kept under it.
func Run(t *testing.T, path string) {
	t.Helper()
	suite, err := verifier.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	options := verifier.Options{Select: selected(t, suite.Scenarios())}
	if options.Select == nil {
		t.Skip("-run selects none of the suite's scenarios")
	}
	if out := os.Getenv("MCPVERIFY_OUT"); out != "" {
		options.Out = filepath.Join(out, filepath.FromSlash(t.Name()))
	}
	// A test binary that is interrupted or times out just exits, and would leave issued keys live.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	if deadline, ok := t.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/10, 30*time.Second)))
		defer cancel()
	}
	result, err := suite.Run(ctx, options)
	if result == nil {
		t.Fatal(err)
	}
	report(t, result)
	if result.Verdict != history.Pass {
		t.Errorf("the verdict is %s", result.Verdict)
	}
	if err != nil {
		t.Error(err)
	}
}

func report(t *testing.T, result *history.Result) {
	t.Helper()
	findings := func(t *testing.T, scenario string) {
		t.Helper()
		for _, f := range result.Findings {
			if f.Scenario == scenario {
				t.Error("\n" + reports.Finding(f))
			}
		}
	}
	findings(t, "")
	for _, scenario := range result.Scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			t.Helper()
			findings(t, scenario.Name)
			if scenario.Status == history.StatusNotRun {
				t.Skip(scenario.Skipped)
			}
			if scenario.Status != history.StatusPassed && !t.Failed() {
				t.Errorf("the scenario is %s", scenario.Status)
			}
		})
	}
}

// selected matches the scenarios whose subtests -run lets run, or is nil if
// there are none. The audit rules judge a run as a whole, so the choice has to
// be made before any subtest starts.
func selected(t *testing.T, names []string) *regexp.Regexp {
	filter := regexp.MustCompile("")
	if run := flag.Lookup("test.run"); run != nil && !strings.Contains(run.Value.String(), "|") {
		levels, depth := strings.Split(run.Value.String(), "/"), strings.Count(t.Name(), "/")+1
		if depth < len(levels) {
			if pattern, err := regexp.Compile(strings.ReplaceAll(levels[depth], " ", "_")); err == nil {
				filter = pattern
			}
		}
	}
	var chosen []string
	for _, name := range names {
		if first, _, _ := strings.Cut(name, "/"); filter.MatchString(strings.ReplaceAll(first, " ", "_")) {
			chosen = append(chosen, regexp.QuoteMeta(name))
		}
	}
	if chosen == nil {
		return nil
	}
	return regexp.MustCompile(fmt.Sprintf("^(%s)$", strings.Join(chosen, "|")))
}
