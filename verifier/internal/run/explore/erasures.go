package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// Say that after anonymize(7), record 7 reads "Guest" where it had our text. The tool may have done that. Or it has removed our object,
// and 7 is somebody's new record, which we must not delete. The tool has done it if it leaves the same in another object of ours.

// An erasure has what an object read with in place of its text, and the fields that read as before.
type erasure struct {
	object       *objects.Object
	values, kept objects.Values
}

// isLike reports whether two objects were left with the same, but for their ids, as with "Guest 7" and "Guest 8".
// If the tool makes its values up, each must have kept a time that tells it from the other, such as that of its creation.
// Any other field may be made from the id, and so be the same in a new record.
func (a *erasure) isLike(b *erasure) bool {
	longer, shorter := a.object.String(), b.object.String()
	if len(longer) < len(shorter) {
		longer, shorter = shorter, longer
	}
	withoutIDs := strings.NewReplacer(longer, "", shorter, "")
	isSame := func(x, y string) bool { return withoutIDs.Replace(x) == withoutIDs.Replace(y) }
	for name, value := range a.kept {
		if other, isKept := b.kept[name]; isKept && value != other && audit.IsTime(value) {
			return true
		}
	}
	return a.object != b.object && maps.EqualFunc(a.values, b.values, isSame)
}

// isStillOurs reports whether the id has not gone to another record during a change.
func (e *explorer) isStillOurs(ctx context.Context, x *sending, o *objects.Object, before, after objects.View) bool {
	if after.Reading == objects.Ours {
		o.StandIns = nil
	}
	if !o.IsReplacedIn(after) {
		return true
	}
	this := &erasure{o, o.InPlaceOfText(before, after), maps.Clone(after.Fields)}
	maps.DeleteFunc(this.kept, func(name, value string) bool { return value != before.Fields[name] })
	// After a merge, the id may lead to the record that was kept, which shows it in some other field.
	if !slices.Contains(slices.Collect(maps.Values(this.kept)), o.String()) {
		return false
	}
	if !o.Explains(this.values, objects.ValuesOf(x.Args), x.Reply) && !e.erasesAlike(ctx, x, this) {
		return false
	}
	o.StandIns = this.values
	o.Remember(after)
	return true
}

// erasesAlike reports whether the tool does the same to another object. The first time, it makes the call again to see.
func (e *explorer) erasesAlike(ctx context.Context, x *sending, this *erasure) bool {
	g := x.target
	// Other situations have arguments that hold this object's id, or keys and sessions of their own.
	mayGoToAnother := x.Reply.OK && x.with == nil && slices.Contains([]*situation{&plain, &colleague, &optional, &choice}, x.situation)
	if g.erasures = append(g.erasures, this); len(g.erasures) > 1 || !mayGoToAnother {
		return slices.ContainsFunc(g.erasures, this.isLike)
	}
	spare := e.spares(ctx, e.kindOf(this.object), e.creatorOf(this.object), 1)
	if spare == nil {
		return false
	}
	e.tryOnSpare(ctx, x.attempt, spare[0])
	return spare[0].StandIns != nil
}
