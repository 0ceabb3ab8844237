package steps

import (
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

func TestWhichScenariosMayRunBesideOthers(t *testing.T) {
	for step, want := range map[string]bool{
		"{call: x, as: issued}": true, "{revoke: issued, probe: {call: x}}": true, "{revoke: shared, probe: {call: x}}": false,
		"{exec: [x], as: issued}": false, "explore: {}": false,
	} {
		s, err := suite.Parse("s.yaml", []byte(`version: 1
server: {command: [x]}
identities: {issued: {}, shared: {key: k, disposable: true}}
keys: {issue: {exec: [x], save: {key: data}}, revoke: {exec: [x]}}
scenarios: [{name: s, steps: [`+step+`]}]`), nil)
		testkit.Must(t, err)
		if kinds[s.Scenarios[0].Steps[0].Verb].run == nil || Independent(s, s.Scenarios[0]) != want {
			t.Errorf("%s: want %t", step, want)
		}
	}
}
