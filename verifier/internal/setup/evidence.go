package setup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file finds which records of which trail the trial calls left.

// A finding is what the trials left in one trail.
type finding struct {
	*trail
	// own has each trial's records, and others those that are no call's.
	own    [][]record
	others []record
	// second has the records of the second key.
	second []record
	// openings are the records that only say that a call has begun.
	openings []call
	// neverEnds is set if the successes left no other.
	neverEnds bool
	// records are all that came, in order.
	records []record
	route   *route
	marker  string
	score   int
	mapper  *mapper
}

// conclude takes the trail that says most about the calls, and reads the layout from it.
func (s *survey) conclude(run *history.Run, trails []*trail, trials, ofSecond []trial) *finding {
	var best finding
	for _, t := range trails {
		f := finding{trail: t}
		if f.own, f.route, f.marker = byMarker(run, t, trials); f.route == nil {
			f.own = byRecurrence(t, trials, []string{s.OwnerID, s.OwnerEmail})
		}
		for n, records := range f.own {
			has := func(points int, holds func(record) bool) {
				if slices.ContainsFunc(records, holds) {
					f.score += points
				}
			}
			has(2, func(record) bool { return true })
			has(2, func(record) bool { return f.route != nil })
			has(3, func(r record) bool { return r.has(whoName) })
			has(3, func(r record) bool { return r.find(namesTool(trials[n].tool)) != "" })
			if f.records = append(f.records, trials[n].records[t]...); trials[n].tool == "" {
				f.others = append(f.others, trials[n].records[t]...)
			}
		}
		if f.score > best.score && f.successes(trials) != nil {
			best = f
		}
	}
	if best.trail == nil {
		s.explainSilence(trails)
		return nil
	}
	if best.table == "" && slices.ContainsFunc(slices.Concat(best.own...), func(r record) bool { return r["json"] != "" && r["prefix"] != "" }) {
		s.pattern = jsonInLine
	} else if best.isAccessLog && !slices.ContainsFunc(slices.Concat(best.own...), func(r record) bool { return r["remote_addr"] == "" || r["method"] == "" }) {
		s.pattern = accessLine.String()
	}
	s.narrow(&best, trials)
	best.second = s.recordsOfSecond(run, best.trail, ofSecond)
	if best.successes(trials) == nil {
		s.explainSilence(trails)
		return nil
	}
	s.route, s.settle = best.route, 0
	for _, c := range best.successes(trials) {
		s.settle = max(s.settle, c.lag) // where a call left no record, the first that came was a stranger's
	}
	s.mapFields(&best, trials)
	return &best
}

const whySilent = "Either calls are not logged, or they are logged elsewhere, or only writes are: init makes none. " +
	"For that, check the audit section, add unlogged: [reads] to it, and paste the objects that mcpverify plan proposes."

func (s *survey) explainSilence(trails []*trail) {
	switch {
	case s.DSN != nil:
		s.confirm("No row came with the trial calls, in any of the %d tables that were watched. %s", len(trails), whySilent)
		if s.unwatched != nil {
			s.confirm("These tables were not watched, since they are large and have no index on an id that counts up, or on a time: %s.", printable.Cap(strings.Join(s.unwatched, ", "), 400))
		}
	case trails[0].text != "":
		s.confirm("The log's lines are neither JSON nor key=value pairs, such as: %s", printable.Cap(s.secrets.Mask(trails[0].text), 200))
		s.pattern, s.unreadable = `^(?P<action>.*)$`, true
		s.confirm(`Give audit.pattern a named group for each field, as in ^(?P<time>[^,]+),(?P<user>[^,]+),(?P<action>.*), and map them as in user_id: record.user.`)
	default:
		s.confirm("No record came with the trial calls. %s", whySilent)
	}
}

// A call is a trial with one of its records.
type call struct {
	*trial
	record record
}

func (f *finding) calls(trials []trial, failed bool) (list []call) {
	for n, records := range f.own {
		for _, r := range records {
			if trials[n].failed == failed {
				list = append(list, call{&trials[n], r})
			}
		}
	}
	return list
}

func (f *finding) successes(trials []trial) []call { return f.calls(trials, false) }

// byMarker picks each trial's records by an id that came through on one of the routes.
func byMarker(run *history.Run, t *trail, trials []trial) (own [][]record, by *route, marker string) {
	own = make([][]record, len(trials))
	for i := range routes {
		for _, heard := range trials {
			for _, r := range heard.records[t] {
				for n, sent := range trials {
					if path := r.find(func(v string) bool { return sent.tool != "" && slices.Contains(auditrow.CallIDs(run, v), sent.ids[i]) }); path != "" {
						own[n], by, marker = append(own[n], r), &routes[i], cmp.Or(marker, path)
					}
				}
			}
		}
		if by != nil {
			break
		}
	}
	return own, by, marker
}

// A trait is a value at a path, such as the key id 101.
type trait struct{ path, value string }

func (r record) traits() (list []trait) {
	for _, path := range slices.Sorted(maps.Keys(r)) {
		if value := r[path]; r.says(path) && !audit.IsTime(value) {
			list = append(list, trait{path, value})
		}
	}
	return list
}

