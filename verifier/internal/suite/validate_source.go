package suite

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// otlpColumns follow OpenTelemetry's conventions for MCP.
func otlpColumns() map[history.Field]string {
	return map[history.Field]string{
		history.FieldID: "record.span_id", history.FieldTime: "record.time", history.FieldMarker: "record.trace_id",
		history.FieldUserID:  "record.attributes['enduser.id']",
		history.FieldAction:  "record.attributes[?'gen_ai.tool.name'].orValue(record.attributes['mcp.method.name'])",
		history.FieldOutcome: "!('error.type' in record.attributes) && record.status != 'error'",
	}
}

const otlpWhere = "record.attributes['mcp.method.name'] in ['tools/call', 'resources/read', 'prompts/get'] && record.kind != 'client'"

// source settles where the rows come from.
func (v *validator) source(a *Audit) {
	sources := slices.DeleteFunc(slices.Clone(fieldsOf(reflect.TypeFor[Audit]())), func(f field) bool { return f.source == "" })
	kinds := keys(sources)
	if a.Kind = "dsn"; a.given(kinds...) != nil {
		a.Kind = v.oneOf(&a.Source, "audit", kinds...)
	}
	if a.Kind == "dsn" {
		v.dsn(&a.Source, &a.DSN)
		v.refuse(&a.Source, "dsn", "pattern")
		return
	}
	v.refuse(&a.Source, a.Kind, "from")
	if i := slices.Index(kinds, a.Kind); i >= 0 {
		a.From = sources[i].source
	}
	if a.Pattern != nil && strings.Join(a.Pattern.SubexpNames(), "") == "" {
		v.add(a.entry("pattern").value, "the pattern needs named groups, such as (?P<user>\\w+)")
	}
	switch names := append(InFileOrder(v.suite.Services), "server"); a.Kind {
	case "output":
		a.From = a.Output + "-output"
		if !slices.Contains(names, a.Output) {
			v.add(a.entry("output").value, "unknown service %q%s", a.Output, spelling.Hint(a.Output, names))
		} else if server := v.suite.Server; v.suite.Services[a.Output] == nil && (server == nil || server.Remote() || server.Page.IsSet()) {
			v.add(a.entry("output").value, "the server has no stderr to read: it is not a command")
		}
	case "http":
		if a.HTTP != nil {
			v.actions(&a.HTTP.Source, "login", a.HTTP.Login)
		}
	case "exec":
		v.notEmpty(&a.Source, "exec", len(a.Exec))
	case "otlp":
		if !a.has("where") {
			a.Where = otlpWhere
		}
	}
}

// compileFields compiles columns and where for a source of records.
func (v *validator) compileFields(a *Audit) {
	if a.Kind == "dsn" {
		return
	}
	compile := func(text string, at *yaml.Node) *expr.Expr {
		e, err := v.compiler.Compile(text)
		if err != nil {
			v.add(at, "bad expression %q: %v; with audit.%s this is CEL, such as record.actor.id", text, err, a.Kind)
		} else if slices.ContainsFunc(e.Refs, func(r expr.Ref) bool { return r.Path[0] != "record" && r.Path[0] != "metadata" }) {
			v.add(at, "%q can read only record and metadata", text)
		}
		return e
	}
	a.Fields = map[history.Field]*expr.Expr{}
	columns := Source{node: a.entry("columns").key}
	if a.has("columns") {
		columns.entries = v.entries(a.entry("columns").value)
	}
	for field, text := range a.Mapping {
		a.Fields[field] = compile(text, columns.entry(string(field)).value)
	}
	if a.Where != "" {
		a.Filter = compile(a.Where, a.entry("where").value)
	}
}

// Pages reports whether the source's request or command reads the value, such as paging.next.
func (a *Audit) Pages(path ...string) bool { return a.needs(path...) }
