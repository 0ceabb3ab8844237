package follow

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// checkChain checks a log whose rows each hold the hash of the one before. It takes all rows of
// the run's time, other people's too. Each tenant may have a chain of its own.
// Unless the rows are all that there are, it can find a fork but no gap, and so cannot pass.
func (t *Trail) checkChain(rows []*history.Row, areAll bool) {
	audit := t.Plan.Audit
	if !audit.Has(history.FieldHash) {
		return
	}
	// A link is a hash in one chain. Several chains may begin with the same one, such as 000….
	type link struct{ chain, hash string }
	byHash, successor, begun := map[string]*history.Row{}, map[link]*history.Row{}, map[string]bool{}
	for _, row := range rows {
		byHash[row.Hash] = row
	}
	isOneChain := slices.ContainsFunc(rows, func(row *history.Row) bool {
		return byHash[row.PreviousHash] != nil && byHash[row.PreviousHash].Tenant != row.Tenant
	})
	links, broken := 0, 0
	for _, row := range rows {
		var fault message.Text
		chain := row.Tenant
		if isOneChain {
			chain = ""
		}
		switch name, previous := auditrow.Name(audit, row), row.PreviousHash; {
		case row.Hash == "":
			fault = message.New("%s has no hash.", name)
		case successor[link{chain, previous}] != nil:
			fault = message.New("The chain forks: %s and %s both follow the hash %s.", auditrow.Name(audit, successor[link{chain, previous}]), name, auditrow.Quote(previous))
		case byHash[previous] != nil:
			links++
		case begun[chain] && areAll:
			fault = message.New("The chain has a gap: %s follows the hash %s, which no row has.", name, auditrow.Quote(previous))
		default:
			begun[chain] = true // its predecessor is from before the run
		}
		successor[link{chain, row.PreviousHash}] = row
		if fault.IsZero() {
			continue
		}
		if broken++; broken <= mostShown {
			t.Journal.Observe(history.Observation{Step: t.ExploredAt, Rule: history.BrokenChain, Verdict: history.Fail, Detail: []message.Text{fault}})
		}
	}
	if links > 0 && areAll {
		t.Journal.Observe(history.Observation{Step: t.ExploredAt, Rule: history.BrokenChain, Verdict: history.Pass, Count: links})
	}
}
