package acceptance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// The simulator damages one row of a run. In these systems it is a whole tool that leaves odd rows, late and with no marker.

// A lateLog is the log of four tools, get0 to get3, which ann calls.
type lateLog struct{ add func(string) }

func (l lateLog) write(after time.Duration, user, action string) {
	row := fmt.Sprintf(`{"user": %q, "key": "k-%[1]s", "action": %q}`, user, action)
	if after == 0 {
		l.add(row)
	} else {
		time.AfterFunc(after, func() { l.add(row) })
	}
}

// keepBusy has other people write rows until the test ends. Rows come at random, or with a poller every so often too.
func (l lateLog) keepBusy(ctx context.Context, poller time.Duration) {
	go func() {
		for random := rand.New(rand.NewPCG(1, 1)); ctx.Err() == nil; time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond) {
			l.write(0, fmt.Sprint("p", random.IntN(50)), fmt.Sprint("page", random.IntN(30)))
		}
	}()
	go func() {
		for ; poller > 0 && ctx.Err() == nil; time.Sleep(poller) {
			l.write(0, "monitor", "poll")
		}
	}()
}

func TestRowsThatFollowAToolAreToldFromCoincidences(t *testing.T) {
	t.Parallel()
	type call struct {
		number     int
		tool, view string
	}
	usual := func(l lateLog, c call) { l.write(0, "ann", c.tool) }
	// also has get1 leave a further row.
	also := func(after time.Duration, user, action string) func(lateLog, call) {
		return func(l lateLog, c call) {
			if usual(l, c); c.tool == "get1" {
				l.write(after, user, action)
			}
		}
	}
	for name, c := range map[string]struct {
		byKey, busy bool
		poller      time.Duration
		views       int
		log         func(lateLog, call)
		verdict     history.Verdict
		rule        string
	}{
		"a colleague opens a page during one call": {verdict: history.Pass, log: func(l lateLog, c call) {
			if usual(l, c); c.number == 4 {
				l.write(0, "carl", "page")
			}
		}},
		"a monitor polls slowly":                {busy: true, poller: 900 * time.Millisecond, log: usual, verdict: history.Pass},
		"a monitor polls quickly":               {busy: true, poller: 130 * time.Millisecond, log: usual, verdict: history.Pass},
		"a row under a service account follows": {busy: true, log: also(30*time.Millisecond, "service", "details"), verdict: history.Inconclusive, rule: "missing-row"},
		"it follows much later":                 {busy: true, log: also(1200*time.Millisecond, "service", "details"), verdict: history.Inconclusive, rule: "missing-row"},
		"a copy follows":                        {byKey: true, log: also(100*time.Millisecond, "ann", "get1"), verdict: history.Fail, rule: "extra-row"},
		"a row of another action follows":       {byKey: true, log: also(100*time.Millisecond, "ann", "get1.details"), verdict: history.Pass},
		"a late row comes as the next tool loses its only one": {byKey: true, verdict: history.Fail, rule: "missing-row", log: func(l lateLog, c call) {
			if c.tool != "get2" || c.view != "v1" {
				also(35*time.Millisecond, "ann", "details")(l, c)
			}
		}},
		"a row is doubled among late ones": {byKey: true, verdict: history.Fail, rule: "extra-row", log: func(l lateLog, c call) {
			if also(100*time.Millisecond, "ann", "details")(l, c); c.tool == "get1" && c.view == "v1" {
				usual(l, c)
			}
		}},
		"a row that all tools leave comes late": {byKey: true, verdict: history.Pass, log: func(l lateLog, c call) {
			usual(l, c)
			l.write(1200*time.Millisecond, "ann", "discover")
		}},
		"more calls' own rows come late than can be made again": {byKey: true, views: 36, verdict: history.Pass, log: func(l lateLog, c call) {
			if l.write(0, "ann", "discover"); c.tool == "get1" && c.view != "" {
				l.write(60*time.Millisecond, "ann", c.tool)
			} else {
				usual(l, c)
			}
		}},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			file, add := appender(t)
			ctx, stop := context.WithCancel(t.Context())
			defer time.Sleep(2 * time.Second)
			defer stop()
			if c.busy {
				lateLog{add}.keepBusy(ctx, c.poller)
			}
			var views, tools []string
			for i := range max(3, c.views) {
				views = append(views, fmt.Sprintf(`"v%d"`, i))
			}
			for i := range 4 {
				tools = append(tools, fmt.Sprintf(`{"name":"get%d","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{"view":{"enum":[%s]}}}}`, i, strings.Join(views, ",")))
			}
			var calls atomic.Int64
			url := scripted(t, legacy, func(_ http.ResponseWriter, _ *http.Request, method string, params gjson.Result) string {
				switch tool := params.Get("name").Str; method {
				case "tools/list":
					return `"tools":[` + strings.Join(tools, ",") + "]"
				case "tools/call":
					// The burst goes to the quickest tool, and would give it away.
					time.Sleep(either(tool == "get1", 15*time.Millisecond, 10*time.Millisecond))
					c.log(lateLog{add}, call{int(calls.Add(1)), tool, params.Get("arguments.view").Str})
				}
				return ""
			})
			result := runText(t, fmt.Sprintf("server: {url: %q}\nidentities: {ann: {owner: {id: ann}%s}}\naudit: {file: %q, columns: {user_id: record.user, action: record.action%s}}\n",
				url, either(c.byKey, ", key_id: k-ann", ""), file, either(c.byKey, ", key_id: record.key", ""))+steps("explore: {}"), nil)
			want(t, result, c.verdict, c.rule)
		})
	}
}
