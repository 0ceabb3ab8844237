package judge

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// A pattern fits no right call, so one cause may split into many. Say that a cache answers repeated reads, and logs nothing.
// The first read of each object is right, and so only a few situations make patterns, by chance. What the faulty calls
// have in common says more: "calls of get_hive that repeat an earlier one: 121 of 130".
//
// We take the shortest description. Its length is in bits: a few for each thing that it says, and
// those that it then takes to point out the faulty calls among all that fit. It decides only what a reader is told.

// bitsOfAClue is such that a clue counts if less than one random choice of calls in 64 would have it.
const bitsOfAClue = 6

// A likeness is what some faulty calls have in common.
type likeness struct {
	clues []clue
	tools []string
	// faulty and right count the calls that fit it.
	faulty, right int
	bits          float64
}

// A clue is one thing that a call may have: traits, or something that only the summary tells.
type clue struct {
	fits func(*match.Work) bool
	bits float64
	// One of these says it.
	trait  func(*history.Case)
	tools  bool
	phrase func(calls message.Text) message.Text
}

// likenesses returns that of all the calls of a finding of explore, and that of those which are in no pattern.
// Calls that are told only by their totals have none, and are just counted.
func (j *judge) likenesses(f *finding, rule *rules.Rule, rest tally) (all, ofRest likeness, untold int) {
	if j.Step(f.StepID).Verb != "explore" {
		return all, ofRest, 0
	}
	isKnown := func(w *match.Work) bool { return w != nil && w.Call != nil && !j.ByTotals(w) }
	var faulty, inNoPattern, right []*match.Work
	isListed := map[*match.Work]bool{}
	for _, one := range f.faults {
		if w := one.Work; isKnown(w) && !isListed[w] {
			if faulty, isListed[w] = append(faulty, w), true; rest.calls[rule.Traits(j.CaseOf(w))] > 0 {
				inNoPattern = append(inNoPattern, w)
			}
		} else if w != nil && !isKnown(w) {
			untold += one.Count
		}
	}
	for _, w := range j.Calls {
		if isKnown(w) && j.isRight(w, rule, f.StepID) {
			right = append(right, w)
		}
	}
	return j.likenessOf(rule, faulty, right), j.likenessOf(rule, inNoPattern, right), untold
}

// likenessOf adds, again and again, the clue that makes the description shortest.
func (j *judge) likenessOf(rule *rules.Rule, faulty, right []*match.Work) (l likeness) {
	if l.faulty = len(faulty); l.faulty == 0 {
		return l
	}
	for _, w := range faulty {
		if !slices.Contains(l.tools, w.Call.Tool) {
			l.tools = append(l.tools, w.Call.Tool)
		}
	}
	shared := slices.DeleteFunc(j.cluesOf(rule, faulty, l.tools), func(c clue) bool { return len(c.among(faulty)) < l.faulty })
	for {
		best, shortest := -1, bitsToPointOut(l.faulty, len(right))
		for i, c := range shared {
			if bits := c.bits + bitsToPointOut(l.faulty, len(c.among(right))); bits < shortest {
				best, shortest = i, bits
			}
		}
		if best < 0 {
			l.right, l.bits = len(right), l.bits+shortest
			return l
		}
		l.clues, l.bits, right = append(l.clues, shared[best]), l.bits+shared[best].bits, shared[best].among(right)
	}
}

func (c clue) among(calls []*match.Work) []*match.Work {
	return slices.DeleteFunc(slices.Clone(calls), func(w *match.Work) bool { return !c.fits(w) })
}

// bitsToPointOut is the logarithm of the number of ways to choose the faulty calls. The first does not count, since the clues are taken from it.
func bitsToPointOut(faulty, right int) (bits float64) {
	for i := 1; i < faulty; i++ {
		bits += math.Log2(float64(right+i) / float64(i))
	}
	return bits
}

// lengthOf returns the bits of patterns. Each says two things, on the whole.
func lengthOf(patterns []history.Pattern) float64 { return 2 * bitsOfAClue * float64(len(patterns)) }

