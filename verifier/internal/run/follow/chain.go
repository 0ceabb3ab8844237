package follow

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// checkChain checks a log whose rows each hold the hash of the one before. It takes all rows of
// the run's time, other people's too. Each tenant may have a chain of its own.
// Whole has the table's rows with those that audit.where leaves out, if it was read so.
// Unless all rows are known, it can find a fork but no gap, and so cannot pass.
func (t *Trail) checkChain(whole []*history.Row, areAll bool) {
	audit := t.Plan.Audit
	if !audit.Has(history.FieldHash) {
		return
	}
	rows := t.Pacer.Rows()
	if whole != nil {
		rows = bridged(rows, whole)
	}
	// A link is a hash that rows follow. Several chains may begin with one word, such as GENESIS or 000…, which is no row's hash.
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
		follows := link{hash: row.PreviousHash}
		if len(row.PreviousHash) != len(row.Hash) || strings.Trim(row.PreviousHash, "0") == "" {
			follows.chain = chain
		}
		switch name, previous := auditrow.Name(audit, row), row.PreviousHash; {
		case row.Hash == "":
			fault = message.New("%s has no hash.", name)
		case successor[follows] != nil:
			fault = message.New("The chain forks: %s and %s both follow the hash %s.", auditrow.Name(audit, successor[follows]), name, auditrow.Quote(previous))
		case byHash[previous] != nil:
			links++
		case begun[chain] && areAll:
			fault = message.New("The chain has a gap: %s follows the hash %s, which no row has.", name, auditrow.Quote(previous))
		case t.earlier.IsBypassedBy(row):
			begun[chain], fault = true, message.New("The chain forks: %s follows %s, and not the last row from before the run.", name, auditrow.Quote(previous))
		default:
			begun[chain] = true // its predecessor is from before the run
		}
		successor[follows] = row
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

// bridged returns the rows, each following the nearest of them, or of the rows from before the run. Between may lie others of the whole table's.
func bridged(rows, whole []*history.Row) (joined []*history.Row) {
	leftOut := map[string]*history.Row{}
	for _, row := range whole {
		leftOut[row.Hash] = row
	}
	delete(leftOut, "")
	for _, row := range rows {
		delete(leftOut, row.Hash)
	}
	for _, row := range rows {
		row := *row
		for steps := 0; leftOut[row.PreviousHash] != nil && steps < len(whole); steps++ {
			row.PreviousHash = leftOut[row.PreviousHash].PreviousHash
		}
		joined = append(joined, &row)
	}
	return joined
}
