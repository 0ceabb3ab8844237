// Package model holds a conversation with a language model over the
// OpenAI-compatible chat completions API, and judges it without asking a model.
package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// mostCalls bounds the calls of one conversation, however few its turns.
const mostCalls = 100

// A Call is a tool call that a model, or a recorded client, made.
type Call struct {
	ID   string
	Tool string
	Args map[string]any
	OK   bool
	// Result is what the model was told.
	Result string
	// Fault is set if the call was not sent.
	Fault string
}

// A Conversation is one question and what came of it.
type Conversation struct {
	history.Trial
	Question, Answer string
	Calls            []Call
}

// A Caller carries out a call and fills in its outcome. An error ends the conversation.
type Caller func(ctx context.Context, call *Call) error

// Converse asks the question and runs the model's calls until it answers. A
// model that misbehaves is noted in Faults; the error means that the
// conversation could not be held.
func Converse(ctx context.Context, m *suite.Model, question string, tools []history.Tool, caller Caller) (*Conversation, error) {
	config := openai.DefaultConfig(m.Key)
	config.BaseURL, config.HTTPClient = strings.TrimSuffix(m.URL, "/"), patientClient{}
	client := openai.NewClientWithConfig(config)
	request := openai.ChatCompletionRequest{Model: m.Name}
	names := offer(&request, tools)
	c := &Conversation{Question: question, Trial: history.Trial{Model: m.Name}}
	say := func(message openai.ChatCompletionMessage) {
		if request.Messages = append(request.Messages, message); message.Content != "" {
			c.Turns = append(c.Turns, history.Turn{Role: message.Role, Text: message.Content})
		}
	}
	if m.System != "" {
		say(openai.ChatCompletionMessage{Role: openai.ChatMessageRoleSystem, Content: m.System})
	}
	say(openai.ChatCompletionMessage{Role: openai.ChatMessageRoleUser, Content: question})
	maxTurns, maxTokens := cmp.Or(m.MaxTurns, 10), cmp.Or(m.MaxTokens, 200_000)
	for range maxTurns {
		response, err := client.CreateChatCompletion(ctx, request)
		if err == nil && len(response.Choices) == 0 {
			err = errors.New("its reply has no choices")
		}
		if err != nil {
			return c, fmt.Errorf("the model gave no reply: %w; check model.url, model.name and model.key", err)
		}
		c.InputTokens, c.OutputTokens = c.InputTokens+response.Usage.PromptTokens, c.OutputTokens+response.Usage.CompletionTokens
		choice := response.Choices[0]
		choice.Message.Role = openai.ChatMessageRoleAssistant
		say(choice.Message)
		switch {
		case c.InputTokens+c.OutputTokens > maxTokens:
			return c.faulted("The conversation went past model.max_tokens (%d).", maxTokens), nil
		case choice.FinishReason == openai.FinishReasonLength:
			return c.faulted("The model's reply was cut off at its length limit."), nil
		case len(choice.Message.ToolCalls) == 0:
			c.Answer = choice.Message.Content
			return c, nil
		case len(c.Calls)+len(choice.Message.ToolCalls) > mostCalls:
			return c.faulted("The model made more than %d calls.", mostCalls), nil
		}
		// Parallel calls run in the order given, and each gets its own reply.
		for _, asked := range choice.Message.ToolCalls {
			call, err := c.run(ctx, asked.Function, names, caller)
			if err != nil {
				return c, err
			}
			say(openai.ChatCompletionMessage{Role: openai.ChatMessageRoleTool, ToolCallID: asked.ID, Content: cmp.Or(call.Fault, call.Result, "(no output)")})
		}
	}
	return c.faulted("The model had not answered after model.max_turns (%d).", maxTurns), nil
}

func (c *Conversation) faulted(format string, args ...any) *Conversation {
	c.Faults = append(c.Faults, fmt.Sprintf(format, args...))
	return c
}

func (c *Conversation) run(ctx context.Context, asked openai.FunctionCall, names map[string]string, caller Caller) (Call, error) {
	c.Turns = append(c.Turns, history.Turn{Role: "call", Text: asked.Name + " " + asked.Arguments})
	parsed, _ := expr.ParseJSON([]byte(cmp.Or(strings.TrimSpace(asked.Arguments), "{}")))
	args, isObject := parsed.(map[string]any)
	call := Call{Tool: cmp.Or(names[asked.Name], asked.Name), Args: args}
	switch {
	case names[asked.Name] == "":
		call.Fault = fmt.Sprintf("The model called %s, which it was not offered.", asked.Name)
	case !isObject:
		call.Fault = fmt.Sprintf("The model's arguments for %s are not a JSON object: %s", call.Tool, asked.Arguments)
	default:
		if err := caller(ctx, &call); err != nil {
			return call, err
		}
	}
	if c.Calls = append(c.Calls, call); call.Fault != "" {
		c.Faults = append(c.Faults, call.Fault)
	}
	return call, nil
}

var notInFunctionName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// offer adds the tools to the request. The API allows fewer names than MCP
// does, so it returns each tool's real name by the name that the model sees.
func offer(request *openai.ChatCompletionRequest, tools []history.Tool) map[string]string {
	names := map[string]string{}
	for i, tool := range tools {
		name := notInFunctionName.ReplaceAllString(tool.Name, "_")
		if len(name) > 64 || names[name] != "" {
			name = fmt.Sprintf("%.58s_%d", name, i)
		}
		names[name] = tool.Name
		definition := gjson.ParseBytes(tool.Definition)
		request.Tools = append(request.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
			Name: name, Description: definition.Get("description").Str,
			Parameters: json.RawMessage(cmp.Or(definition.Get("inputSchema").Raw, `{"type":"object"}`)),
		}})
	}
	return names
}
