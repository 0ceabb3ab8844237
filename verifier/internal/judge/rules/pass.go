package rules

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// A Pass is one rule's look at a history.
type Pass struct {
	*view.View
	rule   *Rule
	report *Report
}

// A Report is what the rules have examined and found. Nothing in it has been waived or chosen yet.
type Report struct {
	Faults []*Fault
	// Examined counts, by step and rule, the things that were looked at.
	Examined map[int]map[history.Rule]int
	// ExaminedBy has, for each call, a bit for each rule that looked at it.
	ExaminedBy []uint64
	// Assumptions are what a rule took on trust.
	Assumptions []history.Remark
	// Needed has the calls that a rule would judge otherwise beside other calls, and Learned what it holds all calls against.
	// A large load is judged in parts, and those must be in each.
	Needed  map[*match.Work]bool
	Learned map[string]bool
}

// A Fault is one breach of a rule, or one doubt about it.
type Fault struct {
	Rule    *Rule
	Verdict history.Verdict
	// Work and Row are what it is about, and may be nil. Step defaults to the work's, and Count to 1.
	Work        *match.Work
	Row         *match.Row
	Step, Count int
	// Aspect tells it from other ways of breaking the rule. A finding of another aspect is a new one.
	Aspect string
	// Describe is called only for faults that are shown or might be waived, since a broken system has as many as it has rows.
	Describe func() history.Witness
	// Parts, if set, are separate faults, of which a waiver may cover some. Their lines come after
	// the first Lead lines of the witness.
	Parts []Part
	Lead  int
	// Due is how many rows the call should have left, if that is not what its step would say.
	Due int
	// GivesWayTo, if set, reports whether another fault of the same call or row says it better.
	GivesWayTo func(other *Fault) bool
	// Echo is set if it says nothing new in a step whose rows are known to be wrong.
	Echo bool
	// Chance is set for a doubt that a coincidence would explain, and that goes away if the call is made again without it.
	Chance bool
}

// A Part is one line of a fault.
type Part struct {
	Aspect, Tool string
	Line         message.Text
}

// toSurerOnes is the GivesWayTo of a fault that was found by comparing calls. That takes the call to have the right rows.
func toSurerOnes(other *Fault) bool {
	return other.Rule.Unsettles && (other.Row != nil || other.GivesWayTo == nil)
}

// Apply has every rule look at the history, but for those that come last.
func Apply(v *view.View) *Report {
	report := &Report{
		Examined: map[int]map[history.Rule]int{}, ExaminedBy: make([]uint64, len(v.Calls)), Needed: map[*match.Work]bool{}, Learned: map[string]bool{},
	}
	if v.Audit != nil {
		checkRows(v, report)
	}
	takeObservations(v, report)
	for _, r := range All {
		if r.Run != nil && (v.Audit != nil || !r.ReadsRows) {
			r.Run(&Pass{v, r, report})
		}
	}
	return report
}

// ApplyLast adds what the remaining rules find, and returns that.
func (r *Report) ApplyLast(v *view.View, o Outcome) []*Fault {
	before := len(r.Faults)
	for _, rule := range All {
		if rule.Last != nil && (v.Audit != nil || !rule.ReadsRows) {
			rule.Last(&Pass{v, rule, r}, o)
		}
	}
	return r.Faults[before:]
}

// Count adds to the things that a rule has examined at a step.
func (r *Report) Count(step int, rule history.Rule, n int) {
	if r.Examined[step] == nil {
		r.Examined[step] = map[history.Rule]int{}
	}
	r.Examined[step][rule] += n
}

// under returns the pass of another rule, for a check that shows two.
func (p *Pass) under(name history.Rule) *Pass { return &Pass{p.View, Named(name), p.report} }

// Examined notes that the rule has looked at work.
func (p *Pass) Examined(w *match.Work) {
	if p.report.Count(w.Step, p.rule.Name, 1); w.Call != nil {
		p.compared(w)
	}
}

