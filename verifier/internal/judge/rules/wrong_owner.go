package rules

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:      history.WrongOwner,
	Promise:   message.Fixed("A row must name the owner of the key that was used."),
	Needs:     "`user_id` or `email`; `tenant` is compared too",
	Controls:  content,
	Order:     40,
	ReadsRows: true,
	Columns:   []history.Field{history.FieldUserID, history.FieldEmail, history.FieldTenant},
	Row:       checkOwner,
	Run: func(p *Pass) {
		requireOwnerColumn(p)
		checkCallersMetadata(p)
	},
	Skipped: func(p *view.View) history.Remark {
		if !p.Audit.Has(history.FieldUserID) && !p.Audit.Has(history.FieldEmail) {
			return unmapped
		}
		if len(p.Calls) == 0 && p.HasStep("sweep") {
			return history.Remark{Code: "no-owners", Text: message.Fixed("the sweep has no query under owners")}
		}
		return history.Remark{}
	},
	Unsettles: true,
	SelfTest: &SelfTest{
		Promise: message.Fixed("Rows name the key's owner"), Required: true, Needs: []history.Field{history.FieldUserID, history.FieldEmail},
		Lacking: message.Fixed("map audit.columns.user_id or email"), Nothing: callATool, Contrast: twoOwners,
		Plants: []Plant{
			editing(func(v *view.View, w *match.Work, r *history.Row) {
				other := otherKey(v, func(k *history.Key) bool {
					return k.UserID+k.Email != "" && k.UserID+k.Email != w.Key.UserID+w.Key.Email
				})
				r.UserID, r.Email = other.UserID, other.Email
			}),
			editing(func(_ *view.View, _ *match.Work, r *history.Row) { r.Tenant = "planted" }).
				where(func(v *view.View, w *match.Work, _ *match.Row) bool {
					return w.Key.Tenant != "" && v.Audit.Has(history.FieldTenant)
				}),
		},
	},
})

// requireOwnerColumn keeps a run from passing without attribution, unless the suite gives that up on purpose.
func requireOwnerColumn(p *Pass) {
	if a := p.Audit; !a.Has(history.FieldUserID) && !a.Has(history.FieldEmail) && !a.NamesNobody {
		p.Doubt(nil, saying(message.New("No column that names a person is mapped, so nothing shows whose calls these were."),
			message.New("Map audit.columns.user_id or email. If the trail names nobody and you accept that, set both to null.")))
	}
}

