package drive

import (
	"context"
	"fmt"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/model"
)

// A Recording is a real client's conversation, judged, as evidence for ask steps.
type Recording struct {
	History *history.History
	Result  *history.Result
	Digest  string
	// spent holds the calls that a step already rests on. One call answers one question.
	spent []string
}

func (rec *Recording) unspent() (calls []model.Call) {
	recorded := slices.Clone(rec.History.Calls)
	slices.SortStableFunc(recorded, func(a, b *history.Call) int { return a.Start.Compare(b.Start) })
	for _, call := range recorded {
		if !slices.Contains(rec.spent, call.ID) {
			args, ok := expr.JSONOrText(call.Args).(map[string]any)
			if !ok {
				args = map[string]any{}
			}
			calls = append(calls, model.Call{ID: call.ID, Tool: call.Tool, Args: args, OK: call.Outcome == history.OutcomeOK})
		}
	}
	return calls
}

// askRecordings holds the step's assertions on tools against the recordings,
// and has the operator attest the rest, which no recording can see.
func (t *turn) askRecordings(ctx context.Context, question string, scope *expr.Scope) {
	for _, rec := range t.Recordings {
		if t.admit(rec); t.status != history.StatusPassed {
			return
		}
	}
	t.approving.Lock()
	defer t.approving.Unlock()
	var faults []string
	for _, rec := range t.Recordings {
		used, found := t.matchRecording(rec, scope)
		for _, fault := range found {
			faults = append(faults, fmt.Sprintf("In the recording %s: %s", rec.History.Run.ID, fault))
		}
		if found != nil {
			continue
		}
		if unclear := t.unclear(rec, used); unclear != nil {
			t.doubt(fmt.Errorf("in the recording %s, %s The call may belong to another question; record this one by itself", rec.History.Run.ID, unclear[0]))
			return
		}
		rec.spent = append(rec.spent, used...)
		t.record.Recording = &history.Recording{RunID: rec.History.Run.ID, Started: rec.History.Run.Started, Digest: rec.Digest, Calls: used}
		t.record.Asserted++
		statement := fmt.Sprintf("In the conversation of recording %s this was asked: %q. The answer was right and invented nothing.", rec.History.Run.ID, t.secrets.Mask(question))
		switch yes, err := t.Operator.Confirm(ctx, statement); {
		case err != nil:
			t.doubt(err)
		case yes:
			t.attested(statement)
		default:
			t.fail(history.Expectation, "", fmt.Sprintf("The operator, %s, said no to: %s", t.Operator.Name, statement))
		}
		return
	}
	t.fail(history.Expectation, "", faults...)
}

// matchRecording returns the calls that meet the step's uses. A recording does
// not show where a question begins, so only the calls from the first of those
// to the last are surely the step's own.
func (t *turn) matchRecording(rec *Recording, scope *expr.Scope) (used, faults []string) {
	calls := rec.unspent()
	positions, fault := model.Match(t.step.Ask, calls, scope)
	if fault != "" {
		return nil, []string{fault}
	}
	for _, i := range positions {
		used = append(used, calls[i].ID)
	}
	if len(positions) > 0 {
		calls = calls[positions[0] : positions[len(positions)-1]+1]
	}
	faults = model.Unwanted(t.step.Ask, calls)
	onCalls := slices.DeleteFunc(slices.Clone(t.step.Expect), func(e *expr.Expr) bool { return e.Uses("answer") })
	if err := unmet(onCalls, scope.With("calls", model.Values(calls))); err != nil {
		faults = append(faults, err.Error())
	}
	return used, faults
}

// unclear finds calls that the step rules out and that no other question accounts for.
func (t *turn) unclear(rec *Recording, used []string) []string {
	calls := slices.DeleteFunc(rec.unspent(), func(c model.Call) bool { return slices.Contains(used, c.ID) })
	for _, scenario := range t.suite.Scenarios {
		for _, step := range scenario.Steps {
			if step.Ask == nil || step.ID <= t.step.ID {
				continue
			}
			for _, use := range step.Ask.Uses {
				if i := slices.IndexFunc(calls, func(c model.Call) bool { return slices.Contains(use.Call, c.Tool) }); i >= 0 {
					calls = slices.Delete(calls, i, i+1)
				}
			}
		}
	}
	return model.Unwanted(t.step.Ask, calls)
}

// admit checks that a recording is of what this run tests, and takes over its findings.
func (t *turn) admit(rec *Recording) {
	run := rec.History.Run
	// The same file can still mean other rules, through the environment.
	if run.SuiteDigest != t.plan.SuiteDigest || expr.JSON(run.Policy) != expr.JSON(t.plan.Policy) {
		t.doubt(fmt.Errorf("the recording %s was made with another suite or policy, or %s has been edited since; record again", run.ID, t.plan.SuiteFile))
		return
	}
	for _, f := range slices.Concat(rec.Result.Findings, rec.Result.Waived) {
		detail := append([]string{fmt.Sprintf("In the recording %s:", run.ID)}, f.Witnesses[0].Detail...)
		t.observe(history.Observation{Step: t.step.ID, Rule: f.Rule, Verdict: f.Verdict, Count: f.Count, Detail: detail})
	}
	switch {
	case rec.Result.Verdict == history.Fail:
		t.stop(history.StatusFailed)
	case rec.Result.Verdict != history.Pass:
		t.stop(history.StatusInconclusive)
	case !t.tested(rec.Result):
		t.doubt(fmt.Errorf("the recording %s is of another server, build or database; record again", run.ID))
	}
}

// tested reports whether the result is about this run's server and database.
func (r *run) tested(theirs *history.Result) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// What a run starts for itself has a new address each time.
	ownSystem := r.suite.Database != nil || len(r.suite.Services) > 0
	if ours := r.history.Store; ours != nil && (theirs.Store == nil || theirs.Store.Address != ours.Address && !ownSystem) {
		return false
	}
	return slices.ContainsFunc(r.history.Sessions, func(ours *history.Session) bool {
		return slices.ContainsFunc(theirs.Servers, func(s history.Server) bool {
			return s.Name == ours.Name && s.Version == ours.Version && s.Digest == ours.Digest && (s.Digest != "" || ownSystem || s.Address == ours.Address)
		})
	})
}
