package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

func config(t testing.TB, audit string) Config {
	t.Helper()
	s, err := suite.Parse("s.yaml", []byte("version: 1\naudit: {"+audit+"}\nscenarios: [{name: s, steps: [exec: [x]]}]"), nil)
	testkit.Must(t, err)
	return Config{Audit: s.Audit, Now: time.Now, Inspect: func(*history.Row, string, string) {}, Other: func(string, bool) {}}
}

const byAction = "columns: {action: record.a}, "

func line(actions ...string) (text string) {
	for _, action := range actions {
		text += fmt.Sprintf("{\"a\": %q}\n", action)
	}
	return text
}

// wantRead compares a read's actions, with "gap" for a gap.
func wantRead(t testing.TB, s audit.Source, want string) {
	t.Helper()
	batch, err := s.Read(t.Context(), true, time.Now())
	testkit.Must(t, err)
	var got []string
	for _, row := range batch.Rows {
		got = append(got, row.Action)
	}
	if got = append(got, slices.Repeat([]string{"gap"}, len(batch.Gaps))...); strings.Join(got, " ") != want {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func appendTo(t testing.TB, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Must(t, err)
	_, err = file.WriteString(text)
	testkit.Must(t, errors.Join(err, file.Close()))
}

func follow(t testing.TB, pattern string) *Files {
	t.Helper()
	f, err := OpenFiles(config(t, byAction+"file: x"), pattern)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, f.Close()) })
	return f
}

func TestFilesAreFollowedThroughRotation(t *testing.T) {
	for _, suffix := range []string{"", "*"} {
		path := testkit.Write(t, t.TempDir(), "审计 log", line("old")+`{"a": "begun before`)
		f := follow(t, path+suffix)
		appendTo(t, path, "\"}\n{\"a\": \"crlf\"}\r\nplain text\n{\"a\":")
		wantRead(t, f, "crlf")
		appendTo(t, path, " \"halves\"}\n")
		testkit.Must(t, os.Rename(path, path+".1"))
		appendTo(t, path+".1", line("late"))
		appendTo(t, path, "\ufeff"+line("new"))
		wantRead(t, f, "halves late new")
		appendTo(t, path, line("copied"))
		appendTo(t, path+".2", testkit.Read(t, path))
		if suffix == "*" {
			wantRead(t, f, "copied") // the copy is there, and the original is not yet truncated
		}
		testkit.Write(t, "", path, line("after the truncation", "longer"))
		wantRead(t, f, map[string]string{"": "copied "}[suffix]+"after the truncation longer gap")
		appendTo(t, path, `{"a": "cut o`+"\n")
		wantRead(t, f, "gap")
		if f.Store().Skipped != 2 {
			t.Errorf("skipped %d lines", f.Store().Skipped)
		}
	}
}

func TestALastLineWithoutAnEnd(t *testing.T) {
	path := testkit.Write(t, t.TempDir(), "log", `{"a": "old"}`)
	f, shown := follow(t, path), ""
	f.Other = func(line string, _ bool) { shown += line }
	for _, action := range []string{"first", "second"} {
		appendTo(t, path, "\n"+strings.TrimSpace(line(action)))
		wantRead(t, f, action)
	}
	appendTo(t, path, "\nkey=k")
	wantRead(t, f, "")
	if wantRead(t, f, "gap"); shown != "key=k" {
		t.Errorf("%q was searched for keys", shown)
	}
}

