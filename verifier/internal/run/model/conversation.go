// Package model holds a conversation with a language model, over OpenAI's chat completions
// API or Anthropic's Messages API, and judges it without asking a model.
package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

const (
	// mostCalls bounds the calls of one conversation, however few its turns.
	mostCalls = 100
	// mostRepeats is how often one call may give one result before the model is taken to be in a loop.
	mostRepeats = 3
	// mostBytesPerToken is far more than any tokenizer packs, even one that rewrites schemas to be short.
	mostBytesPerToken = 16
)

// An api keeps a conversation in one provider's form.
type api interface {
	// next gives the model the results of its last reply's calls, and returns its next reply.
	next(ctx context.Context, results []result) (reply, error)
}

type function struct {
	name, description string
	schema            json.RawMessage
}

type reply struct {
	text    string
	calls   []request
	in, out int
	// stopped is the provider's reason, if the model did not end the reply itself.
	stopped string
}

type request struct{ id, name, args string }

type result struct {
	id, text string
	failed   bool
}

// A Call is a tool call that a model, or a recorded client, made.
type Call struct {
	ID   string
	Tool string
	Args map[string]any
	OK   bool
	// Result is what the model was told.
	Result string
	// Fault is set if the call was not sent.
	Fault message.Text
}

// A Conversation is one question and what came of it.
type Conversation struct {
	history.Trial
	// Faults are what the model did wrong.
	Faults           []message.Text
	Question, Answer string
	Calls            []Call
}

// A Caller carries out a call and fills in its outcome. An error ends the conversation.
type Caller func(ctx context.Context, call *Call) error

// Converse asks the question and runs the model's calls until it answers. A
// model that misbehaves is noted in Faults; the error means that the
// conversation could not be held.
func Converse(ctx context.Context, m *suite.Model, question string, tools []history.Tool, caller Caller) (*Conversation, error) {
	functions, names, size := offer(tools)
	provider := newChat(m, question, functions)
	if m.API == "anthropic" {
		provider = newMessages(m, question, functions)
	}
	c := &Conversation{Question: question, Trial: history.Trial{Model: m.Name}}
	c.say("system", m.System)
	c.say("user", question)
	maxTurns, maxTokens := cmp.Or(m.MaxTurns, 10), cmp.Or(m.MaxTokens, 200_000)
	var results []result
	for turn := range maxTurns {
		r, err := provider.next(ctx, results)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return c, errors.New("the conversation was not over within the step's timeout")
		} else if err != nil {
			return c, fmt.Errorf("the model gave no reply: %w; check model.url, model.name and model.key", err)
		}
		c.InputTokens, c.OutputTokens = c.InputTokens+r.in, c.OutputTokens+r.out
		switch c.say("assistant", r.text); {
		case turn == 0 && r.calls == nil && r.in > 0 && r.in < size/mostBytesPerToken:
			return c, fmt.Errorf("the endpoint counted %d tokens for a prompt with %d bytes of tools, so the model never saw them; check that its chat template has a place for tools", r.in, size)
		case r.stopped != "":
			return c, fmt.Errorf("the provider cut off or filtered the model's reply (%s); model.max_reply allows %d tokens", r.stopped, maxReply(m))
		case c.InputTokens+c.OutputTokens > maxTokens:
			return c.faulted("The conversation went past model.max_tokens (%d).", maxTokens), nil
		case r.calls == nil:
			c.Answer = r.text
			return c, nil
		case len(c.Calls)+len(r.calls) > mostCalls:
			return c.faulted("The model made more than %d calls.", mostCalls), nil
		}
		// Parallel calls run in the order given, and each gets its own reply.
		results = nil
		for _, asked := range r.calls {
			call, err := c.run(ctx, asked, names, caller)
			if err != nil {
				return c, err
			}
			results = append(results, result{asked.id, cmp.Or(call.Fault.String(), call.Result, "(no output)"), !call.OK})
			if c.say("tool", results[len(results)-1].text); c.repeats(call) >= mostRepeats {
				return c.faulted("The model repeated one call of %s %d times.", call.Tool, mostRepeats), nil
			}
		}
	}
	return c.faulted("The model had not answered after model.max_turns (%d).", maxTurns), nil
}

func maxReply(m *suite.Model) int { return cmp.Or(m.MaxReply, 4096) }

func (c *Conversation) say(role, text string) {
	if text != "" {
		c.Turns = append(c.Turns, history.Turn{Role: role, Text: text})
	}
}

// repeats counts the calls that were like this one and told the model nothing new.
func (c *Conversation) repeats(call Call) (n int) {
	for _, other := range c.Calls {
		if other.Tool == call.Tool && other.Result == call.Result && reflect.DeepEqual(other.Args, call.Args) {
			n++
		}
	}
	return n
}

func (c *Conversation) faulted(format string, args ...any) *Conversation {
	c.Faults = append(c.Faults, message.New(format, args...))
	return c
}

func (c *Conversation) run(ctx context.Context, asked request, names map[string]string, caller Caller) (Call, error) {
	c.say("call", asked.name+" "+asked.args)
	parsed, _ := expr.ParseJSON([]byte(cmp.Or(strings.TrimSpace(asked.args), "{}")))
	args, isObject := parsed.(map[string]any)
	call := Call{Tool: cmp.Or(names[asked.name], asked.name), Args: args}
	switch {
	case names[asked.name] == "":
		call.Fault = message.New("The model called %s, which it was not offered.", asked.name)
	case !isObject:
		call.Fault = message.New("The model's arguments for %s are not a JSON object: %s", call.Tool, asked.args)
	default:
		if err := caller(ctx, &call); err != nil {
			return call, err
		}
	}
	if c.Calls = append(c.Calls, call); !call.Fault.IsZero() {
		c.Faults = append(c.Faults, call.Fault)
	}
	return call, nil
}

var notInFunctionName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// offer words the tools as functions. The APIs allow fewer names than MCP does, so it also
// returns each tool's real name by the name that the model sees, and the size of it all.
func offer(tools []history.Tool) (functions []function, names map[string]string, size int) {
	names = map[string]string{}
	for i, tool := range tools {
		name := notInFunctionName.ReplaceAllString(tool.Name, "_")
		if len(name) > 64 || names[name] != "" {
			name = fmt.Sprintf("%.58s_%d", name, i)
		}
		names[name] = tool.Name
		definition := gjson.ParseBytes(tool.Definition)
		// OpenAI refuses an object schema without properties.
		schema := map[string]json.RawMessage{"type": []byte(`"object"`), "properties": []byte("{}")}
		for key, value := range definition.Get("inputSchema").Map() {
			if value.Type != gjson.Null {
				schema[key] = []byte(value.Raw)
			}
		}
		f := function{name, definition.Get("description").Str, []byte(expr.JSON(schema))}
		functions, size = append(functions, f), size+len(f.name)+len(f.description)+len(f.schema)
	}
	return functions, names, size
}
