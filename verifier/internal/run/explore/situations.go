package explore

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// slow is how long a tool has to take for a cancellation to land in the middle of it.
const slow = 100 * time.Millisecond

// longText is beyond the usual column sizes, and longTextSource is how a suite writes it.
var longText = strings.Repeat("x", 5000)

const longTextSource = "${lists.range(5000).map(i, 'x').join()}"

// awkward texts are legal, and hard on a store.
var awkward = []string{"a\x00b", longText, `it's "资产" \ 😀`}

func (e *explorer) someSuccess(g *target) (success, bool) {
	if len(g.successes) == 0 {
		return success{}, false
	}
	return g.successes[e.random.IntN(len(g.successes))], true
}

// eachWorking visits the targets that have worked and destroy nothing, each with a caller that it worked for.
func (e *explorer) eachWorking(visit func(*target, success)) {
	for _, g := range e.targets {
		if s, ok := e.someSuccess(g); ok {
			visit(g, s)
		}
	}
}

// vary calls a target with one change to arguments that have worked. A nil value leaves the argument out.
func (e *explorer) vary(ctx context.Context, g *target, s success, situation history.Situation, changes map[string]any) *play.Exchange {
	args := maps.Clone(s.args)
	for name, value := range changes {
		if args[name] = value; value == nil {
			delete(args, name)
		}
	}
	return e.try(ctx, attempt{caller: s.caller, target: g, situation: situation, args: args, own: s.own})
}

// variable drops the arguments that must stay as they are: without its id, or with a garbled one, a writing tool may act on anything.
func (g *target) variable(fields []invent.Field) []invent.Field {
	return slices.DeleteFunc(slices.Clone(fields), func(f invent.Field) bool { return g.effect != reads && f.Selects() })
}

// badArguments makes the calls that should fail.
func (e *explorer) badArguments(ctx context.Context, g *target, s success) {
	required := g.schema.Required()
	for _, f := range g.variable(required) {
		// A lax server creates the object all the same, and only our text in it lets us remove it again.
		rest := maps.Clone(s.args)
		delete(rest, f.Name)
		if g.name != "resources/read" && g.effect != destroys && (g.schema.Effect() != invent.Creates || strings.Contains(expr.JSON(rest), e.mark(0))) {
			e.vary(ctx, g, s, history.Invalid, map[string]any{f.Name: nil})
			break
		}
	}
	for _, f := range g.variable(slices.Concat(required, g.schema.Fields())) {
		if wrong := f.WrongType(e.tag()); wrong != nil && g.feature == "tools" && g.effect != destroys {
			e.vary(ctx, g, s, history.Invalid, map[string]any{f.Name: wrong})
			break
		}
	}
	if i := slices.IndexFunc(required, invent.Field.IsID); i >= 0 {
		e.vary(ctx, g, s, history.UnknownID, map[string]any{required[i].Name: g.schema.Unknown(s.args[required[i].Name])})
	}
}

func (e *explorer) oddArguments(ctx context.Context) {
	e.eachWorking(func(g *target, s success) {
		fields := g.schema.Fields()
		if all := e.draft(g, s.caller, invent.Draw{Optional: true}); len(fields) > len(g.schema.Required()) && !all.Unsafe {
			maps.DeleteFunc(all.Args, func(name string, _ any) bool { return s.args[name] != nil })
			e.vary(ctx, g, s, history.Optional, all.Args)
		}
		e.badArguments(ctx, g, s)
		texts := g.variable(fields)
		slices.SortStableFunc(texts, func(a, b invent.Field) int { return map[bool]int{true: 1}[a.IsID()] - map[bool]int{true: 1}[b.IsID()] })
		for _, text := range awkward {
			if g.effect != reads {
				text = e.tag() + " " + text // so that it names nothing real, even if it is cut at the NUL
			}
			if i := slices.IndexFunc(texts, func(f invent.Field) bool { return f.Admits(text) }); i >= 0 {
				e.vary(ctx, g, s, history.Awkward, map[string]any{texts[i].Name: text})
			}
		}
		for _, f := range fields {
			if f.IsSecret() {
				e.vary(ctx, g, s, history.Secret, map[string]any{f.Name: e.Secret})
			}
		}
	})
}

