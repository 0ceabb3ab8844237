package rules

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file finds the duplicates among the rows of explored calls. Those may leave several rows, but not the same one again.

// A caller is a tool as one key calls it.
type caller struct {
	key  int
	tool string
}

func callerOf(w *match.Work) caller { return caller{w.Key.Ref, w.Call.Tool} }

// oneRow is the number of rows of a tool for which the suite gives none.
var oneRow = history.Count{Min: 1}

// findCopies finds rows that are alike but for noise.
func findCopies(p *Pass) {
	var groups [][]*match.Row
	successes := map[caller][]*match.Work{}
	index, calls, held := map[view.Content]int{}, map[caller]int{}, map[caller]int{}
	for _, w := range p.Calls {
		if !w.Call.Explored() || w.Call.Rounds > 0 {
			continue
		}
		if len(w.Rows) > 0 && promisedRows(p.View, w) == oneRow {
			p.Examined(w)
		}
		if p.ByMarker() && len(w.Rows) < 2 {
			continue
		} else if p.ByMarker() {
			clear(index) // each call's rows are known, and are compared among themselves
		}
		if w.Ending == outcome.Succeeded && !w.Call.WentOn.IsZero() {
			successes[callerOf(w)] = append(successes[callerOf(w)], w)
		}
		calls[callerOf(w)] += objectsOf(p.View, w)
		held[callerOf(w)] += len(w.Rows)
		for _, r := range w.Rows {
			same := p.ContentOf(r)
			if _, known := index[same]; !known {
				index[same], groups = len(groups), append(groups, nil)
			}
			groups[index[same]] = append(groups[index[same]], r)
		}
	}
	for _, rows := range groups {
		if most, sure := mostAlike(p, rows, calls, held); len(rows) > most {
			reportCopies(p, rows, len(rows)-most, sure)
		} else if w := doubledFor(p, rows, successes); w != nil && len(rows) > calls[callerOf(w)] { // its failures may leave such a row too
			reportTwins(p, w, rows[0], rows[1], true)
		}
	}
}

// objectsChanged counts, for each call, the run's objects that it changed.
var objectsChanged = view.NewFact(func(v *view.View) map[*match.Work]int {
	counts := map[*match.Work]int{}
	for _, e := range view.Effects.Of(v) {
		if e.Happened() {
			counts[e.Write]++
		}
	}
	return counts
})

// objectsOf is how many objects an explored call acts on. Each may get a row, and the log need not say which.
func objectsOf(v *view.View, w *match.Work) int {
	n := max(1, objectsChanged.Of(v)[w])
	if w.Call.Intent == history.Deleted { // it may take children along that nobody has read
		named := map[[2]string]bool{}
		for _, r := range w.Rows {
			if r.ResourceID != "" {
				named[[2]string{r.Resource, r.ResourceID}] = true
			}
		}
		n = max(n, len(named))
	}
	if w.Call.Several {
		return max(2, n)
	}
	return n
}

// findRepeatedTwins finds, by window, a duplicate that only some arguments cause, and that the totals therefore
// hide. Two calls in a row may each hold late rows of earlier ones, so a repeat without twins clears them.
func findRepeatedTwins(p *Pass) {
	type request struct {
		caller
		args      string
		situation history.Situation
		ending    outcome.Ending
	}
	last := map[request]*match.Work{}
	for _, w := range p.Calls {
		if !owesNoTwins(p.View, w) {
			continue
		}
		same := request{callerOf(w), outcome.ArgumentsOf(w.Call), w.Call.Situation, w.Ending}
		switch first, second := twinsOf(p.View, w); {
		case first == nil:
			delete(last, same)
		case last[same] != nil && !isCleared(p, w):
			reportTwins(p, w, first, second, true)
		default:
			last[same] = w
		}
	}
}

// owesNoTwins reports whether two like rows among those that the run waited for would be one too many.
func owesNoTwins(v *view.View, w *match.Work) bool {
	return !w.Call.WentOn.IsZero() && w.Call.Rounds == 0 && objectsOf(v, w) == 1 && !v.MixedUp(w) && promisedRows(v, w) == oneRow
}

// MayBeDoubled reports whether a call holds twins, so that making it again would show a duplicate.
func MayBeDoubled(v *view.View, w *match.Work) bool {
	first, _ := twinsOf(v, w)
	return first != nil && owesNoTwins(v, w)
}

func isCleared(p *Pass, w *match.Work) bool {
	again := p.RepeatApart(w)
	if again == nil {
		return false
	}
	first, _ := twinsOf(p.View, again)
	return first == nil
}

// twinsOf returns two rows that say the same, and came while the run waited for the call's.
func twinsOf(v *view.View, w *match.Work) (first, second *match.Row) {
	seen := map[view.Content]*match.Row{}
	for _, r := range w.Rows {
		if len(w.Rows) < 2 || r.Seen.After(w.Call.WentOn) {
			continue
		}
		same := v.ContentOf(r)
		if seen[same] != nil {
			return seen[same], r
		}
		seen[same] = r
	}
	return nil, nil
}

