package judge

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestMain(m *testing.M) {
	// A fixed seed keeps the gate repeatable; -rapid.seed on the command line overrides it.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(testkit.Size(40, 1000)), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// correctHistory draws a healthy run, and returns the rows of its successful calls.
func correctHistory(t *rapid.T, mode history.Matching) (b *builder, owed []*history.Row) {
	b = newBuilder(mode)
	concurrent := rapid.Bool().Draw(t, "concurrent")
	var due []*history.Row
	flush := func() {
		b.Read(rapid.Permutation(due).Draw(t, "order")...)
		due = nil
	}
	for i := range rapid.IntRange(1, 30).Draw(t, "calls") {
		outcome := ok
		if i > 0 && (!concurrent || mode == history.ByMarker) {
			outcome = rapid.SampledFrom([]history.Outcome{ok, ok, ok, failed, refused}).Draw(t, "outcome")
		}
		rows := rapid.IntRange(map[bool]int{true: 1}[outcome == ok], 3).Draw(t, "rows")
		call := b.Call(rapid.IntRange(alice, bob).Draw(t, "key"), rapid.SampledFrom([]string{"read", "list"}).Draw(t, "tool"), outcome, map[bool]int{true: rows}[outcome == ok])
		call.Concurrent = concurrent
		for range rows {
			if due = append(due, b.RowOf(call)); outcome == ok {
				owed = append(owed, due[len(due)-1])
			}
		}
		if rapid.Bool().Draw(t, "bystander") {
			due = append(due, bystander(b.Now))
		}
		if concurrent && rapid.Bool().Draw(t, "buffered") {
			continue
		}
		if !concurrent {
			b.Wait(time.Duration(rapid.IntRange(0, 900).Draw(t, "lag")) * ms)
		}
		if flush(); outcome != ok && !concurrent {
			b.Wait(settle)
		}
	}
	flush()
	return b, owed
}

var modes = rapid.SampledFrom([]history.Matching{history.ByMarker, history.ByKey, history.ByOwner})

func TestACorrectHistoryPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, _ := correctHistory(t, modes.Draw(t, "mode"))
		if result := Findings(b.Finish()); result.Verdict != history.Pass {
			t.Fatalf("%+v", result.Findings)
		}
	})
}

func TestAnySingleBadRowIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mode := modes.Draw(t, "mode")
		b, owed := correctHistory(t, mode)
		row := rapid.SampledFrom(owed).Draw(t, "row")
		at, want := slices.Index(b.Rows, row), history.Fail
		switch rapid.SampledFrom([]string{"drop", "double", "type", "user", "email", "metadata", "action", "time"}).Draw(t, "damage") {
		case "drop":
			b.Rows = slices.Delete(b.Rows, at, at+1)
		case "double":
			twin := *row
			twin.Ref = len(b.Rows) + 1
			if b.Rows = slices.Insert(b.Rows, at, &twin); mode == history.ByOwner {
				want = history.Inconclusive
			}
		case "type":
			row.ActorType = "user"
		case "user":
			row.UserID = map[string]string{"1": "2", "2": "1"}[row.UserID]
		case "email":
			row.Email = "carol@example.test"
		case "metadata":
			row.Metadata = `{"agent_name":""}`
		case "action":
			row.Action = "other"
		case "time":
			row.Time = row.Time.Add(time.Hour)
		}
		if result := Findings(b.Finish()); result.Verdict != want {
			t.Fatalf("the verdict is %s: %+v", result.Verdict, result.Findings)
		}
	})
}
