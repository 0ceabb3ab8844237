package judge

import (
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// Each call names object 7, which it changes unless it is rolled back, and object 8, which has been deleted.
func TestEachItemOfAListHasItsOwnOutcome(t *testing.T) {
	const wrong = "fail wrong-outcome"
	done := func(id string) history.Row { return history.Row{ResourceID: id, Outcome: history.RowSuccess} }
	notDone := func(id string) history.Row { return history.Row{ResourceID: id, Outcome: history.RowFailure} }
	for name, c := range map[string]struct {
		outcome                       history.Outcome
		isAnsweredAlike, isRolledBack bool
		isLoggedTwice                 bool
		rows                          []history.Row
		want                          string
	}{
		"a row for each":                            {outcome: ok, rows: []history.Row{done("7"), notDone("8")}, want: "pass"},
		"none for the one that failed":              {outcome: ok, rows: []history.Row{done("7")}, want: "pass"},
		"one for the call":                          {outcome: ok, rows: []history.Row{{ResourceID: "8", Outcome: history.RowSuccess, Objects: []string{"7", "8"}}}, want: "pass"},
		"a success for each":                        {outcome: ok, rows: []history.Row{done("7"), done("8")}, want: wrong},
		"the same, as the caller was told":          {outcome: ok, isAnsweredAlike: true, rows: []history.Row{done("7"), done("8")}, want: "pass"},
		"a record that was kept":                    {outcome: ok, rows: []history.Row{done("7"), {ResourceID: "8", Outcome: history.RowSuccess, Before: `{"state":"a"}`}}, want: "pass"},
		"skipped, by its action":                    {outcome: ok, rows: []history.Row{done("7"), {ResourceID: "8", Outcome: history.RowSuccess, Action: "skip"}}, want: "pass"},
		"only the other has a row":                  {outcome: ok, rows: []history.Row{done("8")}, want: "fail missing-row"},
		"both under the other":                      {outcome: ok, isAnsweredAlike: true, rows: []history.Row{{ResourceID: "8", Outcome: history.RowSuccess, Objects: []string{"7"}}, done("8")}, want: "fail wrong-resource"},
		"no row at all":                             {outcome: ok, want: "fail missing-row"},
		"it stops at the second":                    {outcome: failed, rows: []history.Row{done("7"), notDone("8")}, want: "pass"},
		"the call's row under the first":            {outcome: failed, rows: []history.Row{done("7"), notDone("7")}, want: "pass"},
		"it stops, and logs only that":              {outcome: failed, rows: []history.Row{notDone("8")}, want: wrong},
		"it stops, and logs two successes":          {outcome: failed, rows: []history.Row{done("7"), done("8")}, want: wrong},
		"it stops, and the call's row is a success": {outcome: failed, rows: []history.Row{{ResourceID: "7,8", Outcome: history.RowSuccess, Objects: []string{"7", "8"}}}, want: wrong},
		"two for each call, under the first":        {outcome: ok, isAnsweredAlike: true, isLoggedTwice: true, rows: slices.Repeat([]history.Row{{ResourceID: "8", Outcome: history.RowSuccess, Objects: []string{"7"}}}, 2), want: "pass"},
		"rolled back":                               {outcome: failed, isRolledBack: true, rows: []history.Row{notDone("8")}, want: "pass"},
		"rolled back, but for the row":              {outcome: failed, isRolledBack: true, rows: []history.Row{done("7"), notDone("8")}, want: wrong},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.maps(history.FieldOutcome, history.FieldResourceID)
			write := func(in history.Situation, outcome history.Outcome, hasChanged bool, rows []history.Row, ids ...string) *history.Call {
				call := b.explored(alice, "close", in, outcome, `{"ids":[`+ids[0]+`]}`)
				call.Intent, call.Kind, call.Objects = history.Changed, "car", ids
				call.Varied, call.Several, call.MadeUpID = len(ids) > 1, len(ids) > 1, len(ids) > 1
				for _, r := range rows {
					row := b.RowOf(call)
					row.ResourceID, row.Outcome, row.Before, row.Action = r.ResourceID, r.Outcome, r.Before, row.Action+r.Action
					row.Objects = append([]string{r.ResourceID}, r.Objects...)
					b.Read(row)
				}
				b.Wait(settle)
				effect := &history.Effect{Call: call.ID, Kind: "car", Object: ids[0]}
				if b.Effects = append(b.Effects, effect); hasChanged {
					effect.Fields = []history.FieldChange{{Name: "state", Old: "a", New: "b", Sent: true}}
				}
				return call
			}
			plain := []history.Row{done("6")}
			if c.isLoggedTwice {
				plain, b.Run.Audit.Rows["close"] = append(plain, done("6")), history.Count{Min: 2}
			}
			write(history.Plain, ok, true, plain, "6")
			call := write("partial", c.outcome, !c.isRolledBack, c.rows, "7", "8")
			if c.outcome == ok && !c.isAnsweredAlike {
				b.Effects = append(b.Effects, &history.Effect{Call: call.ID, Kind: "car", Object: "8", PassedOver: true})
			}
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

// The call's result says that its one item was not found. That is no error, and its row rightly says that it failed.
func TestByWindowACallThatSaidNoKeepsItsRowBesideAFailure(t *testing.T) {
	for isLogged, want := range map[bool]string{true: "pass", false: "fail missing-row"} {
		b := newBuilder(history.ByKey)
		b.maps(history.FieldOutcome)
		b.Read(b.RowOf(b.explored(alice, "drop", history.Plain, ok, `{"ids":[1]}`)))
		b.Wait(settle)
		b.Read(b.RowOf(b.explored(alice, "drop", "unknown-id", failed, `{"id":2}`)))
		call := b.explored(alice, "drop", "unknown-id", ok, `{"ids":[2]}`)
		row := b.RowOf(call)
		if call.MadeUpID, row.Outcome = true, history.RowFailure; isLogged {
			b.Read(row)
		}
		b.Wait(settle)
		wantSummary(t, b.Finish(), want)
	}
}
