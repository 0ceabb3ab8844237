// Package sweep applies the row rules to rows that no call of the run caused.
package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// mostShown is how many rows are kept of each kind of finding.
const mostShown = 3

const noSuchUser = "and there is no such user"

type group struct {
	rule   history.Rule
	waiver string
}

// A Sweep keeps counts and a few witnesses, so its memory does not grow with the table.
type Sweep struct {
	Audit *history.Audit
	// Users maps ids to emails, Owners key ids to user ids, and Revoked key ids to times. Each may be nil.
	Users, Owners map[string]string
	Revoked       map[string]time.Time
	Grace         time.Duration
	Patterns      []*regexp.Regexp
	Waivers       []history.Waiver

	finders                    []func(string) bool
	rows, agents, owned, keyed int
	// attributed counts the rows whose key has a known owner. The flags say that a query's ids occur in rows.
	attributed              int
	knownUser, knownRevoked bool
	found                   []history.Observation
	// shown holds the positions in found of each kind of finding.
	shown map[group][]int
}

// Row judges one row, and does not keep it.
func (s *Sweep) Row(row *history.Row) {
	a := s.Audit
	s.rows++
	if pattern := s.Matching(row.Metadata, row.Action, row.Resource, row.ResourceID, row.Email, row.KeyID, row.Marker); pattern != nil {
		s.flag(history.SecretLeak, row, func(name string) string { return fmt.Sprintf("%s contains text that matches %s.", name, pattern) })
	} else if row.LeakedIn != nil {
		s.flag(history.SecretLeak, row, func(name string) string {
			return fmt.Sprintf("%s has a key in its column %s.", name, strings.Join(row.LeakedIn, ", "))
		})
	}
	if !s.knownRevoked {
		_, s.knownRevoked = s.Revoked[row.KeyID]
	}
	if !s.knownUser {
		_, s.knownUser = s.Users[row.UserID]
	}
	if !auditrow.IsAgent(a, row) {
		if strings.EqualFold(strings.TrimSpace(row.ActorType), a.ActorType) {
			s.flag(history.WrongActorType, row, func(name string) string {
				return fmt.Sprintf("%s has the actor type %s, not %s.", name, auditrow.Quote(row.ActorType), auditrow.Quote(a.ActorType))
			})
		}
		return
	}
	s.agents++
	if row.Outcome == history.RowFailure && row.UserID+row.Email == "" {
		return // a refusal, which needs no owner
	}
	s.owned++
	s.owner(row)
	if auditrow.MissingFields(a, row) != nil {
		s.flag(history.MissingMetadata, row, func(string) string { return auditrow.LacksMetadata(a, row) })
	}
	if s.Revoked != nil && row.Outcome != history.RowFailure && row.KeyID != "" && !row.Time.IsZero() {
		s.keyed++
		// A row's time may lie up to settle and skew after its call.
		if at, ok := s.Revoked[row.KeyID]; ok && !at.IsZero() && row.Time.After(at.Add(s.Grace+a.Settle+a.Skew)) {
			s.flag(history.RevokedKeyAccepted, row, func(name string) string {
				return fmt.Sprintf("%s shows the key %s in use %s after its revocation.", name, auditrow.Quote(row.KeyID), printable.About(row.Time.Sub(at)))
			})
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

func (s *Sweep) owner(row *history.Row) {
	hasID, hasEmail := s.Audit.Has(history.FieldUserID), s.Audit.Has(history.FieldEmail)
	email, known := s.Users[row.UserID]
	owner, attributed := s.Owners[row.KeyID]
	if attributed {
		s.attributed++
	}
	problem := ""
	switch {
	case attributed && owner != row.UserID:
		problem = fmt.Sprintf("but the key %s is that of user %s", auditrow.Quote(row.KeyID), owner)
	case hasID && row.UserID == "" || hasEmail && row.Email == "":
		problem = "which is not a whole owner"
	case s.Users != nil && !known:
		problem = noSuchUser
	case s.Users != nil && hasEmail && email != row.Email:
		problem = "but that user's email is " + email
	default:
		return
	}
	s.flag(history.WrongOwner, row, func(name string) string {
		return fmt.Sprintf("%s names %s, %s.", name, auditrow.Person(row.UserID, row.Email), problem)
	})
}

func (s *Sweep) flag(rule history.Rule, row *history.Row, describe func(name string) string) {
	// Rows are folded into a witness only if a waiver treats them as it does that one.
	g := group{rule: rule, waiver: policy.Waiver(s.Waivers, rule, func() string { return describe(auditrow.Name(s.Audit, row)) })}
	if shown := s.shown[g]; len(shown) == mostShown {
		s.found[shown[len(shown)-1]].Count++
		return
	}
	if s.shown == nil {
		s.shown = map[group][]int{}
	}
	s.shown[g] = append(s.shown[g], len(s.found))
	kept := *row
	s.found = append(s.found, history.Observation{
		Rule: rule, Verdict: history.Fail, Count: 1, Row: &kept, Detail: []string{describe(auditrow.Name(s.Audit, row))},
	})
}

// Observations returns what the sweep found and how much it examined.
func (s *Sweep) Observations() []history.Observation {
	all := slices.Clone(s.found)
	examined := func(rule history.Rule, applies bool, count int) {
		if applies && count > 0 {
			all = append(all, history.Observation{Rule: rule, Verdict: history.Pass, Count: count})
		}
	}
	a := s.Audit
	doubt := func(applies bool, text string) {
		if applies {
			all = append(all, history.Observation{Rule: history.Incomplete, Count: 1, Detail: []string{text}})
		}
	}
	if s.Users != nil && !s.knownUser && s.owned > 0 {
		all = slices.DeleteFunc(all, func(o history.Observation) bool { return strings.HasSuffix(o.Detail[0], noSuchUser+".") })
		doubt(true, "No id that the query under users gives occurs in any row of the period; check that both write ids alike.")
	}
	// An id and an email that agree may both be the wrong person's.
	examined(history.WrongOwner, true, s.attributed)
	examined(history.MissingMetadata, a.Has(history.FieldMetadata) && len(a.Metadata) > 0, s.owned)
	examined(history.SecretLeak, len(s.Patterns) > 0, s.rows)
	examined(history.RevokedKeyAccepted, s.knownRevoked, s.keyed)
	// That is also what a table looks like when agents are not logged at all.
	doubt(s.agents == 0, fmt.Sprintf("None of the period's %d rows is an agent's, so the sweep shows nothing.", s.rows))
	doubt(s.agents > 0 && len(s.Revoked) > 0 && s.keyed == 0, "No successful agent's row has a key id and a time to hold against the revoked keys; check audit.columns.key_id.")
	doubt(s.keyed > 0 && len(s.Revoked) > 0 && !s.knownRevoked,
		"No id that the query under revoked gives occurs in any row of the period, so the two may write ids differently. Let it list live keys too, with NULL as their time.")
	doubt(s.Owners != nil && s.attributed < s.owned,
		fmt.Sprintf("%d of %d agents' rows name a key that the query under owners does not give, so their owners are not checked.", s.owned-s.attributed, s.owned))
	return all
}
