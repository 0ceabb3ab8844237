package play

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// This file makes the calls that a suite has under objects, as far as the clean-up needs them too.

// NoteObject writes down how an object that the scenario has made stands.
func (sc *Scenario) NoteObject(o *objects.Object) { sc.run.Duties.NoteObject(sc.Spec, o) }

// removeObjects deletes the objects that no step has tried to.
func (r *Run) removeObjects(ctx context.Context) {
	for spec, all := range r.Duties.ObjectsLeft() {
		r.Progress(history.Progress{Note: "deleting " + printable.Count(len(all), "object")})
		sc := r.NewScenario(spec)
		sc.last = &suite.Step{}
		(&objects.Remover{Send: sc.SendUnrecorded, Identities: suite.InFileOrder(r.Suite.Identities), Note: sc.NoteObject}).Remove(ctx, all)
		sc.Close(ctx)
	}
}

// SendUnrecorded makes one of an object's calls, apart from the history. It is for a clean-up that nobody will judge.
func (sc *Scenario) SendUnrecorded(ctx context.Context, identity string, call *suite.ObjectCall, o *objects.Object) *session.Reply {
	kit := sc.Kit(sc.last)
	kit.Sessions.Hurried = true
	trouble := func(err error) *session.Reply { return &session.Reply{Trouble: err.Error()} }
	if why := policy.Forbids(sc.run.Plan.Policy, call.Call); !why.IsZero() {
		return trouble(message.Errorf("%s", why))
	}
	k, err := kit.Keys.Of(ctx, identity)
	if err != nil {
		return trouble(err)
	}
	l, failure := kit.Sessions.LinkOf(ctx, k)
	if failure != nil {
		return trouble(failure)
	}
	if !sc.run.Gate.Approves(l.Offered, call.Call) {
		return trouble(message.Errorf("the lock file has not approved it"))
	}
	args, err := sc.ObjectArgs(call.Args, k, o.IDs(), o.Current, "mcpverify-"+o.Marks[0], l.Tool(call.Call))
	if err != nil {
		return trouble(err)
	}
	x, err := kit.Sender.Prepare(&suite.Step{Call: call.Call, Args: suite.Fixed(args), Generated: true}, k)
	if err != nil {
		return trouble(err)
	}
	kit.Sender.Send(ctx, l, x) // the remover tries again by itself
	return x.Reply
}

// ObjectArgs evaluates arguments that the suite gives for explore. Ids is what ${object} gives, current what ${current} does, and text is ${new.text}.
// An id takes the type that the tool's definition has for its argument, since a tool may return 7 and take "7". A variable is always a text, so it is converted too where an argument takes only integers.
func (sc *Scenario) ObjectArgs(given suite.Value, k *credential.Key, ids map[string]any, current any, text string, tool gjson.Result) (map[string]any, error) {
	fresh := map[string]any{"text": text}
	if given.Uses("new", "number") {
		fresh["number"] = sc.run.newNumber()
	}
	if given.UsesCurrent() {
		sc.run.Journal.Secrets.AddFields(expr.JSON(current)) // an argument may have a secret under a name that does not say so
	}
	filled, err := given.Fill(sc.scopes.For(k, sc.run.Env.SomeID).With("new", fresh).With("object", ids).With("current", current))
	args, _ := filled.(map[string]any)
	written := given.Written()
	for _, f := range (invent.Schema{Root: tool.Get("inputSchema")}).Fields() {
		mayConvert := given.At(f.Name).Kinds() != nil || given.At(f.Name).UsesCurrent() || strings.HasPrefix(expr.Text(written[f.Name]), "${env.") && f.Type() == "integer" && !f.Admits("1")
		if value, fits := f.Fit(args[f.Name]); fits && mayConvert && f.HasType() && expr.Text(value) == expr.Text(args[f.Name]) {
			args[f.Name] = value
		}
	}
	return args, err
}

// WrittenArgs returns arguments as the suite has them, for a person to read.
func (r *Run) WrittenArgs(args suite.Value) string {
	return r.Journal.Text(cmp.Or(strings.TrimPrefix(expr.JSON(args.Written()), "null"), "{}"))
}

// newNumber gives ${new.number}. The first 254 are those from 1 to 254, so that each fits the end of an address.
// Each run starts at another of them, since what an earlier run made may still be there.
func (r *Run) newNumber() int64 {
	const small = 254
	n := r.numbers.Add(1)
	if n > small {
		return n
	}
	start, _ := strconv.ParseInt(r.Journal.Prefix[2:], 16, 64) // it is hex
	return (start+n)%small + 1
}
