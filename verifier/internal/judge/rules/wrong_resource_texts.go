package rules

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// checkTextsOfCreations finds a creation whose row has the text of the creation before it in place of its own, as when calls share a variable.
// That takes a marker: by window it may be the earlier call's row, which came late.
func checkTextsOfCreations(p *Pass, all *allNamings) {
	previous := map[string]string{}
	for _, n := range all.list {
		c := n.Call
		if c.Intent != history.Created || c.Mark == "" || n.Ending != outcome.Succeeded || !p.ByMarker() {
			continue
		}
		earlier := previous[c.Recipe]
		previous[c.Recipe] = c.Mark
		i := slices.IndexFunc(n.Rows, func(r *match.Row) bool { return earlier != "" && hasTextAsArgument(n, r.Metadata, earlier) })
		if i >= 0 && !slices.ContainsFunc(n.Rows, func(r *match.Row) bool { return strings.Contains(r.Metadata, c.Mark) }) {
			r := n.Rows[i]
			p.Report(Fault{Verdict: history.Fail, Work: n.Work, Aspect: "text", Describe: func() history.Witness {
				return witness(c, []*history.Row{r.Row}, message.New("%s was given the text %s. %s has %s in its place, which an earlier call gave for another object.",
					c.Tool, c.Mark, auditrow.Name(p.Audit, r.Row), earlier))
			}})
		}
	}
}

// hasTextAsArgument reports whether metadata has a text under the name of the argument in which the call gave its own.
// Under another name, such as supersedes, it may be meant. Metadata may hold the arguments as JSON in a string.
func hasTextAsArgument(n *naming, metadata, text string) (found bool) {
	leaves(gjson.Parse(metadata), "", func(path string, value gjson.Result) {
		if !strings.Contains(value.Str, text) {
			return
		}
		found = found || strings.HasPrefix(value.Str, "{") && hasTextAsArgument(n, value.Str, text) ||
			slices.ContainsFunc(n.arguments, func(a argument) bool {
				return strings.Contains(a.value, n.Call.Mark) && strings.HasSuffix(path, "."+a.name)
			})
	})
	return found
}
