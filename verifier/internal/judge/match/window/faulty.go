package window

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/window/assign"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A call whose row has a wrong actor type, key or action lacks a row, and that row is left over. Reporting
// both halves would be true but useless, so this file pairs them, and the rules then say what is wrong.

// nameFaults offers the rows that are left over to the calls that lack one, the surest pairs first.
func (s *sharing) nameFaults() {
	if s.debt() == 0 {
		return
	}
	withOurKey := func(r *match.Row) bool { return s.shapes[r.Index].ours && !s.isSetUps(r) }
	names := func(k *kind, row *shape) bool {
		return s.names(k, row) && (!k.succeeded || !row.nearFailure) && (!k.refused || k.unmarked || row.outcome != "")
	}
	namesWithAction := func(k *kind, row *shape) bool { return names(k, row) && s.hasAction(k, row) }
	s.offer(withOurKey, namesWithAction, false)
	s.offer(withOurKey, names, false)
	// Where alice and bob call at once and both their rows name a wrong key, each gets the rows that name them.
	misnamed := s.misnamed()
	for _, ownersOnly := range []bool{true, false} {
		for _, e := range misnamed {
			s.offer(func(r *match.Row) bool { return e.rows[r] }, func(k *kind, row *shape) bool {
				return k == e.kind && (!ownersOnly || auditrow.NamesOwner(s.Audit, k.key, row.who))
			}, false)
		}
	}
	s.offer(func(r *match.Row) bool { return withOurKey(r) && r.Excuse == match.NoExcuse }, namesWithAction, true)
}

// isSetUps reports whether set-up explains a row better than a call that lacks one does.
func (m *matcher) isSetUps(r *match.Row) bool {
	return r.Excuse == match.LikelySetUp && (m.shapes[r.Index].contested || !r.Look.Agent && m.shapes[r.Index].action == "")
}

// offer extends the calls' needed claims to further rows. A call that is not short may hand its row on and take one of these.
func (s *sharing) offer(offered func(*match.Row) bool, accepts func(*kind, *shape) bool, late bool) {
	wanting := s.lacking()
	if wanting == nil {
		return
	}
	rows := slices.DeleteFunc(s.leftOver(), func(r *match.Row) bool { return !offered(r) })
	if len(rows) == 0 {
		return
	}
	groups, items := s.gather(rows, len(s.items))
	s.items = append(s.items, items...)
	fitting := map[*kind][]*group{}
	s.Offer(ranks(items), func(i int) []assign.Range {
		c := s.claims[i]
		if !c.needed || late && s.Lacks(i) == 0 {
			return nil
		}
		k := s.kinds[c.Work]
		if _, known := fitting[k]; !known {
			fitting[k] = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return !accepts(k, g.shape) })
		}
		if late {
			return rangesOf(fitting[k], match.Span{From: c.Window.From, To: forever}, false)
		}
		return s.rangesFor(c, fitting[k])
	}, wanting)
}

func (s *sharing) leftOver() []*match.Row {
	held := make([]bool, len(s.Rows))
	for item, c := range s.Holder {
		held[s.items[item].Index] = held[s.items[item].Index] || c != assign.Nobody
	}
	return slices.DeleteFunc(slices.Clone(s.Rows), func(r *match.Row) bool { return held[r.Index] })
}

// suspects are rows that do not name a kind of call's key, and are its own by the evidence.
type suspects struct {
	kind *kind
	rows map[*match.Row]bool
}

// A source is who wrote a row, and what they did.
type source struct {
	who  *history.Row
	look *match.Look
}

func (m *matcher) sourceOf(r *match.Row) source { return source{m.shapes[r.Index].who, r.Look} }