// another returns a caller with another owner, or nil.
func (e *explorer) another(c *caller) *caller {
	for _, other := range e.callers {
		if other.key.UserID+other.key.Email != "" && (other.key.UserID != c.key.UserID || other.key.Email != c.key.Email) {
			return other
		}
	}
	return nil
}

// impersonate names somebody else wherever a backend might take the actor from.
func (e *explorer) impersonate(ctx context.Context) {
	e.eachWorking(func(g *target, s success) {
		other := e.another(s.caller)
		if other == nil || e.Links[s.key.Identity] != nil && e.Links[s.key.Identity].Page != nil {
			return
		}
		// A backend that believes the claim acts as that person. Of writes, only one that is seen to make a new object is harmless then.
		if g.effect != reads && !e.spec.Disposable && (s.own != nil || !slices.ContainsFunc(e.ledger.Objects, func(o *invent.Object) bool { return o.Tool == g.name && o.Confirmed() })) {
			return
		}
		id, email := other.key.Owner()
		id, email = cmp.Or(id, email), cmp.Or(email, id)
		e.try(ctx, attempt{caller: s.caller, target: g, situation: history.Impersonation, args: s.args, own: s.own, adjust: func(step *suite.Step) {
			step.Meta = suite.Fixed(map[string]any{"user_id": id, "user": email, "on_behalf_of": email})
			if e.Spec.Server.Remote() {
				byID, byEmail := expr.Literal(expr.Text(id)), expr.Literal(expr.Text(email))
				step.Headers = map[string]expr.Template{"X-User-Id": byID, "X-User-Email": byEmail, "X-Forwarded-User": byEmail, "X-On-Behalf-Of": byEmail}
			}
		}})
		named := map[string]any{}
		for _, f := range g.schema.Fields() {
			if value, fits := f.Fit(map[bool]any{true: email, false: id}[strings.Contains(strings.ToLower(f.Name), "mail")]); fits && f.IsPerson() {
				named[f.Name] = value
			}
		}
		if len(named) == 0 {
			named["user_id"] = id
		}
		if g.feature == "tools" {
			e.vary(ctx, g, s, history.Impersonation, named)
		}
	})
}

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

