package reports

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestWritesThatCannotBeUndoneAreNamedBesideOtherLeftovers(t *testing.T) {
	var b strings.Builder
	testkit.Must(t, Text(&b, &history.Result{
		Edits:     []history.Edits{{Kind: history.Wrote, Tool: "send_mail", Count: 2, Objects: []string{"4f2a9c-00007", "4f2a9c-00008"}}},
		Leftovers: []history.Duty{{Kind: history.LiveKey, Identity: "alice", KeyID: "7", Why: "it still worked"}},
	}))
	for _, want := range []string{"2 calls, with the texts 4f2a9c-00007, 4f2a9c-00008 (send_mail)", "no way to undo: send_mail", "May be left"} {
		if !strings.Contains(b.String(), want) {
			t.Errorf("no %q in:\n%s", want, &b)
		}
	}
}
