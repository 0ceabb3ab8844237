package match_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/judgetest"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

func TestATimelineFindsWhatASearchOfAllSpansDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() match.Span {
		from := time.Duration(random.IntN(1000))
		return match.Span{From: from, To: from + time.Duration(random.IntN(1+random.IntN(100)))}
	}
	var timeline match.Timeline[int]
	var spans []match.Span
	for n := range 200 {
		spans = append(spans, draw())
		timeline.Add(spans[n], n)
		asked := draw()
		var want []int
		for i, s := range spans {
			if s.Overlaps(asked) {
				want = append(want, i)
			}
		}
		got := slices.Sorted(timeline.All(asked))
		if !slices.Equal(got, want) || timeline.Covers(asked) != (want != nil) || want != nil && !slices.Contains(want, timeline.At(asked)) {
			t.Fatalf("at %v: got %v and %d, want %v", asked, got, timeline.At(asked), want)
		}
	}
}

func TestWhereARefusalStandsInTheGracePeriod(t *testing.T) {
	b := judgetest.New(history.ByKey)
	b.Run.Grace = time.Minute
	refuse := func(key int) { b.Call(key, "read", history.OutcomeRefused, 0) }
	b.Revoke(judgetest.Alice)
	refuse(judgetest.Bob)
	refuse(judgetest.Alice)
	refuse(judgetest.Alice)
	b.Wait(time.Minute)
	refuse(judgetest.Alice)
	var got []match.Grace
	for _, w := range match.Prepare(b.Finish()).Calls {
		got = append(got, w.Grace)
	}
	if want := []match.Grace{0, match.FirstRefusal, match.WithinGrace, match.AfterGrace}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAMutableFieldMayChange(t *testing.T) {
	for field, allowed := range map[history.Field]bool{history.FieldMetadata: true, history.FieldAction: false} {
		b := judgetest.New(history.ByMarker)
		b.Run.Audit.Mutable = []history.Field{history.FieldMetadata}
		now := b.RowOf(b.Logged(judgetest.Alice, nil))
		b.Wait(2 * judgetest.Settle)
		now.Metadata, now.Absent = "{}", b.Now
		b.Changes = []*history.Change{{Ref: 1, Now: now, Found: b.Now, Fields: []history.Field{field}}}
		if row := match.Prepare(b.Finish()).Rows[0]; (row.Changes == nil) != allowed || (row.Metadata == "{}") != allowed {
			t.Errorf("after a change of %s the row is %+v, with the changes %v", field, row.Row, row.Changes)
		}
	}
}
