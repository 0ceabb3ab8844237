// Package objects keeps the books on the objects that a run makes: which ids are its own, how they read, and their removal.
//
// That a creating tool returned an id does not make the id ours. The tool may have found a duplicate, or returned the
// project that it filed a ticket under. An id is ours once a result shows it beside the text that we made up for the creation.
package objects

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// An Object is something that the run has created, or is about to.
type Object struct {
	Kind *suite.Object
	// Creator is the identity that looks after it.
	Creator string
	// Marks are the unique texts that it has been given. The first is its creation's.
	Marks []string
	// Sent has the last value that a call which succeeded has given each argument.
	Sent Values
	// Current is what its read last showed of it.
	Current any
	// StandIns has what a change of the run's has put in place of its last text, by field. It is then known by that.
	StandIns Values
	// ID is nil until it is known to be the run's own. Returned is the id that its creation gave, which may not be.
	ID, Returned any
	// Parents has, by kind, the ids of the objects that its creation named, and of their parents.
	Parents map[string]any
	// Doubtful is set if its id may name something else for its creator: it was made under a false claim, or by an earlier run.
	Doubtful bool
	// Unreadable is set if it could not be read any more after a call that was not meant to delete it, or has not been read since its parent was changed.
	Unreadable bool
	// HiddenBy is the tool whose change made it so. That may have archived the object, or moved it to another id.
	HiddenBy string
	// MayHaveMoved is set if the result of that change had another id, where a creation's has the new one.
	MayHaveMoved bool
	// MayBeTwo is set if a second creation gave its id again. Where the id is a name, two objects may now have it.
	MayBeTwo bool
	// Successor takes its place in later writes: the same object under the id that a change has given it, or a new one if a change has hidden it.
	Successor *Object

	// Gone is set once it has been deleted, or if its creation was turned down.
	Gone bool
	// WentWithParent is set if it could not be read any more after its parent's deletion by the call that cleans up.
	WentWithParent bool
	// Lingers is set if it read as before after a deletion that succeeded. The tool may only have asked for a confirmation. But the
	// read may also have come from a cache, and the id may be another object's by now, so it is never deleted again.
	Lingers bool
	// Left says why it was not removed, once that has been tried. Failed is set if the system would not delete it.
	Left   message.Text
	Failed bool
}

// String is the object's id or, failing that, the text that was made up for it.
func (o *Object) String() string {
	if o.ID == nil {
		return o.Marks[0]
	}
	return expr.Text(o.ID)
}

// IsUsable reports whether calls may name the object.
func (o *Object) IsUsable() bool {
	return o.ID != nil && !o.Gone && !o.Lingers && !o.Doubtful && !o.Unreadable
}

// GoesByItsText reports whether its id is a name that the run has made up, and so cannot be anybody else's.
func (o *Object) GoesByItsText() bool { return o.isMarked(o.ID) }

// MayBeGone has the clean-up read the object before it deletes the id, as for an earlier run's.
func (o *Object) MayBeGone() { o.Doubtful, o.Returned = true, nil }

// IsChildOf reports whether the object was made under the other, directly or not.
func (o *Object) IsChildOf(other *Object) bool {
	return other.ID != nil && o.Parents[other.Kind.Kind] == other.ID
}

// IDs is what ${object} gives in a call on the object.
func (o *Object) IDs() map[string]any {
	ids := map[string]any{}
	maps.Copy(ids, o.Parents)
	if ids[o.Kind.Kind] = o.ID; o.ID == nil {
		ids[o.Kind.Kind] = o.Returned
	}
	return ids
}

// PossibleSuccessors returns what a change may have made of an object whose id is the run's text, each with a name to try: an argument with
// the change's text, and the old name with that text in it. No other id is followed: a result's may be that of a record which it was merged into.
func (o *Object) PossibleSuccessors(args map[string]any) (successors []*Object) {
	var names []string
	for _, value := range args {
		text, _ := value.(string)
		names = append(names, text)
	}
	last := o.Marks[len(o.Marks)-1]
	for _, mark := range o.Marks {
		names = append(names, ReplaceMark(o.String(), mark, last))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if o.GoesByItsText() && name != o.String() && history.HasMark(name, last) {
			successors = append(successors, &Object{Kind: o.Kind, Creator: o.Creator, Marks: slices.Clone(o.Marks), Sent: o.Sent, Current: o.Current, Parents: o.Parents, Returned: name})
		}
	}
	return successors
}

// Created takes note of the answer to a creation that succeeded.
func (o *Object) Created(args map[string]any, reply *session.Reply) {
	o.Returned = idIn(o.Kind, args, readings(reply))
	if o.Returned != nil && (o.isMarked(o.Returned) || o.isPlainlyShownBy(Data(reply))) {
		o.ID = o.Returned
	}
}

// idIn evaluates the kind's id on the first reading of a result in which that gives one. It returns nil if there is none.
func idIn(kind *suite.Object, args any, readings []any) any {
	for _, data := range readings {
		if id, err := kind.Create.ID.Eval((*expr.Scope)(nil).With("data", data).With("args", args)); err == nil && isScalar(id) {
			return id
		}
	}
	return nil
}

// isPlainlyShownBy reports whether a creation's result leaves no doubt that its id is the new object's. A tool that adds
// a comment may return the ticket, as {id: 5, last_comment: {body: TEXT}}. Such an id is ours only once it has been read.
func (o *Object) isPlainlyShownBy(data any) (shown bool) {
	isAParents := slices.ContainsFunc(slices.Collect(maps.Values(o.Parents)), func(id any) bool { return expr.Text(id) == expr.Text(o.Returned) })
	if _, isText := data.(string); isAParents && o.Kind.Read != nil {
		return false
	} else if isText {
		return o.StandsBeside(o.Returned, data)
	}
	eachMapping(data, func(mapping map[string]any) {
		shown = shown || o.standsUnderItsName(o.Returned, ownFields(mapping))
	})
	return shown
}

// standsUnderItsName is StandsBeside for the field that the kind's id names. A tool that adds a line may return its
// invoice, as {id: 9, lines: [{id: 17, invoice_id: 9, text: TEXT}]}. There 9 stands beside our text, but not as the id.
func (o *Object) standsUnderItsName(id, data any) bool {
	path := o.Kind.Create.ID
	for name, values := range o.FieldsBeside(data) {
		isNamed := path.Uses("args") || slices.ContainsFunc([]string{".", `"`, "'"}, func(before string) bool { return strings.Contains(path.Source, before+name) })
		if isNamed && slices.ContainsFunc(values, func(value any) bool { return expr.Text(value) == expr.Text(id) }) {
			return true
		}
	}
	return false
}

// Data is a result's data. Where that only wraps a text, as the Python SDK does for a tool that returns str, it is that text or its JSON.
func Data(reply *session.Reply) any {
	all := readings(reply)
	return all[len(all)-1]
}

// Content is all that a result says, in a form that can be compared with another's: its data without JSON's escapes, and any prose beside that.
func Content(reply *session.Reply) string {
	content := expr.Text(Data(reply))
	if reply.IsProse() && content != reply.Text {
		content += "\n" + reply.Text
	}
	return content
}

func readings(reply *session.Reply) []any {
	data := reply.Data()
	if wrapper, _ := data.(map[string]any); len(wrapper) == 1 && reply.Structured != "" {
		for _, value := range wrapper {
			if text, _ := value.(string); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") || text == reply.Text && reply.IsProse() {
				return []any{data, expr.JSONOrText(text)}
			}
		}
	}
	return []any{data}
}
