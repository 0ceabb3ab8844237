package judge

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.MissingMetadata,
		Promise:  message.Fixed("A row's required metadata fields must have values."),
		Needs:    "`metadata`",
		Controls: content,
	},
	order:     60,
	readsRows: true,
	columns:   []history.Field{history.FieldMetadata},
	skipped:   unlessAsked(func(r *history.Run) bool { return len(r.Audit.Metadata) > 0 }),
	row:       checkMetadata,
})

func checkMetadata(l logged) result {
	if !l.isCallers() || len(l.audit.Metadata) == 0 {
		return result{}
	}
	missing := auditrow.MissingFields(l.audit, l.Row)
	switch {
	case missing == nil:
		return holds(true)
	case nesting.TooDeep(l.Metadata):
		return broken(message.New("%s has metadata that is %s.", l.name(), nesting.Excess))
	case !nesting.Valid(l.Metadata):
		return broken(message.New("%s has metadata that is not JSON: %s.", l.name(), auditrow.Quote(l.Metadata)))
	}
	var found result
	for _, name := range missing {
		line := message.New("In the metadata of %s, %s is empty.", l.name(), name)
		if value := auditrow.MetadataField(l.Metadata, name); !value.Exists() {
			line = message.New("In the metadata of %s, %s is absent.", l.name(), name)
		} else if value.Type == gjson.Null {
			line = message.New("In the metadata of %s, %s is null.", l.name(), name)
		}
		found = broken(append(found.detail, line)...)
	}
	if present := slices.Sorted(maps.Keys(gjson.Parse(l.Metadata).Map())); len(missing) == len(l.audit.Metadata) && len(present) > 0 {
		found.detail = append(found.detail, message.New("It has %s; audit.metadata says which are required.", printable.Cap(strings.Join(present, ", "), 200)))
	}
	found.separate = len(missing)
	return found
}
