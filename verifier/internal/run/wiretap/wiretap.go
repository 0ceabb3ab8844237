package wiretap

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/relay"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A wiretap reads the messages between a real client and the server as they pass.
type wiretap struct {
	kit      *play.Kit
	log      *journal.Step
	link     *dial.Link
	endpoint session.Endpoint
	upstream relay.Upstream
	watcher  *protocol.Watcher

	// wire guards what follows, and the kit.
	wire    sync.Mutex
	out     *outbox
	pending map[string]*relayed
	// tasks are the calls that the server works on in the background, by task id.
	tasks  map[string]*relayed
	pages  []history.Tool
	listed int
	// opened is when the server was started, until its first reply.
	opened, last    time.Time
	greeted, closed bool
}

// A relayed request awaits its reply.
type relayed struct {
	method, id string
	params     gjson.Result
	start      time.Time
	// x is set for a tool call.
	x *send.Exchange
}

func messagesIn(line string) []gjson.Result { return gjson.Parse(line).Array() }

func (w *wiretap) fromClient(ctx context.Context, line string) {
	messages := messagesIn(line)
	for _, m := range messages {
		if m.Get("method").Str != string(mcp.MethodToolsCall) {
			continue
		}
		if w.blocked(ctx, m.Get("params.name").Str, messages) {
			return
		}
		// A row of the handshake must be read before a call could take it for its own.
		limited, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		go func() {
			defer cancel()
			w.kit.Pacer.CatchUp(ctx)
		}()
		<-limited.Done()
	}
	callID := w.log.NewID()
	w.wire.Lock()
	for _, m := range messages {
		w.note(m, callID)
	}
	closed := w.closed
	w.wire.Unlock()
	if closed || len(messages) == 0 {
		return
	}
	awaited := func() bool {
		w.wire.Lock()
		defer w.wire.Unlock()
		return slices.ContainsFunc(messages, func(m gjson.Result) bool { return m.Get("method").Exists() && w.pending[m.Get("id").Raw] != nil })
	}
	w.upstream.Send(relay.Message{Line: line, CallID: callID, Awaited: awaited, Failed: func(reply *session.Reply) {
		w.wire.Lock()
		defer w.wire.Unlock()
		for _, m := range messages {
			if request := w.pending[m.Get("id").Raw]; request != nil && m.Get("method").Exists() && !w.closed {
				w.settle(request, reply)
				w.write(w.failureFrame(request.id, reply))
			}
		}
	}})
}

// blocked enforces the policy, by answering in the server's place.
func (w *wiretap) blocked(ctx context.Context, tool string, messages []gjson.Result) bool {
	why, violation := w.kit.Run.Gate.Veto(ctx, tool)
	if why.IsZero() {
		return false
	}
	w.wire.Lock()
	defer w.wire.Unlock()
	if w.closed {
		return true
	}
	if violation {
		w.log.Fail(history.PolicyRule, "", message.Sentence(why))
	} else {
		w.kit.Sessions.Notice(w.link, why.String())
	}
	for _, m := range messages {
		if id := m.Get("id"); id.Exists() {
			w.write(errorFrame(id.Raw, mcp.INVALID_REQUEST, "mcpverify: "+why.String()))
		}
	}
	return true
}

func errorFrame(id string, code int, text string) string {
	return expr.JSON(map[string]any{"jsonrpc": "2.0", "id": json.RawMessage(id), "error": map[string]any{"code": code, "message": text}})
}

// failureFrame tells a client on stdio what happened on HTTP.
func (w *wiretap) failureFrame(id string, reply *session.Reply) string {
	if failure := gjson.Get(reply.Raw, "error"); reply.RPCCode != 0 {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":%s}`, id, failure.Get("@ugly").Raw)
	}
	return errorFrame(id, mcp.INTERNAL_ERROR, w.log.Text(cmp.Or(reply.Trouble, fmt.Sprintf("HTTP %d: %s", reply.HTTPStatus, reply.Text))))
}

