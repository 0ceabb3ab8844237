package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/run"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var (
	runs    = flag.Int("runs", 1500, "how many runs to simulate")
	first   = flag.Int("seed", 0, "the seed of the first run")
	explain = flag.Bool("explain", false, "show the suite and the findings of each run that is not as it should be")
)

var modes = []history.Matching{history.ByMarker, history.ByKey, history.ByOwner}

// A trial is one simulated run. The seed settles what is drawn, but not the order of concurrent calls.
type trial struct {
	*world
	text    string
	history *history.History
	result  *history.Result
}

func simulate(t *testing.T, seed int) trial {
	f := fault{}
	if seed/len(modes)%3 > 0 {
		f = faults[seed/len(modes)/3%len(faults)]
	}
	w := newWorld(uint64(seed), modes[seed%len(modes)], f)
	return try(t, w, w.drawSuite())
}

func try(t *testing.T, w *world, text string) trial {
	tr := trial{world: w, text: text}
	s, err := suite.Parse("simulated.yaml", []byte(tr.text), nil)
	if err != nil {
		t.Fatal(err)
	}
	s.Services = nil
	synctest.Test(t, func(t *testing.T) {
		tr.lastRead, tr.strangersUntil = time.Now(), time.Now()
		tr.history, err = run.Run(t.Context(), s, play.Options{History: io.Discard, System: tr.world, Table: tr.world})
	})
	if err != nil {
		t.Fatal(err)
	}
	tr.result = judge.Judge(tr.history)
	return tr
}

// A line of the table counts the verdicts on one kind of backend.
type line struct{ runs, pass, stated, inconclusive, fail int }

func TestVerdictsAreTrue(t *testing.T) {
	type id struct {
		backend string
		mode    history.Matching
	}
	table := map[id]*line{}
	for seed := *first; seed < *first+*runs; seed++ {
		tr := simulate(t, seed)
		backend := "healthy"
		if tr.struck != nil {
			if backend = tr.fault.name; tr.harmless(tr.history) {
				continue
			}
		}
		l := cmp.Or(table[id{backend, tr.mode}], &line{})
		table[id{backend, tr.mode}] = l
		l.count(t, seed, tr, backend)
	}
	for _, k := range slices.SortedFunc(maps.Keys(table), func(a, b id) int { return cmp.Or(cmp.Compare(a.mode, b.mode), cmp.Compare(a.backend, b.backend)) }) {
		l := table[k]
		t.Logf("by %-17s %-29s %+v", k.mode, k.backend, *l)
		// A short simulation gets three standard deviations.
		if limit := float64(l.runs) / 100; k.backend == "healthy" && k.mode != history.ByOwner && float64(l.inconclusive) > limit+3*math.Sqrt(limit) {
			t.Errorf("by %s, %d of %d healthy runs are inconclusive", k.mode, l.inconclusive, l.runs)
		}
	}
}

func (l *line) count(t *testing.T, seed int, tr trial, backend string) {
	report := func(log func(...any)) {
		log(fmt.Sprintf("seed %d: by %s, %s: %s", seed, tr.mode, backend, tr.result.Verdict))
		if *explain {
			var b strings.Builder
			_ = reports.Text(&b, tr.result)
			t.Logf("%+v\nstruck: %+v\n%s%s", tr.traits, tr.struck, tr.text[strings.Index(tr.text, "scenarios:"):], b.String())
			t.Log("\n" + tr.timeline())
		}
	}
	switch l.runs++; {
	case tr.result.Verdict == history.Inconclusive:
		if l.inconclusive++; *explain && tr.struck == nil {
			report(t.Log)
		}
	case tr.result.Verdict == history.Fail:
		if l.fail++; tr.struck == nil {
			report(t.Error)
		}
	case tr.struck == nil:
		l.pass++
	case slices.ContainsFunc(tr.result.Assumptions, func(r history.Remark) bool { return r.Code == tr.blindSpot(tr.history) }):
		l.stated++
	default:
		l.pass++
		report(t.Error)
	}
}

// timeline lists work and rows in order, with who holds each row and a star at what the fault hit.
func (tr trial) timeline() string {
	var lines []string
	add := func(at time.Time, id string, words ...any) {
		star := map[bool]string{true: "*", false: " "}[tr.struck != nil && id != "" && id == tr.struck.id]
		lines = append(lines, fmt.Sprintf("%07.3f%s%s", at.Sub(tr.history.Run.Started).Seconds(), star, fmt.Sprintln(words...)))
	}
	for _, p := range tr.history.Phases {
		add(p.Start, "", p.Kind, p.Key, map[bool]string{true: "quiet"}[p.Quiet], map[bool]string{true: "failed"}[p.Failed])
	}
	for _, c := range tr.history.Calls {
		add(c.Start, c.ID, "call", c.Key, c.Tool, c.Outcome, c.Situation, c.Probe)
	}
	for _, row := range match.Of(tr.history).Rows {
		holder := "nobody"
		if w := row.Writer; w != nil && w.Call != nil {
			holder = fmt.Sprintf("%s at %.3f", w.Call.Tool, w.Call.Start.Sub(tr.history.Run.Started).Seconds())
		} else if w != nil {
			holder = "set-up"
		}
		add(row.Seen, tr.visible[row.Ref-1].Marker, "  row", row.ActorType, row.UserID, row.KeyID, row.Action, row.Outcome, "held by", holder)
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
