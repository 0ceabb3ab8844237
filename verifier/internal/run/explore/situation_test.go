package explore

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

func TestEachSituationHasItsWording(t *testing.T) {
	explore, findings := testkit.Read(t, "../../../../docs/explore.md"), testkit.Read(t, "../../../../docs/findings.md")
	for i, s := range situations {
		name := string(s.name)
		if reports.Chinese.Word(message.Text{ID: name}) == name {
			t.Errorf("the name %s lacks its Chinese in reports/zh_reports.go", name)
		}
		if !strings.Contains(explore, "`"+name+"`") {
			t.Errorf("docs/explore.md does not describe %s", name)
		}
		if s.mayGoUnlogged && !strings.Contains(findings, "`"+name+"`") {
			t.Errorf("docs/findings.md does not list %s for audit.unlogged", name)
		}
		if i > 0 && situations[i-1].order == s.order {
			t.Errorf("%s and %s have the same order", name, situations[i-1].name)
		}
	}
}

func TestOnlySomeSituationsMayGoUnlogged(t *testing.T) {
	for name, may := range map[string]bool{"batch": true, "invalid": true, "impersonation": false, "plain": false} {
		_, err := suite.Parse("suite.yaml", []byte("version: 1\nscenarios: [{name: s, steps: [exec: [x]]}]\naudit: {dsn: 'sqlite:audit.db', unlogged: ["+name+"]}"), nil)
		if (err == nil) != may {
			t.Errorf("%s: %v", name, err)
		}
	}
}
