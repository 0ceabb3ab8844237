package explore_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestWhichArgumentsGetAMadeUpSecret(t *testing.T) {
	wanted := map[string]bool{"password": true, "登录密码": true, "kennwort": true, "mima": true, "pin": true, "keyword": false, "密码策略": false, "分页令牌": false, "令牌ID": false, "passwort_regel": false}
	types, descriptions := map[string]string{"pin": "integer"}, map[string]string{"mima": "用户的密码", "keyword": "按名称搜索弱口令"}
	var properties, got []string
	for name := range wanted {
		properties = append(properties, fmt.Sprintf(`%q:{"type":%q,"description":%q}`, name, cmp.Or(types[name], "string"), descriptions[name]))
	}
	system := &runtest.System{
		Offered: []history.Tool{{Name: "get", Definition: []byte(`{"annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{` + strings.Join(properties, ",") + `}}}`)}},
		Answer: func(c runtest.Call) *session.Reply {
			for name, value := range c.Args {
				if regexp.MustCompile(`^made-up-|^7\d{11}$`).MatchString(fmt.Sprint(value)) {
					got = append(got, name)
				}
			}
			return nil
		},
	}
	system.Run(t, runtest.Head+"secrets: [kennwort, pin]\nscenarios: [{name: s, steps: [explore: {}]}]", play.Options{}, nil)
	for name, want := range wanted {
		if slices.Contains(got, name) != want {
			t.Errorf("%s should get a made-up secret: %t", name, want)
		}
	}
}
