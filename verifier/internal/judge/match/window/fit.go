package window

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/window/assign"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file says which rows a call could have written. A load has a million calls and rows, but only a
// few kinds of call and shapes of row, so the question is asked once for each pair of those.

// A kind is all that matters of a call.
type kind struct {
	key  *history.Key
	tool string
	// succeeded is set if it surely did. One that invites a refusal may have said no in an ordinary result.
	succeeded         bool
	refused, nameless bool
	// unmarked is set for a refused call whose rows need not be marked as failures.
	unmarked bool
	// actions, joined by NUL, are those by which the run told its rows from other calls'.
	actions string
}

// A shape is all that matters of a row.
type shape struct {
	// who has the row's names, with stranger for any that is not the run's.
	who  *history.Row
	look *match.Look
	// action is kept only if audit.actions lists it.
	action string
	// awaited is the action too, if the run knew any call's rows by it.
	awaited string
	outcome history.RowOutcome
	// ours is set for a row that names our key, and so must be some work's.
	ours bool
	// nearFailure is set for a failure's row that came in a failed call's window.
	nearFailure bool
	// contested is set if set-up or somebody else may as well have written it as a call.
	contested bool
	excuse    match.Excuse
	// aboutKey is set for an administrator's row, which is no call's.
	aboutKey bool
}

const stranger = "\x00"

func (m *matcher) describeCalls() {
	m.kinds, m.failing = make(map[*match.Work]*kind, len(m.Calls)), map[*history.Key]*match.Timeline[*match.Work]{}
	m.open = map[*history.Key]*match.Timeline[*match.Work]{}
	known := map[kind]*kind{}
	for _, w := range m.Calls {
		k := kind{w.Key, w.Call.Tool, w.Ending == outcome.Succeeded && !w.Call.InvitesRefusal(), w.Ending == outcome.Refused, w.Nameless, w.Should.Unmarked != history.Count{}, strings.Join(w.Call.Actions, "\x00")}
		if known[k] == nil {
			known[k] = new(k)
		}
		if m.kinds[w] = known[k]; w.Ending != outcome.Succeeded {
			m.failing[w.Key] = cmp.Or(m.failing[w.Key], &match.Timeline[*match.Work]{})
			m.failing[w.Key].Add(w.Window, w)
		}
		if w.Nameless {
			m.nameless.Add(w.Window, w)
		}
		if w.Should.Open && !w.Nameless {
			m.open[w.Key] = cmp.Or(m.open[w.Key], &match.Timeline[*match.Work]{})
			m.open[w.Key].Add(w.Window, w)
		}
	}
	for _, w := range m.SetUps {
		if w.Phase.Kind == history.PhaseRevoke || w.Key.Bogus || !m.WentAsUsual(w) {
			m.nameless.Add(w.Window, w)
		}
	}
}

func (m *matcher) describeRows() {
	ours, listed := map[string]bool{}, map[string]bool{}
	for _, key := range m.History.Keys {
		ours[key.ID], ours[key.UserID], ours[key.Email], ours[key.Tenant] = true, true, true, true
	}
	for _, action := range slices.Concat(slices.Collect(maps.Values(m.Audit.Actions))...) {
		listed[action] = true
	}
	awaited := map[string]bool{}
	for _, w := range m.Calls {
		for _, action := range w.Call.Actions {
			awaited[action] = true
		}
	}
	reduce := func(name string) string {
		if ours[name] || auditrow.Nobody(name) {
			return name
		}
		return stranger
	}
	names, plain := map[[5]string]*history.Row{}, map[match.Look]*match.Look{}
	m.shapes = make([]shape, len(m.Rows))
	for i, r := range m.Rows {
		id := [5]string{r.ActorType, reduce(r.UserID), reduce(r.Email), reduce(r.KeyID), reduce(r.Tenant)}
		if names[id] == nil {
			names[id] = &history.Row{ActorType: id[0], UserID: id[1], Email: id[2], KeyID: id[3], Tenant: id[4]}
		}
		s := shape{who: names[id], look: r.Look, outcome: r.Outcome, ours: m.IsOurs(r), excuse: r.Excuse, contested: m.isContested(r), aboutKey: r.AboutKey}
		if !r.Look.OfSetUp { // some logs put an id in every action, and only set-up's claims tell looks apart
			plain[*r.Look] = cmp.Or(plain[*r.Look], r.Look)
			s.look = plain[*r.Look]
		}
		if listed[r.Action] {
			s.action = r.Action
		}
		if awaited[r.Action] {
			s.awaited = r.Action
		}
		for key, calls := range m.failing {
			s.nearFailure = s.nearFailure || r.Look.Failure && (slices.Contains(r.Keys, key) || auditrow.Anonymous(r.Row)) && calls.Covers(r.Arrival)
		}
		m.shapes[i] = s
	}
}

