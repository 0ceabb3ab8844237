package acceptance

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A drawnLog is a system of eight tools whose rows carry no marker. Where they come late, calls wait for them together.
type drawnLog struct {
	mu     sync.Mutex
	random *rand.Rand
	// actions are each tool's. A failure is logged as failureAction, if that is set.
	actions       map[string][]string
	failureAction string
	// borrows is set if a full view makes get1 log the action of get2 too, and varies if get3 logs one to three rows.
	borrows, varies bool
	// first says when a call's first row comes, and further when its other rows do.
	first, further drawnDelay
	// actionColumn maps the action: to the field that has it, to one that is the same in every row, or to none.
	actionColumn string
	// fault strikes the calls of victim with a short view.
	fault, victim string
}

// A drawnDelay is a fixed lag, a random one of up to jitter, or the wait for the next flush.
type drawnDelay struct{ lag, jitter, flush time.Duration }

var drawnDelays = []drawnDelay{
	{}, {lag: 30 * time.Millisecond}, {lag: 100 * time.Millisecond}, {jitter: time.Second}, {flush: 50 * time.Millisecond}, {flush: 300 * time.Millisecond},
}

func (d drawnDelay) next(r *rand.Rand) time.Duration {
	if d.flush > 0 {
		return time.Until(time.Now().Truncate(d.flush).Add(d.flush))
	}
	return d.lag + time.Duration(r.Int64N(int64(d.jitter)+1))
}

type drawnRow struct {
	User   string `json:"user"`
	Key    string `json:"key"`
	Action string `json:"action"`
	Object string `json:"object"`
	OK     bool   `json:"ok"`
}

func drawLog(seed uint64, fault string) *drawnLog {
	r := rand.New(rand.NewPCG(seed, 27))
	d := &drawnLog{random: r, actions: map[string][]string{}, borrows: r.IntN(3) == 0, varies: r.IntN(3) == 0, fault: fault, victim: fmt.Sprint("get", 4+r.IntN(4))}
	d.failureAction = either(r.IntN(3) == 0, "tool.error", "")
	d.first, d.further = either(r.IntN(3) == 0, drawnDelay{}, drawnDelays[r.IntN(len(drawnDelays))]), drawnDelays[r.IntN(len(drawnDelays))]
	named := r.IntN(2) == 0
	for i := range 8 {
		tool := fmt.Sprint("get", i)
		d.actions[tool] = []string{either(named, "mcp."+tool, fmt.Sprint("thing", i, ".read"))}
		if !named && r.IntN(4) == 0 {
			d.actions[tool][0] = "shared.read"
		}
		if i < 4 && r.IntN(4) == 0 {
			d.actions[tool] = append(d.actions[tool], fmt.Sprint("part", i, ".read"))
		}
	}
	d.actionColumn = []string{"record.action", "record.action", "record.source", "null"}[seed/6%4]
	return d
}

func (d *drawnLog) rowsOf(user, tool string, args gjson.Result) (rows []drawnRow, ok bool) {
	id := args.Get("id")
	ok = id.Type == gjson.Number && id.Int() < 100
	actions := slices.Clone(d.actions[tool])
	switch {
	case !ok:
		actions = []string{cmp.Or(d.failureAction, actions[0])}
	case d.borrows && tool == "get1" && args.Get("view").Str == "full" && actions[0] != d.actions["get2"][0]: // the same action twice would be a fault
		actions = append(actions, d.actions["get2"][0])
	case d.varies && tool == "get3":
		actions = append(actions, []string{"page.two", "page.three"}[:d.random.IntN(3)]...)
	}
	for _, action := range actions {
		rows = append(rows, drawnRow{user, "k-" + user, action, id.String(), ok})
	}
	if tool != d.victim || either(d.fault == "wrong-outcome", ok, args.Get("view").Str != "short") {
		return rows, ok
	}
	switch d.fault {
	case "missing-row":
		return nil, ok
	case "extra-row":
		rows = append(rows, rows...)
	case "wrong-outcome":
		rows[0].OK = true
	case "wrong-resource":
		rows[0].Object = fmt.Sprint(id.Int()%2 + 1)
	case "wrong-owner":
		rows[0].User = "service"
	}
	return rows, ok
}

