package acceptance

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A logger is an MCP server that issues keys, and writes the audit rows that a test tells it to.
type logger struct {
	t        *testing.T
	db       *sqlx.DB
	dsn, url string

	mu      sync.Mutex
	issued  int
	revoked map[string]bool
	// gap is the next id to use, if it is not 0.
	gap int
}

// An entry is a request that a logger has accepted, and may log.
type entry struct {
	*logger
	key, marker string
}

const loggerKey = "k-0123456789-"

// startLogger starts a logger whose table has old rows with the ids 1 to 100 and 151.
func startLogger(t *testing.T, onOpen, onCall func(entry)) *logger {
	t.Helper()
	l := &logger{t: t, dsn: "sqlite:" + filepath.Join(t.TempDir(), "audit.db"), revoked: map[string]bool{}}
	l.db = openDB(t, l.dsn)
	l.db.MustExec(`PRAGMA journal_mode=WAL;
		CREATE TABLE audit_logs (id INTEGER PRIMARY KEY, created_at, actor_type, actor_user_id, actor_email, action, resource_type, metadata, marker);
		INSERT INTO audit_logs (id, created_at) WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 151)
			SELECT i, 1700000000000 FROM n WHERE i <= 100 OR i = 151`)
	l.url = gate(t, func(w http.ResponseWriter, r *http.Request, method string) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		accepted := entry{l, strings.TrimPrefix(r.Header.Get("X-Key"), loggerKey), r.Header.Get("X-Marker")}
		switch {
		case r.URL.Path == "/issue":
			l.issued++
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, `{"key": "%s%d", "id": %[2]d}`, loggerKey, l.issued)
		case r.URL.Path == "/revoke":
			l.revoked[accepted.key] = true
		case l.revoked[accepted.key]:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/add":
			accepted.log("add", "")
		default:
			if method == "tools/call" {
				onCall(accepted)
			} else if method == "initialize" && onOpen != nil {
				onOpen(accepted)
			}
			return false
		}
		return true
	})
	return l
}

// log needs the logger's lock.
func (r entry) log(action, marker string) {
	var id *int
	if r.gap != 0 {
		id, r.gap = new(r.gap), r.gap+1
	}
	if _, err := r.db.Exec(`INSERT INTO audit_logs VALUES (?, ?, 'agent', 1, 'a@example.test', ?, 'sum', ?, ?)`, id, time.Now().UnixMilli(), action,
		`{"agent_id": `+r.key+`, "agent_name": "n", "auth_method": "api_key"}`, marker); err != nil {
		r.t.Error(err)
	}
}

