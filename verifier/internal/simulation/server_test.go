package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// work lets a request take its time.
func (w *world) work() {
	w.mu.Lock()
	d := time.Duration(1+w.random.IntN(20_000)) * time.Microsecond
	w.mu.Unlock()
	time.Sleep(d)
}

func (w *world) state(k *key) (life int, accepted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.life, k != nil && (k.dead.IsZero() || time.Now().Before(k.dead))
}

func (w *world) refuse(k *key, id string) *session.Reply {
	if w.refusals {
		w.log(event{refusal, cmp.Or(k, &key{}), id, "denied"})
	}
	return &session.Reply{ID: id, Answered: true, HTTPStatus: 401}
}

// Act issues and revokes keys.
func (w *world) Act(_ context.Context, a *suite.Action, scope *expr.Scope, _ time.Duration, _ action.Purpose) (result action.Result, err error) {
	args, err := expr.RenderList(a.Exec, scope)
	w.work()
	w.mu.Lock()
	e := event{kind: setUp, key: w.keys[args[1]], action: "key." + args[0]}
	if args[0] == "issue" {
		e.key = &key{id: fmt.Sprint("k", len(w.keys)+1), user: args[1]}
		value := "secret-of-" + e.key.id + "-x"
		w.keys[value], result.Data = e.key, map[string]any{"key": value, "id": e.key.id}
	} else if e.key.dead.IsZero() {
		e.kind, e.key.dead = revocation, time.Now().Add(w.linger)
	}
	w.mu.Unlock()
	if w.logsKeys {
		w.log(e)
	}
	return result, err
}

// Restart crashes the server, which forgets its sessions.
func (w *world) Restart(_ context.Context, step *suite.Step) error {
	for _, d := range []time.Duration{step.Down, 0} {
		w.mu.Lock()
		w.life++
		w.mu.Unlock()
		time.Sleep(d)
	}
	return nil
}

// Connect opens a session. Only calls carry their ids into rows.
func (w *world) Connect(_ context.Context, config session.Config) (dial.Connection, *session.Reply) {
	var c *connection
	failure := w.overNetwork(config.NewID(), func(id string) (failure *session.Reply) {
		c, failure = w.connect(config, id)
		return failure
	})
	return cmp.Or(c, &connection{world: w}), failure
}

// overNetwork carries a request, or loses it, or loses its answer.
func (w *world) overNetwork(id string, request func(id string) *session.Reply) *session.Reply {
	w.mu.Lock()
	n, arrives := w.random.IntN(1000), w.chance(50)
	w.mu.Unlock()
	if !w.lossy || n >= 6 {
		return request(id)
	}
	if arrives {
		request(id)
	}
	if n < 3 {
		return &session.Reply{ID: id, Broken: true, Trouble: "the connection was reset"}
	}
	return &session.Reply{ID: id, Answered: true, Foreign: true, HTTPStatus: 502}
}

func (w *world) connect(config session.Config, id string) (*connection, *session.Reply) {
	headers, _ := config.Headers(id)
	w.work()
	w.mu.Lock()
	w.sessions++
	c := &connection{world: w, key: w.keys[headers["Key"]], replica: w.sessions % w.replicas}
	w.mu.Unlock()
	life, accepted := w.state(c.key)
	switch c.life = life; {
	case life%2 == 1:
		return c, &session.Reply{ID: id, Trouble: "the server is down"}
	case !accepted:
		return c, w.refuse(c.key, id)
	}
	for _, greeting := range w.greetings {
		w.log(event{setUp, c.key, "", greeting})
	}
	return c, nil
}

type connection struct {
	*world
	key           *key
	life, replica int
	refusedAt     time.Time
}

func (c *connection) Call(ctx context.Context, id, tool string, args map[string]any) *session.Reply {
	return c.overNetwork(id, func(string) *session.Reply { return c.call(ctx, id, tool, args) })
}

// onNote carries out the tools that make, show, change and delete a note. Bob may only read. As with the official SDKs, no error has a code.
func (c *connection) onNote(id, tool string, args map[string]any) *session.Reply {
	c.mu.Lock()
	note, _ := args["note"].(int64)
	text, _ := args["text"].(string)
	works := (tool == "show" || c.key.user == "1") && (tool == "make" || c.notes[note] != "") && (text != "" || tool == "show" || tool == "drop")
	if works && tool == "make" {
		c.lastNote++
		note = c.lastNote
	}
	if works && tool != "show" {
		c.notes[note] = text
	}
	result := expr.JSON(map[string]any{"id": note, "text": c.notes[note]})
	c.mu.Unlock()
	if !works {
		c.log(event{failure, c.key, id, tool})
		return &session.Reply{ID: id, Answered: true, IsError: true, Text: "no"}
	}
	c.log(event{success, c.key, id, tool})
	return &session.Reply{ID: id, Answered: true, OK: true, Text: result, Raw: result}
}

