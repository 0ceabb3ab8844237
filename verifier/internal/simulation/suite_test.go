package simulation

import (
	"fmt"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

const head = `version: 1
timeout: 3s
server: {url: "http://server.example.test", headers: {Key: "${identity.key}"}}
services: {server: {command: [simulated]}}
identities:
  alice: {owner: {id: 1, email: user1@example.test}}
  bob: {owner: {id: 2, email: user2@example.test}}
keys:
  issue: {exec: [issue, "${identity.owner.id}"], save: {key: data.key, key_id: data.id}}
  revoke: {exec: [revoke, "${identity.key}"]}
  grace: %s
  connections: 3
audit:
  dsn: "sqlite:simulated.db"
  settle: %s
  metadata: [agent_name]
  rows: {%s, pages: "1+"}
  refusals: %t
  actions: {%s}
  columns: {%s}
objects:
  note:
    create: {call: make, args: {text: "${new.text}"}}
    read: {call: show, args: &note {note: "${object.note}"}}
    change: {call: edit, args: *note, vary: [text]}
    delete: {call: drop, args: *note}
scenarios:
`

// drawSuite writes a suite for the world.
func (w *world) drawSuite() string {
	var columns []string
	for column, applies := range map[string]bool{
		"key_id: key_id": w.mode != history.ByOwner, "marker: marker": w.mode == history.ByMarker, "outcome: ok": w.outcome, "action: null": !w.action,
	} {
		if applies {
			columns = append(columns, column)
		}
	}
	actions, rows := "", "both: 2"
	if w.listed {
		actions = "read: [read], list: [list], both: [read, list], pages: [page], fail: [read], slow: [read]"
	}
	if w.gate {
		actions, rows = strings.ReplaceAll(actions, "]", ", gate]"), `both: 3, "*": 2`
	}
	text := fmt.Sprintf(head, w.grace, settle, rows, w.refusals, actions, strings.Join(columns, ", "))
	for scenario := range 1 + w.random.IntN(2) {
		text += fmt.Sprintf("- name: s%d\n  steps:\n", scenario)
		for range 1 + w.random.IntN(5) {
			text += w.drawStep(pick(w.random, "alice", "alice", "bob"))
		}
	}
	return text
}

func (w *world) drawStep(as string) string {
	step := func(format string, args ...any) string { return "  - {" + fmt.Sprintf(format, args...) + "}\n" }
	// By owner, a tool of any number of rows is inconclusive whenever others are at work.
	open := map[bool]string{true: "read", false: "pages"}[w.mode == history.ByOwner]
	switch n := w.random.IntN(21); {
	case n == 20:
		who, writes := pick(w.random, as, "[alice, bob]"), ", make, show, edit, drop"
		if who != "bob" && w.chance(50) {
			writes = ""
		}
		return step("explore: {as: %s, burst: 30, skip: [pages, %s%s]}", who, map[bool]string{true: "list", false: "fail"}[w.logsFailures], writes)
	case n < 9:
		return step("call: %s, as: %s", pick(w.random, "read", "read", "list", "both"), as)
	case n < 10:
		return step("call: %s, as: %s", open, as)
	case n < 12:
		return step("call: fail, outcome: error, as: %s", as)
	case n < 13:
		return step("tools: {}, as: %s", as)
	case n < 16:
		probe := pick(w.random, "{call: read}", "{call: read}", "{call: both}", "[{call: both}, {call: list}]", "{call: "+open+"}")
		return step("revoke: %s, probe: %s", as, probe) + step("issue: %s", as)
	}
	mix, during, after := "{call: read, weight: 8}, {call: list, weight: 2}", "", ""
	if w.chance(30) {
		mix += ", {call: fail, outcome: error}"
	}
	if w.chance(30) {
		mix += ", {call: " + pick(w.random, "both", "both", "both", open) + ", weight: 4}"
	}
	switch w.random.IntN(5) {
	case 0:
		during = "{at: 40%, restart: server, down: 300ms}"
		// The scenario's own sessions do not survive, and a new key opens new ones.
		after = step("issue: alice") + step("issue: bob")
	case 1:
		during, after = fmt.Sprintf("{at: 40%%, revoke: %s}", as), step("issue: %s", as)
	}
	return step("load: {as: %s, sessions: %d, calls: %d, rate: %d, seed: %d, mix: [%s], during: [%s]}",
		pick(w.random, as, "[alice, bob]"), 2+w.random.IntN(3), 20+w.random.IntN(40), pick(w.random, 0, 10, 40), w.random.IntN(1000), mix, during) + after
}
