package rules

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// checkTypes finds a tool that logs its object's id under the type of another kind, as when delete_comment logs comment 7 as ticket 7.
// A type may also be a module's or a route's, and then several kinds share it. So all tools of the
// other kind must have that type, and at least as many tools of this kind must agree on a different one.
func checkTypes(p *Pass, filings []filing) {
	type use struct{ kind, tool string }
	// usual has a row of each use whose calls all have the object's id, under one type.
	usual, varies := map[use]*match.Row{}, map[use]bool{}
	for _, f := range filings {
		u, rows := use{f.Kind, f.Call.Tool}, f.withItsID()
		for _, r := range rows {
			usual[u] = cmp.Or(usual[u], r)
			varies[u] = varies[u] || r.Resource != usual[u].Resource || r.Resource == ""
		}
		varies[u] = varies[u] || rows == nil && !slices.Contains(f.Related, f.ID)
	}
	tools := map[string]map[string]int{}
	for u, r := range usual {
		if tools[u.kind] == nil && !varies[u] {
			tools[u.kind] = map[string]int{}
		}
		if !varies[u] {
			tools[u.kind][r.Resource]++
		}
	}
	isAnothers := func(kind, resource string) bool {
		for other, types := range tools {
			if other != kind && len(types) == 1 && types[resource] > 0 {
				return true
			}
		}
		return false
	}
	countApart := separateCounters(p)
	for _, f := range filings {
		rows := f.withItsID()
		if len(rows) == 0 || varies[use{f.Kind, f.Call.Tool}] || !isAnothers(f.Kind, rows[0].Resource) {
			continue
		}
		if other := rivalFor(f.Kind, rows[0].Resource, tools, countApart); other != "" {
			f.report(p, rows[0], history.Inconclusive, message.New("Its type %s is that of the kind %s too. Each kind counts its own ids, so a search by type and id may find the wrong object. If the type is a module's, add a waiver.",
				auditrow.Quote(rows[0].Resource), other))
		}
		for _, other := range filings {
			u, types := use{other.Kind, other.Call.Tool}, tools[f.Kind]
			if own := usual[u]; u.kind == f.Kind && own != nil && !varies[u] && !isAnothers(f.Kind, own.Resource) && types[own.Resource] >= types[rows[0].Resource] {
				f.report(p, rows[0], history.Fail, anotherType(rows[0], own))
				break
			}
		}
	}
}

// rivalFor returns the kind whose type this kind has too, in a log that has other types as well, or "". Of two that have no other, the later one is to blame.
// A task and a subtask may rightly share a type, since they share a table. Their ids then come from one counter. Types has the number of tools, by kind and type.
func rivalFor(kind, resource string, types map[string]map[string]int, countApart map[kindPair]bool) string {
	if !slices.ContainsFunc(slices.Collect(maps.Values(types)), func(ofKind map[string]int) bool { return ofKind[resource] == 0 }) {
		return ""
	}
	for _, other := range slices.Sorted(maps.Keys(types)) {
		if len(types[other]) == 1 && types[other][resource] > 0 && (countApart[kindPair{other, kind}] || countApart[kindPair{kind, other}] && len(types[kind]) > 1) {
			return other
		}
	}
	return ""
}

// A kindPair has two kinds, in the order in which the run first made one of each.
type kindPair struct{ earlier, later string }

// separateCounters returns the pairs in which a new object got no higher id than one of the other kind had got before.
// One counter may go back too, but only after a deletion. A number of more than 32 bits is taken to be no counter's.
func separateCounters(p *Pass) map[kindPair]bool {
	type counter struct{ tenant, kind string }
	var kinds []string
	pairs, last := map[kindPair]bool{}, map[counter]int64{}
	for _, w := range p.Calls {
		c := w.Call
		if c.Intent == history.Deleted {
			clear(last)
		}
		id, err := strconv.ParseInt(p.MadeBy(c), 10, 32)
		if err != nil || c.Claims || c.Borrowed || c.BadKey {
			continue
		}
		if !slices.Contains(kinds, c.Kind) {
			kinds = append(kinds, c.Kind)
		}
		own := slices.Index(kinds, c.Kind)
		for i, other := range kinds {
			if others, isKnown := last[counter{w.Key.Tenant, other}]; isKnown && i != own && id <= others {
				pairs[kindPair{kinds[min(i, own)], kinds[max(i, own)]}] = true
			}
		}
		last[counter{w.Key.Tenant, c.Kind}] = id
	}
	return pairs
}
