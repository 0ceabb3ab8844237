package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// messages is a conversation over Anthropic's Messages API. The model's content goes back as it came.
type messages struct {
	model    *suite.Model
	messages []any
	tools    []any
}

func newMessages(m *suite.Model, question string, functions []function) api {
	c := &messages{model: m, messages: []any{map[string]any{"role": "user", "content": question}}}
	for _, f := range functions {
		c.tools = append(c.tools, map[string]any{"name": f.name, "description": f.description, "input_schema": f.schema})
	}
	return c
}

func (c *messages) next(ctx context.Context, results []result) (reply, error) {
	var blocks []any
	for _, r := range results {
		blocks = append(blocks, map[string]any{"type": "tool_result", "tool_use_id": r.id, "content": textBlocks(r.text), "is_error": r.failed})
	}
	if blocks != nil {
		c.messages = append(c.messages, map[string]any{"role": "user", "content": blocks})
	}
	fields := map[string]any{"model": c.model.Name, "max_tokens": maxReply(c.model), "messages": c.messages}
	if c.tools != nil {
		fields["tools"] = c.tools
	}
	if c.model.System != "" {
		fields["system"] = textBlocks(c.model.System)
	}
	address := strings.TrimSuffix(strings.TrimSuffix(c.model.URL, "/"), "/v1") + "/v1/messages"
	body, err := post(ctx, c.model.TLS, address, map[string]string{"Authorization": "Bearer " + c.model.Key, "Anthropic-Version": "2023-06-01"}, fields)
	reason, content, usage := body.Get("stop_reason").Str, body.Get("content"), body.Get("usage")
	if err != nil || reason == "" || !content.IsArray() {
		return reply{}, cmp.Or(err, errors.New("its reply is no message"))
	}
	c.messages = append(c.messages, map[string]any{"role": "assistant", "content": json.RawMessage(content.Raw)})
	r := reply{
		text: textOf(content), out: int(usage.Get("output_tokens").Int()),
		in: int(usage.Get("input_tokens").Int() + usage.Get("cache_read_input_tokens").Int() + usage.Get("cache_creation_input_tokens").Int()),
	}
	for _, block := range content.Get(`#(type=="tool_use")#`).Array() {
		r.calls = append(r.calls, request{block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw})
	}
	if !slices.Contains([]string{"end_turn", "tool_use", "stop_sequence"}, reason) {
		r.stopped = reason
	}
	return r, nil
}

func textBlocks(text string) []any {
	if text == "" {
		return []any{} // an empty block is refused
	}
	return []any{map[string]any{"type": "text", "text": text}}
}

// textOf returns the text of a message's content, which is a text or a list of parts.
func textOf(content gjson.Result) string {
	text := content.Str
	for _, part := range content.Get(`#(type=="text")#.text`).Array() {
		text += part.Str
	}
	return text
}
