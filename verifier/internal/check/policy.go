package check

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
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

func (j *judge) policy() {
	p := j.h.Run.Policy
	if p == nil {
		return
	}
	j.eachListing(history.PolicyRule, func(l *history.Listing) (problems [][]string) {
		for _, tool := range l.Tools {
			// A name with a mask in it was judged while driving.
			if why := Forbids(p, tool.Name); why != "" && !strings.Contains(tool.Name, secret.Mask) {
				problems = append(problems, []string{fmt.Sprintf("%s is offered to %s, but %s.", tool.Name, l.Subject, why)})
			}
			leaves(gjson.ParseBytes(tool.Definition), "", func(path string, value gjson.Result) {
				if r := hiddenIn(path + " " + value.Str); r != 0 {
					problems = append(problems, []string{fmt.Sprintf("%s%s contains the hidden character %U, which a model reads and a person does not see.", tool.Name, path, r)})
				}
			})
		}
		return problems
	})
	reported := map[string]bool{}
	for _, s := range j.h.Sessions {
		for _, capability := range s.Capabilities {
			if p.Capabilities != nil && !slices.Contains(p.Capabilities, capability) && !reported[capability] {
				reported[capability] = true
				j.fail(history.PolicyRule, s.Step, func() history.Witness {
					return witness(nil, nil, fmt.Sprintf("The server declares the capability %s, which the policy does not allow.", capability))
				})
			}
		}
	}
}

// hiddenIn returns the first character that takes no room on screen, or 0.
// Emoji and some scripts need a single joiner or selector after a character
// of their own; after ASCII or in a row, they can only be carrying a message.
func hiddenIn(text string) rune {
	previous := ' '
	for _, r := range text {
		switch {
		case r == '\n' || r == '\r' || r == '\t':
		case r == 0x200c || r == 0x200d || r == 0x200e || r == 0x200f || r == 0xfe0e || r == 0xfe0f:
			keycap := r == 0xfe0f && strings.ContainsRune("#*0123456789", previous)
			shaped := previous > unicode.MaxASCII && !unicode.In(previous, unicode.Cf, unicode.Han) && previous != r
			if !keycap && !shaped {
				return r
			}
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return r
		}
		previous = r
	}
	return 0
}
