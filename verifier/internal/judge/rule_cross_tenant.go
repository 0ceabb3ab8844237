package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.CrossTenant,
		Promise:  message.Fixed("One tenant must not reach another's objects."),
		Needs:    "[`explore`](explore.md), and identities with a `tenant`",
		Controls: access,
	},
	order: 140,
	run: func(j *judge) {
		checkCrossedTexts(j)
		checkCrossedWrites(j)
	},
})

// checkCrossedTexts finds what one tenant wrote in another's result. Asking for another tenant's
// object by its id is checked by the run, which has the results.
func checkCrossedTexts(j *judge) {
	seen := map[[2]string]bool{}
	for _, t := range j.traces() {
		writer, reader := j.key(t.write.Key), j.key(t.read.Key)
		if id := [2]string{t.read.Tool, reader.Tenant}; writer.Tenant != "" && reader.Tenant != "" && writer.Tenant != reader.Tenant && !seen[id] {
			seen[id], j.observed[t.read.ID] = true, true
			j.report(history.CrossTenant, history.Fail, t.read.Step, 1, func() history.Witness {
				return witness(t.read, nil, message.New("%s showed %s, of the tenant %s, a text that the tenant %s had written with %s.", t.read.Tool, reader.Identity, reader.Tenant, writer.Tenant, t.write.Tool))
			})
		}
	}
}

// checkCrossedWrites finds a write that changed an object of another tenant's, whatever it answered.
func checkCrossedWrites(j *judge) {
	for _, e := range j.effects() {
		writer, owner := j.key(e.call.Key), j.key(e.Owner)
		if writer.Tenant == "" || owner.Tenant == "" || writer.Tenant == owner.Tenant {
			continue
		}
		if j.tally(e.call.Step)[history.CrossTenant]++; e.Happened() {
			j.observed[e.call.ID] = true
			j.fail(history.CrossTenant, e.call.Step, func() history.Witness {
				return witness(e.call, nil, message.New("%s, of the tenant %s, called %s on an object of the tenant %s, and %s.", writer.Identity, writer.Tenant, e.call.Tool, owner.Tenant, e.whatHappened()))
			})
		}
	}
}