// promisedRows is the number of rows that the suite gives for an explored call.
func promisedRows(v *view.View, w *match.Work) history.Count {
	if asks := w.Call.Asks; asks != nil && asks.Rows != nil && asks.RowsFor != "" {
		return *asks.Rows
	}
	if count, named := v.Audit.Rows[w.Call.Tool]; named {
		return count
	}
	return v.Audit.Rows["*"]
}

// mostAlike returns how many such rows their calls may have written.
//
// By window a call may hold its neighbour's row, so only the total counts: one for each call of the tools
// that hold such rows. A tool for which the suite gives 3 rows may write as many as its other rows leave room for.
// Those others may be a neighbour's too, so that bound is not sure.
func mostAlike(p *Pass, rows []*match.Row, calls, held map[caller]int) (most int, sure bool) {
	alike, promised := map[caller]int{}, map[caller]history.Count{}
	for _, r := range rows {
		c := callerOf(r.Work)
		if alike[c]++; !p.ByTotals(r.Work) || alike[c] == 1 {
			promised[c] = promisedRows(p.View, r.Work)
		}
	}
	sure = true
	for c, count := range promised {
		switch {
		case count.Open || count.PerRequest || count.Min == 0:
			return len(rows), false
		case p.ByMarker():
			// Of the tool's three rows, as many may be alike as its other rows leave room for, or as are in its plain calls.
			w, usual := rows[0].Work, 0
			if u := view.UsualRows.Of(p.View)[c.tool]; u != nil {
				usual = min(count.Min, u.Actions[rows[0].Action])
			}
			most += max(1, usual, count.Min-(len(w.Rows)-len(rows))) * objectsOf(p.View, w)
		case count.Min == 1:
			most += calls[c]
		default:
			most, sure = most+max(calls[c], count.Min*calls[c]-(held[c]-alike[c])), false
		}
	}
	return most, sure
}

// doubledFor finds copies that come late, and so land among other calls' rows. If such a row came with
// every success of one tool, not with every success of any other, and there are just twice as many in all, it returns the first of those calls.
func doubledFor(p *Pass, rows []*match.Row, successes map[caller][]*match.Work) (first *match.Work) {
	const fewest = 3
	if len(rows) < 2*fewest || p.EventOf(rows[0]) == (view.Event{}) {
		return nil
	}
	explained, regular := 0, 0
	for _, calls := range successes {
		with := slices.DeleteFunc(slices.Clone(calls), func(w *match.Work) bool {
			return !slices.ContainsFunc(rows, func(r *match.Row) bool { return r.Seen.After(w.Call.Start) && !r.Seen.After(w.Call.WentOn) })
		})
		if len(with) == len(calls) {
			regular++
		}
		if len(with) == len(calls) && len(calls) >= fewest && promisedRows(p.View, calls[0]) == oneRow {
			explained, first = len(calls), calls[0]
		}
	}
	if len(rows) != 2*explained || regular > 1 {
		return nil
	}
	return first
}

// reportCopies reports the calls that hold two of the like rows, up to the number of rows that are too many.
func reportCopies(p *Pass, rows []*match.Row, excess int, sure bool) {
	var last *match.Work
	for i, r := range rows[1:] {
		if r.Work == rows[i].Work && r.Work != last && excess > 0 {
			last, excess = r.Work, excess-1
			reportTwins(p, r.Work, rows[i], r, sure)
		}
	}
}

func reportTwins(p *Pass, w *match.Work, first, second *match.Row, sure bool) {
	due, seen := 0, map[view.Content]int{}
	for _, r := range w.Rows {
		if seen[p.ContentOf(r)]++; seen[p.ContentOf(r)] <= objectsOf(p.View, w) {
			due++
		}
	}
	reportDuplicate(p, w, []*history.Row{first.Row, second.Row}, due, sure,
		message.New("%s left the same row twice: apart from what differs on every call, %s is a copy of an earlier one.", w.Call.Tool, auditrow.Name(p.Audit, second.Row)))
}

// reportDuplicate reports an explored call that was logged twice, in these rows, and should have left due rows in all.
func reportDuplicate(p *Pass, w *match.Work, rows []*history.Row, due int, sure bool, line message.Text) {
	f := Fault{Verdict: history.Fail, Work: w, Aspect: LikeRows, Due: due, GivesWayTo: func(other *Fault) bool { return !p.ByMarker() && toSurerOnes(other) }}
	// The owner's other agents know nothing of an object that the run has just made.
	mayBeAnothers := slices.ContainsFunc(rows, func(r *history.Row) bool {
		return w.Call.Intent == "" || !slices.Contains(r.Objects, r.ResourceID)
	})
	if !sure || auditrow.Mode(p.Audit, w.Key) == history.ByOwner && mayBeAnothers {
		f.Verdict = history.Inconclusive
	}
	f.Describe = func() history.Witness {
		return witness(w.Call, rows, line, message.New("If the tool is meant to do that, give its number of rows in audit.rows."))
	}
	p.Report(f)
}

