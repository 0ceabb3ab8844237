package model

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// messages is a conversation over Anthropic's Messages API.
type messages struct {
	service anthropic.MessageService
	params  anthropic.MessageNewParams
}

func newMessages(m *suite.Model, question string, functions []function) api {
	// The service alone, unlike the whole client, takes no key or address from the environment.
	c := &messages{service: anthropic.NewMessageService(
		option.WithBaseURL(strings.TrimSuffix(strings.TrimSuffix(m.URL, "/"), "/v1")), option.WithAPIKey(m.Key),
		option.WithHTTPClient(patientClient{}), option.WithMaxRetries(0),
		// Without a timeout the SDK refuses long replies. The trial's own ends the request.
		option.WithRequestTimeout(24*time.Hour),
	)}
	c.params = anthropic.MessageNewParams{
		Model: m.Name, MaxTokens: int64(maxReply(m)),
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
	}
	if m.System != "" {
		c.params.System = []anthropic.TextBlockParam{{Text: m.System}}
	}
	for _, f := range functions {
		c.params.Tools = append(c.params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: f.name, Description: anthropic.String(f.description), InputSchema: param.Override[anthropic.ToolInputSchemaParam](f.schema),
		}})
	}
	return c
}

func (c *messages) next(ctx context.Context, results []result) (reply, error) {
	var blocks []anthropic.ContentBlockParamUnion
	for _, r := range results {
		blocks = append(blocks, anthropic.NewToolResultBlock(r.id, r.text, r.failed))
	}
	if blocks != nil {
		c.params.Messages = append(c.params.Messages, anthropic.NewUserMessage(blocks...))
	}
	message, err := c.service.New(ctx, c.params)
	if err != nil || message == nil || message.StopReason == "" {
		return reply{}, cmp.Or(err, errors.New("its reply is no message"))
	}
	c.params.Messages = append(c.params.Messages, message.ToParam())
	usage := message.Usage
	r := reply{in: int(usage.InputTokens + usage.CacheReadInputTokens + usage.CacheCreationInputTokens), out: int(usage.OutputTokens)}
	for _, block := range message.Content {
		if r.text += block.Text; block.Type == "tool_use" {
			r.calls = append(r.calls, request{block.ID, block.Name, string(block.Input)})
		}
	}
	if reason := message.StopReason; reason != anthropic.StopReasonEndTurn && reason != anthropic.StopReasonToolUse && reason != anthropic.StopReasonStopSequence {
		r.stopped = string(reason)
	}
	return r, nil
}
