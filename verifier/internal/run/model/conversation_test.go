package model

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

const (
	lookUp   = `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"notes_get","arguments":"{}"},"extra_content":{"google":{"thought_signature":"signed"}}}]}}],"usage":{"prompt_tokens":200,"completion_tokens":9}}`
	answered = `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"Done."}}],"usage":{"prompt_tokens":200,"completion_tokens":2}}`

	// These have the shape that the reference of the Messages API gives.
	toolUse = `{"id":"msg_1","type":"message","role":"assistant","model":"m","content":[{"type":"thinking","thinking":"Hm.","signature":"signed"},{"type":"tool_use","id":"toolu_1","name":"notes_get","input":{"id":7}}],"stop_reason":"tool_use","stop_sequence":null,"usage":{"input_tokens":10,"cache_read_input_tokens":190,"output_tokens":9}}`
	endTurn = `{"id":"msg_2","type":"message","role":"assistant","model":"m","content":[{"type":"text","text":"Done."}],"stop_reason":"end_turn","stop_sequence":null,"usage":{"input_tokens":200,"output_tokens":2}}`
)

// converse talks to an endpoint that gives these replies in turn, and then the last again. One may start with a status.
func converse(t *testing.T, api string, replies ...string) (c *Conversation, requests []gjson.Result, err error) {
	t.Helper()
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if got := r.URL.Path + " " + r.Header.Get("Authorization") + r.Header.Get("X-Api-Key"); got != map[string]string{"": "/v1/chat/completions Bearer k", "anthropic": "/v1/messages Bearer k"}[api] {
			t.Errorf("asked %s", got)
		}
		body, _ := io.ReadAll(r.Body)
		reply := replies[min(len(requests), len(replies)-1)]
		requests = append(requests, gjson.ParseBytes(body))
		w.Header().Set("Content-Type", "application/json")
		if status, err := strconv.Atoi(reply[:3]); err == nil {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(status)
			reply = reply[3:]
		}
		fmt.Fprint(w, reply)
	}))
	defer server.Close()
	tools := []history.Tool{{Name: "notes.get", Definition: []byte(`{"description":"` + strings.Repeat("Reads a note. ", 60) + `","inputSchema":{"type":"object"}}`)}}
	c, err = Converse(t.Context(), &suite.Model{API: api, URL: server.URL + "/v1/", Name: "m", Key: "k", System: "Be brief."}, "What?", tools, func(_ context.Context, call *Call) error {
		call.OK, call.Result = true, "a note"
		return nil
	})
	return c, requests, err
}

func TestWhatIsSent(t *testing.T) {
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "not-for-this-endpoint")
	for api, c := range map[string]struct {
		replies []string
		last    map[string]string
	}{
		"": {[]string{`500{}`, `400{"error":{"message":"Use 'max_completion_tokens' instead."}}`, lookUp, answered}, map[string]string{
			"tools.0.function.parameters.properties": "{}", "max_completion_tokens": "4096", "max_tokens": "", "messages.0.content": "Be brief.",
			"messages.2.tool_calls.0.extra_content.google.thought_signature": "signed", "messages.3.tool_call_id": "c1", "messages.3.content": "a note",
		}},
		"anthropic": {[]string{`529{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, toolUse, endTurn}, map[string]string{
			"tools.0.input_schema.properties": "{}", "max_tokens": "4096", "system.0.text": "Be brief.", "messages.1.content.0.signature": "signed",
			"messages.1.content.1.input.id": "7", "messages.2.content.0.tool_use_id": "toolu_1", "messages.2.content.0.content.0.text": "a note",
		}},
	} {
		got, requests, err := converse(t, api, c.replies...)
		if err != nil || got.Answer != "Done." || got.Faults != nil || got.Calls[0].Tool != "notes.get" || got.InputTokens != 400 || got.OutputTokens != 11 {
			t.Fatalf("%s: got %+v, %v", api, got, err)
		}
		for path, want := range c.last {
			if last := requests[len(requests)-1]; last.Get(path).String() != want {
				t.Errorf("%s is not %q in %s", path, want, last)
			}
		}
	}
}

// The provider's trouble is an error, which is inconclusive. The model's is a fault.
func TestWhoIsToBlame(t *testing.T) {
	for _, c := range []struct{ api, reply, old, changed, fault, trouble string }{
		{"", answered, "200", "27", "", "never saw them"},
		{"", answered, `"prompt_tokens":200,`, "", "", ""},
		{"", answered, "stop", "length", "", "cut off or filtered"},
		{"", answered, "stop", "content_filter", "", "content_filter"},
		{"", `401{"error":{"message":"no such key"}}`, "", "", "", "HTTP 401: no such key"},
		{"", `{"choices":[]}`, "", "", "", "no choices"},
		{"", strings.Repeat("[", 1000), "", "", "", "limit of 256"},
		{"", lookUp, "", "", "repeated one call of notes.get 3 times", ""},
		{"", lookUp, "notes_get", "drop_tables", "which it was not offered", ""},
		{"", lookUp, `"{}"`, `"{"`, "not a JSON object", ""},
		{"", lookUp, "200", "200000", "model.max_tokens", ""},
		{"anthropic", endTurn, "end_turn", "max_tokens", "", "cut off or filtered"},
		{"anthropic", endTurn, "end_turn", "refusal", "", "refusal"},
		{"anthropic", `{ }`, "", "", "", "no message"},
		{"anthropic", toolUse, "", "", "repeated one call", ""},
	} {
		got, _, err := converse(t, c.api, strings.Replace(c.reply, c.old, c.changed, 1))
		if faults := strings.Join(message.Strings(got.Faults), " "); (err == nil) != (c.trouble == "") || !strings.Contains(fmt.Sprint(err), c.trouble) || (faults == "") != (c.fault == "") || !strings.Contains(faults, c.fault) {
			t.Errorf("%+v: got %q, %v", c, faults, err)
		}
	}
}

func TestTurnsAreBounded(t *testing.T) {
	var replies []string
	for i := range 11 {
		replies = append(replies, strings.Replace(lookUp, `"{}"`, fmt.Sprintf(`"{\"id\":%d}"`, i), 1))
	}
	if got, requests, err := converse(t, "", replies...); err != nil || len(requests) != 10 || !strings.Contains(fmt.Sprint(got.Faults), "model.max_turns (10)") {
		t.Errorf("got %q after %d requests, %v", got.Faults, len(requests), err)
	}
}

func TestAnAnswerMayBeAListOfParts(t *testing.T) {
	got, _, err := converse(t, "", strings.Replace(answered, `"Done."`, `[{"type":"text","text":"Done."}]`, 1))
	if err != nil || got.Answer != "Done." {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestAModelUnderAPrivateAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answered) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for _, settings := range []*tls.Config{nil, server.Client().Transport.(*http.Transport).TLSClientConfig} {
		_, err := Converse(t.Context(), &suite.Model{URL: server.URL, Name: "m", TLS: settings}, "What?", nil, nil)
		if (err == nil) != (settings != nil) {
			t.Errorf("the authority is trusted: %t; got %v", settings != nil, err)
		}
	}
}
