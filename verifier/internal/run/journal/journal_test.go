package journal

import (
	"io"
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
