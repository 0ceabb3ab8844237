package judge

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
)

var (
	noon       = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	sweptAudit = &history.Audit{
		Table: "audit_logs", ActorType: "agent", Metadata: []string{"agent_name"}, Settle: time.Second, Skew: time.Second,
		Mapped: []history.Field{
			history.FieldTime, history.FieldActorType, history.FieldUserID, history.FieldEmail, history.FieldAction,
			history.FieldMetadata, history.FieldOutcome, history.FieldKeyID,
		},
	}
)

func healthy() *history.Row {
	return &history.Row{Time: noon, ActorType: "agent", UserID: "1", Email: "alice@example.test", KeyID: "k1", Metadata: `{"agent_name":"nightly"}`, Outcome: history.RowSuccess}
}

func TestAWaivedFaultHidesNoOther(t *testing.T) {
	sweep, row := &Sweep{Swept: rules.Swept{Run: &history.Run{Audit: sweptAudit, Waivers: []history.Waiver{{Rule: history.MissingMetadata, Match: "is absent", Reason: "r"}}}}}, healthy()
	for _, row.Metadata = range []string{"{}", "{}", "{}", "{}", "not JSON"} {
		sweep.Row(row)
	}
	if found := sweep.Observations(); !slices.ContainsFunc(found, func(o history.Observation) bool {
		return strings.Contains(strings.Join(message.Strings(o.Detail), ""), "not JSON")
	}) {
		t.Errorf("found %+v", found)
	}
}

func TestASweepNeedsKeyIDsToJudgeRevocations(t *testing.T) {
	sweep, row := &Sweep{Swept: rules.Swept{Run: &history.Run{Audit: sweptAudit}, Revoked: map[string]time.Time{"k1": noon}}}, healthy()
	row.KeyID = ""
	sweep.Row(row)
	if found := sweep.Observations(); found[len(found)-1].Rule != history.Incomplete {
		t.Errorf("found %+v", found)
	}
}

func TestSweep(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*history.Row)
		want history.Rule
	}{
		"healthy":                    {func(*history.Row) {}, ""},
		"no owner":                   {func(r *history.Row) { r.UserID = "" }, history.WrongOwner},
		"no such user":               {func(r *history.Row) { r.UserID = "7" }, history.WrongOwner},
		"another's email":            {func(r *history.Row) { r.Email = "bob@example.test" }, history.WrongOwner},
		"an anonymous refusal":       {func(r *history.Row) { *r = history.Row{ActorType: "agent", Outcome: history.RowFailure} }, ""},
		"a person":                   {func(r *history.Row) { *r = history.Row{ActorType: "user"} }, ""},
		"Agent":                      {func(r *history.Row) { r.ActorType = "Agent" }, history.WrongActorType},
		"no metadata":                {func(r *history.Row) { r.Metadata = "" }, history.MissingMetadata},
		"a key":                      {func(r *history.Row) { r.Action = "GET /?key=sc_abcdef" }, history.SecretLeak},
		"used after revocation":      {func(r *history.Row) { r.Time = r.Time.Add(time.Hour) }, history.RevokedKeyAccepted},
		"and logged as the person's": {func(r *history.Row) { r.Time, r.ActorType = r.Time.Add(time.Hour), "user" }, history.RevokedKeyAccepted},
		"looked at after it":         {func(r *history.Row) { r.Time, r.ActorType, r.Resource = r.Time.Add(time.Hour), "user", "k1" }, ""},
		"refused after it":           {func(r *history.Row) { r.Time, r.Outcome = r.Time.Add(time.Hour), history.RowFailure }, ""},
	} {
		sweep := &Sweep{Swept: rules.Swept{
			Run: &history.Run{Audit: sweptAudit}, Users: map[string]string{"1": "alice@example.test"}, Revoked: map[string]time.Time{"k1": noon},
			Patterns: []*regexp.Regexp{regexp.MustCompile(`sc_\w{6}`)},
		}}
		row := healthy()
		sweep.Row(row)
		c.edit(row)
		for range 10 {
			sweep.Row(row)
		}
		found := map[history.Rule]int{}
		for _, o := range sweep.Observations() {
			if o.Verdict != history.Pass {
				found[o.Rule] += o.Count
			}
		}
		if c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || found[c.want] != 10) {
			t.Errorf("%s: found %v", name, found)
		}
	}
}

func TestAFrequentFaultOfASweepHidesNoOther(t *testing.T) {
	sweep := &Sweep{Swept: rules.Swept{Run: &history.Run{Audit: sweptAudit}, Users: map[string]string{"1": "alice@example.test"}, Owners: map[string]string{"k1": "1", "k2": "2"}}}
	for _, keyID := range []string{"k1", "k1", "k1", "k1", "k2"} {
		row := healthy()
		row.Email, row.KeyID = "old@example.test", keyID
		sweep.Row(row)
	}
	if found := sweep.Observations(); !slices.ContainsFunc(found, func(o history.Observation) bool { return o.Row != nil && o.Row.KeyID == "k2" }) {
		t.Errorf("found %+v", found)
	}
}

func TestARevokedKeysRowWithoutAnOutcomeMayBeARefusal(t *testing.T) {
	for action, want := range map[string]history.Verdict{"asset.read": history.Fail, "auth.denied": history.Inconclusive} {
		sweep := &Sweep{Swept: rules.Swept{Run: &history.Run{Audit: sweptAudit}, Revoked: map[string]time.Time{"k1": noon}}}
		before, after := healthy(), healthy()
		before.Outcome, before.Action = "", "asset.read"
		after.Outcome, after.Action, after.Time = "", action, noon.Add(time.Hour)
		sweep.Row(before)
		sweep.Row(after)
		if found := sweep.Observations()[0]; found.Rule != history.RevokedKeyAccepted || found.Verdict != want {
			t.Errorf("%s: found %+v", action, found)
		}
	}
}
