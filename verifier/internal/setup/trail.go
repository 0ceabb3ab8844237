package setup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/source"
)

// A Stream names an audit source that is no table.
type Stream struct {
	// File is a glob, HTTP a URL, and Records where in its reply the list is.
	File, HTTP, Records string
	Headers             map[string]string
	Exec                []string
	// Output is the stdio server's stderr.
	Output, Webhook, OTLP bool
	Port                  int
}

// otlpSettings make an SDK export over HTTP, and soon.
var otlpSettings = map[string]string{"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf", "OTEL_BSP_SCHEDULE_DELAY": "100", "OTEL_BLRP_SCHEDULE_DELAY": "100"}

// A trail is a table or a stream that may be the audit log.
type trail struct {
	// table is "" for a stream.
	table string
	// idColumn is the column by which its rows are known, if there is one.
	idColumn string
	source   audit.Source
	// all has every record that was read, also before the trials, such as the refusal of a made-up key.
	all []record
	// usualZone is the zone that a run takes a table's times to be in, if the suite names none.
	usualZone *time.Location
	// text is the latest line that could not be read.
	text string
	// isAccessLog is set if some were an access log's.
	isAccessLog bool
	// columns collects each row's whole record as it is read.
	columns map[*history.Row]record
}

// A record is the values of a row by their paths. A column that holds JSON is there whole, and field by field.
type record map[string]string

// A separator joins the parts of a path.
const separator = "\x00"

func (r record) add(path string, value gjson.Result) {
	if value.Type == gjson.String && strings.HasPrefix(value.Str, "{") && nesting.Valid(value.Str) && !strings.Contains(path, separator) {
		value = gjson.Parse(value.Str)
	}
	if path != "" {
		r[path] = value.String()
		path += separator
	}
	if value.IsObject() {
		for name, inner := range value.Map() {
			r.add(path+name, inner)
		}
	}
}

func (t *trail) inspect(row *history.Row, column, value string) {
	if t.columns[row] == nil {
		t.columns[row] = record{}
	}
	if t.table == "" {
		t.addLine(t.columns[row], gjson.Parse(row.Metadata), value)
	} else {
		t.columns[row].add(column, gjson.Result{Type: gjson.String, Str: value})
	}
}

// addLine reads a stream's record, which is JSON, key=value pairs, JSON behind a prefix, or a line of an access log.
func (t *trail) addLine(r record, parsed gjson.Result, line string) {
	if parsed.Get("signal").Exists() { // OTLP
		r.add("", parsed)
	} else if whole := source.Parse(line); whole != nil {
		r.add("", gjson.Parse(expr.JSON(whole)))
	} else if parts := prefixed.FindStringSubmatch(line); parts != nil && nesting.Valid(parts[2]) {
		r["prefix"] = parts[1]
		r.add("json", gjson.Parse(parts[2]))
	} else if parts := accessLine.FindStringSubmatch(line); parts != nil {
		for i, name := range accessLine.SubexpNames()[1:] {
			r[name] = parts[i+1]
		}
		t.isAccessLog = true
	} else {
		t.text = line
	}
}

var prefixed = regexp.MustCompile(jsonInLine)

// accessLine is the Common Log Format of web servers, and the combined one.
var accessLine = regexp.MustCompile(`^(?P<remote_addr>\S+) \S+ (?P<user>\S+) \[(?P<time>[^\]]+)\] "(?P<method>\S+) (?P<path>\S+)[^"]*" (?P<status>\d{3}) \S+(?: "[^"]*" "(?P<user_agent>[^"]*)")?`)

func (t *trail) read(ctx context.Context) (records []record, err error) {
	batch, err := t.source.Read(ctx, false, time.Now())
	for _, row := range batch.Rows {
		records = append(records, t.columns[row])
	}
	t.all = append(t.all, records...)
	clear(t.columns)
	return records, err
}

