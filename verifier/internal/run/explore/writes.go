package explore

import (
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// This file sends a write. It notes what the call creates, and reads what it acts on before and after.

// write makes a writing call, and records its effect on each object that it may have touched.
func (e *explorer) write(ctx context.Context, a attempt) *sending {
	if !a.isPossible() {
		return nil
	}
	recordEffects := e.watch(ctx, a)
	if !a.isPossible() || e.over(ctx) {
		return nil
	}
	x := e.call(ctx, a)
	recordEffects(x)
	return x
}

// watch reads the objects that a write may touch. The function that it returns reads them again, and is given the call, or nil if none was made.
func (e *explorer) watch(ctx context.Context, a attempt) (recordEffects func(*sending)) {
	g, watched := a.target, e.touchedBy(a)
	before := make([]objects.View, len(watched))
	for i, o := range watched {
		// A call that may be denied must change nothing, so first see that nothing changes by itself.
		before[i] = e.current(ctx, o, !g.worksFor(a.caller))
	}
	return func(x *sending) {
		if x == nil {
			return
		}
		for i, o := range watched {
			e.compare(ctx, x, o, before[i])
		}
		if x.held != nil {
			e.compareRivals(ctx, x)
		}
		if x.made != nil && !x.made.Gone && x.Reply.OK && !g.untraceable {
			e.confirm(ctx, x)
		}
		if x.made != nil && !x.Reply.OK {
			e.lookForFailed(ctx, x)
		}
	}
}

// actedOn returns the objects that a change or a deletion is for, without their parents.
func actedOn(a attempt) []*objects.Object {
	if a.target.intent == history.Created {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.objects), func(o *objects.Object) bool { return o.Kind != a.target.kind })
}

func (e *explorer) touchedBy(a attempt) []*objects.Object {
	touched := actedOn(a)
	for _, o := range actedOn(a) {
		if a.target.intent == history.Deleted {
			touched = append(touched, e.childrenOf(o)...)
		}
	}
	return touched
}

// beforeSending writes down the object that a call is about to create, so that a run which is killed leaves a trace of it.
func (e *explorer) beforeSending(x *sending) {
	if x.target.reads() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.own.writes++
	for _, o := range actedOn(x.attempt) {
		if x.Call.Mark != "" {
			o.Marks = append(o.Marks, x.Call.Mark)
		}
	}
	mark := x.Call.Mark
	if x.copyOf != nil {
		mark = x.copyOf.Marks[0]
	}
	if x.target.intent != history.Created || mark == "" {
		return
	}
	// Under a false claim or with nobody's key, the object may land in another account, where its id means something else.
	m := x.manner()
	x.made = &objects.Object{Kind: x.target.kind, Creator: x.key.Identity, Marks: []string{mark}, Parents: map[string]any{}, Doubtful: m.Claims || m.BadKey || m.Borrowed}
	if x.key.Bogus {
		x.made.Creator = e.callers[0].key.Identity
	}
	for _, parent := range x.objects {
		maps.Copy(x.made.Parents, parent.IDs())
	}
	e.own.all, e.own.raced[x.made] = append(e.own.all, x.made), m.AtOnce
	e.scenario.NoteObject(x.made)
}

// afterSending notes what a write has done, or may have if the tool gave no answer.
func (e *explorer) afterSending(x *sending) {
	g := x.target
	if g.reads() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	worked, unknown := x.Reply.OK, !x.Call.Handshake && !x.Reply.Expired && outcome.Of(x.Call, nil) == outcome.Unanswered && x.Call.Code/100 != 4
	edit := history.Edit{Kind: g.intent, Identity: x.key.Identity, Tool: e.log.Text(g.name)}
	switch o := x.made; {
	case o != nil && worked:
		o.Created(x.Args, x.Reply)
		if e.guessID(o, objects.Data(x.Reply)); x.copyOf != nil && !e.settleCopy(x) {
			break
		}
		e.holdBack(x)
		e.adopt(o)
		edit.Object, edit.Call = o.String(), x.Call.ID
		e.own.unconfirmed[o] = edit
		e.log.AddEdit(edit)
	case o != nil:
		o.Gone = !unknown
		e.scenario.NoteObject(o)
	case !worked && !unknown:
	case g.kind == nil:
		e.log.AddEdit(edit)
	}
	for _, o := range actedOn(x.attempt) {
		if edit.Object = o.String(); worked {
			e.log.AddEdit(edit)
		}
		if g.intent == history.Deleted && (worked || unknown) {
			o.Gone, o.Unreadable = worked && x.Call.Code == 0, true
			e.scenario.NoteObject(o)
		}
	}
}

