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

// A chat is a conversation over the chat completions API. The model's messages go back as they
// came: providers put signatures and reasoning there, in fields of their own, and refuse a request without them.
type chat struct {
	model    *suite.Model
	messages []any
	tools    []any
	// limit is the name under which the endpoint takes a reply's limit.
	limit string
}

func newChat(m *suite.Model, question string, functions []function) api {
	c := &chat{model: m, limit: "max_tokens"}
	if m.System != "" {
		c.messages = append(c.messages, map[string]string{"role": "system", "content": m.System})
	}
	c.messages = append(c.messages, map[string]string{"role": "user", "content": question})
	for _, f := range functions {
		c.tools = append(c.tools, map[string]any{"type": "function", "function": map[string]any{"name": f.name, "description": f.description, "parameters": f.schema}})
	}
	return c
}

func (c *chat) next(ctx context.Context, results []result) (reply, error) {
	for _, r := range results {
		c.messages = append(c.messages, map[string]string{"role": "tool", "tool_call_id": r.id, "content": r.text})
	}
	body, err := c.post(ctx)
	// Most endpoints know only the older name, which OpenAI's newer models refuse.
	if newer := "max_completion_tokens"; err != nil && c.limit != newer && strings.Contains(body.Raw, newer) {
		c.limit = newer
		body, err = c.post(ctx)
	}
	message := body.Get("choices.0.message")
	if err != nil || !message.IsObject() {
		return reply{}, cmp.Or(err, errors.New("its reply has no choices"))
	}
	c.messages = append(c.messages, json.RawMessage(message.Raw))
	r := reply{text: textOf(message.Get("content")), in: int(body.Get("usage.prompt_tokens").Int()), out: int(body.Get("usage.completion_tokens").Int())}
	for _, call := range message.Get("tool_calls").Array() {
		r.calls = append(r.calls, request{call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments").String()})
	}
	// Providers have many words for a reply that ended well, and few for one that did not.
	if reason := body.Get("choices.0.finish_reason").Str; slices.Contains([]string{"length", "model_length", "content_filter", "sensitive", "insufficient_system_resource", "error"}, reason) {
		r.stopped = reason
	}
	return r, nil
}

func (c *chat) post(ctx context.Context) (gjson.Result, error) {
	fields := map[string]any{"model": c.model.Name, "messages": c.messages, c.limit: maxReply(c.model)}
	if c.tools != nil {
		fields["tools"] = c.tools
	}
	return post(ctx, c.model.TLS, strings.TrimSuffix(c.model.URL, "/")+"/chat/completions", map[string]string{"Authorization": "Bearer " + c.model.Key}, fields)
}