func (w *wiretap) note(m gjson.Result, callID string) {
	method, id := m.Get("method").Str, m.Get("id")
	if cancelled := w.pending[m.Get("params.requestId").Raw]; method == "notifications/cancelled" && cancelled != nil && cancelled.x != nil {
		cancelled.x.Call.Disturbed = true // the person's doing, and a server need not reply
	}
	if method == "" || !id.Exists() || w.closed {
		return
	}
	w.watcher.Sent(id.Raw)
	w.watcher.Declared(gjson.Parse(cmp.Or(m.Get("params.capabilities").Raw, m.Get("params._meta."+gjson.Escape(mcp.MetaKeyClientCapabilities)).Raw)))
	request := &relayed{method: method, id: id.Raw, params: m.Get("params"), start: w.log.Now()}
	w.pending[id.Raw] = request
	if method != string(mcp.MethodToolsCall) {
		return
	}
	step := &suite.Step{ID: w.kit.Step.ID, Call: request.params.Get("name").Str}
	args, _ := expr.JSONOrText(request.params.Get("arguments").Raw).(map[string]any)
	request.x = &send.Exchange{Step: step, Key: w.link.Key, Args: args, Scope: w.kit.Scopes.For(w.link.Key, callID), Call: &history.Call{
		ID: callID, Step: step.ID, Key: w.link.Key.Ref, Tool: step.Call, Concurrent: true,
	}}
	// If we are killed before the reply, the call's rows must not look like nobody's.
	w.log.Add(history.Event{Sent: &history.Call{
		ID: callID, Step: step.ID, Key: w.link.Key.Ref, Tool: w.log.Text(step.Call), Concurrent: true, Interval: history.Interval{Start: request.start, End: request.start},
		Outcome: history.OutcomeUnknown, Text: "the recording ended before the reply",
	}})
	_ = w.log.Flush() // the error stays, and the run's end reports it
}

func (w *wiretap) fromServer(frame string) {
	w.watcher.Frame(frame)
	messages := messagesIn(frame)
	if !nesting.Valid(frame) || len(messages) == 0 || messages[0].Get("jsonrpc").Str != "2.0" {
		return // only MCP may reach the client
	}
	w.wire.Lock()
	defer w.wire.Unlock()
	pass := true
	for _, m := range messages {
		pass = w.read(m) && pass
	}
	w.drain()
	if pass {
		w.write(frame)
	}
}

// read notes a server's message, and reports whether the client may have it.
func (w *wiretap) read(m gjson.Result) bool {
	method, id := m.Get("method").Str, m.Get("id").Raw
	if w.ungranted(method) {
		go w.upstream.Send(relay.Message{Line: errorFrame(cmp.Or(id, "null"), mcp.METHOD_NOT_FOUND, "the policy does not grant "+method), CallID: w.log.NewID(), Failed: func(*session.Reply) {}})
		return false
	}
	if method == mcp.MethodNotificationToolsListChanged {
		w.kit.Sessions.Notice(w.link, "the server announced a changed tool list")
	}
	request := w.pending[id]
	if method != "" || request != nil && request.x == nil && request.method != string(mcp.MethodToolsList) {
		_, keys := w.log.Secrets.Scan(m.Raw)
		w.log.Leaked(keys, "", message.New("A message from the server"))
	}
	if request == nil || method != "" {
		return true
	}
	reply, result := &session.Reply{Answered: true, Raw: m.Raw}, m.Get("result")
	if task := request.params.Get("taskId").Str; request.method == "tasks/result" && w.tasks[task] != nil {
		delete(w.pending, id)
		request = w.tasks[task] // this is the call's answer
		delete(w.tasks, task)
	}
	switch task := result.Get("task.taskId"); {
	case task.Exists() && request.x != nil && request.params.Get("task").Exists() && request.id != "":
		delete(w.pending, id)
		w.tasks[task.Str], request.id = request, ""
		return true
	case !result.Exists():
		reply.RPCCode, reply.Text = int(m.Get("error.code").Int()), m.Get("error.message").Str
	case result.Get("resultType").Str == "input_required":
		request.x = nil // the client will send the call again, and that one counts
		for _, asked := range result.Get("inputRequests").Map() {
			if w.ungranted(asked.Get("method").Str) {
				w.settle(request, reply)
				w.write(errorFrame(id, mcp.INVALID_REQUEST, "mcpverify: the server asked for something that the policy does not grant"))
				return false
			}
		}
	case request.x != nil:
		w.watcher.Result(request.x.Call.Tool, result)
		reply.ToolResult(result)
	default:
		w.learn(request, result)
	}
	w.settle(request, reply)
	return true
}

// ungranted records a request that the policy does not grant. Without a policy
// it is for the client to decide what it offers.
func (w *wiretap) ungranted(method string) bool {
	capability := session.Capability(method)
	if capability == "" || w.kit.Suite.Policy == nil || slices.Contains(w.kit.Suite.Policy.Grant, capability) {
		return false
	}
	w.kit.Sessions.RecordEvents(w.link.Key, session.Events{Asked: []string{capability}})
	return true
}

