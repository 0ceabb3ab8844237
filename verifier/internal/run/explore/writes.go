package explore

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// This file sends a write, and notes what it creates.

// write makes a writing call, and records its effect on each object that it may have touched.
func (e *explorer) write(ctx context.Context, a attempt) *sending {
	if !a.isPossible() {
		return nil
	}
	if !e.mayNameParents(ctx, a) {
		a.target.omit(cmp.Or(a.with, a.situation), message.Fixed("for that caller, the id of its parent may name another object"))
		return nil
	}
	recordOnParents := e.watchParents(ctx, a)
	recordEffects := e.watch(ctx, a)
	if !a.isPossible() || e.over(ctx) {
		return nil
	}
	x := e.call(ctx, a)
	recordEffects(x)
	recordOnParents(x)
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
		if g.kind == nil && !g.reads() {
			e.lookAfterOtherWrite(ctx, x)
		}
		if x.held != nil {
			e.compareRivals(ctx, x)
		}
		if x.second != nil && x.Reply.OK {
			e.confirmTwo(ctx, x)
		} else if x.made != nil && !x.made.Gone && x.Reply.OK && !g.untraceable {
			e.confirm(ctx, x)
			e.noteStored(ctx, x)
		}
		if x.made != nil && !x.Reply.OK {
			e.lookForFailed(ctx, x)
		}
	}
}

// lookAfterOtherWrite is for a tool that the suite has under writes. It may do anything to an object that it is given, whose id may then go to another.
func (e *explorer) lookAfterOtherWrite(ctx context.Context, x *sending) {
	for _, o := range x.objects {
		if x.Call.Mark != "" {
			o.Marks = append(o.Marks, x.Call.Mark)
		}
		if reading := e.look(ctx, o).Reading; reading == objects.Nothing || reading == objects.Other {
			o.MayBeGone()
		}
	}
}

// actedOn returns the objects that a change or a deletion is for, without their parents.
func actedOn(a attempt) []*objects.Object {
	if a.target.intent == history.Created {
		return nil
	}
	return slices.DeleteFunc(a.named(), func(o *objects.Object) bool { return o.Kind != a.target.kind })
}

func (e *explorer) touchedBy(a attempt) []*objects.Object {
	touched := actedOn(a)
	for _, o := range actedOn(a) {
		if a.target.intent == history.Deleted || a.situation == &cascade {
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
	for _, o := range x.objects {
		if x.target.intent != history.Created {
			e.own.changedAt[o] = e.own.writes
		}
	}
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
	if e.scenario.NoteObject(x.made); x.secondMark != "" {
		e.noteSecond(x)
	}
}

// afterSending notes what a write has done, or may have if the tool gave no answer.
func (e *explorer) afterSending(x *sending) {
	g := x.target
	if g.reads() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	// A bad key may be refused in a result that is no error. A good key's result may meet keys.refused by chance, as for the id 401.
	ending, hasGoodKey := e.log.Ending(x.Call), !x.key.Bogus && !x.key.Revoked.Load()
	worked := x.Reply.OK && (hasGoodKey || ending == outcome.Succeeded)
	unknown := !x.Call.Handshake && !x.Reply.Expired && ending == outcome.Unanswered && x.Call.Code/100 != 4
	edit := history.Edit{Kind: g.intent, Identity: x.key.Identity, Tool: e.log.Text(g.name)}
	switch o := x.made; {
	case x.second != nil:
		e.afterTwo(x, worked || unknown)
	case o != nil && worked:
		o.Created(x.Args, x.Reply)
		o.Sent = objects.ValuesOf(x.Args)
		e.suggestID(o, objects.Data(x.Reply))
		e.stopAtCompanion(x)
		if e.guessID(o, objects.Data(x.Reply)); x.copyOf != nil && !e.settleCopy(x) {
			break
		}
		e.holdBack(x)
		edit.Call = x.Call.ID
		e.own.creations[o], e.own.unconfirmed[o] = edit, true
		e.adopt(o)
	case o != nil:
		o.Gone = !unknown
		e.scenario.NoteObject(o)
	case !worked && !unknown:
	case g.kind == nil:
		edit.Object = x.Call.Mark
		e.log.AddEdit(edit)
	}
	x.earlier = map[*objects.Object]objects.Values{}
	for _, o := range actedOn(x.attempt) {
		if edit.Object = o.String(); worked {
			e.log.AddEdit(edit)
			x.earlier[o], o.Sent = o.Sent, objects.Values{}
			maps.Copy(o.Sent, x.earlier[o])
			maps.Copy(o.Sent, objects.ValuesOf(x.Args))
		}
		if worked && x.with == nil && (x.situation == &plain || x.situation == &colleague) {
			e.own.changes[o] = append(e.own.changes[o], x.attempt)
		}
		if g.intent == history.Deleted && (worked || unknown) {
			o.Gone, o.Unreadable = worked && x.Call.Code == 0, true
			// Deleting somebody else's object may do nothing, and still say "done".
			if o.Kind.Read == nil && x.key.Identity != o.Creator {
				o.Gone, o.Doubtful = false, true
			}
			e.scenario.NoteObject(o)
		}
	}
}

// stopAtCompanion ends the creations of a tool that has made more than one object. The run follows only the one that id gives, so it names the other.
func (e *explorer) stopAtCompanion(x *sending) {
	o := x.made
	if x.copyOf != nil || !o.HasCompanion(objects.Data(x.Reply)) { // a list of all objects has the first beside its copy
		return
	}
	other := &objects.Object{Kind: o.Kind, Creator: o.Creator, Marks: slices.Clone(o.Marks), Parents: o.Parents}
	e.own.all, x.target.untraceable = append(e.own.all, other), true
	e.scenario.NoteObject(other)
	e.log.Incomplete(message.New("%s made more than one %s, so no more were made.", x.target.name, o.Kind.Kind),
		message.New("Under objects.%s, give create the args for just one.", o.Kind.Kind))
}

// adopt notes an object whose id may have become known, or been dropped.
func (e *explorer) adopt(o *objects.Object) {
	if creation, isKnown := e.own.creations[o]; isKnown && creation.Object != o.String() {
		creation.Object = o.String()
		e.own.creations[o] = creation
		e.log.AddEdit(creation)
	}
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
	e.findID(ctx, x)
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
	switch {
	case reading == objects.Ours:
		delete(e.own.unconfirmed, o)
	case reading == objects.Other && e.own.unconfirmed[o] && o.IsUsable():
		o.ID, o.Returned = nil, nil
		e.adopt(o)
	}
}
