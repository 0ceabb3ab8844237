package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A row may have the right owner, and in its metadata the name of somebody else's agent. Nobody has told us which name is
// whose. But a required field that has one value for each key, and another for each person, says who made the call.

// A statement is what a row has in such a field.
type statement struct {
	work  *match.Work
	row   *match.Row
	value string
}

func personOf(k *history.Key) string { return k.UserID + " " + k.Email }

// checkCallersMetadata finds a value of such a field that is not the key's usual one, and that another person's rows have too.
func checkCallersMetadata(p *Pass) {
	for _, name := range p.Audit.Metadata {
		all := slices.DeleteFunc(statementsOf(p, name), func(s statement) bool { return reportAnothersName(p, name, s) })
		people := map[string]map[string]bool{}
		for _, s := range all {
			if people[s.value] == nil {
				people[s.value] = map[string]bool{}
			}
			people[s.value][personOf(s.work.Key)] = true
		}
		ofLikeCalls := valuesOfLikeCalls(all)
		// Most tools may have one value for everybody. That is a fault only if it is what the other tools have for one person.
		usual, mustBeAnothers := usualValues(ofLikeCalls, func(string) bool { return true }), false
		if usual == nil {
			tells := toolsThatTellPeopleApart(ofLikeCalls)
			usual, mustBeAnothers = usualValues(ofLikeCalls, func(tool string) bool { return tells[tool] }), true
		}
		if goesWithSomethingElse(ofLikeCalls, usual, people) {
			continue
		}
		somebodys := slices.Collect(maps.Values(usual))
		for _, s := range all {
			if own := usual[s.work.Key]; own != "" && s.value != own && len(people[s.value]) > 1 && (!mustBeAnothers || slices.Contains(somebodys, s.value)) {
				s.report(p, name, message.New("In the metadata of %s, %s is %s, as in another person's rows. Other rows of %s have %s.",
					auditrow.Name(p.Audit, s.row.Row), name, auditrow.Quote(s.value), auditrow.KeyName(s.work.Key), auditrow.Quote(own)))
			}
		}
	}
}

// reportAnothersName finds the name that the run gave to another person's key. That shows even if all rows have the same one.
func reportAnothersName(p *Pass, field string, s statement) (found bool) {
	for _, key := range p.History.Keys {
		if key.IssuedBy != "" && strings.Contains(s.value, key.IssuedBy) && !strings.Contains(s.work.Call.Args, key.IssuedBy) && personOf(key) != personOf(s.work.Key) {
			s.report(p, field, message.New("In the metadata of %s, %s is %s, which is how the run named %s. The call used %s.",
				auditrow.Name(p.Audit, s.row.Row), field, auditrow.Quote(s.value), auditrow.KeyName(key), auditrow.KeyName(s.work.Key)))
			return true
		}
	}
	return false
}

func (s statement) report(p *Pass, field string, line message.Text) {
	p.Report(Fault{
		Verdict: history.Fail, Work: s.work, Row: s.row, Aspect: "metadata " + field,
		GivesWayTo: func(other *Fault) bool { return other.Row == s.row && other.GivesWayTo == nil && other.Rule.Unsettles },
		Describe: func() history.Witness {
			return witness(s.work.Call, []*history.Row{s.row.Row}, line, message.New("If that field does not say who made the call, take it out of audit.metadata."))
		},
	})
}

// statementsOf leaves out the calls that claim another name, or go on another's session. A log may rightly take such a field from either.
func statementsOf(p *Pass, name string) (all []statement) {
	for _, w := range p.Calls {
		for _, r := range w.Rows {
			if c := w.Call; !c.Explored() || c.Claims || c.Borrowed || !slices.Contains(r.Keys, w.Key) || !(Logged{Row: r.Row, Audit: p.Audit, work: w}).IsCallers() {
				continue
			}
			if value := auditrow.MetadataField(r.Metadata, name).String(); value != "" {
				all = append(all, statement{w, r, value})
			}
		}
	}
	return all
}

// A likeCall is what calls that should have one value in such a field have in common.
type likeCall struct {
	key    *history.Key
	tool   string
	ending outcome.Ending
}

// valuesOfLikeCalls returns the different values of each, among calls that were made one at a time.
func valuesOfLikeCalls(all []statement) map[likeCall][]string {
	values := map[likeCall][]string{}
	for _, s := range all {
		c := s.work.Call
		if like := (likeCall{s.work.Key, c.Tool, s.work.Ending}); !c.Concurrent && !c.AtOnce && !slices.Contains(values[like], s.value) {
			values[like] = append(values[like], s.value)
		}
	}
	return values
}

// goesWithSomethingElse reports whether like calls now and then have a value that other people's have too, as they do in a replica's id.
func goesWithSomethingElse(ofLikeCalls map[likeCall][]string, usual map[*history.Key]string, people map[string]map[string]bool) bool {
	for like, values := range ofLikeCalls {
		if len(values) > 1 && slices.ContainsFunc(values, func(value string) bool { return value != usual[like.key] && len(people[value]) > 1 }) {
			return true
		}
	}
	return false
}

// toolsThatTellPeopleApart returns those whose successes have a value for more than one person, and none for two.
func toolsThatTellPeopleApart(ofLikeCalls map[likeCall][]string) map[string]bool {
	tells, shares := map[string]bool{}, map[string]bool{}
	earlier := map[string][]likeCall{}
	for a, values := range ofLikeCalls {
		if a.ending != outcome.Succeeded {
			continue
		}
		for _, b := range earlier[a.tool] {
			if personOf(a.key) != personOf(b.key) {
				shares[a.tool] = shares[a.tool] || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(ofLikeCalls[b], value) })
				tells[a.tool] = !shares[a.tool]
			}
		}
		earlier[a.tool] = append(earlier[a.tool], a)
	}
	return tells
}

// usualValues returns the value that the successes of most of the tools which count have for each key. It is nil if two people share one: the field then does not say who made the call.
func usualValues(ofLikeCalls map[likeCall][]string, counts func(tool string) bool) map[*history.Key]string {
	votes, total := map[*history.Key]map[string]int{}, map[*history.Key]int{}
	for like, values := range ofLikeCalls {
		if votes[like.key] == nil {
			votes[like.key] = map[string]int{}
		}
		for _, value := range values {
			if like.ending == outcome.Succeeded && counts(like.tool) {
				votes[like.key][value]++
				total[like.key]++
			}
		}
	}
	usual, owners := map[*history.Key]string{}, map[string]string{}
	for key, ofKey := range votes {
		for value, n := range ofKey {
			if 2*n <= total[key] || total[key] < 2 {
				continue
			}
			if owners[value] = cmp.Or(owners[value], personOf(key)); owners[value] != personOf(key) {
				return nil
			}
			usual[key] = value
		}
	}
	return usual
}
