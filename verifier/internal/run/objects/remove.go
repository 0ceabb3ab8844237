package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

const (
	// rounds is how often the deletion of an object is tried.
	rounds = 3
	// mostUnanswered is how many calls in a row may get no answer before the removal is given up.
	mostUnanswered = 6
)

// A Remover deletes the run's objects.
type Remover struct {
	// Send makes one of an object's calls as an identity. It returns nil if that cannot be done.
	Send func(ctx context.Context, identity string, call *suite.ObjectCall, o *Object) *session.Reply
	// Identities may delete what its creator cannot.
	Identities []string
	// Note is told of each object whose state has changed.
	Note func(*Object)

	unanswered int
	// deletions has, by kind, the first that was seen to work.
	deletions map[*suite.Object]*deletion
	// answers has what each deletion that succeeded has answered.
	answers map[*Object]string
	// absences has, by kind, how the reading of a deleted object fails.
	absences map[*suite.Object]string
}

// A deletion is one that has worked.
type deletion struct {
	// answer is its result without the id.
	answer string
	// marks is set if the system keeps deleted objects, and marks them so. Noise has the fields that change by themselves.
	marks bool
	noise []string
}

// Remove deletes objects, which are in the order of their creation, and says of each that is left why it is.
// Going backwards takes children before their parents.
func (r *Remover) Remove(ctx context.Context, all []*Object) {
	r.deletions, r.answers, r.absences = map[*suite.Object]*deletion{}, map[*Object]string{}, map[*suite.Object]string{}
	for _, o := range all {
		// The run may have been interrupted before it could read what it had made.
		if o.ID == nil && o.Returned != nil && !o.Gone && o.View(r.send(ctx, o.Creator, o.Kind.Read, o)).Reading == Ours {
			o.ID = o.Returned
		}
	}
	isDue := func(o *Object) bool {
		// Its parent may have taken it along, and its id may be another object's by now.
		mayBeGone := o.Kind.Read == nil && !o.GoesByItsText() && hasLostParent(o, all)
		return !o.Gone && !o.Lingers && o.ID != nil && o.Kind.Delete != nil && !mayBeGone
	}
	for round := 0; round < rounds && slices.ContainsFunc(all, isDue) && retry.Sleep(ctx, time.Duration(round)*time.Second); round++ {
		for _, o := range slices.Backward(all) {
			if isDue(o) {
				r.delete(ctx, o, round > 0)
			}
		}
	}
	for _, o := range all {
		if !o.Gone && ctx.Err() == nil {
			r.readBack(ctx, o, all)
		}
		if o.Gone && o.HiddenBy != "" {
			o.Gone, o.Left = false, message.New("it could not be read after %s, which may have renamed or moved it; look for the text %s", o.HiddenBy, o.Marks[0])
			r.Note(o)
		}
		if o.Gone && o.MayBeTwo && o.Kind.Read == nil && o.Kind.Delete != nil {
			o.Gone, o.Left = false, message.New("it was created twice under one name, and objects.%s has no read to show that none is left", o.Kind.Kind)
			r.Note(o)
		}
	}
}

func (r *Remover) send(ctx context.Context, identity string, call *suite.ObjectCall, o *Object) *session.Reply {
	if ctx.Err() != nil || r.unanswered >= mostUnanswered || call == nil {
		return nil
	}
	reply := r.Send(ctx, identity, call, o)
	if r.unanswered++; reply != nil && reply.Answered {
		r.unanswered = 0
	}
	return reply
}

// delete tries the object's creator and, from the second round on, the other identities.
func (r *Remover) delete(ctx context.Context, o *Object, again bool) {
	identities := []string{o.Creator}
	if again || o.Doubtful {
		identities = append(identities, slices.DeleteFunc(slices.Clone(r.Identities), func(name string) bool { return name == o.Creator })...)
	}
	for _, identity := range identities {
		if !r.mayDelete(ctx, o, identity, again) {
			continue
		}
		reply, lingers := r.deleteAs(ctx, identity, o)
		if reply != nil && reply.OK && reply.Code() == 0 {
			// Some stores report success for an id that does not exist. Unless the object may have got another, this shows that it was only hidden.
			if o.Gone, o.Lingers = !lingers, lingers; !o.GoesByItsText() && !o.MayHaveMoved {
				o.HiddenBy = ""
			}
			r.Note(o)
			return
		}
		if reply != nil && (identity == o.Creator || o.Left.IsZero()) {
			o.Left = message.New("%s did not delete it: %s", o.Kind.Delete[0].Call, printable.Cap(cmp.Or(reply.Trouble, reply.Text, fmt.Sprint(reply.Code())), 200))
			// If it was deleted after all, the id may be another object's by the next round.
			o.Unreadable = o.Unreadable || !reply.Answered || reply.Foreign
		}
	}
}

