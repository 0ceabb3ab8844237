package explore

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// otherTenants asks for objects that only another tenant's results have shown.
func (e *explorer) otherTenants(ctx context.Context) {
	for _, g := range e.targets {
		if g.effect != reads && !e.spec.Disposable {
			continue // where each tenant numbers its own objects, the id would name one of the caller's
		}
		tried := map[[2]*invent.Pool]bool{}
		for _, s := range g.successes {
			for _, c := range e.callers {
				f := e.private(g, s, c)
				if pair := [2]*invent.Pool{s.pool, c.pool}; f != "" && !tried[pair] && !g.denied[c] {
					tried[pair] = true
					e.reach(ctx, g, s, c, f)
				}
			}
		}
	}
}

// private names an argument of the success whose value the other caller was not
// shown, although the tool that showed it has worked for that caller too.
func (e *explorer) private(g *target, s success, c *caller) string {
	if c.key.Tenant == "" || s.key.Tenant == "" || c.pool == s.pool {
		return ""
	}
	for _, f := range g.schema.Required() {
		value := s.args[f.Name]
		if f.IsID() && !c.pool.Has(value) && slices.ContainsFunc(s.pool.For(g.schema.Tool, f.Name), func(found invent.Found) bool {
			return expr.Text(found.Value) == expr.Text(value) && slices.ContainsFunc(e.targets, func(source *target) bool {
				return source.schema.Tool == found.Source && slices.ContainsFunc(source.successes, func(o success) bool { return o.pool == c.pool })
			})
		}) {
			return f.Name
		}
	}
	return ""
}

// reach finds fault if the object is as good as the caller's own. A tool that
// answers for any id, as a search does, must have given what it gave the owner.
func (e *explorer) reach(ctx context.Context, g *target, owner success, c *caller, field string) {
	as := success{caller: c, args: owner.args, own: owner.own}
	x := e.vary(ctx, g, as, history.OtherTenant, nil)
	if !e.isAnswer(x) {
		return
	}
	o := history.Observation{Step: e.Step.ID, Rule: history.CrossTenant, Verdict: history.Pass}
	if x.Call.Outcome == history.OutcomeOK {
		id, unknown := expr.Text(owner.args[field]), g.schema.Unknown(owner.args[field])
		control := e.vary(ctx, g, as, history.UnknownID, map[string]any{field: unknown})
		if !e.isAnswer(control) {
			return
		}
		alike := control.Reply.OK && strings.ReplaceAll(control.Reply.Text, expr.Text(unknown), id) == x.Reply.Text
		switch {
		case !control.Reply.OK || !alike && x.Reply.Text == owner.reply:
			o.Verdict, o.Call, o.Detail = history.Fail, x.Call.ID, []message.Text{
				message.New("%s, of the tenant %s, reached %s with %s. Only the results of the tenant %s had shown it.", c.key.Identity, c.key.Tenant, field+" "+id, g.name, owner.key.Tenant),
			}
		case !alike || owner.reply == x.Reply.Text:
			return // nothing tells a refusal from an answer
		}
	}
	e.Observe(o)
}
