package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// searched makes a read, whose row has logged as its input.
func (b *builder) searched(key int, args, logged string) {
	row := b.RowOf(b.explored(key, "read", history.Plain, ok, args))
	row.Metadata = `{"agent_name":"nightly","input":` + logged + "}"
	b.Read(row)
}

func TestAReadsRowMustNotHaveAnotherCallsArguments(t *testing.T) {
	for _, c := range []struct {
		name, first, second, want string
		secondBy                  int
	}{
		{"as given", `{"limit":500}`, `{"limit":500}`, "pass", alice},
		{"clamped both times", `{"limit":100}`, `{"limit":100}`, "pass", alice},
		{"clamped for one person", `{"limit":500}`, `{"limit":100}`, "pass", bob},
		{"left out once", `{"limit":500}`, `{}`, "pass", alice},
		{"with a default that another call gave", `{"limit":500}`, `{"limit":500,"query":"b"}`, "pass", alice},
		{"another call's value", `{"limit":500}`, `{"limit":100}`, "fail wrong-arguments", alice},
		{"another call's value, before the right one", `{"limit":100}`, `{"limit":500}`, "fail wrong-arguments", alice},
		{"another call's argument", `{"limit":500}`, `{"query":"b"}`, "fail wrong-arguments", alice},
		{"as JSON in a string", `"{\"limit\":500}"`, `"{\"limit\":100}"`, "fail wrong-arguments", alice},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.searched(alice, `{"limit":100}`, `{"limit":100}`)
			b.searched(alice, `{"query":"b"}`, `{"query":"b"}`)
			b.searched(alice, `{"limit":500}`, c.first)
			b.searched(c.secondBy, `{"limit":500}`, c.second)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestANumberInTheMetadataMayBeOfTheResult(t *testing.T) {
	b := newBuilder(history.ByMarker)
	for i, c := range [][2]string{{"1", "1"}, {"2", "1"}, {"2", "2"}} {
		b.searched(alice, `{"count":`+c[0]+"}", `{"count":`+c[1]+"}")
		b.Calls[i].Digest = c[1]
	}
	wantSummary(t, b.Finish(), "pass")
}

func TestArgumentsNeedNotBeAnObject(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.searched(alice, "7", "7")
	wantSummary(t, b.Finish(), "pass")
}

func TestByWindowARowMayBeThatOfTheCallWhoseArgumentsItHas(t *testing.T) {
	for pause, want := range map[time.Duration]string{0: "pass", 2 * settle: "fail wrong-arguments"} {
		b := newBuilder(history.ByKey)
		b.searched(alice, `{"query":"a"}`, `{"query":"a"}`)
		b.Wait(2 * settle)
		b.searched(alice, `{"query":"b"}`, `{"query":"b"}`)
		b.Wait(pause)
		b.searched(alice, `{"query":"a"}`, `{"query":"b"}`)
		wantSummary(t, b.Finish(), want)
	}
}

// wrote makes a write with a text of its own, whose row has the fields logged in its metadata.
func (b *builder) wrote(intent history.EditKind, text, logged string, objects ...string) *history.Call {
	call := b.explored(alice, "write", history.Plain, ok, fmt.Sprintf(`{"name":%q}`, text))
	call.Intent, call.Mark, call.Recipe, call.Objects = intent, text, "one", objects
	row := b.RowOf(call)
	row.Action, row.Metadata = "written", `{"agent_name":"nightly",`+logged+"}"
	b.Read(row)
	return call
}

func TestACreationsRowMustNotHaveAnEarlierOnesText(t *testing.T) {
	for logged, want := range map[string]string{
		`"name":"aaaaaa-00002"`: "pass",
		`"name":""`:             "pass",
		`"name":"aaaaaa-00002 after aaaaaa-00001"`: "pass",
		`"supersedes":"aaaaaa-00001"`:              "pass",
		`"name":"aaaaaa-00001"`:                    "fail wrong-arguments",
		`"input":"{\"name\": \"aaaaaa-00001\"}"`:   "fail wrong-arguments",
	} {
		b := newBuilder(history.ByMarker)
		b.wrote(history.Created, "aaaaaa-00001", `"name":"aaaaaa-00001"`)
		b.wrote(history.Created, "aaaaaa-00002", logged)
		wantSummary(t, b.Finish(), want)
	}
}

func TestAChangesRowMayHaveOnlyItsOwnObjectsOldText(t *testing.T) {
	for _, c := range []struct{ object, parent, want string }{{"7", "1", "pass"}, {"8", "7", "pass"}, {"a new name", "1", "pass"}, {"8", "1", "fail wrong-arguments"}} {
		b := newBuilder(history.ByMarker)
		b.Edits = []*history.Edit{{Kind: history.Created, Object: "7", Call: "first"}, {Kind: history.Created, Object: "8", Call: "second"}}
		b.wrote(history.Changed, "aaaaaa-00001", `"name":"aaaaaa-00001"`, "7")
		b.wrote(history.Changed, "aaaaaa-00002", `"name":"aaaaaa-00001"`, c.object).Parents = []string{c.parent}
		wantSummary(t, b.Finish(), c.want)
	}
}

func TestAChangesRowMustNotLoseTheArgumentThatMadeIt(t *testing.T) {
	for name, c := range map[string]struct {
		// Each is the arguments beside the id, and those of them that are logged. The last call changes on from true to false.
		calls [][2]string
		want  string
	}{
		"all are logged":     {[][2]string{{`"n":1`, `"n":1`}, {`"on":true`, `"on":true`}, {`"on":false`, `"on":false`}}, "pass"},
		"it is never logged": {[][2]string{{`"n":1`, `"n":1`}, {`"on":true`, `"x":1`}, {`"on":false`, `"x":1`}}, "pass"},
		"it is always given": {[][2]string{{`"on":true`, `"on":true`}, {`"on":false`, `"x":1`}}, "pass"},
		"it is the object":   {[][2]string{{`"n":1`, `"n":1`}, {`"on":true`, `"n":1,"on":true`}, {`"on":false`, `"n":1`}}, "pass"},
		"false is dropped":   {[][2]string{{`"n":1`, `"n":1`}, {`"on":true`, `"on":true`}, {`"on":false`, `"x":1`}}, "fail wrong-arguments"},
	} {
		b := newBuilder(history.ByMarker)
		for _, call := range c.calls {
			b.wrote(history.Changed, "", `"args":{"id":7,`+call[1]+"}", "7").Args = `{"id":7,` + call[0] + "}"
		}
		b.Effects = []*history.Effect{{Call: b.Calls[len(b.Calls)-1].ID, Kind: "car", Object: "7", Fields: []history.FieldChange{{Name: "on", Old: "true", New: "false", Sent: true}}}}
		b.Rows[len(b.Rows)-1].Objects = []string{"7"}
		t.Run(name, func(t *testing.T) { wantSummary(t, b.Finish(), c.want) })
	}
}

func TestAToolsRowsMustNotBeOneCallBehind(t *testing.T) {
	// Each call is what it gave as q, and what its row has there. A dash is nothing.
	for calls, want := range map[string]string{
		"a a, b b, c c":               "pass",
		"a -, b a, c b":               "fail wrong-arguments",
		"a -, - a, b -, - b":          "fail wrong-arguments",
		"name -, - name, b b, - name": "pass",
		"a a, - a, b b, - b":          "pass",
		"1 0, 2 1, 3 2":               "pass",
	} {
		t.Run(calls, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			for call := range strings.SplitSeq(calls, ", ") {
				given, logged, _ := strings.Cut(call, " ")
				asJSON := func(q string) string { return strings.Replace(fmt.Sprintf(`{"q":%q}`, q), `"q":"-"`, "", 1) }
				b.searched(alice, asJSON(given), asJSON(logged))
			}
			wantSummary(t, b.Finish(), want)
		})
	}
}
