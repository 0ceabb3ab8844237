package judge

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
)

// The self-test answers a signer's question: if the trail had been wrong, would this run have noticed?
// It plants one fault at a time in a copy of the history, and judges the copy. It is seeded and touches no system.

const (
	// effort bounds its work, in calls and rows judged. It is no time limit, so that a stored run gives the same figures again.
	effort = 120_000
	// mostSliced is how many calls of a large run a copy holds.
	mostSliced = 1500
)

// A trial is a fault at its place.
type trial struct {
	rules.Plant
	test     *rules.SelfTest
	strength *history.Strength
	// turn is its number among the trials of its plant.
	turn int
	work *match.Work
	at   *match.Row
}

// selfTested returns the rules that have a self-test, those that a sign-off rests on first.
func selfTested() []*rules.Rule {
	tested := slices.DeleteFunc(slices.Clone(rules.All), func(r *rules.Rule) bool { return r.SelfTest == nil })
	required := slices.DeleteFunc(slices.Clone(tested), func(r *rules.Rule) bool { return !r.SelfTest.Required })
	return append(required, slices.DeleteFunc(tested, func(r *rules.Rule) bool { return r.SelfTest.Required })...)
}

func (j *judge) selfTest(r *history.Result) []history.Strength {
	if j.Audit == nil || len(j.Calls) == 0 && j.HasStep("sweep") {
		return nil // the history does not hold a sweep's rows
	}
	tested, places := selfTested(), j.places()
	strengths := make([]history.Strength, len(tested))
	var trials []trial
	for i, rule := range tested {
		if strengths[i] = j.beforeTrials(rule, r); strengths[i].Level == "" {
			trials = append(trials, j.trials(rule, &strengths[i], places)...)
		}
	}
	// The plants take turns, so that each gets its share of the effort.
	slices.SortStableFunc(trials, func(a, b trial) int { return a.turn - b.turn })
	slicer, spent := &slicer{judge: j, slices: map[string]*slice{}}, 0
	for _, t := range trials {
		if spent <= effort || t.strength.Planted < len(t.test.Plants) {
			part := slicer.sliceFor(t)
			spent += len(part.Calls) + len(part.Rows)
			j.try(t, part)
		}
	}
	for i, rule := range tested {
		if strengths[i].Level == "" {
			j.level(&strengths[i], rule.SelfTest)
			// A waiver does not make up for what the rest of the run has not shown.
			if s := &strengths[i]; s.Level != history.NotShown && slices.ContainsFunc(r.Waived, isAgainst(rule)) {
				s.Level, s.Advice = history.Doubted, ""
			}
		}
	}
	return strengths
}

// beforeTrials returns a promise's strength. Its level is set if no fault need be planted to know it.
func (j *judge) beforeTrials(rule *rules.Rule, r *history.Result) history.Strength {
	test := rule.SelfTest
	s := history.Strength{Rule: rule.Name, Promise: test.Promise, Advice: test.Nothing}
	succeeded := func(w *match.Work) bool { return w.Ending == outcome.Succeeded && !w.Nameless }
	switch {
	case test.Needs != nil && !slices.ContainsFunc(test.Needs, j.Audit.Has):
		s.Level, s.Advice = history.NotShown, test.Lacking
	case j.History.End.IsZero() || slices.ContainsFunc(j.History.Steps, func(s *history.Step) bool { return s.Stopped }) ||
		slices.ContainsFunc(r.Findings, func(f history.Finding) bool { return f.Rule == history.Incomplete }):
		s.Advice = message.Fixed("the run did not get that far")
	case rule.Name != history.RevokedKeyAccepted && slices.ContainsFunc(j.Calls, succeeded) && !slices.ContainsFunc(j.Calls, func(w *match.Work) bool { return succeeded(w) && j.isSound(w) }):
		s.Advice = message.Fixed("mend the findings first, since no call that succeeded is free of them")
	}
	if test.Advise != nil {
		test.Advise(j.View, &s)
	}
	for _, f := range r.Findings {
		if !isAgainst(rule)(f) || s.Level == history.Broken {
			continue
		}
		if s.Level, s.Advice = history.Doubted, ""; f.Verdict == history.Fail {
			s.Level = history.Broken
		}
	}
	return s
}

// isAgainst returns whether a finding is against a rule's promise. That of revocation has two rules.
func isAgainst(rule *rules.Rule) func(history.Finding) bool {
	return func(f history.Finding) bool {
		return f.Rule == rule.Name || f.Rule == history.WrongRefusal && rule.Name == history.RevokedKeyAccepted
	}
}

// isSound reports whether a fault can be planted in a call's rows. One whose rows have a wrong time still has the right rows.
func (j *judge) isSound(w *match.Work) bool {
	return w.Settled && (!j.isFaulty(w) || !slices.ContainsFunc(rules.All, func(r *rules.Rule) bool { return (r.Unsettles || r.Echoes) && j.breaks(w, r) }))
}

func (j *judge) try(t trial, part *slice) {
	s := t.strength
	if s.Planted++; part.notices(j, t) {
		if s.Noticed++; t.at != nil && !slices.Contains(s.Kinds, kindOf(t.work)) {
			s.Kinds = append(s.Kinds, kindOf(t.work))
		}
		return
	}
	if s.Missed == nil {
		s.Advice = j.adviceFor(part, t)
	}
	if !slices.Contains(s.Missed, t.work.Call.Tool) {
		s.Missed = append(s.Missed, t.work.Call.Tool)
	}
}