// adopt notes an object whose id may have become known.
func (e *explorer) adopt(o *objects.Object) {
	if e.scenario.NoteObject(o); o.ID != nil {
		e.log.WatchObject(o.String(), o.Marks)
	}
}

// guessID finds the id of an object whose kind explore has proposed for itself, if the proposal's guess was wrong.
func (e *explorer) guessID(o *objects.Object, data any) {
	argument, proposed := e.catalog.guessedIDs[o.Kind.Kind]
	fields := o.FieldsBeside(data)
	for _, suits := range []func(name string) bool{
		func(name string) bool { return vocabulary.Plain(name) == vocabulary.Plain(argument) },
		func(name string) bool { return vocabulary.Plain(name) == "id" },
		func(name string) bool { return invent.IsID(name, fields[name][0]) },
	} {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if proposed && o.ID == nil && suits(name) {
				o.ID = fields[name][0]
			}
		}
	}
}

// confirm reads a new object back if its creation did not show the id beside our text, if it is the caller's first, or if none of its kind has yet read as ours.
func (e *explorer) confirm(ctx context.Context, x *sending) {
	o, k := x.made, e.kindOf(x.made)
	isFirst := x.situation == &plain && !x.target.worksFor(x.caller) && !x.key.Revoked.Load()
	if (o.ID == nil || o.Doubtful || isFirst || len(k.readBy) == 0) && o.IDs()[k.Kind] != nil && e.current(ctx, o, isFirst).Reading == objects.Ours {
		o.ID, o.Doubtful = o.IDs()[k.Kind], false
		e.adopt(o)
	}
	if e.own.kept[o] = isFirst; o.ID != nil || x.situation != &plain {
		return
	}
	if x.target.untraceable = true; !e.spec.Disposable && ctx.Err() == nil {
		e.log.Incomplete(message.New("%s succeeded, but nothing showed that the id in its result is the new %s's, so no more were made.", x.target.name, k.Kind),
			message.New("Check objects.%s: id must say where the result has the id that the other tools take, and a read must show the text.", k.Kind))
	}
}

// checkID drops the id of an object that reads as something else, and has never read as ours.
// A result may have both an id and a number beside our text, and the tools take the other one.
func (e *explorer) checkID(o *objects.Object, reading objects.Reading) {
	creation, isUnconfirmed := e.own.unconfirmed[o]
	switch {
	case reading == objects.Ours:
		delete(e.own.unconfirmed, o)
	case reading == objects.Other && isUnconfirmed && o.IsUsable():
		o.ID, o.Returned = nil, nil
		creation.Object = o.String()
		e.log.AddEdit(creation)
		e.scenario.NoteObject(o)
	}
}

// readAs makes an object's read call as a caller.
func (e *explorer) readAs(ctx context.Context, o *objects.Object, c *caller, in *situation) objects.View {
	k := e.kindOf(o)
	if k.reading == nil || ctx.Err() != nil {
		return objects.View{}
	}
	x := e.call(ctx, attempt{caller: c, target: k.reading, situation: in, objects: []*objects.Object{o}})
	if x == nil {
		return objects.View{}
	}
	view := o.View(x.Reply)
	if view.Reading == objects.Ours {
		k.readBy[c.key.Identity] = true
		e.lendToReader(x)
	}
	return view
}

// lendToReader lets the target of a tool that only reads start from a read of our own object, whatever its arguments are named.
func (e *explorer) lendToReader(x *sending) {
	for _, g := range e.targets {
		if g.name == x.target.name && g.reads() && !g.worksFor(x.caller) && x.objects[0].ID != nil && x.situation == &plain {
			a := attempt{caller: x.caller, target: g, situation: &plain, drafted: x.tagged, objects: x.objects}
			g.successes, g.denied[x.key.Identity] = append(g.successes, success{a, x.tagged, x.Reply.Text, x.Call.Duration()}), false
		}
	}
}

// look reads an object as its creator. What differs from the last reading, with no write in between, is noise.
func (e *explorer) look(ctx context.Context, o *objects.Object) objects.View {
	in := &plain
	if o.Gone || o.Unreadable {
		in = &unknownID
	}
	view := e.readAs(ctx, o, e.creatorOf(o), in)
	e.checkID(o, view.Reading)
	if last := e.own.views[o]; last.Exists && view.Exists && e.own.viewedAt[o] == e.own.writes {
		for _, name := range objects.Differences(last, view) {
			e.kindOf(o).noise[name] = true
		}
	}
	e.own.views[o], e.own.viewedAt[o] = view, e.own.writes
	return view
}

