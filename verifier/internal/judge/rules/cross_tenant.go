package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

var _ = register(Rule{
	Name:        history.CrossTenant,
	Promise:     message.Fixed("One tenant must not reach another's objects."),
	Needs:       "[`explore`](explore.md), and identities with a `tenant`",
	Controls:    access,
	Order:       140,
	AboutEnding: true,
	Run: func(p *Pass) {
		checkCrossedTexts(p)
		checkCrossedWrites(p)
	},
})

func areApart(a, b *history.Key) bool {
	return a.Tenant != "" && b.Tenant != "" && a.Tenant != b.Tenant
}

// checkCrossedTexts finds what one tenant wrote in another's result. Asking for another tenant's
// object by its id is checked by the run, which has the results.
func checkCrossedTexts(p *Pass) {
	seen := map[[2]string]bool{}
	// If it takes no false claim, the finding is not to suggest that it does.
	traces := slices.SortedStableFunc(slices.Values(view.Traces.Of(p.View)), func(a, b view.Trace) int { return truth.Count(a.Read.Call.Claims) - truth.Count(b.Read.Call.Claims) })
	for _, t := range traces {
		writer, reader, tool := t.Write.Key, t.Read.Key, t.Read.Call.Tool
		id := [2]string{tool, reader.Tenant}
		if t.Read.Call.RepeatOf != "" {
			id = [2]string{t.Read.Call.ID}
		}
		if areApart(writer, reader) && !seen[id] {
			seen[id] = true
			p.Fail(t.Read, func() history.Witness {
				return witness(t.Read.Call, nil, message.New("%s showed %s, of the tenant %s, a text that the tenant %s had written with %s.", tool, reader.Identity, reader.Tenant, writer.Tenant, t.Write.Call.Tool))
			})
		}
	}
}

// checkCrossedWrites finds a write that changed an object of another tenant's, whatever it answered.
func checkCrossedWrites(p *Pass) {
	for _, e := range view.Effects.Of(p.View) {
		writer, owner, call := e.Write.Key, p.Key(e.Owner), e.Write.Call
		if !areApart(writer, owner) {
			continue
		}
		if p.Examined(e.Write); e.Happened() {
			p.Fail(e.Write, func() history.Witness {
				return witness(call, nil, message.New("%s, of the tenant %s, called %s on an object of the tenant %s, and %s.", writer.Identity, writer.Tenant, call.Tool, owner.Tenant, e.What()))
			})
		}
	}
}
