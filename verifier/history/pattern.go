package history

import (
	"cmp"
	"slices"
	"strings"
)

// A Case is what sets one call, or one fault, apart from others. Findings are described, compared and waived by these traits.
type Case struct {
	// Aspect says which part of a rule is broken, such as one condition of audit.expect. It is not for display.
	Aspect string `json:"aspect,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// Ending is one of Endings, and Code the error's.
	Ending   string `json:"ending,omitempty"`
	Code     int    `json:"code,omitempty"`
	Identity string `json:"identity,omitempty"`
	// With is a second situation that the call was in.
	Situation Situation `json:"situation,omitempty"`
	With      Situation `json:"with,omitempty"`
	// After says, for a probe, how its key was ended.
	After string `json:"after,omitempty"`
	// Reads is set for one of explore's calls that change nothing.
	Reads bool `json:"reads,omitempty"`
	// Probe says whether a probe went on a session that was open, or on a new one.
	Probe Probe `json:"probe,omitempty"`
	// Argument is what explore varied, such as format="csv". Several are joined by AndArgument, and the case has each.
	Argument string `json:"argument,omitempty"`
}

// AndArgument stands between the arguments of a call that varied several.
const AndArgument = " & "

// Endings are the ways in which a call can end.
var Endings = []string{"unanswered", "succeeded", "failed", "denied", "invalid", "refused", "throttled"}

// Has reports whether the case has each of the traits that are set.
func (c Case) Has(traits Case) bool {
	return fits(traits.Aspect, c.Aspect) && fits(traits.Tool, c.Tool) && fits(traits.Ending, c.Ending) && fits(traits.Code, c.Code) &&
		fits(traits.Identity, c.Identity) && fits(traits.After, c.After) && fits(traits.Probe, c.Probe) && fits(traits.Reads, c.Reads) &&
		(fits(traits.Situation, c.Situation) || traits.Situation == c.With) &&
		(traits.Argument == "" || strings.Contains(AndArgument+c.Argument+AndArgument, AndArgument+traits.Argument+AndArgument))
}

func fits[T comparable](trait, value T) bool {
	var unset T
	return trait == unset || trait == value
}

// A Pattern describes some of a finding's calls: every call with these traits that the rule examined is faulty.
type Pattern struct {
	Traits Case `json:"traits"`
	// Calls is how many there were, and Tools has their tools.
	Calls int      `json:"calls"`
	Tools []string `json:"tools,omitempty"`
}

// covers reports whether a case is one of the finding's, or would have been if its run had met it.
func (f *Finding) covers(c Case) bool {
	if f.Cases == nil {
		// A result of format 2 has only tools and situations.
		return f.About == nil || slices.Contains(f.About, c.About())
	}
	return slices.Contains(f.Cases, c) || f.hasPatternFor(c)
}

func casesOfVersion2(f Finding) (cases []Case) {
	for _, about := range f.About {
		tool, situation, _ := strings.Cut(about, " ")
		cases = append(cases, Case{Tool: tool, Situation: Situation(situation)})
	}
	return cases
}

func (f *Finding) hasPatternFor(c Case) bool {
	return slices.ContainsFunc(f.Patterns, func(p Pattern) bool {
		// That the reads so far were at fault may only have been so of their tools.
		return c.Aspect == p.Traits.Aspect && c.Has(p.Traits) && (!p.Traits.Reads || slices.Contains(p.Tools, c.Tool))
	})
}

// About names the case's tool and situation, as a finding's About does.
func (c Case) About() string {
	return strings.TrimSpace(c.Tool + " " + string(cmp.Or(c.With, c.Situation)))
}
