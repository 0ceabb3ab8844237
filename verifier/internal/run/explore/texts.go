package explore

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Each writing call has a text of its own. Where that turns up in a later result, the history says so, and the
// judge knows that a denied creation was stored or that one tenant saw another's.

// texts is what the step knows of those texts.
type texts struct {
	// writers has the call that sent each.
	writers map[string]*sending
	// creations has every call that was to make an object. Two may have one text.
	creations []*sending
	// readAfter is how many of those had been made when the reads were last made again.
	readAfter int
	// sighted has the texts that each tenant has been seen to read, and whether as stored data.
	sighted map[sighting]bool
	// copied has those that a tenant may have stored in an object of its own.
	copied map[sighting]bool
	// idFields has, by a reading tool and a kind, the field in which that tool shows the ids of our objects. It is "" for one that shows them in prose.
	idFields map[[2]string]string
	// lookedFor has the objects without an id that a list would have shown, had they been stored.
	lookedFor map[*objects.Object]bool
}

// A sighting is a text that a tenant has read, with a false claim or without.
type sighting struct {
	mark, tenant string
	claims       bool
}

var markShape = regexp.MustCompile(`[0-9a-f]{6}-\d{5,}`)

func newTexts() texts {
	return texts{writers: map[string]*sending{}, sighted: map[sighting]bool{}, copied: map[sighting]bool{}, idFields: map[[2]string]string{}, lookedFor: map[*objects.Object]bool{}}
}

// showsIDs reports whether a tool has shown one of the kind's objects with its id.
func (t *texts) showsIDs(g *target, kind *suite.Object) bool {
	_, has := t.idFields[[2]string{g.name, kind.Kind}]
	return has
}

// noteTexts notes the text that a writing call sent, or those that a reading call's result shows.
func (e *explorer) noteTexts(x *sending) {
	write := &sending{attempt: x.attempt, made: x.made, Exchange: &send.Exchange{Call: x.Call}} // not its reply, which may be large
	if x.Call.Mark != "" && !x.target.reads() {
		e.texts.writers[x.Call.Mark] = write
	}
	if x.made != nil {
		e.texts.creations = append(e.texts.creations, write)
	}
	if !x.target.reads() || !x.Reply.OK || len(e.texts.writers) == 0 {
		return
	}
	marks := slices.Compact(slices.Sorted(slices.Values(markShape.FindAllString(strings.ToLower(x.Reply.Raw), -1))))
	marks = slices.DeleteFunc(marks, func(mark string) bool {
		return e.texts.writers[mark] == nil || history.HasMark(expr.JSON(x.Args), mark) || e.texts.copied[sighting{mark: mark, tenant: x.key.Tenant}]
	})
	if len(marks) == 0 {
		return
	}
	data := objects.Data(x.Reply)
	for _, mark := range marks {
		if o := e.texts.writers[mark].made; o != nil && o.ID != nil && !e.texts.showsIDs(x.target, o.Kind) && o.StandsBeside(o.ID, data) {
			e.texts.idFields[[2]string{x.target.name, o.Kind.Kind}] = o.FieldOf(o.ID, data)
		}
	}
	for _, creation := range e.texts.creations {
		o := creation.made
		if o.ID == nil && o.Creator == x.key.Identity && e.listsKind(x.target, o.Kind) && e.showsBothSides(marks, o) {
			e.texts.lookedFor[o] = true
		}
		if o.ID == nil && o.Kind.Read != nil && slices.Contains(marks, o.Marks[0]) {
			ids := o.FieldsBeside(data)[e.texts.idFields[[2]string{x.target.name, o.Kind.Kind}]]
			if i := slices.IndexFunc(ids, func(id any) bool { return !e.isTaken(o.Kind, o.Marks[0], id) }); i >= 0 {
				o.Returned = ids[i] // readAgain looks whether that is so
			}
		}
	}
	for _, mark := range marks {
		seen := sighting{mark, x.key.Tenant, x.Call.Claims}
		// A text is noted once, and again by a call that is to show whether a finding repeats.
		if wasStored, known := e.texts.sighted[seen]; !wasStored || x.repeatOf != "" {
			if stored := e.isStored(mark, x, data); stored || !known || x.repeatOf != "" {
				e.texts.sighted[seen] = stored || wasStored
				e.log.Add(history.Event{Sighting: &history.Sighting{Call: x.Call.ID, Text: mark, Stored: stored}})
			}
		}
	}
}

