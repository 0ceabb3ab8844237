package judge

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// waives reports whether the suite has any waiver for the rule.
func (j *judge) waives(rule history.Rule) bool {
	return slices.ContainsFunc(j.History.Run.Waivers, func(w history.Waiver) bool { return w.Rule == rule })
}

// waiverFor returns the reason of the first waiver that covers an occurrence, or "".
func waiverFor(run *history.Run, rule history.Rule, found history.Witness) string {
	for _, w := range run.Waivers {
		if !hasLapsed(w, run) && covers(w, rule, found) {
			return w.Reason
		}
	}
	return ""
}

// lapsedWaiver returns the end of a waiver that would have covered an occurrence, or zero.
func lapsedWaiver(run *history.Run, rule history.Rule, found history.Witness) time.Time {
	for _, w := range run.Waivers {
		if hasLapsed(w, run) && covers(w, rule, found) {
			return w.Until
		}
	}
	return time.Time{}
}

// hasLapsed goes by the time of the run, so that a stored run is judged the same on any day.
func hasLapsed(w history.Waiver, run *history.Run) bool {
	return !w.Until.IsZero() && !run.Started.Before(w.Until)
}

func covers(w history.Waiver, rule history.Rule, found history.Witness) bool {
	tool, situation := found.Tool, history.Situation("")
	if found.Call != nil {
		tool, situation = found.Call.Tool, found.Call.Situation
	}
	return w.Rule == rule && (w.Tool == "" || tool != "" && policy.Matches([]string{w.Tool}, tool)) && (w.Situation == "" || w.Situation == situation) &&
		(w.Match == "" || hasWords(strings.Join(message.Strings(found.Messages), "\n"), w.Match))
}

var (
	// A word goes on over _ and -, and over a dot or a slash with more of it behind: export_tickets, health.export.
	wordEnds   = regexp.MustCompile(`\w[_./-]?$`)
	wordStarts = regexp.MustCompile(`^[_./-]?\w`)
)

// hasWords reports whether the text holds the words, other than as part of a longer word.
func hasWords(text, words string) bool {
	for from := 0; ; from++ {
		at := strings.Index(text[from:], words)
		if at < 0 {
			return false
		}
		from += at
		before, after := text[max(0, from-2):from], text[from+len(words):]
		if (!wordStarts.MatchString(words) || !wordEnds.MatchString(before)) && (!wordEnds.MatchString(words) || !wordStarts.MatchString(after)) {
			return true
		}
	}
}
