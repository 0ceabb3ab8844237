package judge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestEachTickLeadsToACallAndItsRow(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.offers("a", "b", "c", "d")
	for _, tool := range []string{"a", "b", "c", "d"} {
		for _, key := range []int{alice, bob} {
			if call := b.Call(key, tool, ok, 1); tool != "d" {
				b.Read(b.RowOf(call))
			}
		}
	}
	r := Judge(b.Finish())
	for _, c := range r.Coverage {
		proof, isLogged := r.Proofs[c.Proof-1], c.Tool != "d"
		if proof.Call.Tool != c.Tool || (len(proof.Rows) == 1 && strings.HasSuffix(proof.Rows[0].Marker, proof.Call.ID)) != isLogged || (proof.Finding == 0) != isLogged {
			t.Errorf("%s leads to %+v", c.Tool, proof)
		}
	}
	for _, s := range r.Strengths {
		if (s.Proof > 0) != (s.Level == history.Shown || s.Level == history.PartlyShown) || s.Proof > 0 && len(r.Proofs[s.Proof-1].Rows) == 0 {
			t.Errorf("%+v", s)
		}
	}
	if len(r.Coverage) != 4 || !slices.ContainsFunc(r.Strengths, func(s history.Strength) bool { return s.Proof > 0 }) {
		t.Errorf("%+v", r)
	}
}

func TestAnItemSaysHowItWasShown(t *testing.T) {
	for want, fromConfig := range map[string]bool{
		"mcpverify's own client": false,
		"mcpverify in the client's place, with its configuration; the client itself was not run": true,
	} {
		b := newBuilder(history.ByMarker)
		b.Run.Checklist, b.Run.Scenarios[0].Covers, b.Run.Scenarios[0].FromClientConfig = []history.Item{{ID: "1"}}, []string{"1"}, fromConfig
		b.Logged(alice, nil)
		if got := message.Strings(Judge(b.Finish()).Checklist[0].ShownBy); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARowIsLateOnlyIfTheRunWasLooking(t *testing.T) {
	for _, looking := range []bool{true, false} {
		b := newBuilder(history.ByMarker)
		b.Run.Audit.Patience = 30 * time.Second
		b.Logged(alice, nil)
		row := b.RowOf(b.Call(bob, "search", ok, 1))
		if looking {
			b.Wait(5 * time.Second)
		} else {
			b.Elapse(5 * time.Second)
		}
		b.Read(row)
		if lag := wantSummary(t, b.Finish(), "pass").Lag; (lag.Max > 4000) != looking {
			t.Errorf("looking %t: %+v", looking, lag)
		}
	}
}