// writeSource writes the key that names the stream.
func (s *survey) writeSource(d *document) {
	switch st := s.Stream; {
	case st.File != "":
		full := textfile.Resolve(s.Here, st.File)
		if relative, err := filepath.Rel(s.Dir, full); err == nil && !filepath.IsAbs(st.File) {
			full = relative
		}
		d.line("  file: %s", literal(filepath.ToSlash(full)))
	case st.Output:
		d.line("  output: server")
	case st.Exec != nil:
		d.line("  exec: %s", s.command(st.Exec, "AUDIT", false))
	case st.HTTP != "":
		d.line("  http:   # FILL IN how it pages, if it does. See docs/sources.md.")
		if s.secrets.AddAddress(st.HTTP, false); s.secrets.Mask(st.HTTP) != st.HTTP {
			d.line("    url: %s", s.variable(st.HTTP, "AUDIT_URL"))
		} else {
			d.line("    url: %s", quoted(st.HTTP))
		}
		d.line("    records: %s", quoted(cmp.Or(st.Records, "data")))
		var headers []string
		for _, name := range slices.Sorted(maps.Keys(st.Headers)) {
			headers = append(headers, literal(name)+": "+quoted(s.variable(st.Headers[name], "AUDIT_"+variableName(name))))
		}
		d.line("    headers: {%s}", strings.Join(headers, ", "))
	case st.OTLP:
		d.line("  otlp: {port: %d}", st.Port)
	default:
		d.line("  webhook: {port: %d}", st.Port)
	}
}

// jsonInLine finds a record behind a prefix of text, and on its own.
const jsonInLine = `^(?P<prefix>[^{]*)(?P<json>\{.*\})$`

// openStream reads the stream as a suite would, with each whole record as a row's metadata.
func (s *survey) openStream(ctx context.Context, e *session.Endpoint) (_ *trail, stop func(), _ error) {
	d := &document{}
	d.WriteString("version: 1\nserver: {command: [x]}\nscenarios: [{name: s, steps: [exec: [x]]}]\naudit:\n  columns: {metadata: record}\n")
	if s.writeSource(d); !s.Stream.OTLP {
		d.line(`  pattern: "(?P<start>.)"`) // every line will do
	} else {
		d.line(`  where: "true"`)
	}
	env := maps.Clone(s.Env)
	maps.Copy(env, s.needed)
	spec, err := suite.Parse("audit", []byte(d.String()), env)
	if err != nil {
		return nil, nil, err
	}
	t, scope := &trail{columns: map[*history.Row]record{}}, (*expr.Scope)(nil).With("env", env)
	c := source.Config{Audit: spec.Audit, Now: time.Now, Inspect: t.inspect, Other: func(string, bool) {}}
	if !source.IsPushed(spec.Audit) {
		spec.Dir = s.Dir // writeSource has made the paths start at the suite's folder
		runner := &action.Runner{Dir: s.Dir, Env: s.Env, Secrets: &s.secrets}
		t.source, err = source.Open(ctx, c, source.Surroundings{Scope: scope, Path: spec.Path, Act: func(ctx context.Context, a *suite.Action, scope *expr.Scope) (action.Result, error) {
			return runner.Run(ctx, a, scope, timeout, action.Ordinary)
		}})
		if files, isOpen := t.source.(io.Closer); isOpen {
			return t, func() { _ = files.Close() }, err
		}
		return t, func() {}, err
	}
	spool, err := source.NewSpool(c, "", "the source")
	if t.source = spool; err != nil {
		return nil, nil, err
	}
	receiver, end, err := spool.Listen(ctx)
	if err != nil {
		return nil, nil, errors.Join(err, spool.Close())
	}
	if s.Stream.Output {
		e.Stderr = spool.Writer
	} else if s.Stream.OTLP && e.Command != nil {
		maps.Copy(e.Command.Env, otlpSettings)
		e.Command.Env["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver
	}
	return t, func() { end(); _ = spool.Close() }, nil
}
