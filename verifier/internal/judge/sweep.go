package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Sweep applies the rules to rows that no call of the run caused. It keeps
// counts and a few witnesses, so its memory does not grow with the table.
type Sweep struct {
	rules.Swept

	rules []*rules.Rule
	// examined counts rows by the rule's place in rules.
	examined []int
	// owned counts the agents' rows that must name an owner.
	rows, agents, owned int
	// These say that an id which a query gives occurs in a row.
	knownUser, knownRevoked bool
	found                   []history.Observation
	// shown holds the positions in found of each kind of finding.
	shown map[sweptKind][]int
}

// A sweptKind is one way of breaking a rule. Said is the id of its first message.
type sweptKind struct {
	group
	said string
}

// Row judges one row, and does not keep it.
func (s *Sweep) Row(row *history.Row) {
	l := s.Logged(row)
	if s.rules == nil {
		s.rules = rules.ForRows(l.Audit)
		s.examined, s.shown = make([]int, len(s.rules)), map[sweptKind][]int{}
	}
	if s.rows++; auditrow.IsAgent(l.Audit, row) {
		s.agents++
	}
	if l.IsCallers() {
		s.owned++
	}
	if !s.knownRevoked {
		_, s.knownRevoked = s.Revoked[row.KeyID]
	}
	if !s.knownUser {
		_, s.knownUser = s.Users[row.UserID]
	}
	for i, r := range s.rules {
		found := r.Row(l)
		if found.Examined {
			s.examined[i]++
		}
		if !found.Holds() {
			s.keep(r.Name, row, found)
		}
	}
}

func (s *Sweep) keep(name history.Rule, row *history.Row, found rules.Result) {
	said := func(parts []rules.Part) []message.Text {
		return linesOf(history.Witness{Messages: found.Lines}, &rules.Fault{}, parts)
	}
	parts, reason := unwaived(found.Parts, func(parts []rules.Part) string { return waiverFor(s.Run, name, history.Case{}, said(parts)) })
	// Rows are folded into a witness only if they are wrong in the same way, and a waiver treats them as it does that one.
	g := sweptKind{group{rule: name, verdict: found.Verdict(), waiver: reason}, said(parts)[0].ID}
	if shown := s.shown[g]; len(shown) == mostWitnesses {
		s.found[shown[len(shown)-1]].Count++
		return
	}
	s.shown[g] = append(s.shown[g], len(s.found))
	s.found = append(s.found, history.Observation{Rule: name, Verdict: g.verdict, Count: 1, Row: new(*row), Detail: said(parts)})
}

// Observations returns what the sweep found and how much it examined.
func (s *Sweep) Observations() []history.Observation {
	all, examined := slices.Clone(s.found), map[history.Rule]int{}
	for i, r := range s.rules {
		// Ids that occur nowhere in the rows may be written differently, and then prove nothing.
		if examined[r.Name] = s.examined[i]; s.examined[i] > 0 && (r.Name != history.RevokedKeyAccepted || s.knownRevoked) {
			all = append(all, history.Observation{Rule: r.Name, Verdict: history.Pass, Count: s.examined[i]})
		}
	}
	doubt := func(applies bool, text message.Text) {
		if applies {
			all = append(all, history.Observation{Rule: history.Incomplete, Count: 1, Detail: []message.Text{text}})
		}
	}
	if s.Users != nil && !s.knownUser && s.owned > 0 {
		all = slices.DeleteFunc(all, func(o history.Observation) bool { return o.Detail != nil && o.Detail[0].ID == rules.NoSuchUser })
		doubt(true, message.New("No id that the query under users gives occurs in any row of the period; check that both write ids alike."))
	}
	keyed, attributed := examined[history.RevokedKeyAccepted], examined[history.WrongOwner]
	// That is also what a table looks like when agents are not logged at all.
	doubt(s.agents == 0, message.New("None of the period's %d rows is an agent's, so the sweep shows nothing.", s.rows))
	doubt(s.agents > 0 && len(s.Revoked) > 0 && keyed == 0, message.New("No successful agent's row has a key id and a time to hold against the revoked keys; check audit.columns.key_id."))
	doubt(keyed > 0 && len(s.Revoked) > 0 && !s.knownRevoked,
		message.New("No id that the query under revoked gives occurs in any row of the period, so the two may write ids differently. Let it list live keys too, with NULL as their time."))
	doubt(s.Owners != nil && attributed < s.owned,
		message.New("%d of %d agents' rows name a key that the query under owners does not give, so their owners are not checked.", s.owned-attributed, s.owned))
	return all
}
