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

// isBy reports whether the recorded client had the identity's key. A recording is of one identity.
func isBy(rec *play.Recording, identity string) bool {
	return !slices.ContainsFunc(rec.History.Calls, func(call *history.Call) bool { return rec.History.Keys[call.Key-1].Identity != identity })
}

// askRecordings holds the step's assertions on tools against the recordings,
// and has the operator attest the rest, which no recording can see.
func askRecordings(ctx context.Context, kit *play.Kit, question string, scope *expr.Scope) {
	for _, rec := range kit.Run.Recordings {
		if admit(kit, rec); kit.Log.Stopped() {
			return
		}
	}
	kit.Run.Gate.Asking.Lock()
	defer kit.Run.Gate.Asking.Unlock()
	var faults []message.Text
	for _, rec := range kit.Run.Recordings {
		if !isBy(rec, kit.Step.As) {
			continue
		}
		used, found := matchRecording(kit, rec, scope)
		for _, fault := range found {
			faults = append(faults, message.New("In the recording %s: %s", rec.History.Run.ID, fault))
		}
		if found != nil {
			continue
		}
		if unclear := unclearCalls(kit, rec, used); unclear != nil {
			kit.Log.Doubt(message.Errorf("in the recording %s, %s The call may belong to another question; record this one by itself", rec.History.Run.ID, unclear[0]))
			return
		}
		rec.Spent = append(rec.Spent, used...)
		kit.Log.Record.Recording = &history.Recording{RunID: rec.History.Run.ID, Started: rec.History.Run.Started, Digest: rec.Digest, Calls: used}
		for _, s := range rec.History.Sessions {
			kit.Log.Record.Recording.Client = cmp.Or(kit.Log.Record.Recording.Client, s.Client)
		}
		kit.Log.Record.Asserted++
		statement := message.New("In the conversation of recording %s this was asked: “%s” The answer was right and invented nothing.", rec.History.Run.ID, kit.Log.Text(question))
		switch yes, err := kit.Run.Operator.Confirm(ctx, kit.Run.Word(statement)); {
		case err != nil:
			kit.Log.Doubt(err)
		case yes:
			attested(kit, statement.String())
			kit.Log.Record.Attestation.Message = statement
		default:
			kit.Log.Fail(history.Expectation, "", message.New("The operator, %s, said no to: %s", kit.Run.Operator.Name, statement))
		}
		return
	}
	kit.Log.Fail(history.Expectation, "", faults...)
}

// matchRecording returns the calls that meet the step's uses. A recording does
// not show where a question begins, so only the calls from the first of those
// to the last are surely the step's own.
func matchRecording(kit *play.Kit, rec *play.Recording, scope *expr.Scope) (used []string, faults []message.Text) {
	calls := unspent(rec)
	positions, fault := model.Match(kit.Step.Ask, calls, scope)
	if !fault.IsZero() {
		return nil, []message.Text{fault}
	}
	for _, i := range positions {
		used = append(used, calls[i].ID)
	}
	if len(positions) > 0 {
		end := positions[len(positions)-1] + 1
		// A model may split its last search into two, such as one for each severity.
		for end < len(calls) && model.Meets(kit.Step.Ask.Uses[len(positions)-1], calls[end], scope) {
			end++
		}
		calls = calls[positions[0]:end]
	}
	faults = model.Unwanted(kit.Step.Ask, calls)
	onCalls := slices.DeleteFunc(slices.Clone(kit.Step.Expect), func(e *expr.Expr) bool { return e.Uses("answer") })
	if err := expr.Unmet(onCalls, scope.With("calls", model.Values(calls))); err != nil {
		faults = append(faults, message.Of(err))
	}
	return used, faults
}

// unclearCalls finds calls that the step rules out and that no other question accounts for.
func unclearCalls(kit *play.Kit, rec *play.Recording, used []string) []message.Text {
	calls := slices.DeleteFunc(unspent(rec), func(c model.Call) bool { return slices.Contains(used, c.ID) })
	for _, scenario := range kit.Suite.Scenarios {
		for _, step := range scenario.Steps {
			if step.Ask == nil || step.ID <= kit.Step.ID {
				continue
			}
			for _, use := range step.Ask.Uses {
				if i := slices.IndexFunc(calls, func(c model.Call) bool { return slices.Contains(use.Call, c.Tool) }); i >= 0 {
					calls = slices.Delete(calls, i, i+1)
				}
			}
		}
	}
	return model.Unwanted(kit.Step.Ask, calls)
}

// admit checks that a recording is of what this run tests, and takes over its findings.
func admit(kit *play.Kit, rec *play.Recording) {
	run := rec.History.Run
	// A condition may be mended without another conversation.
	if run.SuiteDigest != kit.Run.Plan.SuiteDigest && !slices.Contains(run.Asked, kit.Log.Text(kit.Step.Ask.Question.String())) || expr.JSON(run.Policy) != expr.JSON(kit.Run.Plan.Policy) {
		kit.Log.Doubt(message.Errorf("the recording %s was made for other questions, or under another policy; record again", run.ID))
		return
	}
	if !slices.ContainsFunc(kit.Run.Recordings, func(one *play.Recording) bool { return isBy(one, kit.Step.As) }) {
		kit.Log.Doubt(message.Errorf("no recording has calls by %s; record with --as %s", kit.Step.As, kit.Step.As))
		return
	}
	for _, f := range slices.Concat(rec.Result.Findings, rec.Result.Waived) {
		detail := append([]message.Text{message.New("In the recording %s:", run.ID)}, f.Witnesses[0].Messages...)
		kit.Log.Observe(history.Observation{Rule: f.Rule, Verdict: f.Verdict, Count: f.Count, Detail: detail})
	}
	tested := false
	kit.Log.View(func(h *history.History) { tested = isOfThisSystem(kit, h, rec.Result) })
	switch {
	case rec.Result.Verdict == history.Fail:
		kit.Log.Stop(history.StatusFailed)
	case rec.Result.Verdict != history.Pass:
		kit.Log.Stop(history.StatusInconclusive)
	case !tested:
		kit.Log.Doubt(message.Errorf("the recording %s is of another server, build or database; record again", run.ID))
	}
}

// isOfThisSystem reports whether the result is about this run's server and database.
func isOfThisSystem(kit *play.Kit, h *history.History, theirs *history.Result) bool {
	// What a run starts for itself has a new address each time.
	ownSystem := kit.Suite.Database != nil || len(kit.Suite.Services) > 0
	if ours := h.Store; ours != nil && (theirs.Store == nil || theirs.Store.Address != ours.Address && !ownSystem) {
		return false
	}
	// The program may be only an interpreter, so its scripts and what the suite names under tested count too.
	for _, ours := range h.Tested {
		if (ours.Kind == "file" || ours.Kind == "version") && !slices.Contains(theirs.Tested, ours) &&
			slices.ContainsFunc(theirs.Tested, func(f history.Fact) bool { return f.Kind == ours.Kind && f.Name == ours.Name }) {
			return false
		}
	}
	return slices.ContainsFunc(h.Sessions, func(ours *history.Session) bool {
		return slices.ContainsFunc(theirs.Servers, func(s history.Server) bool {
			return s.Name == ours.Name && s.Version == ours.Version && s.Digest == ours.Digest && (s.Digest != "" || ownSystem || s.Address == ours.Address)
		})
	})
}
