package drive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Tools returns the tool lists that a run of the suite would be offered, by
// subject. Identities that the server refuses have none.
func Tools(ctx context.Context, s *suite.Suite, o Options) (map[string][]history.Tool, error) {
	o.History, o.Lock = io.Discard, nil
	r := newRun(s, o)
	r.plan.Audit = nil
	h, err := r.around(ctx, func() {
		whole := r.newScenario(&suite.Scenario{Server: s.Server})
		for _, name := range suite.InFileOrder(s.Identities) {
			whole.visit(ctx, &suite.Step{As: name})
		}
		for _, spec := range s.Scenarios {
			r.newScenario(spec).visitPages(ctx)
		}
		whole.close(ctx)
	})
	if err != nil {
		return nil, err
	}
	for _, o := range h.Observations {
		if o.Rule == history.Incomplete {
			return nil, errors.New(strings.Join(o.Detail, " "))
		}
	}
	lists := map[string][]history.Tool{}
	for _, listing := range h.Listings {
		if listing.Tools != nil {
			lists[listing.Subject] = listing.Tools
		}
	}
	if len(lists) == 0 {
		return nil, errors.New("no identity could list any tools")
	}
	return lists, nil
}

// visitPages lists what only this scenario is offered: by a server of its own, or on pages that it goes to.
func (sc *scenario) visitPages(ctx context.Context) {
	var visited []string
	for _, step := range sc.spec.Steps {
		names := []string{step.As}
		if step.Load != nil {
			names = step.Load.As
		}
		for _, name := range names {
			if name != "" && sc.spec.Server != sc.suite.Server && !slices.Contains(visited, name) {
				visited = append(visited, name)
				sc.visit(ctx, &suite.Step{As: name})
			}
		}
		if step.Verb == "goto" && !step.Uses("vars") {
			sc.last = step
			t := sc.newTurn(step)
			if t.gesture(ctx); t.status == history.StatusPassed {
				t.relist(ctx, t.links[step.As])
			}
		}
	}
	sc.close(ctx)
}

func (sc *scenario) visit(ctx context.Context, step *suite.Step) {
	if sc.spec.Server == nil {
		return
	}
	sc.last = step
	t := sc.newTurn(step)
	k, err := t.keyOf(ctx, step.As)
	if err != nil {
		t.doubt(err)
		return
	}
	l, failure := t.linkOf(ctx, k)
	if failure == nil {
		ctx, cancel := context.WithTimeout(ctx, t.timeout())
		defer cancel()
		reply := t.list(ctx, l)
		if reply == nil {
			return
		}
		failure = &failedOpen{Reply: reply}
	}
	if !t.refused(failure.Reply, t.scopeFor(k, failure.ID)) {
		t.doubt(fmt.Errorf("the tools of %s cannot be listed: %w", step.As, failure))
	}
}
