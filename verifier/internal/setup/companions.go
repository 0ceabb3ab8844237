package setup

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpverify/mcpverify/internal/truth"
)

// A call may leave several records. Its main one says who called what, and how that ended. The others are of two sorts.
//
//   - An opening record, such as tool.started, names the caller too. It is part of the audit trail, and the rules must see it.
//   - A side record, such as an access log's line, lacks the caller or the tool. It must not count as the call's row,
//     or it would cover for a lost one, so the suite gets a where that leaves it out.

type role int

const (
	mainRecord role = iota
	openingRecord
	sideRecord
)

var (
	kindName    = regexp.MustCompile(`(?i)action|event|type|kind|method|operation|logger|component|category|audit`)
	plainValue  = regexp.MustCompile(`^[\pL\w./: -]+$`)
	openingWord = regexp.MustCompile(`(?i)^(start(ed)?|begin|began|begun|request(ed)?|received|attempt(ed)?|pending|开始)$`)
)

// isPlainValue reports whether a text is short, and can stand in a condition as it is.
func isPlainValue(text string) bool {
	return utf8.RuneCountInString(text) <= 60 && plainValue.MatchString(text)
}

// opening returns the field in which the record says that a call has only begun, or "".
func (r record) opening(tool string) string {
	for _, t := range r.traits() {
		if (kindName.MatchString(last(t.path)) || verdictName.MatchString(last(t.path)) || stageName.MatchString(last(t.path))) && openingWord.MatchString(lastWord.FindString(t.value)) && !strings.HasSuffix(t.value, tool) {
			return t.path
		}
	}
	return ""
}

var stageName = regexp.MustCompile(`(?i)^(stage|phase|state|msg|message)$`)

// worth is higher for the record that says more of a call.
func (r record) worth(tool string) (points int) {
	for _, holds := range []bool{r.has(whoName), r.find(namesTool(tool)) != "", r.opening(tool) == "", r.has(outcomeName)} {
		points = 2*points + truth.Count(holds)
	}
	return points
}

// form is the same for the records that one place in the system's code writes.
func (r record) form(tool string) string {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(path string) bool { return r[path] == "" || strings.Contains(path, separator) })
	return fmt.Sprint(r.worth(tool), paths)
}

// roles learns the forms of the records that come beside a better one. A call that left only such a record lacks its main one.
func (f *finding) roles(trials []trial) map[string]role {
	roles := map[string]role{}
	for n, records := range f.own {
		tool := trials[n].tool
		if len(records) < 2 {
			continue
		}
		best := slices.MaxFunc(records, func(a, b record) int { return a.worth(tool) - b.worth(tool) })
		for _, r := range records {
			switch {
			case r.worth(tool) == best.worth(tool):
			case trials[n].failed && r.opening(tool) == "": // a failure's best record may be one that only failures have
			case r.has(whoName) && (r.find(namesTool(tool)) != "" || r.opening(tool) != "" && best.find(namesTool(tool)) == ""):
				roles[r.form(tool)] = openingRecord
			default:
				roles[r.form(tool)] = sideRecord
			}
		}
	}
	return roles
}

// narrow leaves each trial its main records. It sets the opening ones aside, and finds the condition that leaves out the side ones.
func (s *survey) narrow(f *finding, trials []trial) {
	roles := f.roles(trials)
	var kept, sides []record
	for n, records := range f.own {
		for _, r := range records {
			switch roleOf := roles[r.form(trials[n].tool)]; {
			case roleOf == openingRecord:
				f.openings, kept = append(f.openings, call{&trials[n], r}), append(kept, r)
			case trials[n].failed:
			case roleOf == sideRecord:
				sides = append(sides, r)
			default:
				kept = append(kept, r)
			}
		}
	}
	isKept := func(record) bool { return true }
	for _, c := range s.conditions(f, trials, kept) {
		hidesFailure := false
		for n, records := range f.own {
			// A failure that left only a side record is not logged, which is for the run to report.
			mayBeLogged := slices.ContainsFunc(records, func(r record) bool { return roles[r.form(trials[n].tool)] != sideRecord })
			hidesFailure = hidesFailure || trials[n].failed && mayBeLogged && !slices.ContainsFunc(records, c.holds)
		}
		if sides != nil && !slices.ContainsFunc(sides, c.holds) && !hidesFailure {
			s.where, isKept = c.text, c.holds
			break
		}
	}
	isOpening := func(c call) bool { return roles[c.record.form(c.tool)] == openingRecord }
	// If successes left nothing else, their opening records have to show the layout.
	f.neverEnds = f.openings != nil && !slices.ContainsFunc(f.successes(trials), func(c call) bool { return isKept(c.record) && !isOpening(c) })
	for n := range f.own {
		f.own[n] = slices.DeleteFunc(f.own[n], func(r record) bool {
			return !isKept(r) || isOpening(call{&trials[n], r}) && (trials[n].failed || !f.neverEnds)
		})
	}
}

// A condition is a where, as the suite has it and as a function.
type condition struct {
	text  string
	holds func(record) bool
}

// conditions returns those that all the kept records meet, the best first. None
// compares a value that a rule checks, since that would hide the wrong rows.
func (s *survey) conditions(f *finding, trials []trial, kept []record) (list []condition) {
	if kept == nil {
		return nil
	}
	paths := slices.DeleteFunc(slices.Collect(maps.Keys(kept[0])), func(path string) bool {
		return slices.ContainsFunc(kept, func(r record) bool { return r[path] == "" })
	})
	slices.SortFunc(paths, shallowFirst)
	isTool := func(value string) bool {
		return slices.ContainsFunc(trials, func(t trial) bool { return t.tool != "" && namesTool(t.tool)(value) })
	}
	for _, path := range paths {
		var values []string
		for _, r := range kept {
			values = append(values, r[path])
		}
		values = slices.Compact(slices.Sorted(slices.Values(values)))
		if kindName.MatchString(last(path)) && !whoName.MatchString(path) && (len(values) == 1 || len(values) == 2 && f.openings != nil) &&
			!slices.ContainsFunc(values, func(value string) bool {
				return !isPlainValue(value) || isTool(value) || endsInSuccess.MatchString(value)
			}) {
			list = append(list, condition{s.isOneOf(f.table, path, values), func(r record) bool { return slices.Contains(values, r[path]) }})
		}
	}
	// In a general log, the field that names the caller or the tool is there only in the audit lines. An audit table has no such lines.
	for _, namesWhat := range []func(path string) bool{whoName.MatchString, func(path string) bool { return isTool(kept[0][path]) }} {
		for _, path := range paths {
			if f.table == "" && namesWhat(path) && identifier.MatchString(last(path)) {
				list = append(list, condition{"has(" + s.expression("", path) + ")", func(r record) bool { _, has := r[path]; return has }})
			}
		}
	}
	return list
}

func (s *survey) isOneOf(table, path string, values []string) string {
	field, quotedValues := s.expression(table, path), "'"+strings.Join(values, "', '")+"'"
	switch {
	case table == "" && values[0] == "true":
		return field + " in [true, 'true']"
	case table == "" && len(values) == 1:
		return field + " == " + quotedValues
	case table == "":
		return field + " in [" + quotedValues + "]"
	case len(values) == 1:
		return field + " = " + quotedValues
	}
	return field + " IN (" + quotedValues + ")"
}