func TestAFileThatAppearsLaterAndOneThatCannotBeRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	f := follow(t, path)
	if wantRead(t, f, ""); f.Silent() == "" {
		t.Error("there is no file")
	}
	appendTo(t, path, line("first"))
	wantRead(t, f, "first")
	for text, want := range map[string]string{strings.Repeat("x", MaxLine+1): "limit of 4 MiB", "\xff\xfe{\x00\n\x00": "UTF-16"} {
		path := filepath.Join(t.TempDir(), "log")
		f := follow(t, path)
		appendTo(t, path, text)
		if _, err := f.Read(t.Context(), true, time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASweepReadsPackedFiles(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, line("packed"))
	testkit.Must(t, w.Close())
	dir := t.TempDir()
	testkit.Write(t, dir, "log.1.gz", packed.String())
	testkit.Write(t, dir, "log", strings.TrimSpace(line("plain")))
	got := ""
	_, err := follow(t, filepath.Join(dir, "log*")).Sweep(t.Context(), time.Now().Add(-time.Hour), func(row *history.Row) { got += row.Action })
	if err != nil || got != "plainpacked" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestAMissingFieldIsEmpty(t *testing.T) {
	r := newReader(config(t, `file: x, where: "record.level != 'debug'", timezone: '+08:00',
		columns: {time: record.ts, user_id: record.actor.id, metadata: record.context, key_id: metadata.key, outcome: "record.error.code == ''"}`), "", "")
	row, _ := r.row(`{"ts": "2026-01-01 08:00:00,5", "context": "{\"key\": 9007199254740993}"}`)
	if row == nil || row.UserID != "" || row.KeyID != "9007199254740993" || row.Outcome != history.RowSuccess || row.Time.Format(time.RFC3339Nano) != "2026-01-01T00:00:00.5Z" {
		t.Errorf("%+v", row)
	}
	if row, _ := r.row(`{"level": "debug"}`); row != nil {
		t.Error("where was not applied")
	}
}

func TestEveryWayOfPaging(t *testing.T) {
	for name, request := range map[string]string{
		"after": `query: {from: "${after}"}`, "offset": `query: {from: "${paging.offset}"}`, "token": `query: {from: "${paging.next}"}, next: data.next`,
		"link": "query: {link: 1}", "newest": `query: {newest: 1, from: "${paging.offset}"}, newest_first: true`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var count, requests atomic.Int64
			count.Store(3)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) == 2 {
					w.Header().Set("Retry-After", "0")
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				from, _ := strconv.ParseInt(r.FormValue("from"), 10, 64)
				page := map[string]any{"items": []any{}}
				for id := from + 1; id <= min(from+2, count.Load()); id++ {
					shown := map[bool]int64{true: count.Load() + 1 - id, false: id}[r.FormValue("newest") != ""]
					page["items"] = append(page["items"].([]any), map[string]any{"id": shown, "a": fmt.Sprint(shown)})
				}
				if from+2 < count.Load() {
					if page["next"] = from + 2; r.FormValue("link") != "" {
						w.Header().Set("Link", fmt.Sprintf(`</a>; rel="prev", <?link=1&from=%d>; rel="next"`, from+2))
					}
				}
				fmt.Fprint(w, expr.JSON(page))
			}))
			defer server.Close()
			runner := &action.Runner{Secrets: &secret.Set{}}
			p, err := poll(t, config(t, "columns: {id: record.id, action: record.a}, http: {records: data.items, url: "+server.URL+", "+request+"}"), nil,
				func(ctx context.Context, a *suite.Action, scope *expr.Scope) (action.Result, error) {
					return runner.Run(ctx, a, scope, time.Minute, action.Ordinary)
				})
			testkit.Must(t, err)
			count.Store(11)
			wantRead(t, p, "4 5 6 7 8 9 10 11")
			wantRead(t, p, "")
			swept := 0
			if _, err := p.Sweep(t.Context(), time.Time{}, func(*history.Row) { swept++ }); err != nil || swept != 11 {
				t.Errorf("swept %d: %v", swept, err)
			}
		})
	}
}

func TestACommandsOutputIsAMultiset(t *testing.T) {
	output := line("same")
	p, err := poll(t, config(t, byAction+"exec: [x]"), nil, func(context.Context, *suite.Action, *expr.Scope) (action.Result, error) {
		return action.Result{Text: output}, nil
	})
	testkit.Must(t, err)
	output = line("same", "same", "other")
	wantRead(t, p, "same other")
	output = line("only the tail")
	wantRead(t, p, "only the tail gap")
}

