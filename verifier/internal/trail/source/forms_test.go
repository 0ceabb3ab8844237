package source

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

func TestLinesAsLoggersAndRuntimesWriteThem(t *testing.T) {
	path := testkit.Write(t, t.TempDir(), "log", "")
	f := follow(t, path)
	appendTo(t, path, "starting up\n")
	if wantRead(t, f, ""); f.Silent() == "" {
		t.Error("a source with no readable record accuses the system")
	}
	appendTo(t, path, `time=2026-01-01T00:00:00Z msg="tool call" a=pairs
2026-01-01T00:00:00.1Z stdout P {"a": "two 
2026-01-01T00:00:00.1Z stderr F {"a": "between"}
2026-01-01T00:00:00.1Z stdout F parts"}
`)
	if wantRead(t, f, "pairs between two parts"); f.Silent() != "" {
		t.Error(f.Silent())
	}
}

func TestASweepSpeaksOnlyForWhatItSaw(t *testing.T) {
	record := func(action string, age time.Duration) string {
		return fmt.Sprintf(`{"a": %q, "t": %q}`, action, time.Now().Add(-age).Format(time.RFC3339))
	}
	recent, earlier, old := record("recent", time.Minute)+"\n", record("earlier", 10*time.Hour)+"\n", record("old", 30*time.Hour)+"\n"
	for name, c := range map[string]struct {
		files       map[string]string
		want, doubt string
	}{
		"a numbered sibling": {map[string]string{"a.log": recent, "a.log.1": old + earlier, "a.logger": recent}, "recent earlier ", ""},
		"a dated sibling":    {map[string]string{"a.log": recent, "a-2026-01-01T10-00-00.000.log": old + earlier}, "earlier recent ", ""},
		"rotated away":       {map[string]string{"a.log": recent, "a.log.1": earlier}, "recent earlier ", "may have been rotated away"},
		"an exported array":  {map[string]string{"a.log": "\ufeff[\r\n" + old + "," + recent + "]"}, "recent ", ""},
		"an unreadable time": {map[string]string{"a.log": old + `{"a": "x", "t": "last Tuesday"}` + "\n"}, "", "no readable time"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for name, text := range c.files {
				testkit.Write(t, dir, name, text)
			}
			f, err := OpenFiles(config(t, "columns: {action: record.a, time: record.t}, file: a.log"), filepath.Join(dir, "a.log"))
			testkit.Must(t, err)
			defer f.Close()
			got := ""
			_, err = f.Sweep(t.Context(), time.Now().Add(-24*time.Hour), func(row *history.Row) { got += row.Action + " " })
			if got != c.want || (err == nil) != (c.doubt == "") || !strings.Contains(fmt.Sprint(err), c.doubt) {
				t.Errorf("swept %q: %v", got, err)
			}
		})
	}
}

func TestAnAPIThatAlwaysOffersANextPage(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Link", `<?page=`+r.FormValue("page")+`1>; rel = "next"`)
		fmt.Fprint(w, map[bool]string{true: `[{"a": "second"}]`, false: "[]"}[r.FormValue("page") == "1"])
	}))
	defer server.Close()
	runner := &action.Runner{Secrets: &secret.Set{}}
	p, err := poll(t, config(t, byAction+"http: {url: "+server.URL+"}"), nil, func(ctx context.Context, a *suite.Action, scope *expr.Scope) (action.Result, error) {
		return runner.Run(ctx, a, scope, time.Minute, action.Ordinary)
	})
	if testkit.Must(t, err); len(p.seen) != 1 || requests.Load() > 10 {
		t.Errorf("%d records in %d requests", len(p.seen), requests.Load())
	}
}

func TestExportsAsTheyReallyCome(t *testing.T) {
	s, err := NewSpool(config(t, `otlp: {}, where: "true", columns: {action: "record.signal == 'log' ? record.body : record.links[0].trace_id"}`), "", "")
	testkit.Must(t, err)
	defer s.Close()
	url, stop, err := s.Listen(t.Context())
	testkit.Must(t, err)
	defer stop()
	const entries = `{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "twice"}}, {"body": {"stringValue": "twice"}}]}]}]}`
	for _, body := range []string{entries, entries, `{"resourceSpans": [{"scopeSpans": [{"spans": [{"links": [{"traceId": "5b8efff798038103d269b633813fc60c"}]}]}]}]}`} {
		response, err := http.Post(url+"/", "application/json", strings.NewReader(body))
		testkit.Must(t, err)
		testkit.Must(t, response.Body.Close())
	}
	wantRead(t, s, "twice twice 5b8efff798038103d269b633813fc60c")

	grpc, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	testkit.Must(t, err)
	defer grpc.Close()
	fmt.Fprint(grpc, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
	_, _ = grpc.Read(make([]byte, 1)) // it has been handled once anything comes back
	if _, err := s.Read(t.Context(), true, time.Now()); !strings.Contains(fmt.Sprint(err), "OTEL_EXPORTER_OTLP_PROTOCOL") {
		t.Errorf("got %v", err)
	}
}

func TestALineThatIsHeldBackIsStillSearchedForKeys(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": \"KEY\"\n}\n": "KEY",
		"{\n\"auth\": \"KEY\",\nINFO another thread\n" + line("next"):          "next",
		"{\n\"a\": \"first\"\n}\n{\n\"auth\": \"KEY\",\nINFO another thread\n": "first gap",
		"{\n\"auth\": \"KEY\",\n":                              "",
		"2026-01-01T00:00:00.1Z stdout P {\"auth\": \"KEY\"\n": "",
		"{\nINFO KEY\n" + line("next"):                         "next",
	} {
		path := testkit.Write(t, t.TempDir(), "log", "")
		f, searched := follow(t, path), ""
		f.Other = func(line string, _ bool) { searched += line }
		appendTo(t, path, text)
		if wantRead(t, f, want); !strings.Contains(searched, "KEY") {
			t.Errorf("of %q, only %q was searched", text, searched)
		}
	}
}

func TestASweepOfWhatWasPushedSaysWhatItCouldNotRead(t *testing.T) {
	good := fmt.Sprintf(`{"a": "x", "t": %q}`+"\n", time.Now().Format(time.RFC3339))
	for text, isWhole := range map[string]bool{good: true, `{"a": "x", "t": "last Tuesday"}` + "\n": false, `{"a": "x` + "\n": false, "{\n\"a\": 1,\n" + good: true, "{\n\"a\": 1\n}\n{\n\"a\": 1,\n" + good: false} {
		s, err := NewSpool(config(t, "columns: {action: record.a, time: record.t}, file: x"), "output", "the server")
		testkit.Must(t, err)
		s.put([]byte(text), nil)
		if _, err := s.Sweep(t.Context(), time.Now().Add(-time.Hour), func(*history.Row) {}); (err == nil) != isWhole {
			t.Errorf("%q: %v", text, err)
		}
		testkit.Must(t, s.Close())
	}
}
