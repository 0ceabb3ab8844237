package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:      history.MissingMetadata,
	Promise:   message.Fixed("A row's required metadata fields must have values."),
	Needs:     "`metadata`",
	Controls:  content,
	Order:     60,
	ReadsRows: true,
	Columns:   []history.Field{history.FieldMetadata},
	Skipped:   unlessAsked(func(r *history.Run) bool { return len(r.Audit.Metadata) > 0 }),
	Row:       checkMetadata,
	SelfTest: &SelfTest{
		Promise: message.Fixed("Rows have the agent's metadata"), Needs: []history.Field{history.FieldMetadata},
		Lacking: message.Fixed("map audit.columns.metadata"), Nothing: message.Fixed("name the required fields in audit.metadata"),
		Plants: []Plant{editing(func(_ *view.View, _ *match.Work, r *history.Row) { r.Metadata = "{}" }).
			where(func(v *view.View, _ *match.Work, _ *match.Row) bool { return len(v.Audit.Metadata) > 0 })},
	},
})

func checkMetadata(l Logged) Result {
	if !l.IsCallers() || len(l.Audit.Metadata) == 0 {
		return Result{}
	}
	missing := auditrow.MissingFields(l.Audit, l.Row)
	if missing != nil && l.swept == nil && l.work.Call.Args == "" {
		missing = slices.DeleteFunc(slices.Clone(missing), func(name string) bool {
			return auditrow.MetadataField(l.Metadata, name).Raw == "{}" && holdArguments.Of(l.view)[name]
		})
	}
	switch {
	case len(missing) == 0:
		return holds(true)
	case nesting.TooDeep(l.Metadata):
		return broken(message.New("%s has metadata that is %s.", l.name(), nesting.Excess))
	case !nesting.Valid(l.Metadata):
		return broken(message.New("%s has metadata that is not JSON: %s.", l.name(), auditrow.Quote(l.Metadata)))
	}
	found := Result{Examined: true}
	for _, name := range missing {
		line := message.New("In the metadata of %s, %s is empty.", l.name(), name)
		if value := auditrow.MetadataField(l.Metadata, name); !value.Exists() {
			line = message.New("In the metadata of %s, %s is absent.", l.name(), name)
		} else if value.Type == gjson.Null {
			line = message.New("In the metadata of %s, %s is null.", l.name(), name)
		}
		found.Parts = append(found.Parts, Part{Aspect: name, Line: line})
	}
	present := slices.DeleteFunc(slices.Sorted(maps.Keys(gjson.Parse(l.Metadata).Map())), func(name string) bool { return slices.Contains(missing, name) })
	if len(missing) == len(l.Audit.Metadata) && len(present) > 0 {
		found.Lines = append(found.Lines, message.New("It has %s; audit.metadata says which are required.", printable.Cap(strings.Join(present, ", "), 200)))
	}
	return found
}

// holdArguments has the required fields in which some row has its call's arguments. For a call that has none, such a field is rightly {}.
var holdArguments = view.NewFact(func(v *view.View) map[string]bool {
	fields := map[string]bool{}
	for _, w := range v.Calls {
		for _, r := range w.Rows {
			for _, name := range v.Audit.Metadata {
				fields[name] = fields[name] || slices.ContainsFunc(argumentsOf(w.Call), func(a argument) bool {
					return auditrow.MetadataField(r.Metadata, name+"."+a.name).String() == a.value
				})
			}
		}
	}
	return fields
})
