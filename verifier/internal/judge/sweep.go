package judge

import (
	"regexp"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Sweep applies the rules to rows that no call of the run caused. It keeps
// counts and a few witnesses, so its memory does not grow with the table.
type Sweep struct {
	Run *history.Run
	// Users maps ids to emails, Owners key ids to user ids, and Revoked key ids to times. Each may be nil.
	Users, Owners map[string]string
	Revoked       map[string]time.Time
	Patterns      []*regexp.Regexp

	rules   []*rule
	finders []func(string) bool
	// examined counts rows by the rule's place in rules.
	examined []int
	// owned counts the agents' rows that must name an owner.
	rows, agents, owned int
	// These say that an id which a query gives occurs in a row.
	knownUser, knownRevoked bool
	found                   []history.Observation
	// shown holds the positions in found of each kind of finding.
	shown map[group][]int
}

// Row judges one row, and does not keep it.
func (s *Sweep) Row(row *history.Row) {
	l := logged{Row: row, audit: s.Run.Audit, sweep: s}
	if s.rules == nil {
		s.rules = slices.DeleteFunc(slices.Clone(table), func(r *rule) bool { return r.row == nil || !r.isMapped(l.audit) })
		s.examined, s.shown = make([]int, len(s.rules)), map[group][]int{}
	}
	if s.rows++; auditrow.IsAgent(l.audit, row) {
		s.agents++
	}
	if l.isCallers() {
		s.owned++
	}
	if !s.knownRevoked {
		_, s.knownRevoked = s.Revoked[row.KeyID]
	}
	if !s.knownUser {
		_, s.knownUser = s.Users[row.UserID]
	}
	for i, r := range s.rules {
		found := r.row(l)
		if found.examined {
			s.examined[i]++
		}
		if found.detail != nil {
			s.keep(r.Name, row, found.unwaived(func(line message.Text) bool { return waiverFor(s.Run, r.Name, witness(nil, nil, line)) != "" }))
		}
	}
}

// Matching returns a pattern that matches in one of the texts, or nil.
func (s *Sweep) Matching(texts ...string) *regexp.Regexp {
	for i, pattern := range s.Patterns {
		if i == len(s.finders) {
			s.finders = append(s.finders, secret.Finder(pattern))
		}
		if slices.ContainsFunc(texts, s.finders[i]) {
			return pattern
		}
	}
	return nil
}

func (s *Sweep) keep(name history.Rule, row *history.Row, found result) {
	// Rows are folded into a witness only if a waiver treats them as it does that one.
	g := group{rule: name, verdict: found.verdict(), waiver: waiverFor(s.Run, name, witness(nil, nil, found.detail...))}
	if shown := s.shown[g]; len(shown) == mostWitnesses {
		s.found[shown[len(shown)-1]].Count++
		return
	}
	s.shown[g] = append(s.shown[g], len(s.found))
	s.found = append(s.found, history.Observation{Rule: name, Verdict: g.verdict, Count: 1, Row: new(*row), Detail: found.detail})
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
		all = slices.DeleteFunc(all, func(o history.Observation) bool { return o.Detail != nil && o.Detail[0].ID == noSuchUser })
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
