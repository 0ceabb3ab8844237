package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// explored builds the two matrices, and holds the second against the lock file.
func (j *judge) explored() (lines []history.Explored) {
	for _, step := range j.h.Steps {
		if step.Survey == nil {
			continue
		}
		for _, target := range step.Survey.Targets {
			if !slices.ContainsFunc(lines, func(l history.Explored) bool { return l.Name == target.Name }) {
				lines = append(lines, history.Explored{Target: target})
			}
		}
	}
	if lines == nil {
		return nil
	}
	writers := map[*history.Call]*match.Writer{}
	for _, w := range j.Calls {
		writers[w.Call] = w
	}
	for i := range lines {
		for _, call := range j.h.Calls {
			if call.Situation != "" && call.Tool == lines[i].Name {
				j.enter(&lines[i], call, writers[call])
			}
		}
		if slices.Contains(slices.Collect(maps.Values(lines[i].Access)), history.Allowed) {
			lines[i].LastError = ""
		}
	}
	return lines
}

func (j *judge) enter(line *history.Explored, call *history.Call, w *match.Writer) {
	if line.Situations == nil {
		line.Skipped, line.Situations, line.Access = "", map[history.Situation]history.Status{}, map[string]history.Access{}
	}
	status := history.StatusNotRun // it was called, and no row was asked of it
	switch {
	case j.faulty[w] || j.observed[call.ID]:
		status = history.StatusFailed
	case w != nil && !w.Settled, call.Outcome == history.OutcomeUnknown && !call.Excused:
		status = history.StatusInconclusive
	case w != nil && (call.Rows.Min > 0 || call.Situation == history.Outage):
		status = history.StatusPassed
	}
	order := []history.Status{"", history.StatusNotRun, history.StatusPassed, history.StatusInconclusive, history.StatusFailed}
	if slices.Index(order, status) > slices.Index(order, line.Situations[call.Situation]) {
		line.Situations[call.Situation] = status
	}
	identity := j.key(call.Key).Identity
	if call.Situation != history.Plain || line.Access[identity] == history.Allowed {
		return
	}
	if call.Outcome != history.OutcomeOK {
		if !call.Denied || line.LastError == "" {
			line.LastError = printable.Cap(call.Text, 300)
		}
		if call.Denied || line.Access[identity] == "" {
			line.Access[identity] = map[bool]history.Access{true: history.Denied, false: history.Unclear}[call.Denied]
		}
		return
	}
	line.Access[identity] = history.Allowed
	if j.h.Run.Access == nil {
		return
	}
	if j.tally(call.Step)[history.ToolDrift]++; !slices.Contains(j.h.Run.Access[identity], call.Tool) {
		j.fail(history.ToolDrift, call.Step, func() history.Witness {
			return witness(call, nil, fmt.Sprintf("%s can call %s, which the lock file does not approve.", identity, call.Tool))
		})
	}
}

// An argument is a text or a number that a call gave. The name has no list index.
type argument struct{ name, value string }

func argumentsOf(call *history.Call) (list []argument) {
	leaves(gjson.Parse(call.Args), "", func(path string, value gjson.Result) {
		if (value.Type == gjson.String || value.Type == gjson.Number) && value.String() != "" {
			list = append(list, argument{strings.TrimRight(path, ".0123456789"), value.String()})
		}
	})
	return list
}

// resources finds a call whose rows name another object than it did. Many logs use ids that no caller sees,
// so a failure takes an id which another call gave in the same argument. Short of that, it is in
// doubt where other rows show that the argument is what the log holds.
func (j *judge) resources() {
	if !j.audit.Has(history.FieldResourceID) {
		return
	}
	// logged has the arguments that rows were seen to hold, by tool and, under "", for any.
	given, logged := map[argument]bool{}, map[[2]string]bool{}
	var unproven []*match.Writer
	for _, w := range j.Calls {
		right := false
		for _, a := range argumentsOf(w.Call) {
			if given[a] = true; slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return strings.EqualFold(r.ResourceID, a.value) }) {
				right, logged[[2]string{w.Call.Tool, a.name}], logged[[2]string{"", a.name}] = true, true, true
			}
		}
		switch {
		case w.Call.Outcome != history.OutcomeOK || j.byTotals(w):
		case j.faulty[w] && !j.audit.Has(history.FieldMarker):
			// A row that breaks a rule is only the nearest miss, and may be another call's.
		case right:
			j.tally(w.Step)[history.WrongResource]++
		default:
			unproven = append(unproven, w)
		}
	}
	for _, w := range unproven {
		var wrong *match.Row
		named, verdict := "", history.Inconclusive
		for _, a := range argumentsOf(w.Call) {
			for _, r := range w.Rows {
				// An id in the result is that of something which the call made or found.
				unusual := logged[[2]string{w.Call.Tool, a.name}] || r.ResourceID != "" && logged[[2]string{"", a.name}]
				if given[argument{a.name, r.ResourceID}] {
					wrong, named, verdict = r, a.value, history.Fail
				} else if wrong == nil && unusual && w.Call.Situation != history.Awkward && w.Call.Situation != history.UnknownID && w.Call.Situation != history.Invalid &&
					(r.ResourceID == "" || !j.resultHolds(w.Call, r.ResourceID)) {
					wrong, named = r, a.value
				}
			}
		}
		if wrong != nil {
			j.faulty[w] = true
			j.report(history.WrongResource, verdict, w.Step, 1, func() history.Witness {
				detail := []string{fmt.Sprintf("%s named the object %s.", w.Call.Tool, auditrow.Quote(named)), fmt.Sprintf("%s names %s.", auditrow.Name(j.audit, wrong.Row), auditrow.Quote(wrong.ResourceID))}
				if verdict != history.Fail {
					detail = append(detail, "Other rows hold that argument as it was given. If this is another name of the same object, leave resource_id unmapped.")
				}
				return witness(w.Call, []*history.Row{wrong.Row}, detail...)
			})
		}
	}
}

func (j *judge) resultHolds(call *history.Call, text string) bool {
	return strings.Contains(call.Text, text) || slices.ContainsFunc(j.h.Sightings, func(s *history.Sighting) bool { return s.Call == call.ID && s.Text == text })
}