// deleteAs sends the deletion, and reports whether the object still reads as before. It does not look if an earlier one has worked with the same answer.
func (r *Remover) deleteAs(ctx context.Context, identity string, o *Object) (reply *session.Reply, lingers bool) {
	read := func() View { return o.Remember(o.View(r.send(ctx, identity, o.Kind.Read, o))) }
	var before View
	known, this := r.deletions[o.Kind], &deletion{}
	if known == nil {
		first := read()
		before = read()
		this.noise = Differences(first, before)
	} else if this.noise = known.noise; known.marks || o.Kind.Delete[0].Args.UsesCurrent() {
		before = read()
	}
	if o.IsReplacedIn(before) {
		o.MayBeGone()
		return nil, false
	}
	if reply = r.send(ctx, identity, o.Kind.Delete[0], o); reply == nil || !reply.OK {
		return reply, false
	}
	this.answer = withoutID(Content(reply), o.String())
	if r.answers[o] = this.answer; known == nil && before.Reading != Ours || known != nil && known.answer == this.answer && !o.MayBeTwo {
		return reply, false
	}
	after := read()
	this.marks = after.Reading == Ours
	lingers = this.marks && (before.Reading != Ours || !slices.ContainsFunc(Differences(before, after), func(name string) bool { return !slices.Contains(this.noise, name) }))
	if known == nil && !lingers {
		r.deletions[o.Kind] = this
	}
	return reply, lingers
}

// mayDelete reports whether the id still names our object for the identity. Ticket 6 may be another ticket
// for another person, on another system, or once ours is gone and its id has been given out again.
func (r *Remover) mayDelete(ctx context.Context, o *Object, identity string, again bool) bool {
	isCreator := identity == o.Creator
	switch {
	case o.GoesByItsText(), isCreator && !again && !o.Doubtful && !o.Unreadable:
		return true
	case o.Kind.Read == nil:
		return isCreator && !o.Unreadable && !o.Doubtful
	}
	view := o.View(r.send(ctx, identity, o.Kind.Read, o))
	// An object that was archived may be hidden from reads, and can still be deleted.
	hasStandIn := len(o.StandIns) > 0 && !o.IsReplacedIn(view)
	return view.Reading == Ours || isCreator && !o.Doubtful && (view.Reading == Nothing && !again || view.Exists && (!o.Unreadable || hasStandIn))
}

// readBack looks whether an object that we have not deleted is there at all. A parent may have taken it along.
func (r *Remover) readBack(ctx context.Context, o *Object, all []*Object) {
	defer r.Note(o)
	if o.ID == nil && slices.ContainsFunc(all, func(like *Object) bool { return like.Kind == o.Kind && like.WentWithParent }) && hasLostAllParents(o, all) {
		o.Gone = true // whether or not it was ever made
		return
	}
	if o.ID == nil {
		o.Left = message.New("no result has shown its id; look for that text, and delete it by hand")
		return
	}
	view := o.View(r.send(ctx, o.Creator, o.Kind.Read, o))
	parentWent := hasLostParent(o, all)
	switch worked := r.deletions[o.Kind]; {
	// What this run made under a false claim may lie in somebody else's account, out of its creator's sight.
	case view.Reading == Nothing && (!o.Doubtful || o.Returned == nil) && (view.sure || parentWent || view.absence == r.absenceOf(ctx, o.Kind, all)):
		o.Gone = true
	// Its parent's deletion may have marked it so already, and left nothing for its own to change.
	case o.Lingers && parentWent && worked != nil && worked.marks && worked.answer == r.answers[o]:
		o.Gone = true
	case o.Lingers:
		o.Left = message.New("its deletion succeeded, but it still reads as before")
	case o.Kind.Delete == nil:
		o.Left = message.New("objects.%s has no delete", o.Kind.Kind)
	case o.Kind.Read == nil && parentWent:
		o.Left = message.New("its parent was deleted, and objects.%s has no read to show that it went along", o.Kind.Kind)
	case o.Kind.Read == nil && o.Doubtful:
		o.Left = message.New("objects.%s has no read to show that the id is still this object's; look for that text, and delete it by hand", o.Kind.Kind)
	case o.Left.IsZero() && view.Reading != NoAnswer:
		o.Left, o.Failed = message.New("it does not read as the object that the run made, so it was not deleted"), true
	default:
		o.Failed = true
		if o.Left.IsZero() {
			o.Left = message.New("the server did not answer")
		}
	}
}

// hasLostParent reports whether a parent is gone, and is not merely an earlier object that had its id.
func hasLostParent(o *Object, all []*Object) bool {
	return slices.ContainsFunc(all, func(parent *Object) bool {
		return parent.Gone && o.IsChildOf(parent) && !slices.ContainsFunc(all, func(later *Object) bool { return !later.Gone && later.Kind == parent.Kind && o.IsChildOf(later) })
	})
}

// hasLostAllParents reports whether it has parents, and all are gone. One that is named may be only a label, which takes nothing along.
func hasLostAllParents(o *Object, all []*Object) bool {
	return hasLostParent(o, all) && !slices.ContainsFunc(all, func(parent *Object) bool { return !parent.Gone && o.IsChildOf(parent) })
}

// absenceOf returns the error that reading a deleted object of the kind gives. Any other error may only mean that the system is down.
func (r *Remover) absenceOf(ctx context.Context, kind *suite.Object, all []*Object) string {
	if _, known := r.absences[kind]; !known {
		if i := slices.IndexFunc(all, func(o *Object) bool { return o.Kind == kind && o.Gone && o.ID != nil }); i >= 0 {
			r.absences[kind] = all[i].View(r.send(ctx, all[i].Creator, kind.Read, all[i])).absence
		}
	}
	return r.absences[kind]
}