// learn takes the handshake and the tool list from the client's own requests.
func (w *wiretap) learn(request *relayed, result gjson.Result) {
	if capabilities := result.Get("capabilities"); capabilities.Exists() && !w.greeted {
		w.greeted = true
		revision := cmp.Or(result.Get("protocolVersion").Str, request.params.Get("_meta."+gjson.Escape(mcp.MetaKeyProtocolVersion)).Str)
		info := gjson.Parse(cmp.Or(result.Get("serverInfo").Raw, result.Get("_meta."+gjson.Escape(mcp.MetaKeyServerInfo)).Raw))
		w.watcher.Negotiated(revision, capabilities)
		server := history.Server{Name: info.Get("name").Str, Version: info.Get("version").Str, Protocol: revision}
		client := gjson.Parse(cmp.Or(request.params.Get("clientInfo").Raw, request.params.Get("_meta."+gjson.Escape(mcp.MetaKeyClientInfo)).Raw))
		w.kit.Sessions.RecordSession(w.link.Key, w.endpoint, server, session.CapabilityNames(capabilities), strings.TrimSpace(client.Get("name").Str+" "+client.Get("version").Str))
	}
	if request.method != string(mcp.MethodToolsList) {
		return
	}
	if !request.params.Get("cursor").Exists() {
		w.pages, w.listed = []history.Tool{}, 0
	}
	if w.listed += len(result.Raw); w.listed > session.MaxListSize {
		w.pages = nil
		w.log.Doubt(message.Errorf("the tool list goes on past the limit of %d MiB", session.MaxListSize>>20))
		return
	}
	if w.pages = append(w.pages, session.ParseTools(result.Get("tools").Array())...); result.Get("nextCursor").Str == "" {
		w.watcher.Tools(w.pages)
		w.kit.Sessions.RecordListing(w.link, w.pages)
	}
}

// settle records a request that has ended: a tool call as a call, any other as set-up.
func (w *wiretap) settle(request *relayed, reply *session.Reply) {
	delete(w.pending, request.id)
	if request.method == string(mcp.MethodPing) || strings.HasPrefix(request.method, "tasks/") {
		return
	}
	interval := history.Interval{Start: cmp.Or(w.opened, request.start), End: w.log.Now()}
	w.opened, w.last = time.Time{}, interval.End
	x := request.x
	if x == nil {
		if request.method != string(mcp.MethodSubscriptionsListen) {
			w.log.Add(history.Event{Phase: &history.Phase{Kind: history.PhaseOpen, Step: w.kit.Step.ID, Key: w.link.Key.Ref, Interval: interval}})
		}
		return
	}
	x.Reply, x.Call.Start, x.Call.End = reply, request.start, interval.End
	w.kit.Sender.NoteReply(x, nil)
	w.log.Add(history.Event{Call: x.Call})
	_ = w.log.Flush() // the error stays, and the run's end reports it
}

func (w *wiretap) drain() {
	var events session.Events
	events.Frames, events.Violations = w.watcher.Drain()
	w.link.Frames += events.Frames
	w.kit.Sessions.RecordEvents(w.link.Key, events)
}

func (w *wiretap) write(frame string) {
	// An HTTP body may span lines, and in JSON a line break is only ever space.
	w.out.put(strings.NewReplacer("\r", "", "\n", "").Replace(frame) + "\n")
}

// activity returns when a request last ended, and whether one is awaited.
func (w *wiretap) activity() (last time.Time, busy bool) {
	w.wire.Lock()
	defer w.wire.Unlock()
	for _, request := range w.pending {
		busy = busy || request.method != string(mcp.MethodSubscriptionsListen) && (request.x == nil || !request.x.Call.Disturbed)
	}
	return w.last, busy
}

// awaitReplies lets requests finish that the client sent before it closed its end.
func (w *wiretap) awaitReplies(ctx context.Context) {
	for _, busy := w.activity(); busy && ctx.Err() == nil; _, busy = w.activity() {
		select {
		case <-w.upstream.Gone():
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (w *wiretap) close() error {
	w.wire.Lock()
	w.closed = true
	w.wire.Unlock()
	closing := history.Interval{Start: w.log.Now()}
	leaks, err := w.upstream.Close()
	closing.End = w.log.Now()
	w.wire.Lock()
	defer w.wire.Unlock()
	defer w.out.close()
	w.log.Add(history.Event{Phase: &history.Phase{Kind: history.PhaseClose, Step: w.kit.Step.ID, Key: w.link.Key.Ref, Interval: closing}})
	for _, request := range slices.AppendSeq(slices.Collect(maps.Values(w.pending)), maps.Values(w.tasks)) {
		w.settle(request, &session.Reply{Trouble: "the recording ended before the reply"})
	}
	w.log.Leaked(leaks, "", message.New("The server's stderr"))
	if w.drain(); w.link.Frames > 0 {
		w.log.Observe(history.Observation{Step: w.kit.Step.ID, Rule: history.Protocol, Verdict: history.Pass, Count: w.link.Frames})
	}
	return err
}
