package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// A server may answer an ended key with 401, and carry the call out all the same. So what the probes act on is read before and after.

// A probedObject is one that an ended key's probes try to change or to delete.
type probedObject struct {
	*objects.Object
	before objects.View
	// refused has each tool's last probe on it that was refused. MayHaveChanged is set if another was not, as within the grace period.
	refused        []*sending
	mayHaveChanged bool
}

type probedObjects []*probedObject

// watchProbed reads the objects of the attempts, before the key ends.
func (e *explorer) watchProbed(ctx context.Context, attempts []attempt, ending *credential.Key) (all probedObjects) {
	for _, a := range attempts {
		for _, o := range actedOn(a) {
			isKnown := slices.ContainsFunc(all, func(p *probedObject) bool { return p.Object == o })
			if !a.target.reads() && !isKnown && e.creatorOf(o).key != ending {
				all = append(all, &probedObject{Object: o, before: e.current(ctx, o, false)})
			}
		}
	}
	return all
}

// note takes note of a probe that has been answered.
func (all probedObjects) note(x *sending) {
	for _, o := range all {
		if x.target.reads() || !slices.Contains(x.objects, o.Object) {
			continue
		}
		if x.Call.Outcome != history.OutcomeRefused {
			o.mayHaveChanged = true
		} else if slices.Contains(actedOn(x.attempt), o.Object) {
			o.refused = append(slices.DeleteFunc(o.refused, func(earlier *sending) bool { return earlier.target == x.target }), x)
		}
	}
}

// compareProbed records what the refused probes have done.
func (e *explorer) compareProbed(ctx context.Context, all probedObjects) {
	for _, o := range all {
		for _, x := range o.refused {
			if !o.mayHaveChanged && o.IsUsable() && !e.over(ctx) {
				e.compare(ctx, x, o.Object, o.before)
			}
		}
	}
}