func TestReceivers(t *testing.T) {
	receive := func(audit string) (*Spool, func(path, kind, body string)) {
		c := config(t, audit)
		s, err := NewSpool(c, "", "")
		testkit.Must(t, err)
		url, stop, err := s.Listen(t.Context())
		testkit.Must(t, err)
		t.Cleanup(func() { stop(); testkit.Must(t, s.Close()) })
		return s, func(path, kind, body string) {
			response, err := http.Post(url+path, kind, strings.NewReader(body))
			testkit.Must(t, err)
			testkit.Must(t, response.Body.Close())
		}
	}
	s, post := receive(byAction + "webhook: {}")
	for _, body := range []string{"{\n \"a\": \"one\"\n}", `[{"a": "an"}, {"a": "array"}]`, line("and", "lines")} {
		post("/", "application/json", body)
	}
	wantRead(t, s, "one an array and lines")

	s, post = receive(`otlp: {}, columns: {action: "record.trace_id + ':' + record.status"}`)
	method := &common.KeyValue{Key: "mcp.method.name", Value: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: "tools/call"}}}
	spans := []*trace.Span{{TraceId: []byte{0xab}, SpanId: []byte{1}, Attributes: []*common.KeyValue{method}}, {SpanId: []byte{2}}}
	body, err := proto.Marshal(&trace.TracesData{ResourceSpans: []*trace.ResourceSpans{{ScopeSpans: []*trace.ScopeSpans{{Spans: spans}}}}})
	testkit.Must(t, err)
	post("/v1/traces", "application/x-protobuf", string(body))
	post("/v1/traces", "application/x-protobuf", string(body))
	post("/v1/traces", "application/json", `{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "5b8efff798038103d269b633813fc60c", "spanId": "eee19b7ec3c1b174",
		"status": {"code": 2}, "attributes": [{"key": "mcp.method.name", "value": {"stringValue": "tools/call"}}]}]}]}]}`)
	wantRead(t, s, "ab:unset 5b8efff798038103d269b633813fc60c:error")
	if post("/v1/logs", "application/x-protobuf", "\xff"); s.failure == nil {
		t.Error("records were lost in silence")
	}
}

func FuzzLines(f *testing.F) {
	f.Add(line("a")+"\r\n{\"a\":", `{"resourceSpans":[{}]}`)
	f.Add(`{"a":`+strings.Repeat("[", 300)+"\n", "\x0a\x00")
	r := newReader(config(f, "file: x, columns: {time: record.t, metadata: record.m, key_id: metadata.k.l, action: record.a}"), "", "")
	f.Fuzz(func(t *testing.T, text, export string) {
		n, rest, err := lines(t.Context(), strings.NewReader(text), func(line string) { r.row(line) })
		if err == nil && int(n)+len(rest) != len(text) {
			t.Errorf("%d and %d bytes of %d", n, len(rest), len(text))
		}
		for _, kind := range []string{"protobuf", "json"} {
			records, _ := (&exports{seen: map[string]bool{}}).decode(&http.Request{URL: &url.URL{Path: "/v1/traces"}, Header: http.Header{"Content-Type": {kind}}}, []byte(export))
			if slices.ContainsFunc(append(records, split(text)...), func(record string) bool { return strings.Contains(record, "\n") }) {
				t.Error("a record spans lines")
			}
		}
	})
}

func BenchmarkFollow(b *testing.B) {
	for name, size := range map[string]int64{"empty": 0, "10GB": 10e9} {
		b.Run(name, func(b *testing.B) {
			path := testkit.Write(b, b.TempDir(), "log", "")
			testkit.Must(b, os.Truncate(path, size))
			appendTo(b, path, "\n")
			for b.Loop() {
				f, err := OpenFiles(config(b, byAction+"file: x"), path)
				testkit.Must(b, err)
				appendTo(b, path, line("new"))
				wantRead(b, f, "new")
				testkit.Must(b, f.Close())
			}
		})
	}
}

func poll(t *testing.T, c Config, scope *expr.Scope, act func(context.Context, *suite.Action, *expr.Scope) (action.Result, error)) (*Poller, error) {
	opened, err := Open(t.Context(), c, Surroundings{Scope: scope, Act: act})
	return opened.(*Poller), err
}
