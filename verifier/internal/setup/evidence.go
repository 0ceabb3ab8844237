package setup

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// A finding is what the trials left in one trail.
type finding struct {
	*trail
	own    [][]record
	route  *route
	marker string
	score  int
}

// conclude takes the trail that says most about the calls, and reads the layout from it.
func (s *survey) conclude(run *history.Run, trails []*trail, trials []trial) {
	var best finding
	for _, t := range trails {
		f := finding{trail: t}
		f.own, f.route, f.marker = ours(run, t, trials)
		for n, records := range f.own {
			has := func(points int, holds func(record) bool) {
				if slices.ContainsFunc(records, holds) {
					f.score += points
				}
			}
			has(2, func(record) bool { return true })
			has(2, func(record) bool { return f.route != nil })
			has(3, func(r record) bool { return r.author() != "" })
			has(3, func(r record) bool { return r.find(namesTool(trials[n].tool)) != "" })
		}
		if f.score > best.score {
			best = f
		}
	}
	if best.trail == nil {
		for _, t := range trials {
			s.rows[t.tool] = 0
		}
		return
	}
	if best.table == "" && slices.ContainsFunc(slices.Concat(best.own...), func(r record) bool { return r["prefix"] != "" }) {
		s.pattern = jsonInLine
	}
	s.narrow(&best, trials)
	var sample record
	var called trial
	for n, t := range trials {
		if count, counted := s.rows[t.tool]; !counted || len(best.own[n]) < count {
			s.rows[t.tool] = len(best.own[n])
		}
		if sample == nil && len(best.own[n]) > 0 {
			sample, called = best.own[n][0], t
		}
	}
	s.route = best.route
	s.mapFields(best, sample, called)
}

// namesTool finds a tool's name, which a gateway may log without its prefix or with other separators.
func namesTool(tool string) func(string) bool {
	plain := strings.NewReplacer("-", "", "_", "")
	return func(value string) bool {
		return len(value) >= 3 && (value == tool || len(value) >= 6 && strings.HasSuffix(plain.Replace(tool), plain.Replace(value)))
	}
}

// narrow finds the condition for the one record of each call that names the caller
// and the tool, where a call leaves others too, as a general log has them.
func (s *survey) narrow(f *finding, trials []trial) {
	worth := func(r record, tool string) (points int) {
		for _, holds := range []bool{r.author() != "", r.find(namesTool(tool)) != "", slices.ContainsFunc(slices.Collect(maps.Keys(r)), func(path string) bool { return pick([]string{last(path)}, history.FieldOutcome) != "" })} {
			points *= 2
			if holds {
				points++
			}
		}
		return points
	}
	var chosen, rest []record
	for n, records := range f.own {
		if len(records) > 0 {
			top := slices.MaxFunc(records, func(a, b record) int { return worth(a, trials[n].tool) - worth(b, trials[n].tool) })
			chosen, rest = append(chosen, top), append(rest, slices.DeleteFunc(slices.Clone(records), func(r record) bool { return worth(r, trials[n].tool) == worth(top, trials[n].tool) })...)
		}
	}
	paths := slices.Collect(maps.Keys(chosen[0]))
	slices.SortFunc(paths, func(a, b string) int {
		score := func(path string) int { return map[bool]int{true: 1}[kindName.MatchString(last(path))] }
		return cmp.Or(score(b)-score(a), strings.Count(a, separator)-strings.Count(b, separator), strings.Compare(a, b))
	})
	for _, path := range paths {
		value := chosen[0][path]
		is := func(r record) bool { return r[path] == value }
		// A condition on what a rule checks would hide the wrong rows.
		if len(rest) == 0 || !kindName.MatchString(last(path)) || !plainValue.MatchString(value) || whoName.MatchString(path) || slices.ContainsFunc(rest, is) || slices.ContainsFunc(chosen, func(r record) bool { return !is(r) }) ||
			slices.ContainsFunc(trials, func(t trial) bool { return t.tool != "" && namesTool(t.tool)(value) }) {
			continue
		}
		s.where = s.expression(f.table, path) + map[bool]string{true: " == ", false: " = "}[f.table == ""] + "'" + value + "'"
		for n := range f.own {
			f.own[n] = slices.DeleteFunc(f.own[n], func(r record) bool { return !is(r) })
		}
		return
	}
}

var (
	kindName   = regexp.MustCompile(`(?i)action|event|type|kind|method|operation|logger|component|category`)
	plainValue = regexp.MustCompile(`^[\w./: -]{1,60}$`)
)

