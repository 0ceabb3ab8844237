package setup

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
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
		`{"code":40101,"msg":"密钥无效"}`:                                 {"40101", false},
		"request failed: HTTP_401":                                    {"401", false},
		"500: invalid API key":                                        {},
	} {
		var s survey
		s.learnRefusal(&session.Reply{Answered: true, Text: text})
		s.askAboutRefusals()
		got := s.refused
		for _, q := range s.questions {
			got = strings.Trim(q.entries[0], `"`)
		}
		if (got == "") != (want.words == "") || got != "" && !strings.HasSuffix(got, hasInText(want.words)) || (s.questions != nil) != want.asked {
			t.Errorf("%s: got %q, with %d questions", text, got, len(s.questions))
		}
	}
}

func TestAStatusInALongerNumberIsNoRefusal(t *testing.T) {
	spec, err := suite.Parse("suite.yaml", []byte("version: 1\nkeys: {refused: "+quoted(hasInText("401"))+"}\nscenarios: [{name: s, steps: [exec: [x]]}]"), nil)
	testkit.Must(t, err)
	for text, want := range map[string]bool{"请求失败（HTTP 401）": true, "状态码401错误": true, `HTTP 404: {"code":40401}`: false, "no contract 2140178": false} {
		if got, err := spec.Keys.Refused.Eval((*expr.Scope)(nil).With("call", map[string]any{"text": text})); got != want {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
}
