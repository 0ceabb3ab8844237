package journal

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Withheld stands for a value in somebody else's row.
const Withheld = "[withheld]"

// mostAlike is how many of other people's rows of one look are kept between two pieces of our work.
const mostAlike = 5

// A look is what the judge knows other people's rows by.
type look struct {
	actorType, action string
	outcome           history.RowOutcome
	keyless           bool
}

// Triage reports whether a new row is to be kept. Other people's rows are not our evidence: of
// those that are plainly theirs, a few of each look are, without what they say about anybody.
// In a chain of hashes they all are, since each one that was left out would look like a gap.
func (r *Journal) Triage(row *history.Row) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	run, audit := &r.history.Run, r.history.Run.Audit
	if row.Leaks != nil || auditrow.CallIDs(run, row.Marker) != nil {
		return true
	}
	isKept := mayBeOurs(audit, r.history.Keys, row)
	if isKept && mayBeACalls(audit, r.history.Keys, row) {
		return true
	}
	for _, field := range auditrow.Fields {
		if _, keys := r.Secrets.Scan(*auditrow.Of(row, field)); keys != nil {
			return true
		}
	}
	if isKept {
		for _, field := range aboutObjects {
			r.noteObjects(row, *auditrow.Of(row, field))
		}
		withholdDetails(audit, r.history.Keys, row)
		return true
	}
	// The system may log under nobody's name what a call has done to one of our objects. The row may as well be about another with that number.
	if !audit.Has(history.FieldMarker) && auditrow.Anonymous(row) && r.noteObjects(row, row.ResourceID) {
		withhold(audit, row)
		return true
	}
	if work := len(r.history.Calls) + len(r.history.Phases); r.alike == nil || work != r.work && !audit.Has(history.FieldMarker) {
		r.alike, r.work, r.unsettled = map[look]int{}, work, r.unsettledByOwner()
	}
	l := look{row.ActorType, row.Action, row.Outcome, row.KeyID == ""}
	if len(r.alike) >= 20*mostAlike && r.alike[l] == 0 {
		l.action = "" // some logs put an id in every action
	}
	if r.alike[l]++; r.alike[l] > mostAlike+r.unsettled && !audit.Has(history.FieldHash) {
		r.omitted++
		return false
	}
	withhold(audit, row)
	return true
}

// unsettledByOwner counts the latest explored calls whose rows may yet come, if nothing but the owner says whose a row is.
// Each may leave one under a wrong name, and the judge finds those by their number.
func (r *Journal) unsettledByOwner() (calls int) {
	audit, now := r.history.Run.Audit, r.Now()
	for _, call := range slices.Backward(r.history.Calls) {
		if audit.Has(history.FieldMarker) || audit.Has(history.FieldKeyID) || call.Situation == "" || now.Sub(call.End) > audit.Settle {
			break
		}
		calls++
	}
	return calls
}

func mayBeOurs(audit *history.Audit, keys []*history.Key, row *history.Row) bool {
	if auditrow.Anonymous(row) && (row.Outcome != history.RowSuccess || auditrow.IsAgent(audit, row)) || slices.Contains(audit.Revoked, row.Action) {
		return true
	}
	return slices.ContainsFunc(keys, func(key *history.Key) bool {
		if byID, byEmail := auditrow.OwnerFields(audit, key); !byID && !byEmail && !auditrow.HasKeyID(audit, key) {
			return !audit.Has(history.FieldMarker) && !key.Literal && auditrow.IsAgent(audit, row) || key.Literal && !slices.ContainsFunc(keys, func(k *history.Key) bool { return k.UserID+k.Email != "" })
		} else if (byID || byEmail) && auditrow.NamesOwner(audit, key, row) {
			return true
		}
		return auditrow.Names(audit, key, row) || auditrow.Mentions(audit, row, key)
	})
}

// mayBeACalls reports whether a row without a call's id may hold the details of the run's own work. By marker
// that takes a key of the run. Otherwise it is enough that it names one of the run's people, or nobody.
func mayBeACalls(audit *history.Audit, keys []*history.Key, row *history.Row) bool {
	return slices.ContainsFunc(keys, func(key *history.Key) bool {
		return auditrow.HasKeyID(audit, key) && row.KeyID == key.ID ||
			!audit.Has(history.FieldMarker) && (auditrow.Anonymous(row) || !key.Bogus && auditrow.NamesOwner(audit, key, row))
	})
}

// withholdDetails keeps, of a row's metadata, which of the required fields have values, and the fields that name a key of the run.
func withholdDetails(audit *history.Audit, keys []*history.Key, row *history.Row) {
	fields, missing := map[string]any{}, auditrow.MissingFields(audit, row)
	for _, name := range audit.Metadata {
		if !slices.Contains(missing, name) {
			fields[name] = Withheld
		}
	}
	gjson.Parse(row.Metadata).ForEach(func(name, value gjson.Result) bool {
		if slices.ContainsFunc(keys, func(key *history.Key) bool { return key.ID != "" && key.ID == value.String() }) {
			fields[name.Str] = value.String()
		}
		return true
	})
	row.Metadata, row.Address, row.Before, row.After, row.Field, row.Changes = expr.JSON(fields), "", "", "", "", ""
}

// withhold keeps only the ids, by which the row can be looked up, and which of its required fields have values.
func withhold(audit *history.Audit, row *history.Row) {
	withholdDetails(audit, nil, row)
	row.Marker, row.Resource, row.ResourceID, row.Unmapped = "", "", "", nil
	for _, field := range auditrow.Fields {
		text := auditrow.Of(row, field)
		if *text = strings.Clone(*text); (field == history.FieldEmail || strings.Contains(*text, "@")) && !auditrow.Nobody(*text) {
			*text = Withheld
		}
	}
}

// Omitted is how many rows Triage has turned away.
func (r *Journal) Omitted() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.omitted
}