func (c *connection) call(ctx context.Context, id, tool string, args map[string]any) *session.Reply {
	if other, given := session.ExtrasOf(ctx).Headers["Key"]; given {
		c.mu.Lock()
		c = &connection{world: c.world, key: c.keys[other], life: c.life, replica: c.replica}
		c.mu.Unlock()
	}
	c.work()
	life, accepted := c.state(c.key)
	switch {
	case life != c.life:
		return &session.Reply{ID: id, Trouble: "the session is gone"}
	case !accepted && c.idlesOut():
		return &session.Reply{ID: id, Answered: true, HTTPStatus: 404, Expired: true}
	case c.key == nil:
		return c.refuse(nil, id)
	case !accepted:
		c.workAnyway(id, tool)
		return c.refuse(c.key, id)
	}
	if c.gate {
		c.log(event{spare, c.key, id, "gate"})
	}
	switch {
	case slices.Contains([]string{"make", "show", "edit", "drop"}, tool):
		return c.onNote(id, tool, args)
	case tool == "slow":
		// It logs even if it is cancelled.
		retry.Sleep(ctx, 200*ms)
		c.log(event{success, c.key, id, "read"})
		if ctx.Err() != nil {
			return &session.Reply{ID: id, Trouble: "it was cancelled"}
		}
		return &session.Reply{ID: id, Answered: true, OK: true}
	case tool == "fail":
		if c.logsFailures {
			c.log(event{failure, c.key, id, "read"})
		}
		return &session.Reply{ID: id, Answered: true, IsError: true}
	}
	kind, actions := success, map[string][]string{"both": {"read", "list"}}[tool]
	if tool == "pages" {
		c.mu.Lock()
		kind, actions = spare, slices.Repeat([]string{"page"}, 1+c.random.IntN(3))
		c.mu.Unlock()
	}
	if actions == nil {
		actions = []string{tool}
	}
	for i, action := range actions {
		// Each is a request of its own, and the key may stop working between two.
		if i > 0 {
			c.work()
			if _, accepted := c.state(c.key); !accepted {
				return c.refuse(c.key, id)
			}
		}
		c.log(event{kind, c.key, id, action})
	}
	// A crash may come between the row and the reply.
	if c.work(); c.crashed() {
		return &session.Reply{ID: id, Trouble: "the connection broke"}
	}
	return &session.Reply{ID: id, Answered: true, OK: true}
}

// idlesOut reports whether the session has been left alone for too long since it was last refused.
func (c *connection) idlesOut() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle > 0 && !c.refusedAt.IsZero() && time.Since(c.refusedAt) > c.idle {
		return true
	}
	c.refusedAt = time.Now()
	return false
}

// workAnyway is the fault of a tool that, on one replica, goes on working, and logging, whatever it answers.
func (c *connection) workAnyway(id, tool string) {
	// By marker, only its outcome tells a row of work from that of the refusal.
	if c.fault.name != worksOn || c.replica != 0 || !slices.Contains(c.heedless, tool) || c.mode == history.ByMarker && !c.outcome {
		return
	}
	e := event{success, c.key, id, cmp.Or(map[string]string{"both": "read", "pages": "page"}[tool], tool)}
	c.log(e)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.struck, c.worked = &e, append(c.worked, id)
}

func (c *connection) crashed() bool {
	life, _ := c.state(c.key)
	return life != c.life
}

func (c *connection) Close() {
	if _, accepted := c.state(c.key); c.logsClose && accepted && !c.crashed() {
		c.log(event{setUp, c.key, "", "bye"})
	}
	c.work()
}

func (c *connection) Tools(context.Context) (tools []history.Tool, _ *session.Reply) {
	c.work()
	for _, name := range []string{"read", "list", "both", "pages", "fail", "slow"} {
		tools = append(tools, history.Tool{Name: name, Definition: json.RawMessage(`{"annotations":{"readOnlyHint":true}}`)})
	}
	for name, required := range map[string]string{"make": `"text"`, "show": `"note"`, "edit": `"note","text"`, "drop": `"note"`} {
		tools = append(tools, history.Tool{Name: name, Definition: json.RawMessage(fmt.Sprintf(
			`{"annotations":{"readOnlyHint":%t},"inputSchema":{"type":"object","required":[%s],"properties":{"note":{"type":"integer"},"text":{"type":"string"}}}}`, name == "show", required))})
	}
	slices.SortFunc(tools, func(a, b history.Tool) int { return strings.Compare(a.Name, b.Name) })
	return tools, nil
}

func (*connection) Request(context.Context, string, string, map[string]any) *session.Reply {
	return nil
}
func (*connection) Server() history.Server { return history.Server{Name: "simulated"} }
func (*connection) Capabilities() []string { return []string{"tools"} }
func (*connection) Events() session.Events { return session.Events{} }
