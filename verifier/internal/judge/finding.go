package judge

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// mostWitnesses is how many occurrences of one finding are shown, and mostLines how many parts of one.
const mostWitnesses, mostLines = 3, 40

// A group is what makes faults one finding.
type group struct {
	rule    history.Rule
	verdict history.Verdict
	step    int
	waiver  string
}

// A finding has its faults. Its witnesses and patterns are filled in last.
type finding struct {
	history.Finding
	faults []*fault
}

func (f *finding) group() group { return group{f.Rule, f.Verdict, f.StepID, f.Waiver} }

// add groups faults into findings.
func (j *judge) add(faults ...*fault) {
	known := map[group]*finding{}
	for _, f := range slices.Concat(j.findings, j.waived) {
		known[f.group()] = f
	}
	for _, one := range faults {
		step := j.Step(one.Step)
		g := group{one.Rule.Name, one.Verdict, step.ID, one.waiver}
		f := known[g]
		if f == nil {
			f = &finding{Finding: history.Finding{Rule: g.rule, Verdict: g.verdict, Promise: one.Rule.Promise, Waiver: g.waiver, StepID: step.ID, Step: step.Name, Place: step.Place}}
			if step.Scenario != view.NoScenario {
				f.Scenario = j.History.Run.Scenarios[step.Scenario].Name
			}
			if known[g] = f; g.waiver != "" {
				j.waived = append(j.waived, f)
			} else {
				j.findings = append(j.findings, f)
			}
		}
		f.Count, f.faults, j.faults = f.Count+one.Count, append(f.faults, one), append(j.faults, one)
		if one.Work != nil && one.Rule.Index >= 0 {
			j.broke[one.Work] |= 1 << one.Rule.Index
		}
		if one.Row != nil && one.waiver == "" && one.Verdict == history.Fail {
			j.faultyRows[one.Row.Ref] = true
		}
	}
}

// casesOf returns the traits of a fault, or of each of its parts.
func (j *judge) casesOf(f *rules.Fault, parts []rules.Part) (cases []history.Case) {
	var c history.Case
	if f.Work != nil {
		c = f.Rule.Traits(j.CaseOf(f.Work))
	}
	for _, part := range parts {
		c.Aspect, c.Tool = part.Aspect, cmp.Or(part.Tool, c.Tool)
		cases = append(cases, c)
	}
	if c.Aspect = f.Aspect; parts == nil {
		cases = append(cases, c)
	}
	return cases
}

// describe returns a finding as reports show it.
func (j *judge) describe(f *finding) history.Finding {
	f.Witnesses = nil
	j.findPatterns(f)
	// Each pattern, and then each aspect, gets a witness before any gets a second.
	var candidates []*fault
	for _, one := range f.faults {
		if len(candidates) < mostWitnesses && !slices.ContainsFunc(candidates, func(other *fault) bool { return other.Aspect == one.Aspect }) {
			candidates = append(candidates, one)
		}
	}
	candidates = append(candidates, f.faults[:min(len(f.faults), 100)]...)
	for _, p := range slices.Backward(f.Patterns) {
		if i := slices.IndexFunc(f.faults, func(one *fault) bool { return j.casesOf(one.Fault, one.parts)[0].Has(p.Traits) }); i >= 0 {
			candidates = slices.Concat(f.faults[i:i+1], candidates)
		}
	}
	for _, one := range candidates {
		if len(f.Witnesses) == mostWitnesses {
			break
		}
		w := j.witness(one)
		if !slices.ContainsFunc(f.Witnesses, func(other history.Witness) bool { return slices.Equal(other.Detail, w.Detail) }) {
			f.Witnesses = append(f.Witnesses, w)
		}
	}
	return f.Finding
}

// linesOf returns what a fault says, with some of its parts.
func linesOf(w history.Witness, f *rules.Fault, parts []rules.Part) []message.Text {
	lines := slices.Clone(w.Messages[:f.Lead])
	for _, part := range parts[:min(len(parts), mostLines)] {
		lines = append(lines, part.Line)
	}
	if len(parts) > mostLines {
		lines = append(lines, message.New("There are %d more.", len(parts)-mostLines))
	}
	return append(lines, w.Messages[f.Lead:]...)
}

func (j *judge) witness(f *fault) history.Witness {
	w := f.Describe()
	w.Case, w.Messages = j.casesOf(f.Fault, f.parts)[0], linesOf(w, f.Fault, f.parts)
	add := func(line message.Text) { w.Messages = append(w.Messages, line) }
	if lapsed := lapsedWaiver(&j.History.Run, f.Rule.Name, w.Case, w.Messages); f.waiver == "" && !lapsed.IsZero() {
		add(message.New("A waiver covered this until %s.", lapsed.Add(-time.Second).Format(time.DateOnly)))
	}
	if w.Call == nil {
		w.Tool = w.Case.Tool
	} else {
		w.Caller = j.Key(w.Call.Key).Identity
	}
	// A row may have been changed by any later call, so its own would not show that again.
	if w.Call != nil && w.Call.Repeat != "" && f.Rule.Name != history.RowChanged {
		add(message.New("To repeat it: %s", "- "+stepToRepeat(w.Call, f.Due)))
		if id := j.DeletedObjectIn(w.Call); id != "" {
			add(message.New("The run has deleted the object %s. Put the id of a test object in its place.", auditrow.Quote(id)))
		}
		// A write may find its work done, and then fails or changes nothing. That is no repeat.
		unlike := j.repeatsOf(w.Call, func(again *match.Work) bool {
			return !j.breaks(again, f.Rule) && (again.Call.Outcome != w.Call.Outcome && w.Call.Intent != "" || j.ChangedNothing(again.Call) && !j.ChangedNothing(w.Call))
		})
		if r := j.repeatsOf(w.Call, func(again *match.Work) bool { return j.breaks(again, f.Rule) }); r.made > unlike.showed {
			add(message.New("%s was repeated %d times, and the same showed in %d.", w.Call.Tool, r.made-unlike.showed, r.showed))
		}
	}
	w.Detail = message.Strings(w.Messages)
	return w
}

// openRows is the end of a step, alone or in a load, that takes any number of rows from some number up.
var openRows = regexp.MustCompile(`rows: "\d+\+"([}\]]+)$`)

// stepToRepeat is the step that shows a finding again. Explore writes `rows: "1+"`, since it does not know
// a tool's rows beforehand. That would let a duplicate or a lost second row pass, so those get the number that is due.
func stepToRepeat(call *history.Call, due int) string {
	if due > 0 {
		return openRows.ReplaceAllString(call.Repeat, fmt.Sprintf("rows: %d${1}", due))
	}
	return call.Repeat
}
