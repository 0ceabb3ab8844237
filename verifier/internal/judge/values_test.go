package judge

import (
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A ledger logs writes with their old and new values.
type ledger struct{ *builder }

func newLedger() ledger {
	b := newBuilder(history.ByMarker)
	b.maps(history.FieldResource, history.FieldResourceID, history.FieldBefore, history.FieldAfter)
	return ledger{b}
}

// An entry is a write on one object, the values in its row, and what a read showed of it.
type entry struct {
	intent        history.EditKind
	id, mark      string
	before, after string
	effect        *history.Effect
	fails         bool
}

func (b ledger) log(e entry) *history.Call {
	call := b.explored(alice, string(e.intent), history.Plain, either(e.fails, failed, ok), fmt.Sprintf(`{"id":%q,"text":%q}`, e.id, e.mark))
	call.Kind, call.Objects, call.Digest, call.Mark, call.Intent = "car", []string{e.id}, e.id, e.mark, e.intent
	row := b.RowOf(call)
	row.Action, row.Resource, row.ResourceID, row.Objects, row.Before, row.After = call.Tool, "car", e.id, []string{e.id}, e.before, e.after
	if e.intent == history.Created {
		call.Objects, call.Args = nil, fmt.Sprintf(`{"text":%q}`, e.mark)
		b.Edits = append(b.Edits, &history.Edit{Kind: history.Created, Tool: call.Tool, Object: e.id, Call: call.ID})
	}
	if e.effect != nil {
		e.effect.Call, e.effect.Kind, e.effect.Object, e.effect.Owner = call.ID, "car", e.id, alice
		b.Effects = append(b.Effects, e.effect)
	}
	b.Read(row)
	return call
}

// change logs a change of one field, with its values as JSON in the row and as text in the reads.
func (b ledger) change(field string, logged, read [2]string) *history.Effect {
	effect := &history.Effect{Fields: []history.FieldChange{{Name: field, Old: read[0], New: read[1], Sent: true}}}
	b.log(entry{intent: history.Changed, id: "7", before: fmt.Sprintf(`{%q:%s}`, field, logged[0]), after: fmt.Sprintf(`{%q:%s}`, field, logged[1]), effect: effect})
	return effect
}

func TestAReadMayShowAnEmptyValueInItsOwnWay(t *testing.T) {
	for _, c := range []struct{ logged, read, want string }{
		{"0", "0", "pass"}, {"0", "", "pass"}, {"0", "null", "pass"}, {`""`, "Untitled", "pass"},
		{"5", "", "fail wrong-change"}, {"1", "0", "fail wrong-change"}, {"0", "1", "fail wrong-change"},
	} {
		t.Run(c.logged+" reads as "+c.read, func(t *testing.T) {
			b := newLedger()
			b.change("miles", [2]string{"3", "5"}, [2]string{"3", "5"})
			emptying := b.change("miles", [2]string{"5", c.logged}, [2]string{"5", c.read})
			b.Calls[1].Empty, emptying.Fields[0].Sent = true, c.read == "0"
			// The total is worked out from the miles, and no row has it.
			emptying.Fields = append(emptying.Fields, history.FieldChange{Name: "total", Old: "50", New: "0", Sent: true})
			b.change("miles", [2]string{c.logged, "9"}, [2]string{c.read, "9"})
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestAnUntouchedFieldMayBeLoggedInTwoForms(t *testing.T) {
	for name, c := range map[string]struct{ read, before, after, want string }{
		"a set's order":    {`["a","b"]`, `["a","b"]`, `["b","a"]`, "pass"},
		"an enum":          {"open", `"open"`, `"State.OPEN"`, "pass"},
		"a flag":           {"false", `"f"`, `false`, "pass"},
		"an earlier value": {"open", `"open"`, `"draft"`, "fail wrong-change"},
		"another number":   {"3", "3", "1", "fail wrong-change"},
		"an empty value":   {"open", `"open"`, `null`, "fail wrong-change"},
		"an empty old one": {"open", `""`, `"open"`, "fail wrong-change"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newLedger()
			b.change("state", [2]string{`"draft"`, `"new"`}, [2]string{"draft", "new"})
			effect := b.change("miles", [2]string{`3,"state":` + c.before, `5,"state":` + c.after}, [2]string{"3", "5"})
			effect.Kept = map[string]uint32{"state": crc32.ChecksumIEEE([]byte(c.read))}
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestARenamedObjectsNameIsItsOwnText(t *testing.T) {
	b := newLedger()
	first, second, turnedDown := "aaaaaa-00001", "aaaaaa-00002", "aaaaaa-00003"
	named := func(name string) string { return fmt.Sprintf(`{"name":%q}`, name) }
	b.log(entry{intent: history.Created, id: first, mark: first, after: named(first)})
	b.log(entry{intent: history.Changed, id: first, mark: second, before: named(first), after: named(second), effect: &history.Effect{Gone: true}})
	b.log(entry{intent: history.Changed, id: second, mark: turnedDown, effect: &history.Effect{}, fails: true}).Situation = "invalid"
	b.log(entry{intent: history.Deleted, id: second, before: named(second)})
	wantSummary(t, b.Finish(), "pass")
}