func TestSetUpHidesNoDuplicateAndIsNotTakenForOne(t *testing.T) {
	t.Parallel()
	const (
		add      = addStep + "}"
		two      = "scenarios: [{name: a, steps: [" + add + "]}, {name: b, steps: [" + add + "]}]"
		byMarker = ", marker: marker"
	)
	var (
		once     = func(r entry) { r.log("add", r.marker) }
		twice    = func(r entry) { once(r); once(r) }
		unmarked = func(action string) func(entry) { return func(r entry) { r.log(action, "") } }
		// retry logs the calls of the nth key a second time, a little later and without the marker.
		retry = func(n string) func(entry) {
			return func(r entry) {
				if once(r); r.key == n {
					time.AfterFunc(100*time.Millisecond, func() {
						r.mu.Lock()
						defer r.mu.Unlock()
						r.log("add", "")
					})
				}
			}
		}
		second = func(r entry) {
			if once(r); r.key == "2" {
				once(r)
			}
		}
		// touch moves the time of an old row of the first key.
		touch = func(r entry) {
			r.db.MustExec(`UPDATE audit_logs SET created_at = ?, actor_type = 'agent', actor_user_id = 1, actor_email = 'a@example.test',
				metadata = '{"agent_id": 1, "agent_name": "n", "auth_method": "api_key"}' WHERE id = 151`, time.Now().UnixMilli())
		}
		load   = "load: {sessions: 1, calls: 20, rate: 20, mix: [" + add + "], during: [{at: 30%, revoke: alice}, {at: 50%, issue: alice}]}"
		direct = `http: {url: "${env.URL}/add", headers: {X-Key: "${identity.key}"}}`
		first  = "scenarios: [{name: a, steps: [{" + direct + "}, " + add + "]}, {name: b, steps: [" + add + "]}]"
		revoke = steps("{revoke: alice, probe: " + add + "}")
		wipe   = `sql: {dsn: "${env.DSN}", query: "DELETE FROM audit_logs WHERE id > 90"}`
		empty  = steps(wipe, add)
	)
	for name, c := range map[string]struct {
		columns        string
		gap            int
		onOpen, onCall func(entry)
		steps, rules   string
	}{
		"a retry after an action":             {byMarker, 0, nil, retry("1"), steps("tools: {}", "exec: [SELF, --version]", add), "extra-row"},
		"an action that does what calls do":   {byMarker, 0, nil, once, steps(add, direct, add), ""},
		"a retry as its session closes":       {byMarker, 0, nil, retry("1"), two, "extra-row"},
		"a retry after a start-up row":        {byMarker, 0, unmarked("whoami"), retry("2"), two, "extra-row"},
		"start-up rows that look like calls'": {byMarker, 0, unmarked("add"), once, two, ""},
		"a retry during the grace":            {"", 0, unmarked("whoami"), retry("1"), revoke, "extra-row"},
		"no retry during the grace":           {"", 0, unmarked("whoami"), once, revoke, ""},
		"a duplicate in a gap of the ids":     {"", 101, nil, twice, steps(add), "extra-row"},
		"a start-up row in a gap":             {"", 101, unmarked("add"), once, steps(add), ""},
		"a start-up row in a gap is not lent": {"", 101, unmarked("add"), func(entry) {}, steps(add), "missing-row"},
		"an action before such start-up rows": {byMarker, 0, unmarked("add"), once, first, ""},
		"a new key under load":                {"", 0, unmarked("whoami"), once, steps(load), ""},
		"its duplicates":                      {"", 0, unmarked("whoami"), second, steps(load), "extra-row"},
		"an old row touched instead":          {"", 0, nil, touch, steps(add), "missing-row row-changed"},
		"an old row touched as well":          {"", 0, nil, func(r entry) { once(r); touch(r) }, steps(add), "row-changed"},
		"an action before a load":             {"", 0, unmarked("whoami"), once, steps(direct, load), ""},
		"start-up rows under freed ids":       {"", 0, unmarked("whoami"), once, strings.Replace(two, add, "{"+wipe+"}, "+add, 1), ""},
		"ids that are used again":             {byMarker, 0, nil, once, empty, ""},
		"a duplicate under such ids":          {byMarker, 0, nil, twice, empty, "extra-row"},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			l := startLogger(t, c.onOpen, c.onCall)
			l.mu.Lock()
			l.gap = c.gap
			l.mu.Unlock()
			verdict := history.Fail
			if c.rules == "" {
				verdict = history.Pass
			}
			want(t, runText(t, `
server: {url: "${env.URL}", headers: {X-Key: "${identity.key}", X-Marker: "${call.id}"}}
identities: {alice: {owner: {id: 1, email: a@example.test}, disposable: true}}
keys:
  grace: 5s
  connections: 1
  issue: {http: {url: "${env.URL}/issue"}, save: {key: data.key, key_id: data.id}}
  revoke: {http: {url: "${env.URL}/revoke", headers: {X-Key: "${identity.key}"}}}
audit: {dsn: "${env.DSN}", settle: 2s, columns: {key_id: metadata.agent_id`+c.columns+"}}\n"+c.steps,
				map[string]string{"URL": l.url, "DSN": l.dsn}), verdict, c.rules)
		})
	}
}
