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

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/run"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var (
	runs    = flag.Int("runs", testkit.Size(150, 10_000), "how many runs to simulate")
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
	w := worldOf(seed)
	return try(t, w, w.drawSuite())
}

func worldOf(seed int) *world {
	f := fault{}
	if seed/len(modes)%3 > 0 {
		f = faults[seed/len(modes)/3%len(faults)]
	}
	return newWorld(uint64(seed), modes[seed%len(modes)], f)
}

func try(t *testing.T, w *world, text string) trial {
	return tryWith(t, w, text, play.Options{History: io.Discard})
}

func tryWith(t *testing.T, w *world, text string, o play.Options) trial {
	o.System, o.Rows.Table = w, w
	tr := trial{world: w, text: text}
	s, err := suite.Parse("simulated.yaml", []byte(tr.text), nil)
	if err != nil {
		t.Fatal(err)
	}
	s.Services = nil
	synctest.Test(t, func(t *testing.T) {
		tr.lastRead, tr.strangersUntil = time.Now(), time.Now()
		tr.history, err = run.Run(t.Context(), s, o)
	})
	if err != nil {
		t.Fatal(err)
	}
	tr.result = judge.Findings(tr.history)
	return tr
}

// A line of the table counts the verdicts on one kind of backend.
type line struct{ runs, pass, inconclusive, fail int }

func (l *line) count(v history.Verdict) {
	switch l.runs++; v {
	case history.Pass:
		l.pass++
	case history.Fail:
		l.fail++
	default:
		l.inconclusive++
	}
}

// bounds are the percentages that each kind of matching must keep to. A fault that passes
// counts as passed, whether or not the run's report names the blind spot that it lies in.
var bounds = map[history.Matching]struct{ caught, passed, doubted float64 }{
	history.ByMarker: {caught: 98.5, passed: 0.4, doubted: 1},
	history.ByKey:    {caught: 93, passed: 1.8, doubted: 1},
	history.ByOwner:  {caught: 70, passed: 2, doubted: 1.2},
}

// plantedAs has the promise under which the self-test plants each fault.
var plantedAs = map[string]history.Rule{
	"loses a row": history.MissingRow, "writes a row late": history.MissingRow, "doubles a row": history.ExtraRow, "names another owner": history.WrongOwner,
	"logs a call as the person's": history.WrongActorType, "drops the metadata": history.MissingMetadata, "logs a failure as a success": history.WrongOutcome,
}

// exceeds reports whether n of all is over the percentage by more than three standard deviations.
func exceeds(n, all int, percent float64) bool {
	limit := float64(all) * percent / 100
	return float64(n) > limit+3*math.Sqrt(limit)
}

func TestVerdictsAreTrue(t *testing.T) {
	table := map[string]*line{}
	for seed := *first; seed < *first+*runs; seed++ {
		tr := simulate(t, seed)
		kinds := []string{"healthy"}
		if tr.lossy {
			kinds = append(kinds, "healthy, on a lossy network")
		}
		if tr.struck != nil {
			if kinds = []string{"faulty", "faulty: " + tr.fault.name}; tr.harmless(tr.history) {
				continue
			}
		}
		for _, kind := range kinds {
			id := fmt.Sprintf("by %s, %s", tr.mode, kind)
			table[id] = cmp.Or(table[id], &line{})
			table[id].count(tr.result.Verdict)
		}
		if rule, planted := plantedAs[tr.fault.name]; planted && tr.struck != nil && tr.result.Verdict == history.Pass {
			strengths := judge.Judge(tr.history).Strengths
			level := strengths[slices.IndexFunc(strengths, func(s history.Strength) bool { return s.Rule == rule })].Level
			id := fmt.Sprintf("by %s, a fault passed and its promise was %s", tr.mode, level)
			table[id] = cmp.Or(table[id], &line{})
			table[id].count(history.Pass)
		}
		switch verdict := tr.result.Verdict; {
		case tr.struck == nil && verdict == history.Fail:
			tr.show(t.Error, seed)
		case *explain && (verdict == history.Pass) != (tr.struck == nil) && (verdict == history.Pass || tr.struck == nil):
			tr.show(t.Log, seed)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(table)) {
		t.Logf("%-65s %+v", id, *table[id])
	}
	for mode, bound := range bounds {
		healthy, faulty := cmp.Or(table[fmt.Sprintf("by %s, healthy", mode)], &line{}), cmp.Or(table[fmt.Sprintf("by %s, faulty", mode)], &line{})
		if exceeds(faulty.runs-faulty.fail, faulty.runs, 100-bound.caught) || exceeds(faulty.pass, faulty.runs, bound.passed) || exceeds(healthy.inconclusive, healthy.runs, bound.doubted) {
			t.Errorf("by %s, healthy runs are %+v and faulty ones %+v; the bounds in percent are %+v", mode, *healthy, *faulty, bound)
		}
	}
}

func (tr trial) show(log func(...any), seed int) {
	backend := "healthy"
	if tr.struck != nil {
		backend = tr.fault.name
	}
	var rules []string
	for _, f := range tr.result.Findings {
		rules = append(rules, string(f.Rule))
	}
	if log(fmt.Sprintf("seed %d: by %s, %s: %s %s", seed, tr.mode, backend, tr.result.Verdict, rules)); *explain {
		var b strings.Builder
		_ = reports.Details(&b, tr.result)
		log(fmt.Sprintf("%+v\nstruck: %+v\n%s%s\n%s", tr.traits, tr.struck, tr.text[strings.Index(tr.text, "scenarios:"):], b.String(), tr.timeline()))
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
	for _, row := range view.New(tr.history).Rows {
		holder := "nobody"
		if w := row.Work; w != nil && w.Call != nil {
			holder = fmt.Sprintf("%s at %.3f", w.Call.Tool, w.Call.Start.Sub(tr.history.Run.Started).Seconds())
		} else if w != nil {
			holder = "set-up"
		}
		add(row.Seen, tr.visible[row.Ref-1].Marker, "  row", row.ActorType, row.UserID, row.KeyID, row.Action, row.Outcome, "held by", holder)
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// Each of these once had a wrong verdict.
func TestSeedsThatWereHard(t *testing.T) {
	for seed, why := range map[int]string{
		8878:    "a lost call's row came just as its neighbour's wait ended",
		11476:   "a tool failed exactly as often as it worked, and no row says which",
		1841:    "a key's only call failed, and was logged as a success",
		2007273: "a handshake with no key was refused, and was logged both ways",
	} {
		if tr := simulate(t, seed); (tr.result.Verdict == history.Pass) != (tr.struck == nil) {
			t.Errorf("seed %d, in which %s: %s", seed, why, tr.result.Verdict)
		}
	}
}

// In these runs sessions log as they close, just after a failed call, and no column tells their rows from a call's.
func TestASessionsRowIsNoCopyOfAFailures(t *testing.T) {
	for _, seed := range []int{1000836, 1015353} {
		if tr := simulate(t, seed); tr.struck != nil || tr.result.Verdict == history.Fail {
			tr.show(t.Error, seed)
		}
	}
}
