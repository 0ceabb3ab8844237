package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/model"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

func unspent(rec *play.Recording) (calls []model.Call) {
	recorded := slices.Clone(rec.History.Calls)
	slices.SortStableFunc(recorded, func(a, b *history.Call) int { return a.Start.Compare(b.Start) })
	for _, call := range recorded {
		if !slices.Contains(rec.Spent, call.ID) {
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
func (t actor) askRecordings(ctx context.Context, question string, scope *expr.Scope) {
	for _, rec := range t.Recordings {
		if t.admit(rec); t.Status != history.StatusPassed {
			return
		}
	}
	t.Approving.Lock()
	defer t.Approving.Unlock()
	var faults []message.Text
	for _, rec := range t.Recordings {
		used, found := t.matchRecording(rec, scope)
		for _, fault := range found {
			faults = append(faults, message.New("In the recording %s: %s", rec.History.Run.ID, fault))
		}
		if found != nil {
			continue
		}
		if unclear := t.unclear(rec, used); unclear != nil {
			t.Doubt(message.Errorf("in the recording %s, %s The call may belong to another question; record this one by itself", rec.History.Run.ID, unclear[0]))
			return
		}
		rec.Spent = append(rec.Spent, used...)
		t.Record.Recording = &history.Recording{RunID: rec.History.Run.ID, Started: rec.History.Run.Started, Digest: rec.Digest, Calls: used}
		for _, s := range rec.History.Sessions {
			t.Record.Recording.Client = cmp.Or(t.Record.Recording.Client, s.Client)
		}
		t.Record.Asserted++
		statement := message.New("In the conversation of recording %s this was asked: “%s” The answer was right and invented nothing.", rec.History.Run.ID, t.Text(question))
		switch yes, err := t.Operator.Confirm(ctx, t.Word(statement)); {
		case err != nil:
			t.Doubt(err)
		case yes:
			t.attested(statement.String())
			t.Record.Attestation.Message = statement
		default:
			t.Fail(history.Expectation, "", message.New("The operator, %s, said no to: %s", t.Operator.Name, statement))
		}
		return
	}
	t.Fail(history.Expectation, "", faults...)
}

// matchRecording returns the calls that meet the step's uses. A recording does
// not show where a question begins, so only the calls from the first of those
// to the last are surely the step's own.
func (t actor) matchRecording(rec *play.Recording, scope *expr.Scope) (used []string, faults []message.Text) {
	calls := unspent(rec)
	positions, fault := model.Match(t.Step.Ask, calls, scope)
	if !fault.IsZero() {
		return nil, []message.Text{fault}
	}
	for _, i := range positions {
		used = append(used, calls[i].ID)
	}
	if len(positions) > 0 {
		end := positions[len(positions)-1] + 1
		// A model may split its last search into two, such as one for each severity.
		for end < len(calls) && model.Meets(t.Step.Ask.Uses[len(positions)-1], calls[end], scope) {
			end++
		}
		calls = calls[positions[0]:end]
	}
	faults = model.Unwanted(t.Step.Ask, calls)
	onCalls := slices.DeleteFunc(slices.Clone(t.Step.Expect), func(e *expr.Expr) bool { return e.Uses("answer") })
	if err := play.Unmet(onCalls, scope.With("calls", model.Values(calls))); err != nil {
		faults = append(faults, message.Of(err))
	}
	return used, faults
}

// unclear finds calls that the step rules out and that no other question accounts for.
func (t actor) unclear(rec *play.Recording, used []string) []message.Text {
	calls := slices.DeleteFunc(unspent(rec), func(c model.Call) bool { return slices.Contains(used, c.ID) })
	for _, scenario := range t.Suite.Scenarios {
		for _, step := range scenario.Steps {
			if step.Ask == nil || step.ID <= t.Step.ID {
				continue
			}
			for _, use := range step.Ask.Uses {
				if i := slices.IndexFunc(calls, func(c model.Call) bool { return slices.Contains(use.Call, c.Tool) }); i >= 0 {
					calls = slices.Delete(calls, i, i+1)
				}
			}
		}
	}
	return model.Unwanted(t.Step.Ask, calls)
}

// admit checks that a recording is of what this run tests, and takes over its findings.
func (t actor) admit(rec *play.Recording) {
	run := rec.History.Run
	// A condition may be mended without another conversation.
	if run.SuiteDigest != t.Plan.SuiteDigest && !slices.Contains(run.Asked, t.Text(t.Step.Ask.Question.String())) || expr.JSON(run.Policy) != expr.JSON(t.Plan.Policy) {
		t.Doubt(message.Errorf("the recording %s was made for other questions, or under another policy; record again", run.ID))
		return
	}
	for _, f := range slices.Concat(rec.Result.Findings, rec.Result.Waived) {
		detail := append([]message.Text{message.New("In the recording %s:", run.ID)}, f.Witnesses[0].Messages...)
		t.Observe(history.Observation{Step: t.Step.ID, Rule: f.Rule, Verdict: f.Verdict, Count: f.Count, Detail: detail})
	}
	tested := false
	t.View(func(h *history.History) { tested = t.tested(h, rec.Result) })
	switch {
	case rec.Result.Verdict == history.Fail:
		t.Stop(history.StatusFailed)
	case rec.Result.Verdict != history.Pass:
		t.Stop(history.StatusInconclusive)
	case !tested:
		t.Doubt(message.Errorf("the recording %s is of another server, build or database; record again", run.ID))
	}
}

// tested reports whether the result is about this run's server and database.
func (t actor) tested(h *history.History, theirs *history.Result) bool {
	// What a run starts for itself has a new address each time.
	ownSystem := t.Suite.Database != nil || len(t.Suite.Services) > 0
	if ours := h.Store; ours != nil && (theirs.Store == nil || theirs.Store.Address != ours.Address && !ownSystem) {
		return false
	}
	return slices.ContainsFunc(h.Sessions, func(ours *history.Session) bool {
		return slices.ContainsFunc(theirs.Servers, func(s history.Server) bool {
			return s.Name == ours.Name && s.Version == ours.Version && s.Digest == ours.Digest && (s.Digest != "" || ownSystem || s.Address == ours.Address)
		})
	})
}
