package judge

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// waive holds a fault against the suite's waivers.
func (j *judge) waive(r *rules.Fault) *fault {
	f, run := &fault{Fault: r, parts: r.Parts}, &j.History.Run
	if r.Verdict != history.Fail || !slices.ContainsFunc(run.Waivers, func(w history.Waiver) bool { return w.Rule == r.Rule.Name }) {
		return f
	}
	described := r.Describe()
	f.parts, f.waiver = unwaived(r.Parts, func(parts []rules.Part) string {
		return waiverFor(run, r.Rule.Name, j.casesOf(r, parts)[0], linesOf(described, r, parts))
	})
	return f
}

// unwaived returns the parts of a fault that no waiver covers. If there are none, it returns them all, and a waiver's reason.
func unwaived(parts []rules.Part, reasonFor func([]rules.Part) string) (left []rules.Part, reason string) {
	left = slices.DeleteFunc(slices.Clone(parts), func(part rules.Part) bool { return reasonFor([]rules.Part{part}) != "" })
	if len(left) > 0 {
		return left, ""
	}
	return parts, reasonFor(parts[:min(1, len(parts))])
}

// waiverFor returns the reason of the first waiver that covers a fault, or "".
func waiverFor(run *history.Run, rule history.Rule, c history.Case, lines []message.Text) string {
	for _, w := range run.Waivers {
		if !hasLapsed(w, run) && covers(w, rule, c, lines) {
			return w.Reason
		}
	}
	return ""
}

// lapsedWaiver returns the end of a waiver that would have covered a fault, or zero.
func lapsedWaiver(run *history.Run, rule history.Rule, c history.Case, lines []message.Text) time.Time {
	for _, w := range run.Waivers {
		if hasLapsed(w, run) && covers(w, rule, c, lines) {
			return w.Until
		}
	}
	return time.Time{}
}

// hasLapsed goes by the time of the run, so that a stored run is judged the same on any day.
func hasLapsed(w history.Waiver, run *history.Run) bool {
	return !w.Until.IsZero() && !run.Started.Before(w.Until)
}

func covers(w history.Waiver, rule history.Rule, c history.Case, lines []message.Text) bool {
	return w.Rule == rule && (w.Tool == "" || c.Tool != "" && policy.Matches([]string{w.Tool}, c.Tool)) &&
		c.Has(history.Case{Ending: w.Ending, Identity: w.Identity, Situation: w.Situation, Argument: w.Argument}) &&
		(w.Match == "" || hasWords(strings.Join(message.Strings(lines), "\n"), w.Match))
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
