package reports

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A strengthLine is one promise in the table that heads every report.
type strengthLine struct{ Promise, Level, Class, Detail, Link string }

func strengths(r *history.Result, l Language) (lines []strengthLine) {
	for _, s := range r.Strengths {
		line := strengthLine{Promise: l.say(s.Promise), Level: l.say(string(s.Level)), Class: map[history.Level]string{
			history.Shown: "passed", history.PartlyShown: "inconclusive", history.Doubted: "inconclusive", history.NotShown: "not-run", history.Broken: "failed",
		}[s.Level]}
		switch line.Link = proofLink(s.Proof); {
		case s.Level == history.Broken || s.Level == history.Doubted:
			if i := slices.IndexFunc(shownFindings(r), func(f history.Finding) bool { return f.Rule == ruleFound(r, s.Rule) }); i >= 0 {
				line.Link = findingLink(i + 1)
			}
			line.Detail = l.say("see the finding %s", ruleFound(r, s.Rule))
		case s.Seen != "":
			line.Detail = l.say("add to audit.columns: %s", s.Seen)
		case s.Planted == 0, s.Level != history.Shown && s.Missed == nil:
			line.Detail = l.say(s.Advice)
		case s.Level == history.NotShown:
			line.Detail = l.say("none of %d planted faults noticed: %s", s.Planted, l.say(s.Advice))
		case s.Level != history.Shown:
			missed := s.Missed[:min(len(s.Missed), 3)]
			if len(s.Missed) > 3 {
				missed = append(slices.Clip(missed), l.say("and %d more", len(s.Missed)-3))
			}
			if line.Detail = l.say("not for %s: %s", few(missed, l), l.say(s.Advice)); s.Noticed == s.Planted {
				break
			}
			line.Detail = l.say("%d of %d planted faults noticed, but not on %s: %s", s.Noticed, s.Planted, few(missed, l), l.say(s.Advice))
		case s.Rule == history.RevokedKeyAccepted:
			line.Detail = refusalsInShort(r, l)
		default:
			line.Detail = l.say("%d of %d planted faults noticed", s.Noticed, s.Planted)
			if s.Kinds != nil {
				line.Detail = l.say("%s, in %s", line.Detail, kindsOf(s, l))
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func kindsOf(s history.Strength, l Language) string {
	var kinds []string
	for _, kind := range s.Kinds {
		kinds = append(kinds, l.say(kind))
	}
	return few(kinds, l)
}

func refusalsInShort(r *history.Result, l Language) string {
	slowest := slices.MaxFunc(r.Revocations, func(a, b history.RevocationResult) int { return cmp.Compare(a.DelayMS, b.DelayMS) })
	slowest.Way = ""
	var ways []string
	for _, revocation := range r.Revocations {
		if revocation.Disabled {
			revocation.Way = "disable"
		}
		if way := wayName(revocation.Way, l); !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
	}
	if len(r.Revocations) == 1 {
		return l.say("1 key, %s (%s)", revocationOutcome(slowest, l), few(ways, l))
	}
	return l.say("%d keys, all %s (%s)", len(r.Revocations), revocationOutcome(slowest, l), few(ways, l))
}

// unshown says which of the two promises that a sign-off rests on were not shown.
func unshown(r *history.Result, l Language) (sentences []string) {
	if r.Strengths == nil && r.SignOff == history.Unfinished && r.Verdict == history.Pass {
		return []string{l.say("Not shown: %s.", l.say("Every call is logged"))}
	}
	for _, s := range r.Strengths {
		if s.Level == history.NotShown && (s.Rule == history.MissingRow || s.Rule == history.WrongOwner) {
			sentences = append(sentences, l.say("Not shown: %s.", l.say(s.Promise)))
		}
	}
	return sentences
}

// ruleFound returns the rule under which the findings against a promise stand. That of revocation has two.
func ruleFound(r *history.Result, promise history.Rule) history.Rule {
	isIts := func(f history.Finding) bool { return f.Rule == promise }
	if promise == history.RevokedKeyAccepted && !slices.ContainsFunc(slices.Concat(r.Findings, r.Waived), isIts) {
		return history.WrongRefusal
	}
	return promise
}