// byRecurrence picks each trial's records by a trait that comes with every call of its tool, and never without a call.
// Of those it takes the one that comes with most other calls too, and then the one that fewest records have.
// Where only some calls are logged, as behind a cache, it is enough that the trait is the owner's name.
func byRecurrence(t *trail, trials []trial, owner []string) [][]record {
	idle, calls, records, ofTool, made := map[trait]bool{}, map[trait]int{}, map[trait]int{}, map[string]map[trait]int{}, map[string]int{}
	var all []trait
	// ownersToo has the traits of the records that name the owner.
	ownersToo := map[trait]bool{}
	for _, trial := range trials {
		seen := map[trait]bool{}
		for _, r := range trial.records[t] {
			traits := r.traits()
			namesOwner := slices.ContainsFunc(traits, func(tr trait) bool {
				return slices.Contains(owner, tr.value) && whoName.MatchString(tr.path) && !keyIDName.MatchString(tr.path)
			})
			for _, tr := range traits {
				ownersToo[tr] = ownersToo[tr] || namesOwner
				if records[tr]++; records[tr] == 1 {
					all = append(all, tr)
				}
				seen[tr], idle[tr] = true, idle[tr] || trial.tool == ""
			}
		}
		if trial.tool == "" || trial.failed {
			continue
		}
		if made[trial.tool]++; ofTool[trial.tool] == nil {
			ofTool[trial.tool] = map[trait]int{}
		}
		for tr := range seen {
			calls[tr]++
			ofTool[trial.tool][tr]++
		}
	}
	namesCaller := func(tr trait) bool {
		return whoName.MatchString(tr.path) || len(tr.value) > 2 && slices.Contains(owner, tr.value)
	}
	slices.SortStableFunc(all, func(a, b trait) int {
		// A failure's record names the same caller, and has another outcome.
		return cmp.Or(calls[b]-calls[a], truth.Count(namesCaller(b))-truth.Count(namesCaller(a)), records[a]-records[b])
	})
	recurs := func(tr trait, tool string) bool {
		return !idle[tr] && (made[tool] >= repeats && ofTool[tool][tr] == made[tool] || made[tool] < repeats && calls[tr] >= repeats)
	}
	// The id of the owner's key stands for every tool. A tool that is not logged would else get whatever came while we waited.
	keyID := slices.IndexFunc(all, func(tr trait) bool {
		return keyIDName.MatchString(tr.path) && ownersToo[tr] && slices.ContainsFunc(trials, func(t trial) bool { return made[t.tool] >= repeats && recurs(tr, t.tool) })
	})
	own := make([][]record, len(trials))
	for n, trial := range trials {
		i := keyID
		if i < 0 {
			i = slices.IndexFunc(all, func(tr trait) bool { return recurs(tr, trial.tool) })
		}
		if i < 0 {
			i = slices.IndexFunc(all, func(tr trait) bool {
				return !idle[tr] && slices.Contains(owner, tr.value) && whoName.MatchString(tr.path)
			})
		}
		if i >= 0 && trial.tool != "" {
			own[n] = slices.DeleteFunc(slices.Clone(trial.records[t]), func(r record) bool { return r[all[i].path] != all[i].value })
		}
	}
	return own
}

// namesTool finds a tool's name, which a gateway may log without its prefix or spelled otherwise, as GetBucket.
func namesTool(tool string) func(string) bool {
	plain := strings.NewReplacer("-", "", "_", "")
	return func(value string) bool {
		return len(value) >= 3 && (value == tool || len(value) >= 6 && strings.HasSuffix(strings.ToLower(plain.Replace(tool)), strings.ToLower(plain.Replace(value))))
	}
}

// shallowFirst orders paths by their depth, and then by name.
func shallowFirst(a, b string) int {
	return cmp.Or(strings.Count(a, separator)-strings.Count(b, separator), strings.Compare(a, b))
}

func last(path string) string { return path[strings.LastIndex(path, separator)+1:] }

// member writes a field of a value as CEL.
func member(value, name string) string {
	if identifier.MatchString(name) {
		return value + "." + name
	}
	return value + "[" + quoted(name) + "]"
}

// expression writes a path as SQL or, for a stream, as CEL.
func (s *survey) expression(table, path string) string {
	parts := strings.Split(path, separator)
	if table == "" {
		text := "record"
		for _, part := range parts {
			text = member(text, part)
		}
		return text
	}
	column := quote(s.DSN.Dialect, parts[0])
	if len(parts) == 1 || !isPlainValue(strings.Join(parts[1:], "")) {
		return column
	}
	inner := `'$."` + strings.Join(parts[1:], `"."`) + `"'`
	// One old row whose text is no JSON must not fail the whole query.
	switch s.DSN.Dialect {
	case sqldsn.SQLite:
		return fmt.Sprintf("(CASE WHEN json_valid(%s) THEN json_extract(%[1]s, %s) END)", column, inner)
	case sqldsn.MySQL:
		return fmt.Sprintf("(CASE WHEN JSON_VALID(%s) THEN JSON_UNQUOTE(JSON_EXTRACT(%[1]s, %s)) END)", column, inner)
	}
	return fmt.Sprintf("(CASE WHEN CAST(%s AS text) LIKE '{%%' THEN CAST(%[1]s AS jsonb) #>> '{%s}' END)", column, strings.Join(parts[1:], ","))
}