func (d *drawnLog) suite(t *testing.T) string {
	log, add := appender(t)
	var tools []string
	for i := range len(d.actions) {
		tools = append(tools, fmt.Sprintf(`{"name":"get%d","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","required":["id"],
"properties":{"id":{"type":"integer","examples":[1,2]},"view":{"enum":["usual","full","short"]}}}}`, i))
	}
	url := scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
		time.Sleep(10 * time.Millisecond)
		d.mu.Lock()
		defer d.mu.Unlock()
		user, known := strings.CutPrefix(r.Header.Get("X-Key"), "key-0123456789-of-")
		switch {
		case !known:
			w.WriteHeader(http.StatusUnauthorized)
		case method == "tools/list":
			return `"tools":[` + strings.Join(tools, ",") + "]"
		case method == "tools/call":
			rows, ok := d.rowsOf(user, params.Get("name").Str, params.Get("arguments"))
			for _, row := range rows {
				line, _ := json.Marshal(struct {
					drawnRow
					Source string `json:"source"`
				}{row, "mcp"})
				if delay := either(row.Action == rows[0].Action, d.first, d.further).next(d.random); delay > 0 {
					time.AfterFunc(delay, func() { add(string(line)) })
				} else {
					add(string(line))
				}
			}
			return fmt.Sprintf(`"content":[],"isError":%t`, !ok)
		}
		return ""
	})
	return fmt.Sprintf(`
server: {url: %q, headers: {X-Key: "${identity.key}"}}
identities:
  ann: {key: key-0123456789-of-ann, key_id: k-ann, owner: {id: ann}}
  bob: {key: key-0123456789-of-bob, key_id: k-bob, owner: {id: bob}}
audit: {file: %q, columns: {user_id: record.user, key_id: record.key, action: %s, resource_id: record.object, outcome: record.ok}}
`, url, log, d.actionColumn) + steps("explore: {burst: 16}")
}

var drawnLogs = flag.Uint64("logs", 4, "how many systems to draw for each fault of TestCallsThatWaitTogether")

func TestCallsThatWaitTogetherGetTheirOwnRows(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for i, fault := range []string{"", "missing-row", "extra-row", "wrong-outcome", "wrong-resource", "wrong-owner"} {
		for seed := range *drawnLogs {
			runOnFakeClock(t, fmt.Sprint(cmp.Or(fault, "healthy"), seed), func(t *testing.T) {
				d := drawLog(seed*6+uint64(i), fault)
				result := runText(t, d.suite(t), nil)
				want(t, result, either(fault == "", history.Pass, history.Fail), fault)
				for _, f := range result.Findings {
					for _, w := range f.Witnesses {
						if w.Call.Tool != d.victim && fault != "extra-row" {
							t.Errorf("%s is blamed for a fault of %s:\n%s", w.Call.Tool, d.victim, render(result))
						}
					}
				}
			})
		}
	}
}

// get1 has its row and goes on, while get3 still waits. Then get3's row comes, with an action of its own.
func TestACallBesideAMixedUpOneIsStillJudged(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	var tools []string
	for i := range 6 {
		tools = append(tools, fmt.Sprintf(`{"name":"get%d","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","required":["id"],
"properties":{"id":{"type":"integer","examples":[%d]},"full":{"type":"boolean"}}}}`, i, either(i == 5, 2, 1)))
	}
	for _, victim := range []string{"none", "get1", "get4"} {
		runOnFakeClock(t, victim, func(t *testing.T) {
			log, add := appender(t)
			defer time.Sleep(time.Second)
			url := scripted(t, legacy, func(_ http.ResponseWriter, _ *http.Request, method string, params gjson.Result) string {
				if method != "tools/call" {
					return either(method == "tools/list", `"tools":[`+strings.Join(tools, ",")+"]", "")
				}
				tool, id := params.Get("name").Str, params.Get("arguments.id").Raw
				ok := id == "1" || id == "2"
				row, delay, full := drawnRow{"ann", "k1", tool, either(ok, id, ""), ok}, 100*time.Millisecond, ok && params.Get("arguments.full").Raw == "true"
				if full && tool == victim {
					row.Object = "2"
				} else if full && tool == "get3" {
					row.Action, delay = "get3.full", 500*time.Millisecond
				}
				line, _ := json.Marshal(row)
				time.AfterFunc(delay, func() { add(string(line)) })
				return fmt.Sprintf(`"content":[],"isError":%t`, !ok)
			})
			result := runText(t, fmt.Sprintf(`
server: {url: %q}
identities: {ann: {key_id: k1, owner: {id: ann}}}
audit: {file: %q, columns: {user_id: record.user, key_id: record.key, action: record.action, resource_id: record.object, outcome: record.ok}}
`, url, log)+steps("explore: {}"), nil)
			want(t, result, either(victim == "none", history.Pass, history.Fail), either(victim == "none", "", "wrong-resource"))
		})
	}
}
