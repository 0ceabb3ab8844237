package explore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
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
	case cmp.Or(a.with, a.situation) != &atOnce && a.situation != &burst:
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

// repeatFindings makes the call of each finding again, where that does no harm, so that the judge can say how often it showed.
func (e *explorer) repeatFindings(ctx context.Context) {
	const repeats, mostCalls = 3, 30
	suspects := func(read history.Interval) (calls []*history.Call) {
		e.log.View(func(h *history.History) {
			soFar := *h
			soFar.FinalRead, soFar.End = &read, read.End
			calls = judge.SoFar(&soFar).Suspects(e.step.ID)
		})
		return calls
	}
	if e.pacer == nil || e.over(ctx) {
		return
	}
	// A first look takes every row that has not come yet for missing, and spares a clean run the wait.
	e.pacer.AwaitRows(ctx)
	if later := e.log.Now().Add(e.suite.Audit.Settle); suspects(history.Interval{Start: later, End: later}) == nil {
		return
	}
	read, ok := e.pacer.Settle(ctx)
	if !ok {
		return
	}
	calls := suspects(read)
	for _, call := range calls[:min(len(calls), mostCalls)] {
		a, known := e.made[call.ID]
		if a.repeatOf = call.ID; !known || !a.target.reads() && (a.target.kind == nil || a.target.intent == history.Deleted) || call.Concurrent || !a.isPossible() || a.key.Bogus || a.key.Revoked.Load() || a.link != nil && a.link != e.batches && a.link != e.shared && a.situation != &atOnce {
			continue
		}
		for range repeats {
			if a.situation == &atOnce {
				e.race(ctx, a.target, &a)
			} else if !a.target.reads() {
				e.try(ctx, a)
			} else if a.alone = true; !e.over(ctx) {
				e.call(ctx, a)
			}
		}
	}
}
