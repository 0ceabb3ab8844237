// Package policy says which tools a suite allows.
package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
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

// Forbids returns why the policy does not allow a tool, or the zero text.
func Forbids(p *history.Policy, tool string) (why message.Text) {
	switch {
	case p == nil:
	case Matches(p.Deny, tool):
		why = message.New("the policy denies it")
	case slices.ContainsFunc(p.Allow, func(allowed []string) bool { return !Matches(allowed, tool) }):
		why = message.New("the policy does not allow it")
	}
	if !why.IsZero() && p.Environment != "" {
		return message.New("%s in %s", why, p.Environment)
	}
	return why
}
