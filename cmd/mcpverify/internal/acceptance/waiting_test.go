package acceptance

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A slowLog is a healthy system whose rows come late.
type slowLog struct {
	tools, identities int
	// A row comes at the next multiple of flush, or up to lag after its call.
	flush, lag, settle time.Duration
	marker             bool
	step               string
	// straggler, if set, is how late the first row is.
	straggler time.Duration
}

const givenKey = "key-0123456789-0-x"

// start returns the server's address and its log.
func (s slowLog) start(t testing.TB) (url, log string) {
	log, add := appender(t)
	var tools []string
	for i := range s.tools {
		tools = append(tools, fmt.Sprintf(`{"name":"get%d","inputSchema":{"type":"object","properties":{"q":{"type":"string"}}},"annotations":{"readOnlyHint":true}}`, i))
	}
	var mu sync.Mutex
	owners, issued, random := map[string]string{givenKey: "u0"}, 0, rand.New(rand.NewPCG(1, 1))
	url = scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
		mu.Lock()
		defer mu.Unlock()
		switch key := r.Header.Get("X-Key"); {
		case r.URL.Path == "/issue":
			issued++
			key = fmt.Sprint("key-0123456789-", issued, "-x")
			owners[key] = r.FormValue("user")
			fmt.Fprintf(w, `{"key": %q, "id": "k%d"}`, key, issued)
		case r.URL.Path == "/revoke":
			delete(owners, key)
		case owners[key] == "":
			w.WriteHeader(http.StatusUnauthorized)
		case method == "tools/list":
			return `"tools":[` + strings.Join(tools, ",") + "]"
		case method == "tools/call":
			line := fmt.Sprintf(`{"user": %q, "key": "k%s", "tool": %q, "id": %q}`, owners[key], strings.Split(key, "-")[2], params.Get("name").Str, r.Header.Get("X-Id"))
			delay := time.Duration(random.Int64N(int64(s.lag) + 1))
			if s.flush > 0 {
				delay = time.Until(time.Now().Truncate(s.flush).Add(s.flush))
			}
			delay, s.straggler = cmp.Or(s.straggler, delay), 0
			time.AfterFunc(delay, func() { add(line) })
			return `"content":[]`
		}
		return ""
	})
	return url, log
}

func (s slowLog) suite(t testing.TB) string {
	url, log := s.start(t)
	var identities []string
	for i := range s.identities {
		identities = append(identities, fmt.Sprintf("u%d: {owner: {id: u%[1]d}}", i))
	}
	return fmt.Sprintf(`
server: {url: %[1]q, headers: {X-Key: "${identity.key}", X-Id: "${call.id}"}}
identities: {%s}
keys:
  issue: {http: {url: "%[1]s/issue?user=${identity.name}"}, save: {key: data.key, key_id: data.id}}
  revoke: {http: {method: POST, url: "%[1]s/revoke", headers: {X-Key: "${identity.key}"}}}
audit: {file: %[3]q, settle: %s, columns: {user_id: record.user, key_id: record.key, action: record.tool, marker: %q}}
`, url, strings.Join(identities, ", "), log, s.settle, either(s.marker, "record.id", "")) + steps(s.step)
}

const usualSettle, usualLag = 2 * time.Second, 1500 * time.Millisecond

// lateRows has the most seconds that each run may wait.
var lateRows = map[string]struct {
	slowLog
	most float64
}{
	"14 tools by key":      {slowLog{14, 3, 300 * time.Millisecond, 0, usualSettle, false, "explore: {}", 0}, 30},
	"2 tools by key":       {slowLog{2, 1, 0, usualLag, usualSettle, false, "explore: {}", 0}, 32},
	"200 tools by key":     {slowLog{200, 1, 0, usualLag, usualSettle, false, "explore: {}", 0}, 60},
	"2 tools by marker":    {slowLog{2, 1, 0, usualLag, usualSettle, true, "explore: {}", 0}, 10},
	"1000 tools by marker": {slowLog{1000, 3, 0, 0, usualSettle, true, "explore: {}", 0}, 60},
	"a revocation, marker": {slowLog{1, 1, 0, 5 * time.Second, 7 * time.Second, true, "{revoke: u0, probe: {call: get0}}", 0}, 15},
}

// On a fake clock computing takes no time, so this counts waiting alone, and is the same on any machine.
func TestHowLongARunWaits(t *testing.T) {
	t.Parallel()
	for name, c := range lateRows {
		sample(t, c.tools < 100, name, func(t *testing.T) {
			result := runText(t, c.suite(t), nil)
			want(t, result, history.Pass, "")
			if t.Logf("%d calls in %.0f s: %v", result.Totals.Calls, result.Seconds, result.Waits); result.Seconds > c.most {
				t.Errorf("it should take at most %.0f s", c.most)
			}
		})
	}
}

// BenchmarkLateRows is the same on the real clock, with the program as it is installed.
func BenchmarkLateRows(b *testing.B) {
	program := buildMcpverify(b)
	bench := func(name string, args func(*testing.B) []string) {
		b.Run(name, func(b *testing.B) {
			var runs costs
			for b.Loop() {
				runs = append(runs, measure(b, nil, 0, program, args(b)...))
			}
			b.ReportMetric(runs.wall(), "wall-s")
			b.ReportMetric(runs.peakMiB(), "peak-MiB")
		})
	}
	for name, c := range lateRows {
		bench(name, func(b *testing.B) []string { return []string{"run", writeSuite(b, c.suite(b))} })
	}
	bench("init on 200 tools", func(b *testing.B) []string {
		url, log := slowLog{tools: 200}.start(b)
		return []string{"init", "--probe", "--owner", "u0", "--file", log, "--url", url, "--header", "X-Key: " + givenKey}
	})
}
