package follow

import (
	"context"
	"slices"
	"sync"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A load's calls would fill the memory. So, by marker, those that have settled go on the shelf with their
// rows. That is no verdict on them: the judge reads each one back, and applies every rule to it.

// One shelved call in sampleEvery stays in memory instead, for the reports and the self-test.
const sampleEvery = 200

// shelving is what a run remembers from one batch to the next.
type shelving struct {
	sync.Mutex
	// left is how many calls were in memory after the last batch.
	left int
	// met counts the calls of each kind that could be shelved, and sample has those that stay.
	met    map[callKind]int
	sample map[*history.Call]bool
}

type callKind struct {
	step, key int
	tool      string
}

// ShelveSettled shelves a batch of calls, if enough have gathered.
func (t *Trail) ShelveSettled(ctx context.Context) {
	t.shelve(ctx, func(left int) int { return left + max(t.Shelf.Batch, left/4) })
}

// shelveRest shelves what is left at the end of a run, unless that is all there is and less than a batch.
func (t *Trail) shelveRest(ctx context.Context) {
	if t.Shelf.Len() > 0 {
		t.shelve(ctx, func(int) int { return 0 })
	} else {
		t.ShelveSettled(ctx)
	}
}

func (t *Trail) shelve(ctx context.Context, enough func(left int) int) {
	// A condition on a row that may still change has to wait for the end.
	if t.Shelf == nil || t.Pacer == nil || t.Pacer.IsByWindow() || len(t.Suite.Audit.Expect) > 0 && len(t.Plan.Audit.Mutable) > 0 {
		return
	}
	s := &t.shelving
	s.Lock()
	defer s.Unlock()
	read := t.Pacer.LastRead(len(t.Suite.Audit.Expect) > 0) // a row may be completed in its window, and only a complete read shows that
	var h history.History
	if t.Journal.View(func(now *history.History) { h = *now }); len(h.Calls) < enough(s.left) || read.Start.IsZero() {
		return
	}
	h.FinalRead = &read
	for shares := range slices.Chunk(s.withoutSample(t.settled(&h)), t.Shelf.Batch) {
		t.judgeValues(ctx, shares)
		calls, rows := map[*history.Call]bool{}, map[*history.Row]bool{}
		for _, share := range shares {
			calls[share.Call] = true
			for _, row := range share.Rows {
				rows[row] = true
			}
		}
		t.Journal.Shelve(t.Shelf, calls, rows)
		t.Pacer.Forget(rows)
	}
	t.Journal.View(func(now *history.History) { s.left = len(now.Calls) })
}

// settled returns the calls of loads that were answered, have their rows, and can get no more in time.
func (t *Trail) settled(h *history.History) []judge.Share {
	changed, readsRows := map[int]bool{}, map[int]bool{}
	for _, c := range h.Changes {
		changed[c.Ref] = true
	}
	t.mu.Lock()
	for _, d := range t.deferred {
		readsRows[d.step] = true
	}
	t.mu.Unlock()
	isOdd := func(row *history.Row) bool { return changed[row.Ref] || len(auditrow.CallIDs(&h.Run, row.Marker)) != 1 }
	return slices.DeleteFunc(judge.SoFar(h).Shares(), func(s judge.Share) bool {
		call := s.Call
		ordinary := call.Concurrent && call.Situation == "" && call.Probe == "" && call.Outcome == history.OutcomeOK && !readsRows[call.Step]
		should := outcome.RowsOf(h.Run.Audit, call, outcome.Succeeded, nil)
		if should.Open && len(t.Suite.Audit.Expect) > 0 {
			return true // a further row would be no fault by itself, and the conditions have to see it with its call
		}
		return !ordinary || s.Lacks || len(s.Rows) == 0 || slices.ContainsFunc(s.Rows, isOdd) || h.FinalRead.Start.Before(should.Due)
	})
}

func (s *shelving) withoutSample(shares []judge.Share) []judge.Share {
	if s.met == nil {
		s.met, s.sample = map[callKind]int{}, map[*history.Call]bool{}
	}
	return slices.DeleteFunc(shares, func(share judge.Share) bool {
		call := share.Call
		if kind := (callKind{call.Step, call.Key, call.Tool}); !s.sample[call] {
			if s.met[kind]%sampleEvery == 0 {
				s.sample[call] = true
			}
			s.met[kind]++
		}
		return s.sample[call]
	})
}