func checkOwner(l Logged) Result {
	if l.swept != nil {
		return checkSweptOwner(l)
	}
	key, subject := l.work.Key, message.New("The call")
	byID, byEmail := auditrow.OwnerFields(l.Audit, key)
	wrong := auditrow.NamesAnother(l.Audit, key, l.Row)
	switch {
	case l.work.Call == nil:
		key, subject = l.view.OwnKey(l.matched), message.New("Set-up")
		wrong = key != nil && auditrow.MarkedAsAgent(l.Audit, l.Row) && auditrow.NamesAnother(l.Audit, key, l.Row)
	case key.Bogus && l.view.ByMarker() && l.work.Ending == outcome.Refused && !l.work.Call.Borrowed && !auditrow.Anonymous(l.Row) && refusedNamelessly.Of(l.view)[key]:
		return broken(message.New("%s names %s, and its request had no valid key. The rows of other such requests name nobody.", l.name(), auditrow.Person(l.UserID, l.Email)))
	case key.Like != 0 && l.view.ByMarker() && l.work.Ending == outcome.Refused && namesAnIdentity(l.view, l.Row) && !auditrow.NamesOwner(l.Audit, l.view.Key(key.Like), l.Row):
		return broken(message.New("%s names %s, and its request had no valid key and nothing else of that person's.", l.name(), auditrow.Person(l.UserID, l.Email)))
	case !l.IsCallers(): // the row of a refusal or a side effect may name nobody, but not somebody else
		wrong = wrong && !l.namesAPlaceholder() && (!l.isSideEffect() || !l.namesAService())
	default:
		wrong = byID && l.UserID != key.UserID || byEmail && l.Email != key.Email || auditrow.OtherTenant(l.Audit, key, l.Row)
	}
	switch {
	case wrong && auditrow.OtherTenant(l.Audit, key, l.Row):
		return broken(message.New("%s used the key of %s, of the tenant %s.", subject, key.Identity, auditrow.Quote(key.Tenant)),
			message.New("%s is filed under the tenant %s, and names %s.", l.name(), auditrow.Quote(l.Tenant), auditrow.Person(l.UserID, l.Email))).about("tenant, " + misnaming(l, key))
	case wrong:
		found := broken(message.New("%s used %s's key (%s).", subject, key.Identity, auditrow.Person(key.UserID, key.Email)),
			message.New("%s names %s.", l.name(), auditrow.Person(l.UserID, l.Email)))
		if l.Email != key.Email && strings.EqualFold(l.Email, key.Email) {
			found.Lines = append(found.Lines, message.New("The addresses differ only in case. If the log has the right one, give it so in the identity's owner."))
		}
		isOtherWorkOfTheOwner := func(r *match.Row) bool { return r.Action != l.Action && auditrow.NamesOwner(l.Audit, key, r.Row) }
		if l.IsCallers() && l.namesAService() && slices.ContainsFunc(l.work.Rows, isOtherWorkOfTheOwner) {
			found.Lines = append(found.Lines, sideEffectAdvice(l.Row))
		}
		return found.about(misnaming(l, key))
	case !l.IsCallers():
		return Result{}
	case !byID && !byEmail && (!key.Unwatched || key.UserID+key.Email != "") && (l.Audit.Has(history.FieldUserID) || l.Audit.Has(history.FieldEmail)):
		return unsure(message.New("The identity %s has no owner to compare its rows with, in any column that is mapped.", key.Identity))
	}
	// Concurrent calls that swap owners keep every total, so without a key or a
	// marker to hold the owner against, a match would prove nothing.
	return holds((byID || byEmail) && (!l.view.ByTotals(l.work) || auditrow.HasKeyID(l.Audit, key)))
}

// namesAService reports whether a row names an actor that is no agent, has no email address, and is none of the run's people.
func (l Logged) namesAService() bool {
	return !strings.Contains(l.UserID+l.Email, "@") && !namesAnIdentity(l.view, l.Row) &&
		(!l.Audit.Has(history.FieldActorType) || !auditrow.MarkedAsAgent(l.Audit, l.Row)) && (auditrow.Nobody(l.Tenant) || !auditrow.OtherTenant(l.Audit, l.work.Key, l.Row))
}

// misnaming says how a row's person differs from the key's owner, so that a known fault, such as an
// email in capitals, does not hide a new one, such as another person's name.
func misnaming(l Logged, key *history.Key) string {
	byID, byEmail := auditrow.OwnerFields(l.Audit, key)
	switch {
	case auditrow.Anonymous(l.Row):
		return "nobody"
	case byID && l.UserID != key.UserID, !byID && byEmail && !strings.EqualFold(l.Email, key.Email):
		return "somebody else"
	}
	return "the owner"
}

// refusedNamelessly has the bad keys most of whose rows name nobody. A log may call such a caller "anonymous", but then always.
// One that names somebody only now and then has kept the name from another request.
var refusedNamelessly = view.NewFact(func(v *view.View) map[*history.Key]bool {
	lead, found := map[*history.Key]int{}, map[*history.Key]bool{}
	for _, w := range v.Calls {
		for _, r := range w.Rows {
			if !w.Key.Bogus || w.Ending != outcome.Refused || w.Call.Borrowed && !auditrow.Anonymous(r.Row) {
				continue
			}
			if lead[w.Key]--; auditrow.Anonymous(r.Row) {
				lead[w.Key] += 2
			}
			found[w.Key] = lead[w.Key] > 0
		}
	}
	return found
})

