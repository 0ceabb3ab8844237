package duty

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// An object that the run makes is a duty, like a key. It is written down before the call that makes it is sent.

// NoteObject writes down how an object stands.
func (l *Ledger) NoteObject(madeIn *suite.Scenario, o *objects.Object) {
	found, known := l.ofObject.LoadOrStore(o, &Duty{Duty: history.Duty{Kind: history.OwnObject, Identity: o.Creator}, object: o})
	d := found.(*Duty)
	if !known {
		l.add(d).System = l.serverDigest(madeIn.Server)
	}
	d.Object = &history.MadeObject{Kind: o.Kind.Kind, Scenario: l.Journal.Text(madeIn.Name), Text: o.Marks[0], IDs: map[string]string{}}
	for kind, id := range o.IDs() {
		if kind != o.Kind.Kind || o.ID != nil {
			d.Object.IDs[kind] = l.Journal.Text(expr.JSON(id))
		}
	}
	d.Unsure, d.Failed, d.tried = o.ID == nil, o.Failed, !o.Left.IsZero()
	if o.Gone {
		l.settle(d, true, "")
	} else {
		l.settleFor(d, false, o.Left)
	}
}

// serverDigest sums up which system a server is, as systemOf does for actions.
func (l *Ledger) serverDigest(server *suite.Server) string {
	parts, variables := []string{server.URL.String()}, server.Reads("env")
	for _, service := range l.Suite.Services {
		variables = append(variables, service.Reads("env")...)
	}
	for _, value := range slices.Concat(server.Command, slices.Collect(maps.Values(server.Env))) {
		parts = append(parts, l.Journal.Secrets.Mask(value.String()))
	}
	if server.Client != nil {
		parts = append(parts, l.Journal.Secrets.Mask(fmt.Sprint(server.Client.Entry.URL, server.Client.Entry.Command, server.Client.Entry.Env)))
	}
	return l.digestOfSystem(parts, variables)
}

// scenarioOf returns the scenario that made an object, or nil if the suite has it no more.
func (l *Ledger) scenarioOf(made *history.MadeObject) *suite.Scenario {
	for _, spec := range l.Suite.Scenarios {
		if l.Journal.Text(spec.Name) == made.Scenario && spec.Server != nil {
			return spec
		}
	}
	return nil
}

// restoreObject gives a duty of an earlier run its object, or says why this run cannot remove it.
func (l *Ledger) restoreObject(d *Duty) (why string) {
	kind, spec := l.Suite.Objects[d.Object.Kind], l.scenarioOf(d.Object)
	switch {
	case d.Unsure:
		return message.Fixed("no result has shown its id; look for that text, and delete it by hand")
	case kind == nil || spec == nil || l.Suite.Identities[d.Identity] == nil:
		return message.Fixed("the suite does not say how to undo it")
	case d.System != l.serverDigest(spec.Server):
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
	l.ofObject.Store(d.object, d)
	return ""
}

// ObjectsLeft returns the objects that no step has tried to delete, by the scenario that made them.
func (l *Ledger) ObjectsLeft() map[*suite.Scenario][]*objects.Object {
	left := map[*suite.Scenario][]*objects.Object{}
	for _, d := range l.all {
		if d.object != nil && !d.Done && !d.tried {
			left[l.scenarioOf(d.Object)] = append(left[l.scenarioOf(d.Object)], d.object)
		}
	}
	return left
}