func (j *judge) level(s *history.Strength, test *rules.SelfTest) {
	switch {
	case s.Noticed == 0:
		s.Level = history.NotShown
	case s.Noticed < s.Planted:
		s.Level = history.PartlyShown
	default:
		s.Level, s.Advice = history.Shown, ""
	}
	slices.SortFunc(s.Kinds, func(a, b string) int { return slices.Index(kinds, a) - slices.Index(kinds, b) })
	if test.Contrast == nil {
		return
	}
	// Where nothing could be planted, the advice for that comes first.
	c := test.Contrast(j.View)
	if c.Level == history.NotShown && (s.Noticed > 0 || s.Advice == test.Nothing && test.Plants[0].Row == nil) || c.Level == history.PartlyShown && s.Level == history.Shown {
		s.Level, s.Missed, s.Advice = c.Level, c.Missed, c.Advice
	}
}

// kinds are those of calls. A promise may well be kept for one and broken for another.
var kinds = []string{
	message.Fixed("successes"), message.Fixed("reads"), message.Fixed("writes"), message.Fixed("failures"), message.Fixed("denials"), message.Fixed("calls at once"),
}

func kindOf(w *match.Work) string {
	switch {
	case w.Call.Concurrent:
		return kinds[5]
	case w.Ending == outcome.Denied:
		return kinds[4]
	case w.Ending != outcome.Succeeded:
		return kinds[3]
	case w.Call.Intent != "":
		return kinds[2]
	case w.Call.Explored():
		return kinds[1]
	}
	return kinds[0] // nothing says whether a scripted call writes
}

// places returns the calls at which faults may be planted, in a seeded order.
func (j *judge) places() []*match.Work {
	calls := slices.Clone(j.Calls)
	if !j.ByMarker() && len(calls) > mostSliced {
		// A revocation's probes are judged apart from the rest, and so may lie anywhere.
		calls = append(calls[:mostSliced/2], slices.DeleteFunc(calls[mostSliced/2:], func(w *match.Work) bool { return w.Grace == 0 })...)
	}
	rand.New(rand.NewPCG(uint64(len(j.Calls)), uint64(len(j.Rows)))).Shuffle(len(calls), func(a, b int) { calls[a], calls[b] = calls[b], calls[a] })
	// A call that only shows that a key works, and may leave any number of rows, is not there to test its tool.
	onlyTriesKey := func(w *match.Work) bool {
		return w.Call.Probe == history.ProbeWarm && w.Should.Open && !w.Call.Explored()
	}
	return slices.DeleteFunc(calls[:min(len(calls), 20_000)], func(w *match.Work) bool { return !w.Settled || onlyTriesKey(w) })
}

// trials picks a place for each of a rule's plants on each tool, and on each kind of call.
func (j *judge) trials(rule *rules.Rule, s *history.Strength, places []*match.Work) (trials []trial) {
	for _, plant := range rule.SelfTest.Plants {
		// By window, whether a wrong count shows depends on the calls around, so each call is tried as far as the effort goes.
		everywhere := !j.ByMarker() && (rule.Name == history.MissingRow || rule.Name == history.ExtraRow)
		ofTool, ofKind := map[string]int{}, map[string]bool{}
		for _, w := range places {
			t := trial{Plant: plant, test: rule.SelfTest, strength: s, work: w}
			if own := j.OwnRows(w); plant.Row != nil && len(own) > 0 && j.isSound(w) {
				t.at = own[w.Index%len(own)]
			}
			earlier, kind := ofTool[w.Call.Tool], kindOf(w)
			if (earlier == 0 && (!plant.Throughout || len(ofTool) == 0) || everywhere || !ofKind[kind]) && (t.at != nil || plant.Row == nil) && plant.Suits(j.View, w, t.at) {
				if t.turn = earlier*len(places) + len(ofTool); !ofKind[kind] {
					t.turn = 0
				}
				trials, ofTool[w.Call.Tool], ofKind[kind] = append(trials, t), earlier+1, true
			}
		}
	}
	return trials
}

// adviceFor finds a change with which a fault that went unnoticed would not have, by judging it as if the change had been made.
func (j *judge) adviceFor(part *slice, t trial) string {
	if t.at != nil && !j.Audit.Has(history.FieldMarker) && newSlice(j.withMarkers(part.History)).notices(j, t) {
		return message.Fixed("have the trail log a request id, and map audit.columns.marker")
	}
	if len(j.History.Run.Waivers) > 0 {
		h := *part.History
		if h.Run.Waivers = nil; newSlice(&h).notices(j, t) {
			return message.Fixed("narrow the waiver")
		}
	}
	if t.work.Call.Explored() && t.test.Missed == "" {
		return message.Fixed("give that tool's exact number of rows in audit.rows, or lock its rows")
	}
	return cmp.Or(t.test.Missed, message.Fixed("give that tool's call step its exact number of rows"))
}

// withMarkers returns a history as it would be if each row held its call's id.
func (j *judge) withMarkers(of *history.History) *history.History {
	h, audit, ids := *of, *of.Run.Audit, map[int]string{}
	audit.Mapped = append(slices.Clip(audit.Mapped), history.FieldMarker)
	for _, r := range j.Rows {
		if r.Work != nil && r.Work.Call != nil {
			ids[r.Ref] = r.Work.Call.ID
		}
	}
	h.Run.Audit, h.Rows = &audit, nil
	for _, row := range of.Rows {
		marked := *row
		marked.Marker = ids[row.Ref]
		h.Rows = append(h.Rows, &marked)
	}
	return &h
}

// isUnshown reports whether the self-test found that a fault against the rule would have gone unnoticed.
func isUnshown(r *history.Result, rule history.Rule) bool {
	return slices.ContainsFunc(r.Strengths, func(s history.Strength) bool { return s.Rule == rule && s.Level == history.NotShown })
}
