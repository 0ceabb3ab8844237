package setup

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Whatever the environment, the command, the log and the server say, init writes a suite that is YAML.
func FuzzADraftIsAlwaysYAML(f *testing.F) {
	f.Add("DEBUG", "x", "--token=", `{"user":"u-1","tool":"get","time":"2026-01-01T00:00:00Z"}`, `{"user":"u-1","error":"no"}`)
	f.Add("API_KEY", "        ", "Authorization: ", `a=b user=u-1 status=ok`, `INFO {"a":{"b":[1]},"":null}`)
	f.Fuzz(func(t *testing.T, name, value, word, success, failure string) {
		s := &survey{Request: Request{Env: map[string]string{name: value}, Command: []string{"server", word}, OwnerID: "u-1", Stream: Stream{Output: true}}, needed: map[string]string{}}
		s.layout = &layout{columns: map[history.Field]string{}}
		s.sortVariables()
		s.searchForKey(t.Context(), nil)
		s.learnRefusal(&session.Reply{Answered: true, Text: failure})
		s.askAboutRefusals()
		if nesting.Valid(success) {
			(&survey{}).findID(leavesOf("data", expr.JSONOrText(success)), leaf{}, value, nil)
		}
		log := &trail{}
		var trials []trial
		for n, line := range []string{success, success, success, failure} {
			r := record{}
			log.addLine(r, gjson.Result{}, line)
			trials = append(trials, trial{tool: "get", failed: n == 3, ids: slices.Repeat([]string{"id"}, len(routes)), records: map[*trail][]record{log: {r}}})
		}
		s.conclude(&history.Run{CallPrefix: "mv", CallIDLength: 24}, []*trail{log}, trials, nil)
		env := maps.Clone(s.Env)
		maps.Copy(env, s.needed)
		text := s.write(&document{presume: true}, false)
		if _, err := suite.Parse("suite.yaml", []byte(text), env); err != nil && strings.Contains(err.Error(), "not valid YAML") {
			t.Errorf("%v\n%s", err, text)
		}
	})
}
