package suite

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // audit.timezone must work where the system has no zone files

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// DefaultColumns maps each field to its default column; "" is unmapped.
func DefaultColumns() map[history.Field]string {
	return map[history.Field]string{
		history.FieldID: "id", history.FieldTime: "created_at", history.FieldActorType: "actor_type",
		history.FieldUserID: "actor_user_id", history.FieldEmail: "actor_email", history.FieldAction: "action",
		history.FieldResource: "resource_type", history.FieldMetadata: "metadata",
		history.FieldKeyID: "", history.FieldMarker: "", history.FieldOutcome: "", history.FieldResourceID: "", history.FieldTenant: "",
		history.FieldAddress: "", history.FieldHash: "", history.FieldPreviousHash: "",
		history.FieldBefore: "", history.FieldAfter: "", history.FieldField: "", history.FieldChanges: "",
	}
}

// NamesNobody reports whether the suite sets both user_id and email to null, and so gives attribution up on purpose.
func (a *Audit) NamesNobody() bool {
	id, hasID := a.Columns[string(history.FieldUserID)]
	email, hasEmail := a.Columns[string(history.FieldEmail)]
	return hasID && hasEmail && id == nil && email == nil
}

func columnNames() (names []string) {
	for field := range DefaultColumns() {
		names = append(names, string(field))
	}
	return names
}

func (v *validator) audit() {
	a := v.suite.Audit
	if a == nil {
		return
	}
	v.source(a)
	a.From, a.ActorType = cmp.Or(a.From, "audit_logs"), cmp.Or(a.ActorType, "agent")
	if !a.has("settle") {
		a.Settle, a.Patience = 2*time.Second, 30*time.Second
		if a.OTLP != nil {
			a.Settle = 8 * time.Second // exporters buffer for five
		}
	}
	if !a.has("skew") {
		a.Skew = 2 * time.Second
	}
	v.columns(a)
	if (a.Mapping[history.FieldHash] == "") != (a.Mapping[history.FieldPreviousHash] == "") {
		v.add(a.entry("columns").key, "a chain needs both hash and previous_hash")
	}
	if o := a.Outage; o != nil {
		v.actions(&o.Source, "begin", o.Begin)
		v.actions(&o.Source, "end", o.End)
	}
	v.conditions(&a.Source, "expect", a.Expect...)
	if a.Rows == nil {
		a.Rows = map[string]Count{}
	}
	if _, ok := a.Rows["*"]; !ok {
		a.Rows["*"] = Count{Count: history.Count{Min: 1}}
	}
	for _, count := range a.Rows {
		v.count(&a.Source, &count)
	}
	for _, name := range a.Mutable {
		if slices.Contains([]string{"id", "actor_type", "user_id", "email", "key_id", "marker", "tenant", "resource_id"}, name) {
			v.add(a.entry("mutable").value, "%s says whose a row is or what it is about, and may not change", name)
		}
	}
	if a.MinCoverage > 100 {
		v.add(a.entry("min_coverage").value, "min_coverage is a percentage, from 0 to 100")
	}
	if a.Timezone == "" {
		return
	}
	if offset, err := time.Parse("-07:00", a.Timezone); err == nil {
		_, seconds := offset.Zone()
		a.Zone = time.FixedZone(a.Timezone, seconds)
	} else if a.Zone, err = time.LoadLocation(a.Timezone); err != nil {
		v.add(a.entry("timezone").value, "unknown time zone %q; write it like Asia/Shanghai or +08:00", a.Timezone)
	}
}

func (v *validator) columns(a *Audit) {
	for name := range a.Columns {
		if !slices.Contains(columnNames(), name) {
			v.add(v.mapping(a.entry("columns").value).entry(name).key, "unknown field %q%s", name, spelling.Hint(name, columnNames()))
		}
	}
	a.Mapping = map[string]map[history.Field]string{"dsn": DefaultColumns(), "otlp": otlpColumns()}[a.Kind]
	if a.Mapping == nil {
		a.Mapping = map[history.Field]string{}
	}
	for field, column := range a.Columns {
		a.Mapping[history.Field(field)] = ""
		if column != nil {
			a.Mapping[history.Field(field)] = strings.TrimSpace(*column)
		}
	}
	maps.DeleteFunc(a.Mapping, func(_ history.Field, column string) bool { return column == "" })
	if len(a.Mapping) == 0 && a.Kind == "dsn" {
		v.add(a.entry("columns").key, "no column is mapped")
	} else if len(a.Mapping) == 0 {
		v.add(a.entry("columns").key, "no column is mapped; say where a record has each field, such as columns: {time: record.ts, user_id: record.actor.id}")
	}
	v.compileFields(a)
	// A setting whose column is missing would be a check that silently never runs.
	needs := func(key string, set bool, field history.Field) {
		if set && a.Mapping[field] == "" {
			v.add(a.entry(key).key, "audit.%s needs columns.%s", key, field)
		}
	}
	needs("actions", len(a.Actions) > 0, history.FieldAction)
	if !a.has("metadata") {
		a.Metadata = []string{"agent_id", "agent_name", "auth_method"}
	}
	for _, column := range a.Mapping {
		needs("columns", strings.HasPrefix(column, "metadata."), history.FieldMetadata)
	}
}

func (v *validator) count(part *Source, count *Count) {
	if count != nil && count.PerRequest && v.suite.Tap == nil {
		v.add(part.entry("rows").value, "rows: requests needs a tap section")
	}
}

// dsn fills in the default DSN, or checks the given one if env alone decides it.
func (v *validator) dsn(part *Source, dsn *expr.Template) {
	if !dsn.IsSet() {
		if v.suite.Database == nil {
			v.add(part.node, `"dsn" is missing, and there is no database section to take it from`)
		}
		*dsn, _ = v.compiler.Template("${database.dsn}") // a constant that compiles
		return
	}
	text, err := dsn.Render((*expr.Scope)(nil).With("env", v.env))
	if at := part.entry("dsn").value; err == nil && !v.reported(entry{key: at}) {
		if _, err := sqldsn.Parse(text, v.suite.Dir); err != nil {
			v.add(at, "%v", err)
		}
	}
}
