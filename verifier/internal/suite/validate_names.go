package suite

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/spelling"
)

// shapes lists the fields of the values whose shape is ours to know. A
// misspelled one would fail only when the run got there.
var shapes = map[string][]string{
	"identity": {"name", "owner", "key", "key_id", "tenant", "vars"},
	"call":     {"id", "traceparent", "tool", "ok", "is_error", "http_status", "rpc_code", "text", "code"},
	"row":      columnNames(),
	"new":      {"text", "number"},
	"run":      {"id", "secret"},
	"database": {"dsn", "host", "port", "name", "user", "password"},
	"audit":    {"url"},
	"oauth":    {"url"},
	"paging":   {"next", "page", "offset", "since"},
	"tap":      {"url"},
	"process":  {"exit_code", "stderr"},
	"response": {"status", "headers", "text", "url"},
}

// name checks one name that an expression reads against the whole suite.
func (v *validator) name(u use) {
	s, root := v.suite, u.Path[0]
	switch {
	case root == "database" && s.Database == nil:
		v.add(u.node, "the suite has no database section")
	case (root == "tap" || root == "requests") && s.Tap == nil:
		v.add(u.node, "%s needs a tap section", root)
	case root == "audit" && (s.Audit == nil || s.Audit.Webhook == nil && s.Audit.OTLP == nil):
		v.add(u.node, "audit.url needs audit.webhook or audit.otlp")
	case root == "rows" && s.Audit == nil:
		v.add(u.node, "rows needs an audit section")
	case root == "object" && len(u.Path) == 2:
		v.objectKind(u)
	case root == "object" && len(u.Path) > 2:
		v.add(u.node, "object.%s is only the id; for a field as the read shows it, write current.%s", u.Path[1], u.Path[2])
	case len(u.Path) == 2 && shapes[root] != nil:
		v.field(u, shapes[root])
	case len(u.Path) == 2 && root == "services":
		v.field(u, slices.Collect(maps.Keys(s.Services)))
	case len(u.Path) == 3 && root == "services":
		v.field(u, []string{"port", "url"})
	case len(u.Path) == 3 && root == "identity" && u.Path[1] == "owner":
		v.field(u, []string{"id", "email"})
	}
}

func (v *validator) field(u use, names []string) {
	if last := u.Path[len(u.Path)-1]; !slices.Contains(names, last) {
		v.add(u.node, "%s has no %q%s", u.Path[len(u.Path)-2], last, spelling.Hint(last, names))
	}
}
