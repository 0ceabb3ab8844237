package window

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// By owner, a stranger's row in an explored call's window may be one of the call's, under a wrong name. On a busy
// system every window has such rows. But explore repeats each tool, and a coincidence does not repeat: the row
// is suspect only if its like came with every success of some tool, and never while the run was idle.

// A signature is what a stranger's row says was done, and by whom.
type signature struct{ actorType, userID, email, action string }

type bystanders struct {
	// between has the signatures that came while no call was under way, and idle those that came with no set-up either.
	between, idle map[signature]bool
	// ofKeys has those that came only while the run issued or revoked a key, as an administrator's do.
	ofKeys map[signature]bool
	// regular has those that came with every success of a tool.
	regular map[signature]bool
	// follows has, for those that came after every success of a tool, the first such call.
	follows map[signature]*match.Work
	// people has everybody else whom rows name.
	people map[[2]string]bool
}

// A system is busy if this many unlike rows of strangers come between calls, or this many other people are at work.
// Only there does a row that is never seen again pass for a coincidence.
const busy = 3

func (m *matcher) findBystanders() *bystanders {
	b := &bystanders{between: map[signature]bool{}, idle: map[signature]bool{}, ofKeys: map[signature]bool{}, regular: map[signature]bool{}, follows: map[signature]*match.Work{}, people: map[[2]string]bool{}}
	if !slices.ContainsFunc(m.Calls, func(w *match.Work) bool { return w.Call.Explored() }) {
		return b
	}
	var calls, setUps, keyActions match.Timeline[*match.Work]
	for _, w := range m.SetUps {
		if setUps.Add(w.Window, w); w.Phase.Kind == history.PhaseIssue || w.Phase.Kind == history.PhaseRevoke {
			keyActions.Add(w.Window, w)
		}
	}
	tools := map[string]*toolCalls{}
	for _, w := range m.Calls {
		if calls.Add(w.Window, w); !w.Nameless {
			tools[w.Call.Tool] = cmp.Or(tools[w.Call.Tool], &toolCalls{})
			tools[w.Call.Tool].add(w, m.Waited(w))
		}
	}
	arrivals := map[signature][]match.Span{}
	for _, r := range m.Rows {
		// A made-up key has no owner, so any row may be its own.
		if r.Work != nil || slices.ContainsFunc(r.Keys, func(key *history.Key) bool { return !key.Bogus }) {
			continue
		}
		d := signatureOf(r)
		if !auditrow.Anonymous(r.Row) && !auditrow.NamesClaimed(r.Row) {
			b.people[[2]string{r.UserID, r.Email}] = true
		}
		if arrivals[d] = append(arrivals[d], r.Arrival); !calls.Covers(r.Arrival) {
			b.between[d], b.idle[d] = true, b.idle[d] || !setUps.Covers(r.Arrival)
		}
	}
	names := slices.Sorted(maps.Keys(tools))
	for d, alike := range arrivals {
		if b.idle[d] {
			continue // it is somebody else's in any case
		}
		b.ofKeys[d] = len(alike) > 1 && !slices.ContainsFunc(alike, func(arrival match.Span) bool { return !keyActions.Covers(arrival) })
		for _, tool := range names {
			t := tools[tool]
			if b.regular[d] = b.regular[d] || t.cameWithEach(alike); b.follows[d] == nil && t.cameAfterEach(alike) {
				b.follows[d] = t.first
			}
		}
	}
	return b
}

// toolCalls has the times of one tool's calls, in order.
type toolCalls struct {
	// all has the window of each, and successes those of the explored ones that succeeded and were no part of a burst.
	all, successes []match.Span
	// waits has, for each plain one of those, the time in which the run waited for its rows. First is the first of them.
	waits []match.Span
	first *match.Work
}

func (t *toolCalls) add(w *match.Work, waited match.Span) {
	if t.all = append(t.all, w.Window); w.Call.Situation == "" || w.Call.Concurrent || w.Ending != outcome.Succeeded {
		return
	}
	if t.successes, t.first = append(t.successes, w.Window), cmp.Or(t.first, w); w.Call.Situation == history.Plain {
		t.waits = append(t.waits, waited)
	}
}

// cameWithEach reports whether a row came during each of the run's short waits.
func (t *toolCalls) cameWithEach(arrivals []match.Span) bool {
	return len(t.waits) > 1 && eachHasOne(t.waits, arrivals)
}

// cameAfterEach finds rows that come late. Calls follow each other closely, so any row lies in
// the windows of several. That proves something only if each success has a row, and each row a call.
func (t *toolCalls) cameAfterEach(arrivals []match.Span) bool {
	return len(t.successes) > 2 && eachHasOne(t.successes, arrivals) && eachHasOne(arrivals, t.all)
}

// eachHasOne reports whether each span overlaps one of the others, which it need not share. Both are in order.
func eachHasOne(spans, others []match.Span) bool {
	for _, span := range spans {
		i := slices.IndexFunc(others, span.Overlaps)
		if i < 0 {
			return false
		}
		others = others[i+1:]
	}
	return true
}

func signatureOf(r *match.Row) signature {
	return signature{r.ActorType, r.UserID, r.Email, r.Action}
}

// wrote reports whether a stranger's row in the window of an explored call, or of a probe, is shown to be somebody else's.
func (b *bystanders) wrote(r *match.Row, w *match.Work) bool {
	d := signatureOf(r)
	return (w.Call.Explored() || w.Call.Probe != "") && !auditrow.NamesClaimed(r.Row) && (b.idle[d] || (b.ofKeys[d] || max(len(b.between), len(b.people)) >= busy) && !b.regular[d])
}