func last(path string) string { return path[strings.LastIndex(path, separator)+1:] }

// expression writes a path as SQL or, for a stream, as CEL.
func (s *survey) expression(table, path string) string {
	parts := strings.Split(path, separator)
	if table == "" {
		text := "record"
		for _, part := range parts {
			if identifier.MatchString(part) {
				text += "." + part
			} else {
				text += "[" + quoted(part) + "]"
			}
		}
		if s.pattern == "" && !s.Stream.OTLP {
			text = strings.Replace(text, "record.json", "record", 1)
		}
		return text
	}
	column := quote(s.DSN.Dialect, parts[0])
	if len(parts) == 1 || !plainValue.MatchString(strings.Join(parts[1:], "")) {
		return column
	}
	inner := `'$."` + strings.Join(parts[1:], `"."`) + `"'`
	return map[sqldsn.Dialect]string{
		sqldsn.SQLite: "json_extract(" + column + ", " + inner + ")", sqldsn.MySQL: "JSON_UNQUOTE(JSON_EXTRACT(" + column + ", " + inner + "))",
		sqldsn.Postgres: "CAST(" + column + " AS jsonb) #>> '{" + strings.Join(parts[1:], ",") + "}'",
	}[s.DSN.Dialect]
}

// mapFields takes for each field the path that holds what was sent, and goes by names only for the rest.
func (s *survey) mapFields(f finding, sample record, called trial) {
	paths, byName := map[history.Field]string{}, map[string]string{}
	names := slices.Clone(s.tables[f.table])
	for _, name := range names {
		byName[name] = name
	}
	for _, path := range slices.SortedFunc(maps.Keys(sample), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }) {
		name := strings.NewReplacer("json"+separator, "", "attributes"+separator, "", separator, "_", ".", "_").Replace(path)
		if _, taken := byName[name]; !taken && f.table == "" && name != "json" {
			names, byName[name] = append(names, name), path
		}
	}
	for field := range usualNames {
		isObject := func(name string) bool { return strings.HasPrefix(sample[byName[name]], "{") }
		paths[field] = byName[pickLoosely(slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return isObject(name) != (field == history.FieldMetadata) && sample[byName[name]] != "" || field == history.FieldMetadata && sample[byName[name]] == "" && slices.ContainsFunc(names, isObject)
		}), field)]
	}
	paths[history.FieldMarker], paths[history.FieldAction] = f.marker, cmp.Or(sample.find(namesTool(called.tool)), paths[history.FieldAction])
	if s.OwnerEmail != "" {
		paths[history.FieldEmail] = cmp.Or(sample.find(func(v string) bool { return v == s.OwnerEmail }), paths[history.FieldEmail])
	}
	if strings.Contains(sample[paths[history.FieldUserID]], "@") && sample[paths[history.FieldEmail]] == "" {
		paths[history.FieldEmail], paths[history.FieldUserID] = paths[history.FieldUserID], ""
	}
	metadata := paths[history.FieldMetadata] + separator
	if paths[history.FieldOutcome] == "" && sample[metadata+"success"] == "true" {
		paths[history.FieldOutcome] = metadata + "success"
	}
	s.seen = &history.Row{}
	for field, path := range paths {
		audit.Set(s.seen, field, sample[path], time.UTC)
	}
	if s.offset = s.seen.Time.Sub(called.at).Round(15 * time.Minute); s.offset.Abs() > 14*time.Hour {
		s.offset, paths[history.FieldTime] = 0, "" // whatever that column holds, it is not when the call was made
	}
	s.layout = &layout{columns: map[history.Field]string{}}
	if f.table != "" {
		s.layout, _ = guessLayout(s.tables, f.table, s.DSN.Dialect) // it fails only without a table
	}
	for field, path := range paths {
		alias := map[bool]string{true: "a."}[strings.Contains(s.from, " JOIN ")]
		switch inner, inMetadata := strings.CutPrefix(path, metadata); {
		case path == "" && (field != history.FieldEmail || alias == ""):
			delete(s.columns, field)
		case path == "":
		case inMetadata && plainValue.MatchString(inner) && field != history.FieldID && field != history.FieldTime && (f.table != "" || identifier.MatchString(inner)):
			s.columns[field] = "metadata." + inner
		case strings.Contains(path, separator):
			s.columns[field] = s.expression(f.table, path)
		default:
			s.columns[field] = alias + s.expression(f.table, path)
		}
	}
	s.marker, s.measured = "", true
	s.learnHabits([]history.Row{*s.seen})
}
