package play

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// An object that the run makes is a duty, like a key. It is written down before the call that makes it is sent, and
// explore deletes it at the end of its step. This file has that note, and the removal of what a run did not get to.

// NoteObject writes down how an object stands.
func (sc *Scenario) NoteObject(o *objects.Object) {
	sc.state.Lock()
	d := sc.objects[o]
	if d == nil {
		d = &duty{Duty: history.Duty{ID: len(sc.duties) + 1, Kind: history.OwnObject, Identity: o.Creator, System: sc.serverDigest(sc.Spec.Server)}, object: o}
		sc.duties, sc.objects[o] = append(sc.duties, d), d
	}
	sc.state.Unlock()
	d.Object = &history.MadeObject{Kind: o.Kind.Kind, Scenario: sc.Text(sc.Spec.Name), Text: o.Marks[0], IDs: map[string]string{}}
	for kind, id := range o.IDs() {
		if kind != o.Kind.Kind || o.ID != nil {
			d.Object.IDs[kind] = sc.Text(expr.JSON(id))
		}
	}
	d.Unsure, d.Failed, d.tried = o.ID == nil, o.Failed, !o.Left.IsZero()
	if o.Gone {
		sc.settle(d, true, "")
	} else {
		sc.settleFor(d, false, o.Left)
	}
}

// serverDigest sums up which system a server is, as systemOf does for actions.
func (r *Run) serverDigest(server *suite.Server) string {
	parts, variables := []string{server.URL.String()}, server.Reads("env")
	for _, service := range r.Suite.Services {
		variables = append(variables, service.Reads("env")...)
	}
	for _, value := range slices.Concat(server.Command, slices.Collect(maps.Values(server.Env))) {
		parts = append(parts, r.Secrets.Mask(value.String()))
	}
	if server.Client != nil {
		parts = append(parts, r.Secrets.Mask(fmt.Sprint(server.Client.Entry.URL, server.Client.Entry.Command, server.Client.Entry.Env)))
	}
	return r.digestOfSystem(parts, variables)
}

// scenarioOf returns the scenario that made an object, or nil if the suite has it no more.
func (r *Run) scenarioOf(made *history.MadeObject) *suite.Scenario {
	for _, spec := range r.Suite.Scenarios {
		if r.Text(spec.Name) == made.Scenario && spec.Server != nil {
			return spec
		}
	}
	return nil
}

// restoreObject gives a duty of an earlier run its object, or says why this run cannot remove it.
func (r *Run) restoreObject(d *duty) (why string) {
	kind, spec := r.Suite.Objects[d.Object.Kind], r.scenarioOf(d.Object)
	switch {
	case d.Unsure:
		return message.Fixed("no result has shown its id; look for that text, and delete it by hand")
	case kind == nil || spec == nil || r.Suite.Identities[d.Identity] == nil:
		return message.Fixed("the suite does not say how to undo it")
	case d.System != r.serverDigest(spec.Server):
		return otherSystem
	}
	d.object = &objects.Object{Kind: kind, Creator: d.Identity, Parents: map[string]any{}, Doubtful: true}
	// Any text of that run will do, since it may have changed the first.
	prefix, _, _ := strings.Cut(d.Object.Text, "-")
	d.object.Marks = []string{d.Object.Text, prefix + "-"}
	for name, id := range d.Object.IDs {
		if name == kind.Kind {
			d.object.ID = expr.JSONOrText(id)
		} else {
			d.object.Parents[name] = expr.JSONOrText(id)
		}
	}
	r.objects[d.object] = d
	return ""
}

// removeObjects deletes the objects that no step has tried to. Its calls are no part of the history.
func (r *Run) removeObjects(ctx context.Context) {
	left := map[*suite.Scenario][]*objects.Object{}
	for _, d := range r.duties {
		if d.object != nil && !d.Done && !d.tried {
			left[r.scenarioOf(d.Object)] = append(left[r.scenarioOf(d.Object)], d.object)
		}
	}
	for spec, all := range left {
		r.Progress(history.Progress{Note: "deleting " + printable.Count(len(all), "object")})
		sc := r.NewScenario(spec)
		sc.Last = &suite.Step{}
		(&objects.Remover{Send: sc.SendUnrecorded, Identities: suite.InFileOrder(r.Suite.Identities), Note: sc.NoteObject}).Remove(ctx, all)
		sc.Close(ctx)
	}
}

