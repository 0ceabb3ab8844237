package explore

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A change that does not find its object may store a new one. That can happen where the run has deleted the object, and where
// the caller cannot see it, as another tenant cannot.

// storedBy returns the object that such a change may have stored in place of this one, with any id that its result gives.
func storedBy(x *sending, like *objects.Object) *objects.Object {
	made := &objects.Object{Kind: like.Kind, Creator: x.key.Identity, Marks: []string{cmp.Or(x.Call.Mark, like.Marks[0])}, Parents: like.Parents}
	made.Created(x.Args, x.Reply)
	made.ID = made.Returned
	return made
}

// followUpsert is for a change of a deleted object that was not turned down, and did not bring it back.
func (e *explorer) followUpsert(ctx context.Context, x *sending, gone *objects.Object) {
	e.kindOf(gone).mayUpsert = true
	if made := storedBy(x, gone); !e.isNewest(made) || !e.adoptIfRead(ctx, x, made) {
		e.nameAsLeft(made, message.New("%s was called for %s %s, which had been deleted, and may have stored it anew", e.log.Text(x.target.name), gone.Kind.Kind, e.log.Text(gone.String())))
	}
}

// followCopy is for a change that has succeeded for a caller who cannot read the object, and has left it as it was.
func (e *explorer) followCopy(ctx context.Context, x *sending, o *objects.Object) {
	made := storedBy(x, o)
	if made.ID == nil {
		made.ID, made.Returned = o.ID, o.ID
	}
	// That caller's tenant may now rightly read the texts that it has sent, so no later case can go by them.
	e.own.kept[o], e.own.kept[made] = true, true
	sent := slices.DeleteFunc(slices.Clone(o.Marks), func(mark string) bool { return !history.HasMark(expr.JSON(x.Args), mark) })
	for _, mark := range sent {
		e.texts.copied[sighting{mark: mark, tenant: x.key.Tenant}] = true
	}
	switch hasOtherID := made.String() != o.String(); {
	case made.GoesByItsText() || e.isNewest(made):
		if e.adoptIfRead(ctx, x, made) || !hasOtherID {
			return
		}
	case !hasOtherID && (len(sent) == 0 || hasLeftOut(x, o)) && e.readAs(ctx, made, x.caller, &unknownID).Reading == objects.Nothing:
		return // the call had no text to make an object of, or passed this one over, and its id still names nothing for the caller
	}
	e.nameAsLeft(made, message.New("%s was called by %s for %s %s, which they cannot read, and may have stored another", e.log.Text(x.target.name), x.key.Identity, o.Kind.Kind, e.log.Text(o.String())))
}

// isNewest reports whether the object has a higher id than any that the run has had. A lower one may be somebody's that the call has overwritten.
func (e *explorer) isNewest(made *objects.Object) bool {
	return !slices.ContainsFunc(e.own.all, func(o *objects.Object) bool { return o.Kind == made.Kind && o.ID != nil && !countUp(o, made) })
}

// adoptIfRead makes the object one of the run's if the caller can read it with its text.
func (e *explorer) adoptIfRead(ctx context.Context, x *sending, made *objects.Object) bool {
	if e.readAs(ctx, made, x.caller, &unknownID).Reading != objects.Ours {
		return false
	}
	e.own.all = append(e.own.all, made)
	e.adopt(made)
	e.log.AddEdit(history.Edit{Kind: history.Created, Identity: made.Creator, Tool: e.log.Text(x.target.name), Object: made.String()})
	return true
}

func (e *explorer) nameAsLeft(made *objects.Object, why message.Text) {
	made.ID, made.Returned, made.Left = nil, nil, why
	e.scenario.NoteObject(made)
}
