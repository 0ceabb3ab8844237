package archive

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A Run is a stored run in short.
type Run struct {
	ID      string          `json:"id"`
	Started time.Time       `json:"started"`
	Verdict history.Verdict `json:"verdict"`
	SignOff history.SignOff `json:"signoff"`
	// Interrupted is set if the run did not get to store its reports.
	Interrupted bool    `json:"interrupted,omitempty"`
	Seconds     float64 `json:"seconds"`
	Calls       int     `json:"calls"`
	Findings    int     `json:"findings"`
	// LagMS is the 95th percentile of the audit lag, and DelayMS the longest revocation delay.
	LagMS   *float64 `json:"audit_lag_p95_ms,omitempty"`
	DelayMS *float64 `json:"revocation_delay_ms,omitempty"`

	// Broken and Held are the rules that failed, and that passed, by scenario.
	Broken, Held []Check `json:"-"`
}

// A Check is a rule in a scenario.
type Check struct {
	Rule     history.Rule
	Scenario string
}

// Files returns a finished run's folder.
func (s *Suite) Files(id string) (fs.FS, error) {
	if runs, _ := s.Runs(); !slices.ContainsFunc(runs, func(r Run) bool { return r.ID == id }) {
		return nil, fs.ErrNotExist
	}
	return os.DirFS(filepath.Join(s.dir, id)), nil
}

// Result returns a finished run's result. For one that was interrupted, that is an inconclusive one.
func (s *Suite) Result(id string) (*history.Result, error) {
	if _, err := s.Files(id); err != nil {
		return nil, err
	}
	result, _ := s.stored(id)
	return result, nil
}

// stored trusts a result only beside a statement, which is the last file that a run writes.
func (s *Suite) stored(id string) (result *history.Result, whole bool) {
	text, err := os.ReadFile(filepath.Join(s.dir, id, "result.json"))
	if _, sealErr := os.Stat(filepath.Join(s.dir, id, "statement.json")); err == nil && sealErr == nil && json.Unmarshal(text, &result) == nil && result != nil {
		return result, true
	}
	return &history.Result{Version: history.Version, SignOff: history.Unfinished, Findings: []history.Finding{{
		Rule: history.Incomplete, Promise: history.Incomplete.Promise(), Count: 1,
		Witnesses: []history.Witness{{Detail: []string{"The run was interrupted, or its reports could not be stored."}}},
	}}}, false
}

func (s *Suite) read(id string) Run {
	result, whole := s.stored(id)
	run := Run{
		ID: id, Verdict: result.Verdict, SignOff: result.SignOff, Interrupted: !whole,
		Seconds: result.Seconds, Calls: result.Totals.Calls, Findings: len(result.Findings),
	}
	run.Started, _ = time.Parse(idLayout, id) // only such names are read
	if result.Lag != nil {
		run.LagMS = new(result.Lag.P95)
	}
	for _, r := range result.Revocations {
		if r.Refused && (run.DelayMS == nil || r.DelayMS > *run.DelayMS) {
			run.DelayMS = new(r.DelayMS)
		}
	}
	for _, f := range result.Findings {
		if check := (Check{f.Rule, f.Scenario}); f.Verdict == history.Fail && !slices.Contains(run.Broken, check) {
			run.Broken = append(run.Broken, check)
		}
	}
	for _, scenario := range result.Scenarios {
		if scenario.Status == history.StatusPassed {
			run.Held = append(run.Held, Check{Scenario: scenario.Name})
			continue
		}
		for _, rule := range scenario.Rules {
			if rule.Status == history.StatusPassed {
				run.Held = append(run.Held, Check{rule.Rule, scenario.Name})
			}
		}
	}
	return run
}

// Changes compares the latest run with the last conclusive one before it. A
// failure is fixed only if it was checked again and held.
func Changes(runs []Run) (failing, fixed []Check) {
	if len(runs) == 0 {
		return nil, nil
	}
	latest, before := runs[len(runs)-1], Run{}
	for _, run := range runs[:len(runs)-1] {
		if run.Verdict != history.Inconclusive {
			before = run
		}
	}
	for _, check := range latest.Broken {
		if !slices.Contains(before.Broken, check) {
			failing = append(failing, check)
		}
	}
	for _, check := range before.Broken {
		if check.Scenario == "" && latest.Verdict == history.Pass || slices.Contains(latest.Held, check) || slices.Contains(latest.Held, Check{Scenario: check.Scenario}) {
			fixed = append(fixed, check)
		}
	}
	return failing, fixed
}

// A State says where a suite stands.
type State struct {
	Name    string `json:"name"`
	Running string `json:"running,omitempty"`
	Latest  *Run   `json:"latest,omitempty"`
}

// Overview returns the state of every suite.
func (a *Archive) Overview() (states []State) {
	for _, s := range a.suites {
		runs, current := s.Runs()
		state := State{Name: s.Name, Running: current}
		if len(runs) > 0 {
			state.Latest = &runs[len(runs)-1]
		}
		states = append(states, state)
	}
	return states
}
