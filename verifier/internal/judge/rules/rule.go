// Package rules has what a system under test must keep to. Each rule is a value in a file of its own, with its
// promise, its check and the faults that the self-test plants for it. A check reads a view of the matched history,
// and reports what it examined and what it found. It knows nothing of what other rules find.
//
// No rule goes by the meaning of a name. It goes by what the suite declares, by what the run sent, and by comparing calls.
package rules

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// A Rule is a promise that the system has to keep, with the check of it.
type Rule struct {
	Name    history.Rule
	Promise string
	// Needs says, in Markdown, what a suite must have for it to be checked.
	Needs string
	// Controls are those of NIST SP 800-53, OWASP ASVS 5.0 and the OWASP MCP Top 10 that it gives evidence for.
	Controls []string
	// Order is its place in reports.
	Order int

	// Columns are those of which it needs one. ReadsRows is set if it needs an audit section.
	Columns   []history.Field
	ReadsRows bool
	// Skipped, if set, may say why it examined nothing.
	Skipped func(*view.View) history.Remark

	// Row checks one row, in a run, a load, a recording or a sweep. Run checks whatever takes more than one row.
	// A rule with no check is checked while the suite runs, because it needs raw frames or unmasked values.
	Row func(Logged) Result
	Run func(*Pass)
	// Last checks the run as a whole, once the findings of all other rules are known.
	Last func(*Pass, Outcome)

	// Supersedes names the rules whose faults of the same call say the same mistake less well, and are then not reported.
	Supersedes []history.Rule
	// Unsettles is set if a call that breaks it may have got the wrong rows, or too few.
	// Echoes is set if a doubt under it says nothing new in a step where that has happened.
	Unsettles, Echoes bool
	// RestsOnMatching is set if it holds a row against the very call that left it, and not only against that call's key.
	// If another job uses the same key, a fault of such a rule shows nothing.
	RestsOnMatching bool
	// AboutEnding is set if it is broken by how a call ends, which therefore cannot be what its faulty calls have in common.
	AboutEnding bool
	// Broken and Kept, if set, word a finding's summary: "%s leave no row", and "All other calls were logged."
	Broken, Kept string

	SelfTest *SelfTest

	// Index is its place among the rules.
	Index int
}

// An Outcome is what the other rules have made of a run.
type Outcome struct {
	Findings int
	Coverage []history.ToolCoverage
}

// All has the rules in the order of reports.
var All []*Rule

// register adds a rule. It returns something so that a rule's file can call it in a var declaration.
func register(r Rule) struct{} { //nolint:unparam // see above
	All = append(All, &r)
	slices.SortFunc(All, func(a, b *Rule) int { return a.Order - b.Order })
	for i, known := range All {
		known.Index = i
	}
	return struct{}{}
}

// incomplete stands for a rule in the findings that say why something could not be checked.
var incomplete = &Rule{Name: history.Incomplete, Promise: history.IncompletePromise, Index: -1}

// Named returns a rule. A name that no rule has, which a stored run may hold, gives one that checks nothing.
func Named(name history.Rule) *Rule {
	if i := slices.IndexFunc(All, func(r *Rule) bool { return r.Name == name }); i >= 0 {
		return All[i]
	}
	if name == history.Incomplete {
		return incomplete
	}
	return &Rule{Name: name, Promise: history.IncompletePromise, Index: -1}
}

// IsMapped reports whether the suite maps a column that the rule needs.
func (r *Rule) IsMapped(audit *history.Audit) bool {
	return r.Columns == nil || audit != nil && slices.ContainsFunc(r.Columns, audit.Has)
}

// Traits returns those of a call's traits that can set the rule's faulty calls apart.
func (r *Rule) Traits(c history.Case) history.Case {
	if r.AboutEnding {
		c.Ending, c.Code = "", 0
	}
	return c
}

// WhyNot says why the rule examined nothing.
func (r *Rule) WhyNot(v *view.View) (why history.Remark) {
	switch {
	case r.ReadsRows && v.Audit == nil:
		return history.Remark{Code: "no-audit", Text: message.Fixed("the suite has no audit section")}
	case !r.IsMapped(v.Audit):
		return unmapped
	case r.Skipped != nil:
		why = r.Skipped(v)
	}
	return cmp.Or(why, history.Remark{Code: "nothing", Text: message.Fixed("it had nothing to examine")})
}

var unmapped = history.Remark{Code: "unmapped", Text: message.Fixed("its column is not mapped")}

// The controls that several rules share.
var (
	generation = []string{"AU-12", "MCP08"}
	content    = []string{"AU-3", "ASVS 16.2.1", "MCP08"}
	access     = []string{"MCP07"}
)

// unlessAsked is the Skipped of a rule that the suite has to ask for.
func unlessAsked(asked func(*history.Run) bool) func(*view.View) history.Remark {
	return func(v *view.View) history.Remark {
		if asked(&v.History.Run) {
			return history.Remark{}
		}
		return history.Remark{Code: "not-asked", Text: message.Fixed("the suite does not ask for it")}
	}
}
