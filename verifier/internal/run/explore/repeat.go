package explore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file makes the call of a finding again, and writes the step with which a user can.

// describeAttempt writes the step that makes a call again. A race takes a load.
func (e *explorer) describeAttempt(x *sending) string {
	a, step := x.attempt, *x.Step
	switch {
	case a.key.Bogus:
		return "" // a step cannot be made as nobody
	case cmp.Or(a.with, a.situation) != &atOnce && a.situation != &burst, !a.target.reads():
		return e.describe(&step, step.Args.JSON(), x.Call)
	}
	names := []string{step.As}
	for _, s := range a.target.successes {
		if !slices.Contains(names, s.key.Identity) && expr.JSON(s.sent) == expr.JSON(x.tagged) && x.Reply.OK {
			names = append(names, s.key.Identity)
		}
	}
	step.As = ""
	return fmt.Sprintf("{load: {as: %s, sessions: 8, calls: 300, mix: [%s]}}", expr.JSON(names), e.describe(&step, step.Args.JSON(), x.Call))
}

// describe writes a step as a suite would hold it. The call may be nil.
func (e *explorer) describe(step *suite.Step, args map[string]any, call *history.Call) string {
	var parts []string
	add := func(applies bool, key string, value any) {
		if applies {
			parts = append(parts, key+": "+e.asSource(expr.JSON(value)))
		}
	}
	headers, _ := expr.RenderMap(step.Headers, nil) // they are literal
	meta, _ := step.Meta.Fill(nil)
	add(step.As != "", "as", step.As)
	add(step.Call != "", "call", step.Call)
	add(step.Request != "", "request", step.Request)
	add(len(args) > 0, "args", args)
	add(len(headers) > 0, "headers", headers)
	add(meta != nil, "meta", meta)
	add(step.Cancel > 0, "cancel", step.Cancel.String())
	add(step.Session != "", "session", step.Session)
	add(step.Batch, "batch", true)
	add(step.Outage, "outage", true)
	if call != nil {
		add(call.Hidden, "unlisted", true)
		add(call.Outcome != history.OutcomeOK && step.Cancel == 0 && !step.Outage, "outcome", call.Outcome)
		should := e.pacer.Should(call)
		add(should.Least > 0 && should.Open, "rows", fmt.Sprint(should.Least, "+"))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// asSource puts expressions in place of what belongs to this run, or is too long to read.
func (e *explorer) asSource(text string) string {
	text = strings.ReplaceAll(text, "${", "$${")
	for _, size := range hugeTexts {
		if len(text) > size {
			text = strings.ReplaceAll(text, strings.Repeat("x", size), hugeTextSource(size))
		}
	}
	for _, pair := range [][2]string{{e.run.Env.Secret, "${run.secret}"}, {longText, longTextSource}, {auditrow.Traceparent(e.run.Env.SomeID), "${call.traceparent}"}, {e.run.Env.SomeID, "${call.id}"}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// callsToRepeat has the judge match the rows that have come, as if the run had ended with a read.
func (e *explorer) callsToRepeat(read history.Interval) (suspects, unclear []*history.Call) {
	e.log.View(func(h *history.History) {
		soFar := *h
		soFar.FinalRead, soFar.End = &read, read.End
		interim := judge.SoFar(&soFar)
		suspects, unclear = interim.Suspects(e.step.ID), interim.Unclear(e.step.ID)
	})
	return suspects, unclear
}

// repeatFindings makes the call of each finding again, so that the judge can say how often it showed.
// It also repeats, after a pause, each call whose rows may be wrong without a finding.
func (e *explorer) repeatFindings(ctx context.Context) {
	const repeats, mostCalls = 3, 30
	if e.pacer == nil || e.over(ctx) {
		return
	}
	// A first look takes every row that has not come yet for missing, and spares a clean run the wait.
	e.pacer.AwaitRows(ctx)
	began := e.log.Now()
	later := began.Add(e.suite.Audit.Settle)
	if suspects, unclear := e.callsToRepeat(history.Interval{Start: later, End: later}); suspects == nil && unclear == nil {
		return
	}
	// A repeat may bring a finding, or clear the first call of one, and then the next call is first.
	repeated, checked := map[*history.Call]bool{}, map[*history.Call]bool{}
	for {
		before := len(repeated) + len(checked)
		read, ok := e.pacer.Settle(ctx)
		if !ok || e.over(ctx) {
			return
		}
		suspects, unclear := e.callsToRepeat(read)
		for _, call := range unclear {
			if a, possible := e.repeatOf(call); possible && !checked[call] && call.Start.Before(began) {
				checked[call], a.repeatOf = true, "" // it has no finding yet
				e.repeat(ctx, a, 1)
			}
		}
		for _, call := range suspects {
			if a, possible := e.repeatOf(call); possible && !repeated[call] && len(repeated) < mostCalls {
				repeated[call] = true
				e.repeat(ctx, a, repeats)
			}
		}
		if len(repeated)+len(checked) == before || !e.pacer.IsByWindow() {
			return
		}
	}
}

// repeatOf returns the attempt that makes a call again, if that does no harm and its key, session and objects are still there.
func (e *explorer) repeatOf(call *history.Call) (a attempt, possible bool) {
	a, known := e.made[call.ID]
	// Arguments that explore has edited may hold an id that the object no longer has.
	if !known || call.Concurrent || a.edit != nil && slices.ContainsFunc(a.objects, func(o *objects.Object) bool { return o.Successor != nil }) {
		return a, false
	}
	a.repeatOf = call.ID
	isHarmless := a.target.reads() || a.target.kind != nil && a.target.intent != history.Deleted && !call.AtOnce
	hasSession := a.link == nil || a.link == e.batches || a.link == e.shared || a.situation == &atOnce
	return a, isHarmless && hasSession && a.isPossible() && !a.key.Bogus && !a.key.Revoked.Load()
}

// repeat makes an attempt so many times. By window the first comes after a pause, so that its rows can be no earlier call's.
func (e *explorer) repeat(ctx context.Context, a attempt, times int) {
	e.pacer.BeforeCall(ctx, nil)
	for range times {
		switch {
		case a.situation == &atOnce:
			e.race(ctx, a.target, &a)
		case !a.target.reads():
			e.try(ctx, a)
		case !e.over(ctx):
			a.alone = true
			e.call(ctx, a)
		}
	}
}
