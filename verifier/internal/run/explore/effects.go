package explore

import (
	"context"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// This file reads the run's objects, and records what each write has done to them.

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
			g.successes, g.denied[x.key.Identity] = append(g.successes, x.asSuccess(a)), false
		}
	}
}

// look reads an object as its creator. If the id now shows something else, no further write names it.
func (e *explorer) look(ctx context.Context, o *objects.Object) objects.View {
	view := e.readBack(ctx, o)
	if o.IsUsable() && o.IsReplacedIn(view) {
		o.MayBeGone()
	}
	return view
}

// readBack is look after a write, which may rightly have taken the object's text away. What differs from the last reading, with no write in between, is noise.
func (e *explorer) readBack(ctx context.Context, o *objects.Object) objects.View {
	in := &plain
	if o.Gone || o.Unreadable {
		in = &unknownID
	}
	view := o.Remember(e.readAs(ctx, o, e.creatorOf(o), in))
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
	mayRemove := x.target.intent == history.Deleted || indirect
	o.Unreadable = o.Unreadable || indirect && x.Reply.OK // it may well be gone, and reading it then fails
	after, sent := e.readBack(ctx, o), objects.ValuesOf(x.Args)
	if !mayRemove && !e.isStillOurs(ctx, x, o, before, after) {
		o.HiddenBy = e.log.Text(x.target.name)
		o.MayBeGone()
		return
	}
	changed := func() []string {
		return slices.DeleteFunc(objects.Differences(before, after), func(name string) bool {
			// Ending a key takes time, in which a field may move by itself. So of a probe, only a value that it sent counts.
			return e.kindOf(o).noise[name] || x.Call.Probe != "" && !sent.Has(after.Fields[name])
		})
	}
	// What should not have happened is read once more: the read may have failed by chance, or a field may be noise.
	if !o.Gone && (after.Reading == objects.Nothing || !x.Reply.OK && len(changed()) > 0) {
		after = e.readBack(ctx, o)
	}
	if after.Reading == objects.NoAnswer {
		return
	}
	if mayRemove && before.Reading == objects.Ours && after.Reading == objects.Other {
		after = objects.View{Reading: objects.Nothing} // its id has been given out again
	}
	effect := history.Effect{Call: x.Call.ID, Kind: o.Kind.Kind, Object: e.log.Text(o.String()), Owner: e.creatorOf(o).key.Ref, Indirect: indirect, Gone: !after.Exists}
	changes := o.ChangesInProse(before, after, x.earlier[o], sent)
	for _, name := range changed() {
		changes = append(changes, history.FieldChange{Name: name, Old: before.Fields[name], New: after.Fields[name]})
	}
	if x.situation == &cascade && x.target.intent == history.Changed {
		changes = nil // only its children's removal is asked for. The parent may show them, or their total, which needs no row
	}
	x.target.hasChanged = x.target.hasChanged || !after.Exists || slices.ContainsFunc(changes, func(f history.FieldChange) bool { return !match.IsClock(f) })
	if after.Exists && changes != nil {
		effect.Fields, effect.Kept = e.masked(changes, sent), e.keptFields(before, after)
	}
	e.log.Add(history.Event{Effect: &effect})
	if effect.Gone && !indirect && x.target.intent == history.Deleted && x.Reply.OK && !x.Call.Several && e.mapsValues(history.FieldBefore) {
		e.addStored(history.Stored{Call: x.Call.ID, Deleted: effect.Object}, o.FieldsAsSent(before))
	}
	// A deletion may say "done" and skip an object that has children. That one is still ours to delete, once they are gone.
	if o.Gone && after.Reading == objects.Ours && len(changed()) == 0 {
		o.Gone, o.Lingers = false, !slices.ContainsFunc(e.own.all, func(child *objects.Object) bool { return child.IsChildOf(o) && !child.Gone })
		// A tool that has deleted two objects at once, and no cache has hidden that, may turn down in an ordinary result a list in which one is gone.
		if o.Lingers && x.Call.MixesIDs() && x.target.spared == nil {
			o.Lingers = false
			o.MayBeGone()
		}
		e.scenario.NoteObject(o)
	}
	if g := x.target; g.intent == history.Deleted && x.Reply.OK && !indirect {
		if g.hasDeleted = g.hasDeleted || o.Gone; o.Lingers {
			g.spared = append(g.spared, o)
		}
	}
	if o.Unreadable = !after.Exists; !after.Exists && mayRemove && !o.Gone {
		k := e.catalog.kinds[x.target.kind.Kind]
		o.Gone, o.WentWithParent = true, indirect && k.Delete != nil && x.target == k.deleting[k.Delete[0]]
		e.log.AddEdit(history.Edit{Kind: history.Deleted, Identity: x.key.Identity, Tool: e.log.Text(x.target.name), Object: o.String()})
		e.scenario.NoteObject(o)
	} else if !after.Exists && !mayRemove {
		e.followRenaming(ctx, x, o)
	} else if !mayRemove && x.Reply.OK && changes == nil && e.own.readings[access{o, x.key.Identity}] == objects.Nothing {
		e.followCopy(ctx, x, o)
	}
}

// noteStored records the values that a new object has as they were sent. It reads the object for that if the creation varied one.
func (e *explorer) noteStored(ctx context.Context, x *sending) {
	_, wasRead := e.own.views[x.made]
	isVaried := x.Call.Varied || x.Call.Garbled && x.edit != nil
	if e.mapsValues(history.FieldAfter) && x.made.IsUsable() && (wasRead || isVaried) {
		e.addStored(history.Stored{Call: x.Call.ID}, x.made.StoredIn(e.current(ctx, x.made, false)))
	}
}

// mapsValues reports whether the log has the old or the new side of a change.
func (e *explorer) mapsValues(side history.Field) bool {
	audit := e.run.Plan.Audit
	return audit != nil && (audit.Has(side) || audit.Has(history.FieldChanges))
}

func (e *explorer) addStored(stored history.Stored, values objects.Values) {
	stored.Values = map[string]string{}
	for name, value := range values {
		if !e.isSecret(name, value) {
			stored.Values[e.log.Text(name)] = e.log.Value(value)
		}
	}
	if len(stored.Values) > 0 {
		e.log.Add(history.Event{Stored: &stored})
	}
}

// masked returns the changes that a call has made, as the history may have them.
func (e *explorer) masked(changes []history.FieldChange, sent objects.Values) (fields []history.FieldChange) {
	for _, c := range changes {
		f := c
		f.Name, f.Old, f.New, f.Sent = e.log.Text(c.Name), e.log.Value(c.Old), e.log.Value(c.New), sent.Has(c.New)
		// The system may have made the value up, as when it rotates a token.
		if e.isSecret(c.Name, c.Old) || e.isSecret(c.Name, c.New) {
			f.Old, f.New = secret.Mask, secret.Mask
		}
		fields = append(fields, f)
	}
	return fields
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
