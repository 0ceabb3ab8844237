package setup

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

func TestWhichAnswersToABadKeyAreAskedAbout(t *testing.T) {
	for text, want := range map[string]struct {
		words string
		asked bool
	}{
		"the backend said 401":                                        {"401", false},
		`{"message":"invalid username, password or token"}`:           {"invalid username, password or token", true},
		"Bad credentials":                                             {"Bad credential", true},
		"认证失败，无法访问系统资源":                                               {"认证失败", true},
		"Error calling tool 'read': API error: 403":                   {"403", true},
		"cannot list pods: the server has asked for some credentials": {"the server has asked for some credentials", true},
		"500: invalid API key":                                        {},
	} {
		var s survey
		s.learnRefusal(&session.Reply{Answered: true, Text: text})
		s.askAboutRefusals()
		got := s.refused
		for _, q := range s.questions {
			got = strings.Trim(q.entries[0], `"`)
		}
		if (got == "") != (want.words == "") || got != "" && !strings.HasSuffix(got, "contains('"+want.words+"')") || (s.questions != nil) != want.asked {
			t.Errorf("%s: got %q, with %d questions", text, got, len(s.questions))
		}
	}
}
