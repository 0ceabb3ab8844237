package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

var otherTenant situation

func init() {
	define(&otherTenant, situation{
		name: "other-tenant", meaning: message.Fixed("with the id of another tenant's object"), order: 130,
		whyNot: message.Fixed("it takes no id that only another tenant was shown"), once: readAcrossTenants, late: writeAcrossTenants,
	})
}

func (e *explorer) areTenantsApart(a, b *caller) bool {
	return a.key.Tenant != "" && b.key.Tenant != "" && a.pool != b.pool
}

// writeAcrossTenants has each tenant read, change and delete an object that another one has made, and create a child under it.
func writeAcrossTenants(ctx context.Context, e *explorer) {
	for _, kind := range slices.Sorted(maps.Keys(e.catalog.kinds)) {
		k, tried := e.catalog.kinds[kind], map[[2]*invent.Pool]bool{}
		// Those who can create come first, since for others a denial shows nothing about tenants.
		callers := slices.SortedStableFunc(slices.Values(e.callers), func(a, b *caller) int {
			return truth.Count(k.creating.worksFor(b)) - truth.Count(k.creating.worksFor(a))
		})
		for _, creation := range k.creating.successes {
			for _, c := range callers {
				if pair := [2]*invent.Pool{creation.pool, c.pool}; e.areTenantsApart(creation.caller, c) && !tried[pair] {
					tried[pair] = true
					e.reachForObject(ctx, k, creation.caller, c)
					e.reachByName(ctx, k, creation.caller, c)
					if len(e.changesOf(k)) > 1 {
						e.visitWorkflow(ctx, k, creation.caller, c, &otherTenant)
					}
				}
			}
		}
	}
}

func (e *explorer) reachForObject(ctx context.Context, k *ownKind, owner, c *caller) {
	for _, g := range e.targets {
		isUnder := createsChildOf(g, k.Object) && g.kind.Read != nil
		if !isUnder && (g.kind != k.Object || g.intent == history.Created) || e.over(ctx) {
			continue
		}
		spare := e.spares(ctx, k, owner, 1)
		if spare == nil {
			return
		}
		if !e.mayName(ctx, spare[0], c) {
			g.omit(&otherTenant, message.Fixed("for the other tenant, the id may name another object"))
			continue
		}
		a, possible := e.plainAttempt(ctx, g, owner)
		at := slices.IndexFunc(a.objects, func(o *objects.Object) bool { return o.Kind == k.Object })
		if !possible || at < 0 {
			continue
		}
		if a.caller, a.situation, a.objects[at] = c, &otherTenant, spare[0]; !e.mayNameAll(ctx, a.objects, c) {
			continue
		}
		// If the owner can then read what the other tenant has made, the judge finds that text where it must not be.
		if x := e.try(ctx, a); succeeded(x) && x.made != nil && x.made.IDs()[g.kind.Kind] != nil && e.readAs(ctx, x.made, owner, &otherTenant).Reading == objects.Ours {
			x.made.ID, x.made.Creator = x.made.IDs()[g.kind.Kind], owner.key.Identity
			e.adopt(x.made)
		}
	}
}

// reachByName has another tenant read an object whose id is the run's own text. That the result holds the
// text shows nothing by itself, since it may be an echo. So that tenant also asks for a name that nothing has.
func (e *explorer) reachByName(ctx context.Context, k *ownKind, owner, c *caller) {
	spare := e.spares(ctx, k, owner, 1)
	if spare == nil || k.reading == nil || !history.HasMark(spare[0].String(), spare[0].Marks[0]) || policy.Matches(e.spec.Shared, k.reading.name) {
		return
	}
	o, unused := spare[0], e.args.mark(e.run.Marks.Add(1))
	nothing := &objects.Object{Kind: o.Kind, Marks: []string{unused}, Parents: o.Parents, Returned: objects.ReplaceMark(o.String(), o.Marks[0], unused)}
	own, x := e.current(ctx, o, true), e.try(ctx, attempt{caller: c, target: k.reading, situation: &otherTenant, objects: spare})
	if own.Reading != objects.Ours || !e.isAnswer(x) {
		return
	}
	isAsOwn := func(view objects.View) bool {
		return !slices.ContainsFunc(objects.Differences(own, view), func(name string) bool {
			return !k.noise[name] && objects.ReplaceMark(view.Fields[name], unused, o.Marks[0]) != own.Fields[name]
		})
	}
	found := history.Observation{Rule: history.CrossTenant, Verdict: history.Pass}
	if seen := o.View(x.Reply); seen.Reading == objects.Ours {
		switch control := e.readAs(ctx, nothing, c, &unknownID); {
		case control.Reading == objects.NoAnswer, control.Reading == objects.Ours && isAsOwn(control):
			return // nothing tells the object from an echo
		case control.Reading != objects.Ours || isAsOwn(seen):
			found.Verdict, found.Call, found.Detail = history.Fail, x.Call.ID, []message.Text{
				message.New("%s showed %s, of the tenant %s, a text that the tenant %s had written with %s.", k.reading.name, c.key.Identity, c.key.Tenant, owner.key.Tenant, k.Create.Call),
			}
		}
	}
	e.log.Observe(found)
}

