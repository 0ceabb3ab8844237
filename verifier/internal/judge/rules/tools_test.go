package rules

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestDiff(t *testing.T) {
	tool := func(name, definition string) history.Tool {
		return history.Tool{Name: name, Definition: json.RawMessage(definition)}
	}
	before := []history.Tool{tool("a", `{"description": "\u8d44", "inputSchema": {"required": [ ]}}`), tool("b", `{}`)}
	if diff := Diff(before, []history.Tool{tool("b", `{}`), tool("a", `{"inputSchema":{"required":[]},"description":"资"}`)}); diff != nil {
		t.Errorf("only the spelling differs: %q", diff)
	}
	got := Diff(before, []history.Tool{tool("a", `{"description":"资","inputSchema":{"required":["q"]}}`), tool("c", `{}`)})
	if want := []string{"- a.inputSchema.required: []", `+ a.inputSchema.required.0: "q"`, "- b", "+ c"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