// compared notes a call that a finding's pattern may be held against, and does not count it as evidence that the rule is kept.
func (p *Pass) compared(w *match.Work) { p.report.ExaminedBy[w.Index] |= 1 << p.rule.Index }

// ExaminedAt notes that the rule has looked at things other than calls.
func (p *Pass) ExaminedAt(step, n int) { p.report.Count(step, p.rule.Name, n) }

// Report adds a fault.
func (p *Pass) Report(f Fault) {
	if f.Rule, f.Count = p.rule, max(1, f.Count); f.Work != nil {
		f.Step = cmp.Or(f.Step, f.Work.Step)
	}
	f.Echo = f.Echo || f.Verdict != history.Fail && p.rule.Echoes
	p.report.Faults = append(p.report.Faults, &f)
}

// Fail reports work that breaks the rule.
func (p *Pass) Fail(w *match.Work, describe func() history.Witness) {
	p.Report(Fault{Verdict: history.Fail, Work: w, Describe: describe})
}

// Doubt reports work that may break the rule.
func (p *Pass) Doubt(w *match.Work, describe func() history.Witness) {
	p.Report(Fault{Work: w, Describe: describe})
}

// Incomplete says why something could not be checked.
func (p *Pass) Incomplete(step int, line message.Text) {
	p.report.Faults = append(p.report.Faults, Incomplete(step, line))
}

// Incomplete is the fault that says why something could not be checked.
func Incomplete(step int, line message.Text) *Fault {
	return &Fault{Rule: incomplete, Step: step, Count: 1, Aspect: line.ID, Describe: saying(line)}
}

// Assume notes something that the rule has taken on trust.
func (p *Pass) Assume(code, text string) {
	if remark := (history.Remark{Code: code, Text: text}); !slices.Contains(p.report.Assumptions, remark) {
		p.report.Assumptions = append(p.report.Assumptions, remark)
	}
}

// takeObservations takes over the judgements that were made while driving.
func takeObservations(v *view.View, report *Report) {
	for _, o := range v.History.Observations {
		if o.Verdict == history.Pass {
			report.Count(o.Step, o.Rule, o.Count)
			continue
		}
		if o.Rule == history.SecretLeak && o.Key != 0 && !isSecret(v, o.Key) {
			continue
		}
		f := Fault{Verdict: o.Verdict, Work: v.Call(o.Call), Step: o.Step, Count: o.Count, Aspect: o.Aspect}
		if len(o.Detail) > 0 {
			f.Aspect = cmp.Or(f.Aspect, aspectOf(v, o))
		}
		if o.Rule == history.WrongValue && o.Row != nil {
			// A condition on a field that is missing says nothing more.
			f.GivesWayTo = func(other *Fault) bool {
				return other.Row != nil && other.Row.Ref == o.Row.Ref && other.Verdict == history.Fail
			}
		}
		f.Describe = func() history.Witness { return observed(v, o) }
		(&Pass{v, Named(o.Rule), report}).Report(f)
	}
}

// aspectOf goes by the kind of an observation's first message. That of a leak starts with the place, and a leak in a new place is a new fault.
func aspectOf(v *view.View, o *history.Observation) string {
	said := o.Detail[0]
	switch {
	case o.Rule != history.SecretLeak || len(said.Args) == 0:
		return said.ID
	case v.Step(o.Step).Verb == "scan":
		return said.Args[0].String()
	}
	return said.ID + said.Args[0].ID // without the place's details, such as a row's id, which differ from run to run
}

func observed(v *view.View, o *history.Observation) history.Witness {
	w := history.Witness{Messages: o.Detail}
	if call := v.Call(o.Call); call != nil {
		w.Call = call.Call
	}
	if i := slices.IndexFunc(v.History.Steps, func(s *history.Step) bool { return s.ID == o.Step && s.Reply != "" }); i >= 0 {
		w.Messages = append(slices.Clip(w.Messages), message.New("The action answered: %s", printable.Cap(v.History.Steps[i].Reply, 400)))
	}
	if o.Row != nil {
		w.Rows = []*history.Row{o.Row}
	}
	return w
}
