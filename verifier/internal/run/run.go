// Package run carries out a suite and writes down what happens. It judges
// only what cannot wait: conditions that need unmasked values, and raw frames.
package run

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/steps"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Run carries out the suite. The error is only about writing the history;
// whatever else goes wrong is in the history itself.
func Run(ctx context.Context, s *suite.Suite, o play.Options) (*history.History, error) {
	r := play.New(s, o)
	return r.Around(ctx, func() { scenarios(ctx, r) })
}

func scenarios(ctx context.Context, r *play.Run) {
	var selected, lingering []*play.Scenario
	for i, spec := range r.Suite.Scenarios {
		if r.Plan.Scenarios[i].Skipped == "" {
			selected = append(selected, r.NewScenario(spec))
		}
	}
	var running sync.WaitGroup
	turns := make(chan struct{}, max(1, r.Suite.Parallel))
	for i, sc := range selected {
		last := i == len(selected)-1
		if r.Suite.Parallel < 2 || !steps.Independent(r.Suite, sc.Spec) {
			running.Wait()
			sc.Play(ctx, steps.Take)
			if !last {
				lingering = slices.DeleteFunc(append(lingering, sc), func(sc *play.Scenario) bool { return sc.CloseUnlessThatWaits(ctx) })
				sc.RevokeKeys(ctx)
			}
			continue
		}
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			sc.Play(ctx, steps.Take)
			sc.Close(ctx)
			sc.RevokeKeys(ctx)
		})
	}
	running.Wait()
	// The last scenario's sessions and keys stay over the final read, which spares
	// a wait to tell the rows of closing them from late duplicates.
	r.Trail.Conclude(ctx)
	for _, sc := range selected {
		sc.Close(ctx)
	}
	r.Trail.Pacer.WatchLastClose(ctx)
}

// Unstarted writes the history of a run that could not be begun.
func Unstarted(s *suite.Suite, o play.Options, cause error) (*history.History, error) {
	r := play.New(s, o)
	return r.Around(context.Background(), func() {
		var lines []message.Text
		for line := range strings.SplitSeq(message.Sentence(cause).String(), "\n") {
			lines = append(lines, message.Of(line))
		}
		r.Journal.Trouble(lines...)
	})
}
