package judge

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
)

var update = flag.Bool("update", false, "rewrite the table of rules in the manual")

func TestTheManualsTableOfRulesIsCurrent(t *testing.T) {
	const path, begin, end = "../../../docs/rules.md", "<!-- rules -->\n", "<!-- end -->"
	table := "| rule | the promise | needs | [controls](signoff.md#controls) |\n|---|---|---|---|\n"
	for _, r := range rules.All {
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", r.Name, r.Promise, r.Needs, strings.Join(r.Controls, ", "))
	}
	before, rest, _ := strings.Cut(testkit.Read(t, path), begin)
	found, after, _ := strings.Cut(rest, end)
	if *update {
		testkit.Write(t, ".", path, before+begin+table+end+after)
	} else if found != table {
		t.Errorf("%s is out of date; run this test with -update", path)
	}
}