// SendUnrecorded makes one of an object's calls, apart from the history. It is for a clean-up that nobody will judge.
func (sc *Scenario) SendUnrecorded(ctx context.Context, identity string, call *suite.ObjectCall, o *objects.Object) *session.Reply {
	t := sc.NewTurn(sc.Last)
	t.Hurried = true
	trouble := func(err error) *session.Reply { return &session.Reply{Trouble: err.Error()} }
	if why := policy.Forbids(sc.Plan.Policy, call.Call); !why.IsZero() {
		return trouble(message.Errorf("%s", why))
	}
	k, err := t.KeyOf(ctx, identity)
	if err != nil {
		return trouble(err)
	}
	l, failure := t.LinkOf(ctx, k)
	if failure != nil {
		return trouble(failure)
	}
	if !sc.Approves(l.Offered, call.Call) {
		return trouble(message.Errorf("the lock file has not approved it"))
	}
	args, err := sc.ObjectArgs(call.Args, k, o.IDs(), "mcpverify-"+o.Marks[0], l.Tool(call.Call))
	if err != nil {
		return trouble(err)
	}
	x, err := t.Prepare(&suite.Step{Call: call.Call, Args: suite.Fixed(args), Generated: true}, k)
	if err != nil {
		return trouble(err)
	}
	t.Send(ctx, l, x) // the remover tries again by itself
	return x.Reply
}

// ObjectArgs evaluates arguments that the suite gives for explore. Ids is what ${object} gives, and text ${new.text}.
// An id takes the type that the tool's definition has for its argument, since a tool may return 7 and take "7".
func (sc *Scenario) ObjectArgs(given suite.Value, k *Key, ids map[string]any, text string, tool gjson.Result) (map[string]any, error) {
	fresh := map[string]any{"text": text}
	if given.Uses("new", "number") {
		fresh["number"] = sc.newNumber()
	}
	filled, err := given.Fill(sc.ScopeFor(k, sc.SomeID()).With("new", fresh).With("object", ids))
	args, _ := filled.(map[string]any)
	for _, f := range (invent.Schema{Root: tool.Get("inputSchema")}).Fields() {
		if value, fits := f.Fit(args[f.Name]); fits && given.At(f.Name).Kinds() != nil && f.HasType() && expr.Text(value) == expr.Text(args[f.Name]) {
			args[f.Name] = value
		}
	}
	return args, err
}

// WrittenArgs returns arguments as the suite has them, for a person to read.
func (r *Run) WrittenArgs(args suite.Value) string {
	return r.Text(cmp.Or(strings.TrimPrefix(expr.JSON(args.Written()), "null"), "{}"))
}

// newNumber gives ${new.number}. The first 254 are those from 1 to 254, so that each fits the end of an address.
// Each run starts at another of them, since what an earlier run made may still be there.
func (r *Run) newNumber() int64 {
	const small = 254
	n := r.numbers.Add(1)
	if n > small {
		return n
	}
	start, _ := strconv.ParseInt(r.Prefix[2:], 16, 64) // it is hex
	return (start+n)%small + 1
}

// Approves reports whether the lock file, if there is one, has the tool just as it is offered.
func (r *Run) Approves(offered []history.Tool, name string) bool {
	i := slices.IndexFunc(offered, func(tool history.Tool) bool { return tool.Name == name })
	if r.Plan.Lock == nil || i < 0 {
		return r.Plan.Lock == nil
	}
	masked, _ := r.MaskTool(offered[i])
	for _, approved := range r.Plan.Lock {
		if slices.ContainsFunc(approved, func(tool history.Tool) bool {
			return tool.Name == masked.Name && expr.JSON(expr.JSONOrText(string(tool.Definition))) == expr.JSON(expr.JSONOrText(string(masked.Definition)))
		}) {
			return true
		}
	}
	return false
}
