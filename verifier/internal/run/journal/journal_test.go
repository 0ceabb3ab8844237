package journal

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

const key = "k-0123456789abcdef"

func newJournal(out io.Writer) (*Journal, *history.Run) {
	j := New(out, ".")
	run := &history.Run{CallPrefix: j.Prefix, CallIDLength: len(j.NewID()), Audit: &history.Audit{
		ActorType: "agent", Metadata: []string{"agent_name"},
		Mapped: []history.Field{history.FieldActorType, history.FieldUserID, history.FieldEmail, history.FieldMetadata, history.FieldMarker},
	}}
	j.Add(history.Event{Run: run})
	j.AddKey(&history.Key{Ref: 1, Identity: "alice", UserID: "1"}, key)
	return j, run
}

func TestAKeyIsMaskedBeforeATextIsCut(t *testing.T) {
	var out strings.Builder
	j, _ := newJournal(&out)
	for pad := maxText - len(key); pad < maxText; pad++ {
		j.Trouble(message.Of(strings.Repeat("x", pad) + key))
	}
	if _, err := j.End(); err != nil || strings.Contains(out.String(), key[:6]) {
		t.Errorf("part of the key was written (%v)", err)
	}
}

func TestALongRowKeepsWhatTheRulesRead(t *testing.T) {
	j, run := newJournal(io.Discard)
	id, filler := j.NewID(), strings.Repeat("x", 3*maxText)
	row := j.Row(run, &history.Row{Marker: filler + " " + id, Metadata: `{"a":"` + filler + key + `","agent_name":"nightly"}`})
	if !slices.Equal(auditrow.CallIDs(run, row.Marker), []string{id}) || auditrow.MissingFields(run.Audit, row) != nil || !slices.Equal(row.Leaks, []int{1}) || len(row.Metadata) > maxText {
		t.Errorf("got %+v", row)
	}
}

func TestOnlyPlainlyForeignRowsAreThinnedOut(t *testing.T) {
	j, _ := newJournal(io.Discard)
	for name, c := range map[string]struct {
		edit func(*history.Row)
		kept int
	}{
		"a stranger's":      {func(*history.Row) {}, mostAlike},
		"our owner's":       {func(r *history.Row) { r.UserID = "1" }, 50},
		"with our marker":   {func(r *history.Row) { r.Marker = j.NewID() }, 50},
		"with our key":      {func(r *history.Row) { r.Metadata = key }, 50},
		"a nameless denial": {func(r *history.Row) { *r = history.Row{Outcome: history.RowFailure} }, 50},
	} {
		kept := 0
		for range 50 {
			row := &history.Row{ActorType: "agent", UserID: "9", Email: "other@example.test"}
			if c.edit(row); j.Triage(row) {
				if kept++; (row.Email == Withheld) != (c.kept == mostAlike) {
					t.Errorf("%s has the email %q", name, row.Email)
				}
			}
		}
		if kept != c.kept {
			t.Errorf("of %s, %d were kept", name, kept)
		}
	}
}

func TestNoLinkOfAChainIsThinnedOut(t *testing.T) {
	j, run := newJournal(io.Discard)
	run.Audit.Mapped = append(run.Audit.Mapped, history.FieldHash, history.FieldPreviousHash)
	for n := range 50 {
		row := &history.Row{ActorType: "user", UserID: "9", Email: "other@example.test", Hash: "b", PreviousHash: "a"}
		if !j.Triage(row) || row.Email != Withheld || row.Hash != "b" || row.PreviousHash != "a" {
			t.Fatalf("row %d was left out, or is %+v", n, row)
		}
	}
}

func TestTheSystemsRowAboutOneOfOurObjectsSaysOnlyThat(t *testing.T) {
	j, run := newJournal(io.Discard)
	run.Audit.Mapped = slices.DeleteFunc(run.Audit.Mapped, func(f history.Field) bool { return f == history.FieldMarker })
	j.AddKey(&history.Key{Ref: 2, Identity: "bob", UserID: "2"}, "")
	j.WatchObject("T-7", nil)
	for id, want := range map[string]string{"T-7": "T-7", "T-8": ""} {
		row := &history.Row{ActorType: "system", Outcome: history.RowSuccess, ResourceID: id, After: `{"iban":"DE89"}`}
		if !j.Triage(row) || strings.Join(row.Objects, " ") != want || row.ResourceID+row.After != "" {
			t.Errorf("%s is kept as %+v", id, row)
		}
	}
}

func TestARowSaysWhichWatchedObjectsItNames(t *testing.T) {
	j, run := newJournal(io.Discard)
	j.Digests = true
	j.WatchObject("7", []string{"7", "T-7a"})
	for text, names := range map[string]bool{`{"ids":[6,7]}`: true, "t-7A": true, strings.Repeat("x", 3*maxText) + " 7": true, `{"ids":[17,70]}`: false, "a7": false} {
		unmapped := &history.Row{}
		j.Inspect(unmapped, "arguments", text)
		for _, row := range []*history.Row{unmapped, j.Row(run, &history.Row{Metadata: text})} {
			if slices.Contains(row.Objects, "7") != names {
				t.Errorf("%.30s names %v", text, row.Objects)
			}
		}
	}
}

func TestARowThatIsKeptInCaseItIsOursLosesItsDetails(t *testing.T) {
	j, run := newJournal(io.Discard)
	run.Audit.Mapped = append(run.Audit.Mapped, history.FieldKeyID)
	ours := &history.Key{Ref: 2, Identity: "bob", ID: "17", UserID: "2"}
	j.AddKey(ours, "")
	for name, c := range map[string]struct {
		row     history.Row
		isWhole bool
	}{
		"a stranger's failed login":    {history.Row{Outcome: history.RowFailure}, false},
		"a stranger's, with our id":    {history.Row{UserID: "9"}, false},
		"our owner's own, in the web":  {history.Row{UserID: "2"}, false},
		"with our key, but no call id": {history.Row{UserID: "2", KeyID: "17"}, true},
		"with a call's id":             {history.Row{UserID: "2", Marker: j.NewID()}, true},
	} {
		c.row.Metadata = `{"items":17,"card":"4111111111111111"}`
		if !j.Triage(&c.row) || strings.Contains(c.row.Metadata, "4111") != c.isWhole || !auditrow.Mentions(run.Audit, &c.row, ours) {
			t.Errorf("%s is kept as %+v", name, c.row)
		}
	}
}

func TestRowsThatAreCutOrMaskedCanStillBeToldApart(t *testing.T) {
	j, run := newJournal(io.Discard)
	for _, form := range []string{`{"args":"` + strings.Repeat("x", 2*maxText) + `","phase":"%s"}`, `{"refresh_token":"rt-0123-%s"}`} {
		kept := func(value string) *history.Row { return j.Row(run, &history.Row{Metadata: fmt.Sprintf(form, value)}) }
		first, second := kept("started"), kept("success")
		if first.Metadata != second.Metadata || maps.Equal(first.Unmapped, second.Unmapped) || !maps.Equal(first.Unmapped, kept("started").Unmapped) {
			t.Errorf("got %+v and %+v", first, second)
		}
	}
}
