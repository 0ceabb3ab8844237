package protocol

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func watcher(revision string) *Watcher {
	w := NewWatcher(&Schemas{})
	w.Negotiated(revision, gjson.Parse(`{"tools": {}, "logging": {}}`))
	w.Sent("1")
	return w
}

func expect(t *testing.T, w *Watcher, about, want string) {
	t.Helper()
	if _, found := w.Drain(); (want == "") != (found == nil) || !strings.Contains(fmt.Sprint(found), want) {
		t.Errorf("%s: got %v, want %q", about, found, want)
	}
}

func TestFrames(t *testing.T) {
	const reply, changed = `{"jsonrpc":"2.0","id":1,"result":{}}`, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	for _, c := range []struct{ revision, frames, want string }{
		{"2025-06-18", reply + "\n\n" + `{"jsonrpc":"2.0","method":"notifications/message"}`, ""},
		{"2025-06-18", `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"m"}}`, ""},
		{"2025-06-18", "listening on stdio", "not an MCP message"},
		{"2025-06-18", `{"level":"info"}`, `lacks "jsonrpc"`},
		{"2025-06-18", reply + "\n" + reply, "no request that awaits"},
		{"2025-06-18", `{"jsonrpc":"2.0","id":"1","result":{}}`, "no request that awaits"},
		{"2025-06-18", `{"jsonrpc":"2.0","id":1}`, "exactly one of"},
		{"2025-06-18", `{"jsonrpc":"2.0","id":1,"error":{"code":"401","message":"m"}}`, "integer code"},
		{"2025-06-18", `{"jsonrpc":"2.0","id":1,"result":{"a":"` + "\xff" + `"}}`, "not UTF-8"},
		{"2025-03-26", "[" + reply + "]", ""},
		{"2025-06-18", "[" + reply + "]", "batches"},
		{"2025-03-26", changed, ""},
		{"2025-06-18", changed, "tools.listChanged"},
	} {
		w := watcher(c.revision)
		for frame := range strings.Lines(c.frames) {
			w.Frame(frame)
		}
		expect(t, w, c.frames, c.want)
	}
}

func TestSchemas(t *testing.T) {
	local := testkit.Write(t, t.TempDir(), "schema.json", `false`)
	const tuple = `"properties":{"a":{"items":[{}]}}`
	for _, c := range []struct{ revision, schema, value, want string }{
		{"2025-11-25", `"required":["a"]`, `{}`, "breaks its outputSchema"},
		{"2025-03-26", `"required":["a"]`, `{}`, ""},
		{"2025-11-25", tuple, `{}`, "not a valid JSON Schema"},
		{"2025-06-18", tuple, `{}`, ""},
		{"2025-11-25", `"properties":{"a":{"pattern":"^(?!x)"}}`, `{"a":"y"}`, ""},
		{"2025-11-25", `"$schema":"http://json-schema.org/draft-07/schema#","properties":{"a":{"format":"email"}}`, `{"a":"y"}`, ""},
		{"2025-11-25", `"$ref":"file://` + local + `"`, `{}`, ""}, // the file, which allows nothing, is not opened
	} {
		w := watcher(c.revision)
		w.Tools([]history.Tool{{Name: "t", Definition: json.RawMessage(fmt.Sprintf(`{"name":"t","inputSchema":{"type":"object",%s},"outputSchema":{%[1]s}}`, c.schema))}})
		w.Result("t", gjson.Parse(`{"content":[],"structuredContent":`+c.value+`}`))
		expect(t, w, c.schema, c.want)
	}
}

func TestResults(t *testing.T) {
	for result, want := range map[string]string{
		`{"content":[{"type":"image"}],"isError":false}`: "", `{}`: "no content array",
		`{"content":[{"type":"text"}]}`: "without its type or its text", `{"content":[],"isError":"no"}`: "not a boolean",
	} {
		w := watcher("2025-11-25")
		w.Result("t", gjson.Parse(result))
		expect(t, w, result, want)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text"}]}}`)
	f.Fuzz(func(t *testing.T, frame string) {
		w := watcher(batches)
		w.Frame(frame)
		if _, found := w.Drain(); found == nil && strings.TrimSpace(frame) != "" && !json.Valid([]byte(frame)) && len(frame) < 5000 {
			t.Errorf("%q is not JSON, and passed", frame)
		}
	})
}
