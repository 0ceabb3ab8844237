// Package policy says what a suite allows: which tools, and which findings it sets aside.
package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// Matches reports whether one of the glob patterns matches the tool's name.
func Matches(patterns []string, tool string) bool {
	// To path.Match a slash is special, and in a tool's name it is not.
	plain := strings.NewReplacer("/", "\x00").Replace
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(plain(pattern), plain(tool)) // the suite's patterns have been checked
		return matched
	})
}

// Forbids returns why the policy does not allow a tool, or "".
func Forbids(p *history.Policy, tool string) string {
	if p == nil {
		return ""
	}
	where := ""
	if p.Environment != "" {
		where = " in " + p.Environment
	}
	if Matches(p.Deny, tool) {
		return "the policy denies it" + where
	}
	if slices.ContainsFunc(p.Allow, func(allowed []string) bool { return !Matches(allowed, tool) }) {
		return "the policy does not allow it" + where
	}
	return ""
}

// Waiver returns the reason of the first waiver that covers an occurrence, or "".
func Waiver(waivers []history.Waiver, rule history.Rule, detail func() string) string {
	for _, w := range waivers {
		if w.Rule == rule && strings.Contains(detail(), w.Match) {
			return w.Reason
		}
	}
	return ""
}
