package journal

import (
	"fmt"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A Step is the journal as one step writes it. It belongs to one goroutine.
type Step struct {
	*Journal
	Record *history.Step
	Status history.Status
}

// Begin starts the record of the step with that id.
func (r *Journal) Begin(id int) *Step {
	return &Step{Journal: r, Record: &history.Step{ID: id, Interval: history.Interval{Start: r.Now()}}, Status: history.StatusPassed}
}

// Stopped reports whether the step has not gone as it should.
func (s *Step) Stopped() bool { return s.Status != history.StatusPassed }

// Observe records what a check of this step has shown.
func (s *Step) Observe(o history.Observation) {
	o.Step = s.Record.ID
	s.Journal.Observe(o)
}

// Incomplete keeps the run from passing, and lets the step go on.
func (s *Step) Incomplete(detail ...message.Text) {
	s.Observe(history.Observation{Rule: history.Incomplete, Detail: detail})
}

// Stop ends the scenario after this step.
func (s *Step) Stop(status history.Status) {
	if s.Status != history.StatusFailed {
		s.Status = status
	}
}

// Fail records a broken rule, and ends the scenario.
func (s *Step) Fail(rule history.Rule, call string, detail ...message.Text) {
	s.Observe(history.Observation{Rule: rule, Verdict: history.Fail, Call: call, Detail: detail})
	s.Stop(history.StatusFailed)
}

// Doubt records why the step could not be carried out, and ends the scenario.
func (s *Step) Doubt(err error) {
	if s.Status == history.StatusPassed {
		s.Incomplete(message.Sentence(err))
	}
	s.Stop(history.StatusInconclusive)
}

// Leaked notes that keys were found where they must not be.
func (s *Step) Leaked(refs []int, call string, where message.Text) {
	s.LeakedAt(s.Record.ID, refs, call, where)
}

// KeepEvidence stores what a page showed. Either may be nil.
func (s *Step) KeepEvidence(console []string, screenshot []byte) {
	if console != nil {
		s.Record.Console = s.Texts(console)
	}
	name := fmt.Sprintf("step-%d.jpg", s.Record.ID)
	if screenshot != nil && s.Attach != nil && s.Attach(name, screenshot) == nil {
		s.Record.Screenshot = name
	}
}
