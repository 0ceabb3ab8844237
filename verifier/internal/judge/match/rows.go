package match

import (
	"slices"
	"sort"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/assign"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// stranger stands for any id or email that is none of the run's.
const stranger = "\x00"

// A name is whom rows name.
type name struct {
	// who has the row's names, with stranger for any that is not the run's.
	who              history.Row
	agent, anonymous bool
	// keys are those of the run that it fits, and series their set-up.
	keys   []*history.Key
	series []*series
}

// A shape is all that decides which writers could have written a row.
type shape struct {
	*name
	// action is kept if the suite lists it, and style if set-up writes it.
	action  string
	style   *habit
	outcome history.RowOutcome
	listed  bool
	// complete is about its metadata. Timely says that its time fits work that was
	// under way when it came, and duringRun only that it fits the run.
	complete, timely, duringRun bool
	// ours is set for a row that must have a writer.
	ours bool
	// nearFailure is set for a failure's row that came in a failed call's time.
	nearFailure bool
	// unsure is set where set-up or somebody else may as well have written it as a call.
	unsure bool
	excuse excuse
}

func (m *Matching) addRows() {
	rows, changes := make([]Row, len(m.h.Rows)), map[int][]*history.Change{}
	for _, c := range m.h.Changes {
		changes[c.Ref] = append(changes[c.Ref], c)
	}
	known, listed, names := map[string]bool{}, map[string]bool{}, map[[5]string]*name{}
	for _, key := range m.h.Keys {
		known["k"+key.ID], known["u"+key.UserID], known["e"+key.Email], known["t"+key.Tenant] = true, true, true, true
	}
	for _, actions := range m.audit.Actions {
		for _, action := range actions {
			listed[action] = true
		}
	}
	reduce := func(kind, value string) string {
		if value == "" || known[kind+value] || auditrow.Nobody(value) {
			return value
		}
		return stranger
	}
	m.Rows = make([]*Row, len(rows))
	for i, row := range m.h.Rows {
		r := &rows[i]
		m.Rows[i], r.Row, r.index, r.arrival = r, row, i, span{m.since(row.Absent), m.since(row.Seen)}
		m.update(r, changes[row.Ref])
		row = r.Row
		id := [5]string{row.ActorType, reduce("u", row.UserID), reduce("e", row.Email), reduce("k", row.KeyID), reduce("t", row.Tenant)}
		if r.name = names[id]; r.name == nil {
			r.name = m.newName(history.Row{ActorType: id[0], UserID: id[1], Email: id[2], KeyID: id[3], Tenant: id[4]})
			names[id] = r.name
		}
		if r.listed = listed[row.Action]; r.listed {
			r.action = row.Action
		}
		r.outcome, r.complete = row.Outcome, auditrow.MissingFields(m.audit, row) == nil
		m.readMarker(r)
		m.readTime(r)
	}
}

func (m *Matching) newName(row history.Row) *name {
	n := &name{who: row, agent: auditrow.IsAgent(m.audit, &row), anonymous: auditrow.Anonymous(&row)}
	for _, key := range m.h.Keys {
		if auditrow.Names(m.audit, key, &row) {
			n.keys = append(n.keys, key)
		}
	}
	for _, s := range m.series {
		if n.keys != nil && (s.key.Ref == 0 || slices.Contains(n.keys, s.key)) {
			n.series = append(n.series, s)
		}
	}
	return n
}

func (m *Matching) readMarker(r *Row) {
	r.markers, r.excuse = nil, none
	if !m.byMarker {
		return
	}
	ids := auditrow.CallIDs(&m.h.Run, r.Marker)
	for _, id := range ids {
		if marker := m.markers[id]; marker != nil {
			r.markers, r.ours = append(r.markers, marker), true
		}
	}
	if ids != nil && r.markers == nil {
		r.excuse = marked
	}
}

func (m *Matching) readTime(r *Row) {
	stamp, skew := m.since(r.Time), m.audit.Skew
	fits := func(s span) bool {
		return !m.audit.Has(history.FieldTime) || stamp >= s.from-skew && stamp <= s.to+skew
	}
	r.duringRun = fits(span{0, r.arrival.to + m.audit.Settle})
	if r.markers != nil {
		r.timely = slices.ContainsFunc(r.markers, func(id *marker) bool { return fits(id.writer.window) })
	} else if work := m.work.around(r.arrival); len(work) > 0 {
		r.timely = fits(span{work[0].from, work[len(work)-1].reach})
	}
}

// update brings a row up to date where only mutable fields changed, or where
// it was completed while its work was in flight, as some backends do.
func (m *Matching) update(r *Row, changes []*history.Change) {
	for i, c := range changes {
		immutable := slices.ContainsFunc(c.Fields, func(f history.Field) bool { return !slices.Contains(m.audit.Mutable, f) })
		if c.Now == nil || immutable && (i > 0 || !m.inFlight(r, c)) {
			r.Changes = append(r.Changes, c)
			continue
		}
		now := *c.Now
		now.Absent, now.Seen = r.Absent, r.Seen
		r.Row = &now
	}
}

func (m *Matching) inFlight(r *Row, c *history.Change) bool {
	found, lastSeen := m.since(c.Found), m.since(c.Now.Absent)
	if c.Found.IsZero() {
		// Not every history says when the row was last seen as it was. The final read,
		// which may be the first to look again, shows no delay.
		if found, lastSeen = r.arrival.to, m.since(c.Now.Seen); m.h.FinalRead != nil && !c.Now.Seen.Before(m.h.FinalRead.Start) {
			lastSeen = found
		}
	}
	m.readMarker(r)
	return slices.ContainsFunc(m.work.around(r.arrival), func(at mark[*Writer]) bool {
		w := at.value
		its := slices.Contains(r.markers, w.marked) || r.markers == nil && (w.Call == nil || !m.byMarker)
		return its && found < w.window.to-m.audit.Settle && lastSeen <= w.window.to
	})
}

// A group is rows of one shape, in order of arrival, numbered from first on.
type group struct {
	*shape
	rows  []*Row
	first int
	// next is the next group with the same marker.
	next *group
}

// within returns the group's rows that may have come in the window. A slow reader thus makes no row late.
func (g *group) within(window span) assign.Range {
	return assign.Range{
		From: g.first + sort.Search(len(g.rows), func(i int) bool { return g.rows[i].arrival.to >= window.from }),
		To:   g.first + sort.Search(len(g.rows), func(i int) bool { return g.rows[i].arrival.from > window.to }),
	}
}

// gather groups rows, so that a writer's candidates are a few ranges. It returns
// the groups without a marker, and all rows in their new order, numbered from first on.
func (m *Matching) gather(rows []*Row, first int) (unmarked []*group, items []*Row) {
	var all []*group
	join := func(head **group, r *Row) {
		g := *head
		// A row that only a complete read found is out of order, and needs another group.
		for g != nil && (*g.shape != r.shape || g.rows[len(g.rows)-1].arrival.from > r.arrival.from) {
			g = g.next
		}
		if g == nil {
			g = &group{shape: &r.shape, next: *head}
			if *head, all = g, append(all, g); r.markers == nil {
				unmarked = append(unmarked, g)
			}
		}
		g.rows = append(g.rows, r)
	}
	for _, w := range m.Calls {
		if w.marked != nil {
			w.marked.groups = nil
		}
	}
	heads := map[shape]**group{}
	for _, r := range rows {
		for _, id := range r.markers {
			join(&id.groups, r)
		}
		if r.markers == nil {
			head := heads[r.shape]
			if head == nil {
				head = new(*group)
				heads[r.shape] = head
			}
			join(head, r)
		}
	}
	items = make([]*Row, 0, len(rows))
	for _, g := range all {
		g.first, items = first+len(items), append(items, g.rows...)
	}
	return unmarked, items
}