// namesAnIdentity reports whether a row has the id or the email of one of the run's people.
func namesAnIdentity(v *view.View, row *history.Row) bool {
	return slices.ContainsFunc(v.History.Keys, func(key *history.Key) bool {
		byID, byEmail := auditrow.OwnerFields(v.Audit, key)
		return (byID || byEmail) && auditrow.NamesOwner(v.Audit, key, row)
	})
}

// namelessRows are those of the requests without a valid key that name none of the run's people.
var namelessRows = view.NewFact(func(v *view.View) (rows []*history.Row) {
	for _, w := range v.Calls {
		if w.Key.Bogus && w.Ending == outcome.Refused {
			rows = append(rows, slices.DeleteFunc(view.RowsOf(w), func(r *history.Row) bool { return namesAnIdentity(v, r) })...)
		}
	}
	return rows
})

// namesAPlaceholder reports whether a refusal's row names whom the log always names for a caller that it does not know, such as anonymousUser.
func (l Logged) namesAPlaceholder() bool {
	known := namelessRows.Of(l.view)
	return l.work.Nameless && known != nil && !slices.ContainsFunc(known, func(r *history.Row) bool {
		return r.UserID != l.UserID || r.Email != l.Email || r.Tenant != l.Tenant
	})
}

// checkSweptOwner holds a row against the sweep's queries. An id and an email that agree may both be
// the wrong person's, so a row counts as examined only if its key's owner is known.
func checkSweptOwner(l Logged) Result {
	if !l.IsCallers() {
		return Result{}
	}
	s, person := l.swept, func() message.Text { return auditrow.Person(l.UserID, l.Email) }
	hasID, hasEmail := l.Audit.Has(history.FieldUserID), l.Audit.Has(history.FieldEmail)
	email, known := s.Users[l.UserID]
	owner, attributed := s.Owners[l.KeyID]
	switch {
	case attributed && owner != l.UserID:
		return broken(message.New("%s names %s, but the key %s is that of user %s.", l.name(), person(), auditrow.Quote(l.KeyID), owner))
	case hasID && l.UserID == "" || hasEmail && l.Email == "":
		return broken(message.New("%s names %s, which is not a whole owner.", l.name(), person()))
	case s.Users != nil && !known:
		return broken(message.New(NoSuchUser, l.name(), person()))
	case s.Users != nil && hasEmail && email != l.Email:
		return broken(message.New("%s names %s, but that user's email is %s.", l.name(), person(), email))
	}
	return holds(attributed)
}

// NoSuchUser is the id of the message about a swept row whose owner the query under users does not give.
var NoSuchUser = message.Fixed("%s names %s, and there is no such user.")

// twoOwners wants calls by two people, since a log that has one of them written into its code looks right for that one.
// It wants them at the same time too, since a log may take the name from a variable that all calls share.
func twoOwners(v *view.View) history.Strength {
	owner := func(w *match.Work) string { return w.Key.UserID + w.Key.Email }
	atOnce := func(w *match.Work) string {
		if !w.Call.Concurrent && (!w.Call.AtOnce || w.Call.Intent == "") {
			return ""
		}
		return owner(w)
	}
	switch {
	case distinct(v, owner) < 2:
		return history.Strength{Level: history.NotShown, Advice: message.Fixed("all calls that succeeded were one person's, so a log that always names that person would look right; make calls as a second")}
	case distinct(v, atOnce) < 2:
		return oneAtATime(v, message.Fixed("two people never called at once; add an explore or a load step"))
	case !v.ByMarker() && !v.Audit.Has(history.FieldKeyID):
		return history.Strength{Level: history.PartlyShown, Advice: message.Fixed("two calls at once could swap their names unseen; map audit.columns.key_id or marker")}
	}
	return history.Strength{}
}
