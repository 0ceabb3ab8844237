package marker

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/judgetest"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

func TestWhoseARowIs(t *testing.T) {
	type builder = *judgetest.Builder
	for name, c := range map[string]struct {
		rows    func(b builder, read, list *history.Call)
		holders string
		lacking int
	}{
		"in any order": {func(b builder, read, list *history.Call) { b.Read(b.RowOf(list), b.RowOf(read)) }, "list, read", 0},
		"under any name": {func(b builder, read, list *history.Call) {
			row := judgetest.Bystander(b.Now)
			row.Marker = read.ID
			b.Read(row, b.RowOf(list))
		}, "read, list", 0},
		"a copy covers no loss": {func(b builder, read, _ *history.Call) { b.Read(b.RowOf(read), b.RowOf(read)) }, "read, extra", 1},
		"two markers count for the later call": {func(b builder, read, list *history.Call) {
			row := b.RowOf(list)
			row.Marker += " " + read.ID
			b.Read(row)
		}, "list", 1},
		"after the settling time": {func(b builder, read, list *history.Call) {
			b.Read(b.RowOf(read))
			b.Wait(2 * judgetest.Settle)
			b.Read(b.RowOf(list))
		}, "read, list late", 0},
		"rows without a marker": {func(b builder, read, list *history.Call) {
			b.Read(b.RowOf(read), b.RowOf(list), judgetest.Bystander(b.Now), b.Unmarked("read"))
		}, "read, list, nobody, extra", 0},
	} {
		b := judgetest.New(history.ByMarker)
		c.rows(b, b.Call(judgetest.Alice, "read", history.OutcomeOK, 1), b.Call(judgetest.Alice, "list", history.OutcomeOK, 1))
		m := match.Prepare(b.Finish())
		Match(m)
		if holders, lacking := judgetest.Holders(m), m.Calls[0].Lacks+m.Calls[1].Lacks; holders != c.holders || lacking != c.lacking {
			t.Errorf("%s: the rows are held by %q, and %d are lacking", name, holders, lacking)
		}
	}
}
