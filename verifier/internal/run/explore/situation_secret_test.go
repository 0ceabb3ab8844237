package explore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestWhichArgumentsGetAMadeUpSecret(t *testing.T) {
	wanted := map[string]bool{"password": true, "登录密码": true, "kennwort": true, "mima": true, "密码策略": false, "分页令牌": false, "令牌ID": false, "passwort_regel": false}
	var properties, got []string
	for name := range wanted {
		properties = append(properties, fmt.Sprintf(`%q:{"type":"string","description":%q}`, name, map[string]string{"mima": "用户的密码"}[name]))
	}
	system := &runtest.System{
		Offered: []history.Tool{{Name: "get", Definition: []byte(`{"annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{` + strings.Join(properties, ",") + `}}}`)}},
		Answer: func(c runtest.Call) *session.Reply {
			for name, value := range c.Args {
				if strings.HasPrefix(fmt.Sprint(value), "made-up-") {
					got = append(got, name)
				}
			}
			return nil
		},
	}
	system.Run(t, runtest.Head+"secrets: [kennwort]\nscenarios: [{name: s, steps: [explore: {}]}]", play.Options{}, nil)
	for name, want := range wanted {
		if slices.Contains(got, name) != want {
			t.Errorf("%s should get a made-up secret: %t", name, want)
		}
	}
}
