package simulation

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/run/follow"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// A file is a history.jsonl in memory.
type file struct{ bytes.Buffer }

func (f *file) ReadAt(p []byte, at int64) (int, error) {
	return bytes.NewReader(f.Bytes()).ReadAt(p, at)
}

// conclusions is all of a result that does not depend on which calls were sampled.
func conclusions(r *history.Result) map[string]any {
	var findings []string
	for i := range r.Coverage {
		r.Coverage[i].Proof = 0 // it is one of the sample
	}
	for _, f := range r.Findings {
		findings = append(findings, fmt.Sprint(f.Rule, f.Verdict, f.StepID, f.Count))
		if f.Rule == history.ExtraRow {
			r.Coverage = nil // a row without a marker is put down to any one of the calls of its time
		}
	}
	slices.Sort(findings)
	return map[string]any{
		"findings": findings, "totals": r.Totals, "rules": r.Rules, "coverage": r.Coverage, "revocations": r.Revocations,
		"lag": r.Lag, "scenarios": r.Scenarios, "assumptions": r.Assumptions, "sign-off": r.SignOff,
	}
}

func TestAShelfChangesNoResult(t *testing.T) {
	shelved, faulty := 0, 0
	for seed := *first; seed < *first+max(200, *runs/2); seed += len(modes) {
		var stored file
		w, shelf := worldOf(seed), &journal.Shelf{File: &stored, Batch: 3}
		tr := tryWith(t, w, w.drawSuite(), play.Options{History: &stored, Rows: follow.Options{Shelf: shelf}})
		if shelf.Len() == 0 {
			continue
		}
		inParts, err := judge.WithShelf(tr.history, shelf)
		testkit.Must(t, err)
		whole, err := history.Read(bytes.NewReader(stored.Bytes()))
		testkit.Must(t, err)
		got := conclusions(inParts)
		for name, want := range conclusions(judge.Judge(whole)) {
			if !reflect.DeepEqual(got[name], want) {
				t.Errorf("seed %d, %s:\nin parts %+v\nwhole    %+v", seed, name, got[name], want)
			}
		}
		if shelved++; inParts.Verdict != history.Pass {
			faulty++
		}
	}
	if t.Logf("%d runs used the shelf, and %d of them had findings", shelved, faulty); faulty < 10 || shelved-faulty < 10 {
		t.Error("too few runs used the shelf")
	}
}
