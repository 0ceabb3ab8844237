package simulation

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

const (
	settle = time.Second
	ms     = time.Millisecond
)

// A world is a drawn backend with its audit table.
type world struct {
	traits
	mu     sync.Mutex
	random *rand.Rand
	keys   map[string]*key
	// pending rows become visible at their time.
	pending, visible []*stored
	lastRead         time.Time
	strangersUntil   time.Time
	// notes has the text of each object that a writing tool has made.
	notes    map[int64]string
	lastNote int64
	// life counts restarts. The server is down while it is odd.
	life, sessions int

	fault fault
	// skip is how many chances the fault lets pass.
	skip int
	// heedless are the tools that work on, under that fault, and worked the calls in which they did.
	heedless, worked []string
	// struck is what the fault hit, once it has.
	struck *event
}

// traits are what differs from one healthy backend to the next.
type traits struct {
	mode history.Matching
	// lag is the most by which a row commits late, and flush how often a buffer is written.
	lag, flush time.Duration
	// linger is how long a revoked key goes on working.
	linger, grace                     time.Duration
	outcome, action, listed, refusals bool
	logsFailures, logsKeys, anonymous bool
	strangers, otherKeys, logsClose   bool
	// gate is set if each call leaves a row that all tools share, besides its own.
	gate bool
	// lossy is set if the network resets three requests in a thousand, and answers as many with 502.
	lossy bool
	// idle, if set, is how long a session outlasts a refusal.
	idle     time.Duration
	replicas int
	// greetings are the actions that a session logs as it opens.
	greetings []string
}

type key struct {
	id, user string
	dead     time.Time
}

type stored struct {
	history.Row
	at, goneAt, found time.Time
}

// An event is something that the backend logs.
type event struct {
	kind eventKind
	key  *key
	// id is the call's.
	id, action string
}

type eventKind int

const (
	success eventKind = iota
	// spare is a success of a tool that may leave any number of rows.
	spare
	failure
	refusal
	revocation
	setUp
)

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func newWorld(seed uint64, mode history.Matching, f fault) *world {
	r := rand.New(rand.NewPCG(seed, 1))
	w := &world{random: r, keys: map[string]*key{}, notes: map[int64]string{}, fault: f, skip: pick(r, 0, 0, 1, 2, r.IntN(8), r.IntN(40))}
	w.traits = traits{
		mode: mode, lag: pick(r, 0, 5*ms, 100*ms, 450*ms), flush: pick(r, 0, 0, 50*ms, 450*ms), grace: pick(r, 0, 0, 2*settle),
		outcome: w.chance(60), action: w.chance(90), logsFailures: w.chance(70), logsKeys: w.chance(60), anonymous: w.chance(50),
		strangers: w.chance(60), otherKeys: w.chance(40) && mode != history.ByOwner, logsClose: w.chance(15),
		greetings: pick(r, nil, nil, nil, []string{"hello"}, []string{"hello", "whoami"}, []string{"read"}),
	}
	w.listed, w.refusals = w.action && w.chance(40), w.action && w.outcome && w.logsKeys && w.chance(70)
	w.linger = time.Duration(r.Float64() * 0.7 * float64(w.grace))
	w.replicas, w.gate, w.lossy = pick(r, 1, 1, 3), w.action && w.chance(15), w.chance(50)
	w.logsFailures = w.logsFailures || w.gate // or the shared row would log a failure as a success
	w.heedless = pick(r, []string{"read"}, []string{"list"}, []string{"both", "pages"}, []string{"read", "list", "both", "pages"})
	return w
}

func (w *world) rowOf(e *event) *stored {
	row := &stored{Row: history.Row{
		Time: time.Now(), ActorType: "agent", UserID: e.key.user, Email: "user" + e.key.user + "@example.test", KeyID: e.key.id,
		Action: e.action, Metadata: `{"agent_name":"nightly"}`, Marker: e.id, Outcome: history.RowSuccess,
	}}
	if e.kind == failure || e.kind == refusal {
		row.Outcome = history.RowFailure
	}
	if e.kind == refusal && (w.anonymous || e.key.id == "") {
		row.UserID, row.Email, row.KeyID, row.Metadata = "", "", "", ""
	}
	if strings.HasPrefix(e.action, "key.") {
		row.ActorType, row.Resource, row.Metadata = "user", e.key.id, "{}"
	}
	row.at = time.Now().Add(time.Duration(w.random.Int64N(int64(w.lag) + 1)))
	if w.flush > 0 {
		row.at = row.at.Truncate(w.flush).Add(w.flush)
	}
	return row
}

// log writes an event's row, or whatever the fault makes of it.
func (w *world) log(e event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rows := []*stored{w.rowOf(&e)}
	if w.struck == nil && w.fault.strikes != nil && w.fault.strikes(w, &e) {
		if w.skip--; w.skip < 0 {
			w.struck, rows = &e, w.fault.damage(rows[0], w.rowOf(&e))
		}
	}
	w.pending = append(w.pending, rows...)
}

// addStrangers writes other people's rows up to now.
func (w *world) addStrangers() {
	for ; w.strangers && w.strangersUntil.Before(time.Now()); w.strangersUntil = w.strangersUntil.Add(time.Duration(1+w.random.IntN(900)) * ms) {
		row := w.rowOf(&event{key: &key{id: "k900", user: "9"}, action: pick(w.random, "read", "list")})
		switch w.random.IntN(4) {
		case 0: // one of our owners, in person
			row.ActorType, row.UserID, row.Email, row.KeyID = "user", "1", "user1@example.test", ""
		case 1:
			row.Row = history.Row{ActorType: "user", Action: "login", Outcome: history.RowFailure}
		case 2:
			if w.otherKeys {
				row.UserID, row.Email = "1", "user1@example.test"
			}
		}
		row.Time, row.at = w.strangersUntil, w.strangersUntil
		w.pending = append(w.pending, row)
	}
}

// Read is the audit table, as its mapped columns show it.
func (w *world) Read(_ context.Context, complete bool, _ time.Time) (batch audit.Batch, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The run's own clock never repeats itself, so it is a little ahead.
	batch.Start, batch.End = time.Now().Add(time.Microsecond), time.Now().Add(time.Microsecond)
	w.addStrangers()
	w.pending = slices.DeleteFunc(w.pending, func(s *stored) bool {
		if s.at.After(time.Now()) {
			return false
		}
		s.Ref, s.Absent, s.Seen = len(w.visible)+1, w.lastRead, batch.End
		w.visible, batch.Rows = append(w.visible, s), append(batch.Rows, w.mapped(s.Row))
		if !s.goneAt.IsZero() {
			s.goneAt = batch.End
		}
		return true
	})
	for _, s := range w.visible {
		if complete && !s.goneAt.IsZero() && s.goneAt.Before(batch.Start) && s.found.IsZero() {
			s.found, batch.Changes = batch.End, append(batch.Changes, history.Change{Ref: s.Ref})
		}
	}
	w.lastRead = batch.Start
	w.mu.Unlock()
	time.Sleep(100 * time.Microsecond)
	w.mu.Lock()
	return batch, nil
}

func (w *world) mapped(row history.Row) *history.Row {
	row.ID = strconv.Itoa(row.Ref)
	if w.mode == history.ByOwner {
		row.KeyID = ""
	}
	if w.mode != history.ByMarker {
		row.Marker = ""
	}
	if !w.outcome {
		row.Outcome = ""
	}
	if !w.action {
		row.Action = ""
	}
	return &row
}