// LikeRows is the aspect of extra-row under which a call's rows are alike.
const LikeRows = "like rows"

// findDoubleEntries finds a creation or a deletion that two places in the code log, such as a middleware and a
// handler. Those rows are no copies, since their details differ. But an object is created once and deleted once.
//
// Some logs have a row for the start and the end of each write, or for each field. So every success of the tool
// must show just two such rows, another writing tool must show one, and no tool may show any other number.
func findDoubleEntries(p *Pass) {
	var doubled []*match.Work
	entries, calls := map[string]int{}, map[string]int{}
	for _, w := range p.Calls {
		c := w.Call
		if c.Intent == "" || c.Rounds > 0 || w.Ending != outcome.Succeeded || objectsOf(p.View, w) > 1 || !p.HasItsOwn(w) {
			continue
		}
		n := len(entriesOfOneObject(w))
		if n == 0 {
			continue
		}
		if n > 2 || entries[c.Tool] != 0 && entries[c.Tool] != n {
			return
		}
		entries[c.Tool], calls[c.Tool] = n, calls[c.Tool]+1
		if n == 2 && (c.Intent == history.Created || c.Intent == history.Deleted) && promisedRows(p.View, w) == oneRow {
			doubled = append(doubled, w)
		}
	}
	if !slices.Contains(slices.Collect(maps.Values(entries)), 1) {
		return
	}
	for _, w := range doubled {
		if rows := entriesOfOneObject(w); calls[w.Call.Tool] > 1 {
			reportDuplicate(p, w, rows, len(w.Rows)-1, true,
				message.New("Each success of %s is logged twice, as here: two rows have the action %s and the object %s. Other writing tools leave one such row.",
					w.Call.Tool, auditrow.Quote(rows[0].Action), auditrow.Quote(rows[0].ResourceID)))
		}
	}
}

// entriesOfOneObject is entriesOfOneEvent among a call's rows that name an object.
func entriesOfOneObject(w *match.Work) []*history.Row {
	return entriesOfOneEvent(slices.DeleteFunc(slices.Clone(w.Rows), func(r *match.Row) bool { return r.ResourceID == "" }))
}

// entriesOfOneEvent returns the most rows that say that the same action on the same object succeeded.
func entriesOfOneEvent(rows []*match.Row) (most []*history.Row) {
	events := map[[4]string][]*history.Row{}
	for _, r := range rows {
		if r.Outcome != history.RowSuccess || r.Action == "" {
			continue
		}
		event := [4]string{r.Action, r.Resource, r.ResourceID, r.Field}
		if events[event] = append(events[event], r.Row); len(events[event]) > len(most) {
			most = events[event]
		}
	}
	return most
}

// findUnmarkedCopies finds, by marker, failed calls that each have a second row without one. Nobody else has a key
// that the run issued. With any other key a single such row may be a coincidence, so it takes one for each failed call.
func findUnmarkedCopies(p *Pass) {
	if !p.ByMarker() || !slices.ContainsFunc(p.Rows, func(r *match.Row) bool { return r.CallIDs == nil && len(r.Keys) > 0 }) {
		return
	}
	type pair struct {
		call *match.Work
		copy *match.Row
	}
	var pairs []pair
	taken, failed := maps.Clone(unmarkedRows.Of(p.View).taken), 0
	for _, x := range p.Extras {
		taken[x.Row] = true
	}
	// A row that a session may have written as it opened or closed proves no copy, and is reported as a doubt.
	for _, d := range p.Doubts {
		if d.Reason == match.MayBeCopy {
			taken[d.Row] = true
		}
	}
	for _, w := range p.Calls {
		if !w.Failed() || w.Nameless || len(w.Rows) == 0 {
			continue
		}
		failed++
		for _, r := range p.RowsFrom(w.Call.Start) {
			isFree := !taken[r] && r.CallIDs == nil && (r.Work == nil || r.Work.Phase != nil && !r.Look.OfSetUp) && r.Arrival.Overlaps(w.Window)
			if isFree && slices.Contains(r.Keys, w.Key) && slices.ContainsFunc(w.Rows, func(own *match.Row) bool {
				return own.Outcome == r.Outcome && own.ActorType == r.ActorType && (own.Action == r.Action || r.Outcome == history.RowFailure && !r.Look.OfSetUp)
			}) {
				taken[r], pairs = true, append(pairs, pair{w, r})
				break
			}
		}
	}
	for _, found := range pairs {
		if w, r := found.call, found.copy; auditrow.Exclusive(p.Audit, w.Key) && r.Work == nil || len(pairs) == failed && failed > 1 {
			p.Report(Fault{Verdict: history.Fail, Work: w, Aspect: "unmarked", Describe: func() history.Witness {
				return witness(w.Call, append(view.RowsOf(w), r.Row), ended(w.Call), message.New("It has its row, and a second one came without its marker: %s", says(p.Audit, r.Row)))
			}})
		}
	}
}
