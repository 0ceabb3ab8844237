package view

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file has what the run saw of its own writes.

// A Trace is a writing call's own text, as it turned up in a later result.
type Trace struct {
	Write, Read *match.Work
	Stored      bool
}

// Traces pairs each sighting of a text with the call that sent it.
var Traces = NewFact(func(v *View) (traces []Trace) {
	if v.History.Sightings == nil {
		return nil
	}
	byMark := map[string]*match.Work{}
	for _, w := range v.Calls {
		if mark := w.Call.Mark; mark != "" && (byMark[mark] == nil || w.Ending == outcome.Succeeded || w.Ending == outcome.Unanswered) {
			byMark[mark] = w // of several attempts, one that may have worked explains the text
		}
	}
	for _, s := range v.History.Sightings {
		if t := (Trace{byMark[s.Text], v.Call(s.Call), s.Stored}); t.Write != nil && t.Read != nil {
			traces = append(traces, t)
		}
	}
	return traces
})

// An Effect is what a writing call did to one of the run's objects.
type Effect struct {
	*history.Effect
	Write *match.Work
}

// Effects has them in order.
var Effects = NewFact(func(v *View) (effects []Effect) {
	for _, e := range v.History.Effects {
		if w := v.Call(e.Call); w != nil && !e.PassedOver {
			effects = append(effects, Effect{e, w})
		}
	}
	return effects
})

// What reads `ticket 7 is gone`, or `the field title of ticket 7 went from "a" to "b"`.
func (e Effect) What() message.Text {
	if e.Gone {
		return message.New("%s %s is gone", e.Kind, e.Object)
	}
	return e.WhatOf(e.Fields[max(0, slices.IndexFunc(e.Fields, func(f history.FieldChange) bool { return f.Sent }))])
}

// WhatOf says what became of one field.
func (e Effect) WhatOf(f history.FieldChange) message.Text {
	switch {
	case f.Name == "":
		return message.New("%s %s read differently", e.Kind, e.Object)
	case f.NewOnly:
		return message.New("%s %s showed the text %s", e.Kind, e.Object, auditrow.Quote(f.New))
	case f.InProse:
		return message.New("%s %s showed %s in place of %s", e.Kind, e.Object, auditrow.Quote(f.New), auditrow.Quote(f.Old))
	}
	return message.New("the field %s of %s %s went from %s to %s", f.Name, e.Kind, e.Object, auditrow.Quote(f.Old), auditrow.Quote(f.New))
}

// DeletedObjectIn returns the id of an object that the call named and the run has deleted, or "".
func (v *View) DeletedObjectIn(call *history.Call) string {
	for _, id := range call.Objects {
		edits := map[history.EditKind]int{}
		for _, e := range v.History.Edits {
			edits[e.Kind] += truth.Count(e.Object == id)
		}
		// Invoice 26 and line 26 may both be the run's.
		if edits[history.Deleted] >= max(1, edits[history.Created]) {
			return id
		}
	}
	return ""
}