// misnamed finds such rows. That a row came at the right moment is no evidence: the owner may have opened a web page.
// It takes two of these: it is an agent's, it names the owner or another key of the run, it has the tool's usual
// action, and its like came again and again. And its like must never come when no call could account for it.
func (s *sharing) misnamed() (list []suspects) {
	var short, unaccounted, explored match.Timeline[*match.Work]
	usual := map[[2]string]bool{}
	for _, i := range s.lacking() {
		short.Add(s.claims[i].Window, s.claims[i].Work)
	}
	for item, r := range s.items {
		if s.isNeeded(item) {
			tool := s.claims[s.Holder[item]].Call.Tool
			usual[[2]string{tool, r.Action}], usual[[2]string{tool}] = true, true
		}
	}
	for _, w := range slices.Concat(s.Calls, s.SetUps) {
		if w.Call != nil && w.Call.Situation != "" && w.Should.Least > 0 {
			explored.Add(w.Window, w)
		} else if w.Ending != outcome.Succeeded || w.Should.Open || w.Call.Concurrent {
			unaccounted.Add(w.Window, w)
		}
	}
	left, times, elsewhere := s.leftOver(), map[source]int{}, map[source]bool{}
	byName := map[signature]int{}
	for _, r := range left {
		byName[signatureOf(r)]++
		times[s.sourceOf(r)]++
		// Explore's calls may all leave further rows. That accounts only for one that is marked as an agent's, or it would for everybody's.
		mayBeFurther := unaccounted.Covers(r.Arrival) || s.Audit.Has(history.FieldActorType) && r.Look.Agent && explored.Covers(r.Arrival)
		elsewhere[s.sourceOf(r)] = elsewhere[s.sourceOf(r)] || !s.shapes[r.Index].ours && !short.Covers(r.Arrival) && !mayBeFurther
	}
	// Nor are they the calls' if they come far more often than calls lack a row.
	debt := s.debt()
	for from, n := range times {
		elsewhere[from] = elsewhere[from] || n > 3*debt+20 && auditrow.Nobody(from.who.KeyID)
	}
	var kinds []*kind
	shortCalls, shortOfTool := map[*kind]int{}, map[string]int{}
	isRepeated := map[*kind]bool{} // explore makes a call that lacks its row again
	for _, i := range s.lacking() {
		k := s.kinds[s.claims[i].Work]
		shortOfTool[k.tool]++
		isRepeated[k] = s.claims[i].Call.Explored()
		if shortCalls[k]++; shortCalls[k] == 1 {
			kinds = append(kinds, k)
		}
	}
	for _, k := range kinds {
		found := suspects{k, map[*match.Row]bool{}}
		for _, r := range left {
			row := &s.shapes[r.Index]
			if elsewhere[s.sourceOf(r)] || r.Excuse != match.NoExcuse || !s.hasAction(k, row) {
				continue
			}
			if k.nameless {
				found.rows[r] = r.Look.Failure && auditrow.NamesAnother(s.Audit, k.key, row.who) && (row.ours || r.Look.Agent || auditrow.NamesOwner(s.Audit, k.key, row.who))
				continue
			}
			isUsual := r.Action != "" && (usual[[2]string{k.tool, r.Action}] || auditrow.ActionsOf(s.Audit, k.tool) != nil)
			repeats := times[s.sourceOf(r)] > 1 && (isUsual || !usual[[2]string{k.tool}])
			// The owner's own pages come again and again too, but not with every call.
			comesEachTime := times[s.sourceOf(r)] >= shortCalls[k] && shortCalls[k] > 2
			if isRepeated[k] && !comesEachTime && !r.Look.Agent && auditrow.Nobody(r.KeyID) {
				continue
			}
			repeats = repeats && (!s.lacksOnlySignOfAgent(r) || comesEachTime)
			isOwners := auditrow.NamesOwner(s.Audit, k.key, row.who) || row.ours
			// Where nothing marks an agent, a stranger's row must come under one name with every call.
			if !isOwners && !s.Audit.Has(history.FieldActorType) && !s.Audit.Has(history.FieldKeyID) && byName[signatureOf(r)] < shortOfTool[k.tool] {
				continue
			}
			othersKey := auditrow.HasKeyID(s.Audit, k.key) && row.who.KeyID == stranger
			found.rows[r] = truth.Count(r.Look.Agent && !s.lacksOnlySignOfAgent(r), isOwners, isUsual, repeats) >= 2 && (isOwners || r.Look.Agent && !othersKey)
		}
		list = append(list, found)
	}
	return list
}

// lacksOnlySignOfAgent reports whether the row has no key, in a log where nothing else tells an agent's row from a person's.
func (m *matcher) lacksOnlySignOfAgent(r *match.Row) bool {
	return !m.Audit.Has(history.FieldActorType) && m.Audit.Has(history.FieldKeyID) && auditrow.Nobody(r.KeyID)
}