func (m *matcher) isContested(r *match.Row) bool {
	if len(r.Keys) == 0 {
		// A row that names nobody may be the refusal of our key, or a stranger's failed login.
		return r.Look.OfOthers || auditrow.Anonymous(r.Row) && !r.Look.Failure && !auditrow.MarkedAsAgent(m.Audit, r.Row)
	}
	return r.Excuse == match.LikelySetUp && !r.Look.Failure && (r.Look.OfSetUp || m.Unwatched(r))
}

// names reports whether rows of the shape name the key of calls of the kind.
func (m *matcher) names(k *kind, s *shape) bool {
	named := auditrow.Names(m.Audit, k.key, s.who) && !s.aboutKey
	if !k.refused {
		return named || k.nameless && auditrow.Anonymous(s.who)
	}
	// A backend need not know whose a bad key was.
	byID, byEmail := auditrow.OwnerFields(m.Audit, k.key)
	hasOwner := byID || byEmail
	return auditrow.Anonymous(s.who) || named && (hasOwner || k.key.ID != "") ||
		hasOwner && s.who.KeyID == "" && s.look.Failure && auditrow.NamesOwner(m.Audit, k.key, s.who)
}

// hasAction reports whether rows of the shape have an action that the tool's rows may have.
func (m *matcher) hasAction(k *kind, s *shape) bool {
	return k.nameless || auditrow.FitsTool(m.Audit, k.tool, &history.Row{Action: s.action})
}

// fits reports whether calls of the kind could rightly have written rows of the shape.
// It asks only whose a row is and what it is about. The rules look at the rest.
func (m *matcher) fits(k *kind, s *shape) bool {
	switch {
	case !m.names(k, s):
		return false
	case k.refused && !k.unmarked && !s.look.Failure:
		return false
	case k.nameless:
		return !auditrow.NamesAnother(m.Audit, k.key, s.who) && (k.refused || s.look.Agent || s.look.Failure)
	}
	return s.look.Agent && m.hasAction(k, s) && (!k.succeeded || !s.nearFailure)
}

// A group is the rows of one shape, in the order of their coming. As items of the assignment they are numbered from first on.
type group struct {
	*shape
	rows  []*match.Row
	first int
}

// within returns the group's rows that may have come in the window. A slow reader thus makes no row late.
func (g *group) within(window match.Span) assign.Range {
	return assign.Range{
		From: g.first + sort.Search(len(g.rows), func(i int) bool { return g.rows[i].Arrival.To >= window.From }),
		To:   g.first + sort.Search(len(g.rows), func(i int) bool { return g.rows[i].Arrival.From > window.To }),
	}
}

// gather groups rows, so that a claim is for a few ranges of items. It returns the rows in their new order too.
func (m *matcher) gather(rows []*match.Row, first int) (groups []*group, items []*match.Row) {
	byShape := map[shape][]*group{}
	for _, r := range rows {
		s := &m.shapes[r.Index]
		// A row that only a complete read found is out of order, and needs another group.
		alike := byShape[*s]
		i := slices.IndexFunc(alike, func(g *group) bool { return g.rows[len(g.rows)-1].Arrival.From <= r.Arrival.From })
		if i < 0 {
			i, alike = len(alike), append(alike, &group{shape: s})
			byShape[*s], groups = alike, append(groups, alike[i])
		}
		alike[i].rows = append(alike[i].rows, r)
	}
	items = make([]*match.Row, 0, len(rows))
	for _, g := range groups {
		g.first, items = first+len(items), append(items, g.rows...)
	}
	return groups, items
}