// current returns how an object reads now. With twice, that is after two readings in a row.
func (e *explorer) current(ctx context.Context, o *objects.Object, twice bool) objects.View {
	view, known := e.own.views[o]
	if !known || e.own.viewedAt[o] != e.own.writes {
		view = e.look(ctx, o)
	}
	if twice && view.Exists {
		view = e.look(ctx, o)
	}
	return view
}

// compare reads an object after a write, and records what has changed.
func (e *explorer) compare(ctx context.Context, x *sending, o *objects.Object, before objects.View) {
	if !before.Exists {
		return
	}
	indirect := !slices.Contains(x.objects, o)
	o.Unreadable = o.Unreadable || indirect && x.Reply.OK // it may well be gone, and reading it then fails
	after := e.look(ctx, o)
	changed := func() []string {
		return slices.DeleteFunc(objects.Differences(before, after), func(name string) bool {
			// Ending a key takes time, in which a field may move by itself. So of a probe, only a value that it sent counts.
			return e.kindOf(o).noise[name] || x.Call.Probe != "" && !holdsValue(x.Args, after.Fields[name])
		})
	}
	// What should not have happened is read once more: the read may have failed by chance, or a field may be noise.
	if !o.Gone && (after.Reading == objects.Nothing || !x.Reply.OK && len(changed()) > 0) {
		after = e.look(ctx, o)
	}
	if after.Reading == objects.NoAnswer {
		return
	}
	if x.target.intent == history.Deleted && before.Reading == objects.Ours && after.Reading == objects.Other {
		after = objects.View{Reading: objects.Nothing} // its id has been given out again
	}
	effect := history.Effect{Call: x.Call.ID, Kind: o.Kind.Kind, Object: e.log.Text(o.String()), Owner: e.creatorOf(o).key.Ref, Indirect: indirect, Gone: !after.Exists}
	for _, name := range changed() {
		f := history.FieldChange{Name: e.log.Text(name), Old: e.log.Value(before.Fields[name]), New: e.log.Value(after.Fields[name]), Sent: holdsValue(x.Args, after.Fields[name])}
		// The system may have made the value up, as when it rotates a token.
		if e.isSecret(name, before.Fields[name]) || e.isSecret(name, after.Fields[name]) {
			f.Old, f.New = secret.Mask, secret.Mask
		}
		if after.Exists {
			effect.Fields = append(effect.Fields, f)
		}
	}
	if effect.Fields != nil {
		effect.Kept = e.keptFields(before, after)
	}
	e.log.Add(history.Event{Effect: &effect})
	// A deletion may say "done" and skip an object that has children. That one is still ours to delete, once they are gone.
	if o.Gone && after.Reading == objects.Ours && len(changed()) == 0 {
		o.Gone, o.Lingers = false, !slices.ContainsFunc(e.own.all, func(child *objects.Object) bool { return child.IsChildOf(o) && !child.Gone })
		e.scenario.NoteObject(o)
	}
	if g := x.target; g.intent == history.Deleted && x.Reply.OK && !indirect {
		if g.hasDeleted = g.hasDeleted || o.Gone; o.Lingers {
			g.spared = append(g.spared, o)
		}
	}
	if o.Unreadable = !after.Exists; !after.Exists && x.target.intent == history.Deleted && !o.Gone {
		k := e.catalog.kinds[x.target.kind.Kind]
		o.Gone, o.WentWithParent = true, indirect && x.target == k.deleting[k.Delete[0]]
		e.log.AddEdit(history.Edit{Kind: history.Deleted, Identity: x.key.Identity, Tool: e.log.Text(x.target.name), Object: o.String()})
		e.scenario.NoteObject(o)
	} else if !after.Exists && x.target.intent == history.Changed {
		e.followRenaming(ctx, x, o)
	}
}

func (e *explorer) isSecret(path, value string) bool {
	return e.log.Secrets.IsName(path[strings.LastIndex(path, ".")+1:]) || e.log.Secrets.HoldsNamed(value)
}

// keptFields returns what Effect.Kept has.
func (e *explorer) keptFields(before, after objects.View) map[string]uint32 {
	kept := map[string]uint32{}
	for name, value := range after.Fields {
		if value == before.Fields[name] && value != "" && value != "null" && !e.isSecret(name, value) {
			kept[e.log.Text(name)] = crc32.ChecksumIEEE([]byte(e.log.Secrets.Mask(value)))
		}
	}
	return kept
}

// holdsValue reports whether arguments have the value, at any depth.
func holdsValue(args any, value string) bool {
	if mapping, isMapping := args.(map[string]any); isMapping {
		return slices.ContainsFunc(slices.Collect(maps.Values(mapping)), func(inner any) bool { return holdsValue(inner, value) })
	}
	return expr.Text(args) == value
}