// cluesOf returns what the faulty calls may share, going by the first of them.
func (j *judge) cluesOf(rule *rules.Rule, faulty []*match.Work, tools []string) (clues []clue) {
	first := rule.Traits(j.CaseOf(faulty[0]))
	for _, keep := range traits {
		var trait history.Case
		if keep(first, &trait); trait != (history.Case{}) && trait.Tool == "" {
			fits := func(w *match.Work) bool { return j.CaseOf(w).Has(trait) }
			clues = append(clues, clue{fits: fits, bits: bitsOfAClue, trait: func(c *history.Case) { keep(first, c) }})
		}
	}
	clues = append(clues, clue{fits: func(w *match.Work) bool { return slices.Contains(tools, w.Call.Tool) }, bits: bitsOfAClue * float64(len(tools)), tools: true})
	add := func(format string, fits func(*match.Work) bool, args ...message.Text) {
		phrase := func(calls message.Text) message.Text {
			return message.Text{ID: format, Args: append([]message.Text{calls}, args...)}
		}
		clues = append(clues, clue{fits: fits, bits: bitsOfAClue, phrase: phrase})
	}
	past := pasts.Of(j.View)
	add(message.Fixed("%s that did not succeed"), func(w *match.Work) bool { return w.Ending != outcome.Succeeded })
	add(message.Fixed("%s that write"), func(w *match.Work) bool { return w.Call.Intent != "" })
	add(message.Fixed("%s made at the same time as others"), func(w *match.Work) bool { return w.Call.Concurrent || w.Call.AtOnce })
	add(message.Fixed("%s that repeat an earlier one"), func(w *match.Work) bool { return past[w].isRepeated })
	add(message.Fixed("%s with a person's second or later key"), func(w *match.Work) bool { return past[w].hasLaterKey })
	add(message.Fixed("%s on an object that somebody else has made"), func(w *match.Work) bool { return past[w].isOnAnothersObject })
	add(message.Fixed("%s on an object that has been changed before"), func(w *match.Work) bool { return past[w].isOnChangedObject })
	if _, value, _ := strings.Cut(first.Argument, "="); value != "" {
		add(message.Fixed("%s with the value %s"), func(w *match.Work) bool { return strings.HasSuffix(w.Call.Argument, "="+value) }, message.Of(value))
	}
	largest := slices.MaxFunc(faulty, func(a, b *match.Work) int { return a.Call.Size - b.Call.Size }).Call.Size
	// A read that finds nothing may skip the log. A write's result is short in any case.
	add(message.Fixed("%s with a result of at most %s bytes"), func(w *match.Work) bool { return w.Call.Intent == "" && w.Call.Size > 0 && w.Call.Size <= largest }, message.Of(largest))
	clues[len(clues)-1].bits *= 2 // it says a number too, which was chosen to fit them all
	return clues
}

// isTelling reports whether it sets its calls apart at all.
func (l likeness) isTelling() bool { return l.clues != nil }

func (l likeness) sentence(rule *rules.Rule) message.Text {
	var traits history.Case
	for _, c := range l.clues {
		if c.trait != nil {
			c.trait(&traits)
		}
	}
	byTool := slices.ContainsFunc(l.clues, func(c clue) bool { return c.tools })
	calls := message.New("The calls")
	if byTool || traits != (history.Case{}) {
		calls = subject(traits, l.tools, byTool)
	}
	for _, c := range l.clues {
		if c.phrase != nil {
			calls = c.phrase(calls)
		}
	}
	return withCounts(rule, calls, l.faulty, l.faulty+l.right, l.tools, byTool)
}

// A past is how a call stands to those before it.
type past struct{ isRepeated, hasLaterKey, isOnAnothersObject, isOnChangedObject bool }

var pasts = view.NewFact(func(v *view.View) map[*match.Work]past {
	type request struct{ tool, args string }
	all, wasMade, firstKey := map[*match.Work]past{}, map[request]bool{}, map[string]int{}
	creator, wasChanged := map[view.Object]string{}, map[view.Object]bool{}
	for _, w := range v.Calls {
		c, who := w.Call, w.Key.Identity
		firstKey[who] = cmp.Or(firstKey[who], c.Key)
		p := past{isRepeated: wasMade[request{c.Tool, c.Args}], hasLaterKey: c.Key != firstKey[who]}
		wasMade[request{c.Tool, c.Args}] = true
		if o := (view.Object{Tenant: w.Key.Tenant, Kind: c.Kind, ID: v.MadeBy(c)}); o.ID != "" {
			creator[o], wasChanged[o] = who, false
		} else if c.Objects != nil {
			o.ID = c.Objects[0]
			p.isOnAnothersObject, p.isOnChangedObject = creator[o] != "" && creator[o] != who, wasChanged[o]
			wasChanged[o] = wasChanged[o] || c.Intent == history.Changed && w.Ending == outcome.Succeeded
		}
		all[w] = p
	}
	return all
})
