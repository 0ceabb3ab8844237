package judge

import (
	"fmt"
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

func TestWhichIDsOfRowsAreWrong(t *testing.T) {
	// A logged is a call's argument, with the kind and the id in its row.
	type logged struct{ argument, resource, id string }
	const wrong = "fail wrong-resource"
	for name, c := range map[string]struct {
		calls  []logged
		denial logged
		want   string
	}{
		"the ids as given":               {calls: []logged{{"1", "a", "1"}, {"2", "a", "2"}}, want: "pass"},
		"ids of the log's own":           {calls: []logged{{"1", "a", "2"}, {"1", "a", "2"}, {"2", "a", "3"}, {"3", "a", "4"}}, want: "pass"},
		"some of which are the same":     {calls: []logged{{"1", "a", "1"}, {"2", "a", "2"}, {"3", "a", "7"}}, want: "pass"},
		"the ids in a path":              {calls: []logged{{"1", "a", "a/1"}, {"2", "a", "a/2"}}, want: "pass"},
		"two objects get one":            {calls: []logged{{"1", "a", "9"}, {"2", "a", "9"}}, want: wrong},
		"each gets the one before":       {calls: []logged{{"1", "a", "1"}, {"1", "a", "1"}, {"2", "a", "1"}}, want: wrong},
		"one object gets two":            {calls: []logged{{"1", "a", "1"}, {"1", "a", "5"}, {"2", "a", "2"}}, want: wrong},
		"two long ids are swapped":       {calls: []logged{{`"T-1"`, "a", "T-2"}, {`"T-2"`, "a", "T-1"}}, want: wrong},
		"a denial names its object":      {[]logged{{"101", "a", "101"}, {"102", "a", "102"}}, logged{"101", "a", "101"}, "pass"},
		"a denial names the tool":        {[]logged{{"101", "a", "101"}, {"102", "a", "102"}}, logged{"101", "tool", "get"}, "pass"},
		"a denial's columns are shifted": {[]logged{{"101", "a", "101"}, {"102", "a", "102"}}, logged{"101", "101", "forbidden: needs a role"}, wrong},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.maps(history.FieldResource, history.FieldResourceID)
			call := func(key int, situation history.Situation, outcome history.Outcome, l logged) *history.Call {
				call := b.explored(key, "get", situation, outcome, `{"x":`+l.argument+`}`)
				row := b.RowOf(call)
				call.Digest, row.Resource, row.ResourceID = l.argument, l.resource, l.id
				b.Read(row)
				return call
			}
			for _, l := range c.calls {
				call(alice, history.Plain, ok, l)
			}
			// That a made-up value fails is what shows that the argument names an object.
			unknown := call(alice, "unknown-id", failed, logged{argument: "987654321"})
			if unknown.MadeUpID, unknown.Argument = true, "x"; c.denial.argument != "" {
				call(bob, history.Plain, failed, c.denial).Code = 403
			}
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestADenialNeedsTheIDThatOtherFailuresOfItsActionHave(t *testing.T) {
	for name, c := range map[string]struct {
		failure, denial, action, want string
	}{
		"both have it":                        {"987654321", "101", "asset.get", "pass"},
		"neither has it":                      {"", "", "asset.get", "pass"},
		"the denial has an action of its own": {"987654321", "", "access.denied", "pass"},
		"only the denial lacks it":            {"987654321", "", "asset.get", "inconclusive wrong-resource"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.maps(history.FieldResourceID)
			call := func(key int, situation history.Situation, outcome history.Outcome, argument, id, action string) *history.Call {
				call := b.explored(key, "get", situation, outcome, `{"x":`+argument+`}`)
				row := b.RowOf(call)
				call.Digest, call.AsPlain, row.ResourceID, row.Action = argument, situation == history.Plain, id, action
				b.Read(row)
				return call
			}
			call(alice, history.Plain, ok, "101", "101", "asset.get")
			call(alice, history.Plain, ok, "102", "102", "asset.get")
			unknown := call(alice, "unknown-id", failed, "987654321", c.failure, "asset.get")
			unknown.MadeUpID, unknown.Argument = true, "x"
			call(bob, history.Plain, failed, "101", c.denial, c.action).Code = 403
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestARowMayBeFiledUnderItsObjectsParent(t *testing.T) {
	for details, want := range map[string]string{`"x":%d`: "pass", `"x":9%d`: "fail wrong-resource"} {
		for _, wasCut := range []bool{false, true} {
			b := newBuilder(history.ByMarker)
			b.maps(history.FieldResourceID)
			for _, comment := range []int{14, 17} {
				call := b.explored(alice, "get", history.Plain, ok, fmt.Sprintf(`{"x":%d}`, comment))
				row := b.RowOf(call)
				call.Objects, row.ResourceID, row.Metadata = []string{fmt.Sprint(comment)}, "3", `{"agent_name":"nightly",`+fmt.Sprintf(details, comment)+"}"
				if wasCut {
					row.Unmapped = map[string]uint32{}
					auditrow.Digest(row.Unmapped, auditrow.WholeMetadata, row.Metadata)
					row.Metadata = `{"agent_name":"nightly"}`
				}
				b.Read(row)
			}
			wantSummary(t, b.Finish(), want)
		}
	}
}

func TestWhichIDsOfACreationsRowAreWrong(t *testing.T) {
	for name, c := range map[string]struct{ resource, created, later, want string }{
		"the new object's":        {"car", "7", "7", "pass"},
		"the log's own for it":    {"car", "31", "31", "pass"},
		"none":                    {"car", "", "7", "pass"},
		"the collection":          {"car", "/cars/", "/cars/7", "pass"},
		"another kind of thing's": {"garage", "2", "7", "pass"},
		"another car's":           {"car", "6", "7", "fail wrong-resource"},
		"another in a path":       {"car", "/cars/6", "/cars/7", "fail wrong-resource"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.maps(history.FieldResource, history.FieldResourceID)
			create, read := b.explored(alice, "create", history.Plain, ok, `{"name":"x"}`), b.explored(alice, "get", history.Plain, ok, `{"id":7}`)
			create.Intent, create.Kind, read.Kind, read.Objects = history.Created, "car", "car", []string{"7"}
			b.Edits = append(b.Edits, &history.Edit{Kind: history.Created, Tool: "create", Object: "7", Call: create.ID})
			first, second := b.RowOf(create), b.RowOf(read)
			first.Resource, first.ResourceID, second.Resource, second.ResourceID = c.resource, c.created, "car", c.later
			b.Read(first, second)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestACreationsRowMustHaveItsIDIfTheToolsOthersDo(t *testing.T) {
	for logged, want := range map[[2]string]string{{"9001", "9002"}: "pass", {"cars", "cars"}: "pass", {"9001", "[object Object]"}: "fail wrong-resource"} {
		b := newBuilder(history.ByMarker)
		b.maps(history.FieldResource, history.FieldResourceID)
		for i, id := range []string{"9001", "9002"} {
			create, read := b.explored(alice, "create", history.Plain, ok, `{"numero":`+id+`}`), b.explored(alice, "get", history.Plain, ok, `{"numero":`+id+`}`)
			create.Intent, create.Kind, read.Kind, read.Objects = history.Created, "car", "car", []string{id}
			b.Edits = append(b.Edits, &history.Edit{Kind: history.Created, Tool: "create", Object: id, Call: create.ID})
			first, second := b.RowOf(create), b.RowOf(read)
			first.Resource, first.ResourceID, second.Resource, second.ResourceID = "car", logged[i], "car", id
			b.Read(first, second)
		}
		h := b.Finish()
		wantSummary(t, h, want)
		if s := Judge(h).Strengths; logged[1] == "9002" && slices.ContainsFunc(s, func(s history.Strength) bool { return s.Rule == history.WrongResource && s.Missed != nil }) {
			t.Errorf("a planted id was not noticed: %+v", s)
		}
	}
}

func TestWhichTypesOfAFailuresRowAreWrong(t *testing.T) {
	for name, c := range map[string]struct{ action, resource, want string }{
		"the tool's usual one":              {"asset.get", "car", "pass"},
		"none":                              {"asset.get", "", "pass"},
		"that of an error handler's action": {"request.failed", "request", "pass"},
		"that of the error":                 {"asset.get", "Problem", "fail wrong-resource"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.maps(history.FieldResource, history.FieldResourceID)
			found, unknown := b.explored(alice, "get", history.Plain, ok, `{"id":"T-1"}`), b.explored(alice, "get", "unknown-id", failed, `{"id":"T-9"}`)
			unknown.MadeUpID, unknown.Argument = true, "id"
			first, second := b.RowOf(found), b.RowOf(unknown)
			first.Resource, first.ResourceID, second.Action, second.Resource, second.ResourceID = "car", "T-1", c.action, c.resource, "T-9"
			b.Read(first, second)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestAnObjectMayBeNamedByItsSlug(t *testing.T) {
	for result, want := range map[string]string{"TCK-1001 is open": "pass", "TCK-1002 is like TCK-1001": "fail wrong-resource"} {
		b := newBuilder(history.ByMarker)
		b.maps(history.FieldResourceID)
		for _, c := range [][2]string{{"TCK-1001", "TCK-1001 is open"}, {"printer-jam", result}} {
			call := b.Logged(alice, func(r *history.Row) { r.ResourceID = "TCK-1001" })
			call.Args, call.Text = `{"id":"`+c[0]+`"}`, c[1]
		}
		wantSummary(t, b.Finish(), want)
	}
}

func TestADeletionIsHeldAgainstItsObjectsCreation(t *testing.T) {
	for name, c := range map[string]struct{ resource, id, want string }{
		"the same id":  {"car", "7", "pass"},
		"its parent's": {"garage", "2", "pass"},
		"another id":   {"car", "8", "fail wrong-resource"},
		"none":         {"car", "", "fail wrong-resource"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.maps(history.FieldResource, history.FieldResourceID)
			create, remove := b.explored(alice, "create", history.Plain, ok, `{"name":"x"}`), b.explored(alice, "remove", history.Plain, ok, `{"id":7}`)
			create.Intent, remove.Intent, remove.Objects = history.Created, history.Deleted, []string{"7"}
			create.Kind, remove.Kind = "car", "car"
			b.Edits = append(b.Edits, &history.Edit{Kind: history.Created, Tool: "create", Object: "7", Call: create.ID})
			b.Effects = append(b.Effects, &history.Effect{Call: remove.ID, Kind: "car", Object: "7", Owner: alice, Gone: true})
			first, second := b.RowOf(create), b.RowOf(remove)
			first.Resource, first.ResourceID, second.Resource, second.ResourceID, second.Objects = "car", "7", c.resource, c.id, []string{"7"}
			b.Read(first, second)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestByOwnerACopyIsSureIfItNamesTheRunsOwnObject(t *testing.T) {
	for id, want := range map[string]string{"7": "fail extra-row", "": "inconclusive extra-row"} {
		b := newBuilder(history.ByOwner)
		b.maps(history.FieldResourceID)
		call := b.explored(alice, "edit", history.Plain, ok, `{"id":7}`)
		call.Intent, call.Objects = history.Changed, []string{"7"}
		first, second := b.RowOf(call), b.RowOf(call)
		first.ResourceID, first.Objects, second.ResourceID, second.Objects = id, call.Objects, id, call.Objects
		b.Read(first, second)
		wantSummary(t, b.Finish(), want)
	}
}

func TestARowOfTheObjectsOwnTypeIsNotFiledUnderAParent(t *testing.T) {
	for resource, want := range map[string]string{"ticket": "pass", "comment": "fail wrong-resource"} {
		b := newBuilder(history.ByMarker)
		b.maps(history.FieldResource, history.FieldResourceID)
		edit, read := b.explored(alice, "edit", history.Plain, ok, `{"x":14}`), b.explored(alice, "get", history.Plain, ok, `{"x":14}`)
		edit.Objects, read.Objects = []string{"14"}, []string{"14"}
		first, second := b.RowOf(edit), b.RowOf(read)
		first.Resource, first.ResourceID = "comment", "14"
		second.Resource, second.ResourceID, second.Metadata = resource, "3", `{"agent_name":"nightly","x":14}`
		b.Read(first, second)
		wantSummary(t, b.Finish(), want)
	}
}

func TestMetadataMayHoldTheArgumentsOfACallThatHasNone(t *testing.T) {
	for _, c := range []struct{ args, logged, want string }{
		{"", "{}", "pass"}, {`{"q":1}`, "{}", "fail missing-metadata"}, {"", `""`, "fail missing-metadata"}, {"", "null", "fail missing-metadata"},
	} {
		b := newBuilder(history.ByMarker)
		b.Run.Audit.Metadata = append(b.Run.Audit.Metadata, "input")
		b.Logged(alice, func(r *history.Row) { r.Metadata = `{"agent_name":"nightly","input":{"q":2}}` }).Args = `{"q":2}`
		b.Logged(alice, func(r *history.Row) { r.Metadata = `{"agent_name":"nightly","input":` + c.logged + "}" }).Args = c.args
		wantSummary(t, b.Finish(), c.want)
	}
}

func TestAFieldThatIsAlwaysAnEmptyObjectIsMissing(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.Logged(alice, func(r *history.Row) { r.Metadata = `{"agent_name":{}}` })
	wantSummary(t, b.Finish(), "fail missing-metadata")
}

func TestACloneMayBeFiledUnderItsCopy(t *testing.T) {
	for name, c := range map[string]struct {
		intent history.EditKind
		ids    []string
		want   string
	}{
		"and no text of the original": {history.Wrote, []string{"6", "8"}, "inconclusive wrong-resource"},
		"and another object's text":   {history.Wrote, []string{"6", "9"}, "inconclusive wrong-resource"},
		"a new id each time":          {history.Wrote, []string{"6", "7"}, "pass"},
		"one other id":                {history.Wrote, []string{"6", "6"}, "fail wrong-resource"},
		"an older object's id":        {history.Wrote, []string{"6", "2"}, "fail wrong-resource"},
		"its own id, only once":       {history.Wrote, []string{"3", "7"}, "fail wrong-resource"},
		"an id of another form":       {history.Wrote, []string{"1-6", "1-7"}, "fail wrong-resource"},
		"a change makes no copies":    {history.Changed, []string{"6", "7"}, "fail wrong-resource"},
	} {
		b := newBuilder(history.ByMarker)
		b.maps(history.FieldResource, history.FieldResourceID)
		call := func(tool, object, logged string) *history.Call {
			call := b.explored(alice, tool, history.Plain, ok, `{"id":`+object+`}`)
			row := b.RowOf(call)
			call.Objects, call.Digest, row.Resource, row.ResourceID = []string{object}, logged, "task", logged
			if logged < "8" {
				row.After = `{"name":"aaaaaa-00001 (copy)"}`
			} else if logged == "9" {
				row.After = `{"name":"aaaaaa-00002"}`
			}
			b.Read(row)
			return call
		}
		call("get", "2", "2").Mark = "aaaaaa-00002"
		call("get", "3", "3").Mark = "aaaaaa-00001"
		for _, id := range c.ids {
			call("clone", "3", id).Intent = c.intent
		}
		t.Run(name, func(t *testing.T) { wantSummary(t, b.Finish(), c.want) })
	}
}

// One generic tool makes two kinds. Cars are logged with their new id, and tags under the collection's path.
func TestOneToolMayLogTheNewIDsOfOnlyOneKind(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.maps(history.FieldResource, history.FieldResourceID)
	for _, c := range [][3]string{{"car", "9001", "9001"}, {"car", "9002", "9002"}, {"tag", "7001", "tags"}, {"tag", "7002", "tags"}} {
		create, read := b.explored(alice, "create", history.Plain, ok, `{"table":"`+c[0]+`","n":"x`+c[1]+`"}`), b.explored(alice, "get", history.Plain, ok, `{"id":`+c[1]+`}`)
		create.Intent, create.Kind, read.Kind, read.Objects = history.Created, c[0], c[0], []string{c[1]}
		b.Edits = append(b.Edits, &history.Edit{Kind: history.Created, Tool: "create", Object: c[1], Call: create.ID})
		first, second := b.RowOf(create), b.RowOf(read)
		first.Resource, first.ResourceID, second.Resource, second.ResourceID = c[0], c[2], c[0], c[1]
		b.Read(first, second)
	}
	wantSummary(t, b.Finish(), "pass")
}

// The tool's rows have wrong ids, and only the text that the call itself sent.
func TestAWritesOwnTextIsNotTheOriginals(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.maps(history.FieldResource, history.FieldResourceID)
	call := func(tool, logged, mark string) *history.Call {
		call := b.explored(alice, tool, history.Plain, ok, `{"id":3}`)
		row := b.RowOf(call)
		call.Objects, call.Digest, call.Mark, row.Resource, row.ResourceID, row.After = []string{"3"}, logged, mark, "task", logged, `{"note":"`+mark+`"}`
		b.Read(row)
		return call
	}
	call("get", "3", "aaaaaa-00001")
	call("add_note", "6", "aaaaaa-00002").Intent = history.Wrote
	call("add_note", "7", "aaaaaa-00003").Intent = history.Wrote
	wantSummary(t, b.Finish(), "inconclusive wrong-resource")
}