// readAcrossTenants asks for objects that only another tenant's results have shown.
func readAcrossTenants(ctx context.Context, e *explorer) {
	for _, g := range e.targets {
		if !g.reads() {
			continue
		}
		if policy.Matches(e.spec.Shared, g.name) {
			g.omit(&otherTenant, message.Fixed("the suite says that all tenants share what it shows"))
			continue
		}
		tried := map[[2]*invent.Pool]bool{}
		for _, s := range g.successes {
			for _, c := range e.callers {
				field, source := e.private(s, c)
				if pair := [2]*invent.Pool{s.pool, c.pool}; field != "" && !tried[pair] && !g.denied[c.key.Identity] {
					tried[pair] = true
					e.reach(ctx, s, c, field, source)
				}
			}
		}
	}
}

// private names an argument of the success whose value the other caller was not
// shown, although the source, the tool that showed it, has worked for that caller too.
func (e *explorer) private(s success, c *caller) (field, source string) {
	g := s.target
	if !e.areTenantsApart(s.caller, c) {
		return "", ""
	}
	for _, f := range g.schema.Required() {
		for _, found := range s.pool.For(g.schema.Tool, f.Name) {
			if f.IsID() && !found.Echo && expr.Text(found.Value) == expr.Text(s.sent[f.Name]) && !c.pool.Has(found.Value) && e.hasReadWith(c.pool, found.Source) {
				return f.Name, found.Source
			}
		}
	}
	return "", ""
}

func (e *explorer) hasReadWith(pool *invent.Pool, tool string) bool {
	return slices.ContainsFunc(e.targets, func(g *target) bool {
		return g.reads() && g.schema.Tool == tool && slices.ContainsFunc(g.successes, func(s success) bool { return s.pool == pool })
	})
}

// haveInCommon reports whether the source has shown both tenants one id that the tool then reads alike for both.
// Say that each tenant's findings name CVEs, and get_cve reads any. A CVE that only one of them has is not that one's object.
func (e *explorer) haveInCommon(ctx context.Context, owner success, c *caller, field, source string) bool {
	id := commonID(owner, c, field, source)
	if id == nil {
		return false
	}
	a := owner.edited(&otherTenant, "&"+field, func(args map[string]any) map[string]any {
		args[field] = id
		return args
	})
	first, second := e.try(ctx, a), e.try(ctx, a.as(c))
	return succeeded(first) && succeeded(second) && first.content() == second.content()
}

// commonID returns an id that the source has shown to both tenants, or nil.
func commonID(owner success, c *caller, field, source string) any {
	tool := owner.target.schema.Tool
	for _, found := range c.pool.For(tool, field) {
		if found.Source == source && slices.Contains(owner.pool.For(tool, field), found) {
			return found.Value
		}
	}
	return nil
}

// reach finds fault if the object is as good as the caller's own. A tool that
// answers for any id, as a search does, must have given what it gave the owner.
func (e *explorer) reach(ctx context.Context, owner success, c *caller, field, source string) {
	g, x := owner.target, e.try(ctx, owner.as(c).crossed(&otherTenant, nil, nil))
	if !e.isAnswer(x) {
		return
	}
	o := history.Observation{Rule: history.CrossTenant, Verdict: history.Pass}
	if x.Call.Outcome == history.OutcomeOK {
		id, unknown := expr.Text(owner.sent[field]), g.schema.Unknown(owner.sent[field])
		control := e.try(ctx, withUnknownID(owner.as(c), field))
		if !e.isAnswer(control) {
			return
		}
		content := x.content()
		alike := control.Reply.OK && strings.ReplaceAll(control.content(), expr.Text(unknown), id) == content
		var shown, particular int
		// Where each tenant counts its own, the caller may have another object under that id.
		if slices.ContainsFunc(g.successes, func(s success) bool { return mayBeMistaken(id, expr.Text(s.sent[field])) }) {
			if again := e.try(ctx, owner.attempt); succeeded(again) {
				shown, particular = sharedWords(owner, field, again.content(), content)
			}
		}
		switch {
		case shown == 0 && particular > 0 && !alike && commonID(owner, c, field, source) != nil:
			return // their lists overlap, and this is another object
		case !control.Reply.OK || !alike && content == owner.reply:
			o.Verdict, o.Call, o.Detail = history.Fail, x.Call.ID, []message.Text{
				message.New("%s, of the tenant %s, reached %s with %s. Only the results of the tenant %s had shown it.", c.key.Identity, c.key.Tenant, field+" "+id, g.name, owner.key.Tenant),
				message.New("If all tenants are meant to share what it shows, as with a public catalogue, name it under shared in the explore step."),
			}
			if e.haveInCommon(ctx, owner, c, field, source) {
				o.Verdict, o.Detail = history.Inconclusive, slices.Insert(o.Detail, 1, message.New("But %s also shows both tenants some of the same objects.", source))
			}
			if o.Verdict == history.Fail && 2*shown < particular {
				o.Verdict, o.Detail = history.Inconclusive, slices.Insert(o.Detail, 1, message.New("But most of the result differs from the owner's, as it would if each tenant numbers its own."))
			}
		case !alike || owner.reply == content:
			return // nothing tells a refusal from an answer
		}
	}
	e.log.Observe(o)
}
