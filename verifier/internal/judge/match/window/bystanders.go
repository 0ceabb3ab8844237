package window

import (
	"cmp"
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
	// regular has those that came with every success of a tool.
	regular map[signature]bool
	// people has everybody else whom rows name.
	people map[[2]string]bool
}

// A system is busy if this many unlike rows of strangers come between calls, or this many other people are at work.
// Only there does a row that is never seen again pass for a coincidence.
const busy = 3

func (m *matcher) findBystanders() *bystanders {
	b := &bystanders{map[signature]bool{}, map[signature]bool{}, map[signature]bool{}, map[[2]string]bool{}}
	var calls, setUps match.Timeline[*match.Work]
	for _, w := range m.SetUps {
		setUps.Add(w.Window, w)
	}
	tools := map[string]*toolCalls{}
	for _, w := range m.Calls {
		if calls.Add(w.Window, w); w.Call.Situation != "" && !w.Nameless {
			tools[w.Call.Tool] = cmp.Or(tools[w.Call.Tool], &toolCalls{})
			tools[w.Call.Tool].add(w)
		}
	}
	if len(tools) == 0 {
		return b
	}
	rows := map[signature][]*match.Row{}
	for _, r := range m.Rows {
		// A made-up key has no owner, so any row may be its own.
		if r.Work != nil || slices.ContainsFunc(r.Keys, func(key *history.Key) bool { return !key.Bogus }) {
			continue
		}
		d := signatureOf(r)
		if !auditrow.Anonymous(r.Row) && !auditrow.NamesClaimed(r.Row) {
			b.people[[2]string{r.UserID, r.Email}] = true
		}
		if rows[d] = append(rows[d], r); !calls.Covers(r.Arrival) {
			b.between[d], b.idle[d] = true, b.idle[d] || !setUps.Covers(r.Arrival)
		}
	}
	for d, alike := range rows {
		if b.idle[d] {
			continue // it is somebody else's in any case
		}
		for _, t := range tools {
			b.regular[d] = b.regular[d] || m.cameWithEach(alike, t.plain) || pairsOff(alike, t.successes) || pairsOff(alike, t.all)
		}
	}
	return b
}

// toolCalls are the explored calls of one tool, those of them that succeeded, and the plain ones of those.
type toolCalls struct{ all, successes, plain []*match.Work }

func (t *toolCalls) add(w *match.Work) {
	if t.all = append(t.all, w); w.Ending != outcome.Succeeded {
		return
	}
	if t.successes = append(t.successes, w); w.Call.Situation == history.Plain {
		t.plain = append(t.plain, w)
	}
}

// cameWithEach reports whether, for each call, another of the rows came while the run waited for its own. The whole
// window would not do: calls follow each other closely, so any row lies in the windows of several.
func (m *matcher) cameWithEach(rows []*match.Row, calls []*match.Work) bool {
	for _, w := range calls {
		wait := m.Waited(w)
		i := slices.IndexFunc(rows, func(r *match.Row) bool { return r.Arrival.Overlaps(wait) })
		if i < 0 {
			return false
		}
		rows = rows[i+1:]
	}
	return len(calls) > 1
}

// pairsOff reports whether there is just one row for each call, in that call's window. That finds rows that come late.
func pairsOff(rows []*match.Row, calls []*match.Work) bool {
	return len(calls) > 2 && slices.EqualFunc(rows, calls, func(r *match.Row, w *match.Work) bool { return r.Arrival.Overlaps(w.Window) })
}

func signatureOf(r *match.Row) signature {
	return signature{r.ActorType, r.UserID, r.Email, r.Action}
}

// wrote reports whether a stranger's row in the window of an explored call, or of a probe, is shown to be somebody else's.
func (b *bystanders) wrote(r *match.Row, w *match.Work) bool {
	d := signatureOf(r)
	return (w.Call.Explored() || w.Call.Probe != "") && !auditrow.NamesClaimed(r.Row) && (b.idle[d] || max(len(b.between), len(b.people)) >= busy && !b.regular[d])
}