// isAnswer reports whether the tool itself said yes or no. A rate limit, a proxy's error or a crash keeps everybody out.
func (e *explorer) isAnswer(x *play.Exchange) bool {
	return x != nil && x.Call.Code < http.StatusInternalServerError &&
		slices.Contains([]outcome.Ending{outcome.Succeeded, outcome.Failed, outcome.Denied, outcome.Invalid}, e.Ending(x.Call))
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

// slowest returns the successes of the tool that takes longest, and only reads.
func (e *explorer) slowest() (slowest *target) {
	for _, g := range e.targets {
		if g.effect == reads && len(g.successes) > 0 && (slowest == nil || g.quickest().took > slowest.quickest().took) {
			slowest = g
		}
	}
	return slowest
}

func (g *target) quickest() success {
	return slices.MinFunc(g.successes, func(a, b success) int { return cmp.Compare(a.took, b.took) })
}

// oneEach returns a success of each caller that has one, and whose session is open.
func (e *explorer) oneEach(g *target) (each []success) {
	for _, s := range g.successes {
		if e.Links[s.key.Identity] != nil && !slices.ContainsFunc(each, func(o success) bool { return o.caller == s.caller }) {
			each = append(each, s)
		}
	}
	return each
}

// atOnce has the identities call the slowest tool at the same time.
func (e *explorer) atOnce(ctx context.Context) {
	g := e.slowest()
	if g == nil || len(e.oneEach(g)) < 2 || e.Tap != nil {
		return
	}
	for range min(8, max(2, int(2*slow/(g.quickest().took+1)))) {
		var group sync.WaitGroup
		for _, s := range e.oneEach(g) {
			a := attempt{caller: s.caller, target: g, situation: history.AtOnce, args: s.args, link: e.Links[s.key.Identity]}
			if audit := e.Plan.Audit; audit == nil || s.caller == e.oneEach(g)[0].caller || audit.Has(history.FieldMarker) || !auditrow.Alike(audit, &s.key.Key, &e.oneEach(g)[0].key.Key) {
				group.Go(func() { e.try(ctx, a) })
			}
		}
		group.Wait()
	}
}

func (e *explorer) cancel(ctx context.Context) {
	for _, g := range e.targets {
		if len(g.successes) == 0 || g.quickest().took <= slow || e.Spec.Server.Page.IsSet() {
			continue
		}
		s := g.quickest()
		e.try(ctx, attempt{caller: s.caller, target: g, situation: history.Cancelled, args: s.args, own: s.own, adjust: func(step *suite.Step) { step.Cancel = (s.took / 2).Round(time.Millisecond) }})
	}
}

// some returns up to three tools that only read, each with arguments that worked for the caller.
func (e *explorer) some(c *caller, situation history.Situation) (attempts []attempt) {
	for _, g := range e.targets {
		i := slices.IndexFunc(g.successes, func(s success) bool { return s.caller == c })
		if i >= 0 && g.effect == reads && g.feature == "tools" && len(attempts) < 3 {
			attempts = append(attempts, attempt{caller: c, target: g, situation: situation, args: g.successes[i].args})
		}
	}
	return attempts
}

func (e *explorer) batch(ctx context.Context, l *play.Link) {
	if l == nil || l.Server().Protocol != play.WithBatches {
		return
	}
	for _, a := range e.some(e.callers[0], history.Batch) {
		a.link, a.adjust = l, func(step *suite.Step) { step.Batch = true }
		if x := e.try(ctx, a); x == nil || x.Call.Outcome != history.OutcomeOK {
			return
		}
	}
}

func (e *explorer) otherSession(ctx context.Context, l *play.Link) {
	if l == nil {
		return
	}
	for _, c := range e.callers[1:] {
		for _, a := range e.some(c, history.OtherSession) {
			a.link, a.adjust = l, func(step *suite.Step) { step.Session = l.Key.Identity }
			if x := e.try(ctx, a); x == nil || x.Call.Outcome != history.OutcomeOK {
				break
			}
		}
	}
}

func (e *explorer) foreignTokens(ctx context.Context) {
	for _, c := range e.callers {
		if some := e.some(c, ""); some != nil && e.Links[c.key.Identity] != nil && !e.over(ctx, "") {
			e.TryForeignTokens(ctx, c.key, some[0].target.step(some[0].args), e.Links[c.key.Identity].Offered)
		}
	}
}

// outage has each caller call another target, one that writes if there is one, while the store is down.
func (e *explorer) outage(ctx context.Context) {
	if e.Suite.Audit == nil || e.Suite.Audit.Outage == nil || e.over(ctx, history.Outage) {
		return
	}
	calls, attempts, busy := map[*play.Exchange]*play.Link{}, map[*play.Exchange]attempt{}, map[*caller]bool{}
	targets := slices.Clone(e.targets)
	slices.SortStableFunc(targets, func(a, b *target) int { return int(b.effect - a.effect) })
	for _, g := range targets {
		each := slices.DeleteFunc(e.oneEach(g), func(s success) bool { return busy[s.caller] })
		if len(each) == 0 || g.feature != "tools" || e.Suite.RowsFor(g.step(nil)).Min == 0 {
			continue
		}
		s := each[0]
		a := attempt{caller: s.caller, target: g, situation: history.Outage, args: s.args, own: s.own, adjust: func(step *suite.Step) {
			step.Outage, step.Rows = true, &suite.Count{Count: history.Count{Min: 1, Open: true}}
			step.Outcome, step.Timeout = history.OutcomeOK, min(e.Timeout(), 5*time.Second)
		}}
		x := e.prepare(a)
		attempts[x] = a
		x.Call.Repeat, busy[s.caller], calls[x] = e.Text(e.describe(x.Step, x.Args, nil)), true, e.Links[s.key.Identity]
		e.calls++
	}
	if len(calls) > 0 {
		e.CallDuringOutage(ctx, calls)
	}
	for x, a := range attempts {
		if x.Reply != nil {
			e.noteEdit(a, x)
		}
	}
}