// isTaken reports whether the run already knows an object with the text under that id.
func (e *explorer) isTaken(kind *suite.Object, mark string, id any) bool {
	return slices.ContainsFunc(e.own.all, func(o *objects.Object) bool {
		return o.Kind == kind && o.ID != nil && o.String() == expr.Text(id) && o.Marks[0] == mark
	})
}

// isStored reports whether a result shows a write's text as the system's data. A tool that shows the audit log
// rightly has what denied calls sent. Such a result is told by what it holds, whatever the tool is named.
func (e *explorer) isStored(mark string, read *sending, data any) bool {
	write := e.texts.writers[mark]
	if read.target.kind != nil {
		return true // the suite says that this call shows an object
	}
	// A log's entry has the id of one of our calls, or the name of the tool that was called. Any result may have its own call's id.
	if entry := strings.ReplaceAll(expr.Text(itemWith(mark, data)), read.Call.ID, ""); strings.Contains(entry, e.log.Prefix) || auditrow.HoldsWord(entry, write.target.name) {
		return false
	}
	o := write.made
	if o == nil || o.ID != nil {
		return true
	}
	// Where the tool shows our other objects with their ids, one that is stored has an id too. The record of a denial has none.
	field := e.texts.idFields[[2]string{read.target.name, o.Kind.Kind}]
	// If the kind has a read, that is what decides.
	return field == "" || o.FieldsBeside(data)[field] != nil && o.Kind.Read == nil
}

// itemWith returns the first item of a list that holds the mark or, if it is in no list, all the data.
func itemWith(mark string, data any) any {
	holds := func(value any) bool { return history.HasMark(expr.Text(value), mark) }
	for value := data; ; {
		switch v := value.(type) {
		case []any:
			if i := slices.IndexFunc(v, holds); i >= 0 && strings.HasPrefix(expr.Text(v[i]), "{") {
				return v[i]
			}
		case map[string]any:
			names := slices.Sorted(maps.Keys(v))
			if i := slices.IndexFunc(names, func(name string) bool { return holds(v[name]) }); i >= 0 {
				value = v[names[i]]
				continue
			}
		}
		return data
	}
}

// readAgain makes each tenant's reads once more, now that the writes have been made. It then
// reads the objects that those have shown, although their creations failed or gave no id.
func (e *explorer) readAgain(ctx context.Context) {
	if e.texts.readAfter = len(e.texts.creations); len(e.texts.writers) == 0 {
		return
	}
	e.eachTarget(e.targets, func(g *target) {
		done := map[*invent.Pool]bool{}
		for _, s := range g.successes {
			if g.reads() && !done[s.pool] && !g.isUnlogged() && s.isPossible() {
				done[s.pool] = true
				e.try(ctx, s.attempt)
			}
		}
	})
	for _, o := range e.own.all {
		if o.ID != nil || o.Returned == nil {
			continue
		}
		for _, c := range append([]*caller{e.creatorOf(o)}, e.callers...) {
			if o.ID == nil && !e.over(ctx) && e.readAs(ctx, o, c, &unknownID).Reading == objects.Ours {
				o.ID, o.Creator, o.Gone, o.Doubtful = o.Returned, c.key.Identity, false, false
				if _, isKnown := e.own.creations[o]; !isKnown { // its creation failed
					e.own.creations[o] = history.Edit{Kind: history.Created, Identity: o.Creator, Tool: e.log.Text(o.Kind.Create.Call)}
				}
				e.adopt(o)
			}
		}
	}
}
