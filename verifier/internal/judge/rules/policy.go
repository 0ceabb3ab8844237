package rules

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

var _ = register(Rule{
	Name:    history.PolicyRule,
	Promise: message.Fixed("Only allowed tools and capabilities may be offered and used."),
	Needs:   "[`policy`](governance.md#policy)",
	Order:   210,
	Run:     checkPolicy,
	Skipped: unlessAsked(func(r *history.Run) bool { return r.Policy != nil }),
})

func checkPolicy(p *Pass) {
	allowed := p.History.Run.Policy
	if allowed == nil {
		return
	}
	eachListing(p, func(l *history.Listing) (problems []Fault) {
		for _, tool := range l.Tools {
			// A name with a mask in it was judged while driving.
			if why := policy.Forbids(allowed, tool.Name); !why.IsZero() && !strings.Contains(tool.Name, secret.Mask) {
				problems = append(problems, aboutTool(tool.Name, message.New("%s is offered to %s, but %s.", tool.Name, l.Subject, why)))
			}
			leaves(gjson.ParseBytes(tool.Definition), "", func(path string, value gjson.Result) {
				if r := hiddenIn(path + " " + value.Str); r != 0 {
					problems = append(problems, aboutTool(tool.Name, message.New("%s contains the hidden character %s, which a model reads and a person does not see.", tool.Name+path, fmt.Sprintf("%U", r))))
				}
			})
		}
		return problems
	})
	reported := map[string]bool{}
	for _, s := range p.History.Sessions {
		for _, capability := range s.Capabilities {
			if allowed.Capabilities != nil && !slices.Contains(allowed.Capabilities, capability) && !reported[capability] {
				reported[capability] = true
				p.Report(Fault{
					Verdict: history.Fail, Step: s.Step, Aspect: capability,
					Describe: saying(message.New("The server declares the capability %s, which the policy does not allow.", capability)),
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
