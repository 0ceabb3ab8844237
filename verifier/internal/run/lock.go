package run

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/steps"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Tools returns the tool lists that a run of the suite would be offered, by
// subject. Identities that the server refuses have none.
func Tools(ctx context.Context, s *suite.Suite, o play.Options) (map[string][]history.Tool, error) {
	o.History, o.Lock = io.Discard, nil
	r := play.New(s, o)
	r.Plan.Audit = nil
	h, err := r.Around(ctx, func() {
		whole := r.NewScenario(&suite.Scenario{Server: s.Server})
		for _, name := range suite.InFileOrder(s.Identities) {
			visit(ctx, whole, &suite.Step{As: name})
		}
		for _, spec := range s.Scenarios {
			visitPages(ctx, s, r.NewScenario(spec))
		}
		whole.Close(ctx)
	})
	if err != nil {
		return nil, err
	}
	if err := trouble(h); err != nil {
		return nil, err
	}
	lists := map[string][]history.Tool{}
	for _, listing := range h.Listings {
		if listing.Tools != nil {
			lists[listing.Subject] = listing.Tools
		}
	}
	if len(lists) == 0 {
		return nil, message.Errorf("no identity could list any tools")
	}
	return lists, nil
}

// visitPages lists what only this scenario is offered: by a server of its own, or on pages that it goes to.
func visitPages(ctx context.Context, s *suite.Suite, sc *play.Scenario) {
	var visited []string
	for _, step := range sc.Spec.Steps {
		names := []string{step.As}
		if step.Load != nil {
			names = step.Load.As
		}
		for _, name := range names {
			if name != "" && sc.Spec.Server != s.Server && !slices.Contains(visited, name) {
				visited = append(visited, name)
				visit(ctx, sc, &suite.Step{As: name})
			}
		}
		if step.Verb == "goto" && !step.Uses("vars") {
			kit := sc.Begin(step)
			if steps.Take(ctx, kit); !kit.Log.Stopped() {
				kit.Sessions.Relist(ctx, kit.Sessions.Links[step.As])
			}
		}
	}
	sc.Close(ctx)
}

func visit(ctx context.Context, sc *play.Scenario, step *suite.Step) {
	if sc.Spec.Server == nil {
		return
	}
	kit := sc.Begin(step)
	l, failure := kit.Session(ctx, step.As)
	if l != nil {
		ctx, cancel := context.WithTimeout(ctx, kit.Sessions.Timeout())
		defer cancel()
		reply := kit.Sessions.List(ctx, l)
		if reply == nil {
			return
		}
		failure = &dial.Failure{Reply: reply}
	}
	if failure != nil && !kit.Sessions.Refuses(failure.Reply, kit.Keys.Current(step.As)) {
		kit.Log.Doubt(message.Errorf("the tools of %s cannot be listed: %w", step.As, failure))
	}
}

// trouble returns the first reason for which a run that nobody judges could not be carried out.
func trouble(h *history.History) error {
	for _, o := range h.Observations {
		if o.Rule == history.Incomplete {
			return errors.New(strings.Join(message.Strings(o.Detail), " "))
		}
	}
	return nil
}
