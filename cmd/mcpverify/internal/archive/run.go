package archive

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/reports"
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
	// NeverRefused is set, in place of DelayMS, if a revoked key was not seen to stop working.
	NeverRefused bool `json:"never_refused,omitempty"`
	// Strengths says how far each promise was shown.
	Strengths []history.Strength `json:"-"`
	// Tools counts those that the server offers, and VerifiedTools those whose rows were verified.
	Tools, VerifiedTools int `json:"-"`
	// Reason is the first finding in a line.
	Reason string `json:"reason,omitempty"`
	// cleanUpFailed is set if an action that should have undone something has failed.
	cleanUpFailed bool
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
	started, _ := time.Parse(idLayout, id) // only such names are read
	why := message.New("The run was interrupted, or its reports could not be stored.")
	return &history.Result{Version: history.Version, Run: history.About{ID: id, Suite: s.Title, Started: started}, SignOff: history.Unfinished, Findings: []history.Finding{{
		Rule: history.Incomplete, Promise: history.IncompletePromise, Count: 1,
		Witnesses: []history.Witness{{Messages: []history.Message{why}, Detail: []string{why.String()}}},
	}}}, false
}

func (s *Suite) read(id string) Run {
	result, whole := s.stored(id)
	run := Run{
		ID: id, Verdict: result.Verdict, SignOff: result.SignOff, Interrupted: !whole, cleanUpFailed: slices.ContainsFunc(result.Leftovers, func(d history.Duty) bool { return d.Failed }),
		Seconds: result.Seconds, Calls: result.Totals.Calls, Findings: len(result.Findings), Strengths: result.Strengths,
	}
	for _, tool := range result.Coverage {
		run.Tools, run.VerifiedTools = run.Tools+1, run.VerifiedTools+min(tool.Verified, 1)
	}
	run.Started, _ = time.Parse(idLayout, id) // only such names are read
	if result.Lag != nil {
		run.LagMS = new(result.Lag.P95)
	}
	for _, r := range result.Revocations {
		if run.NeverRefused = run.NeverRefused || !r.Refused; run.DelayMS == nil || r.DelayMS > *run.DelayMS {
			run.DelayMS = new(r.DelayMS)
		}
	}
	if run.NeverRefused {
		run.DelayMS = nil
	}
	if len(result.Findings) > 0 {
		run.Reason = printable.Cap(reports.Reason(result.Findings[0]), 400)
	}
	return run
}

// Changes compares the latest of the runs with the last conclusive one before it.
func (s *Suite) Changes(runs []Run) history.Comparison {
	if len(runs) == 0 {
		return history.Comparison{}
	}
	before := &history.Result{}
	for _, run := range slices.Backward(runs[:len(runs)-1]) {
		if run.Verdict != history.Inconclusive {
			before, _ = s.stored(run.ID)
			break
		}
	}
	latest, _ := s.stored(runs[len(runs)-1].ID)
	return history.Compare(before, latest)
}

// FailingSince returns the first of the runs since the last pass, or the zero run.
func FailingSince(runs []Run) (first Run) {
	for _, run := range slices.Backward(runs) {
		if run.Verdict == history.Pass {
			break
		}
		first = run
	}
	return first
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
