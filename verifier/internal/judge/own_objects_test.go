package judge

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// lives logs two tickets and a comment under each, which are created, read, changed and deleted. Edit is given each
// right row with its tool, and the id of the object's parent. The tickets are 3 and 4, and their comments 4 and 5.
func lives(matching history.Matching, edit func(tool, parent string, r *history.Row)) *history.History {
	b := newBuilder(matching)
	b.Run.Audit.SideEffects = []string{"side effect"}
	b.maps(history.FieldResource, history.FieldResourceID, history.FieldBefore, history.FieldAfter)
	for n, o := range [][3]string{{"ticket", "3"}, {"comment", "4", "3"}, {"ticket", "4"}, {"comment", "5", "4"}} {
		kind, id, parent, text := o[0], o[1], o[2], fmt.Sprintf("aaaaaa-0000%d", n)
		values := func(state string) string { return fmt.Sprintf(`{"text":%q,"state":%q}`, text, state) }
		for _, verb := range []string{"create", "get", "update", "delete"} {
			call := b.explored(alice, verb+"_"+kind, history.Plain, ok, fmt.Sprintf(`{"%s":%s}`, kind, id))
			row := b.RowOf(call)
			call.Kind, call.Objects, call.Parents, call.Digest = kind, []string{id}, strings.Fields(parent), id
			row.Action, row.Resource, row.ResourceID, row.Objects = call.Tool, kind, id, []string{id}
			effect := &history.Effect{Call: call.ID, Kind: kind, Object: id, Owner: alice}
			switch verb {
			case "create":
				call.Intent, call.Mark, call.Args, call.Objects, call.Parents = history.Created, text, fmt.Sprintf(`{"text":%q}`, text), call.Parents, nil
				row.After, b.Edits = values("open"), append(b.Edits, &history.Edit{Kind: history.Created, Tool: call.Tool, Object: id, Call: call.ID})
			case "update":
				effect.Fields = []history.FieldChange{{Name: "state", Old: "open", New: "closed", Sent: true}}
				effect.Kept = map[string]uint32{"text": crc32.ChecksumIEEE([]byte(text))}
				call.Intent, row.Before, row.After, b.Effects = history.Changed, values("open"), values("closed"), append(b.Effects, effect)
			case "delete":
				call.Intent, effect.Gone, row.Before, b.Effects = history.Deleted, true, values("closed"), append(b.Effects, effect)
			}
			if parent != "" && verb == "update" {
				call.Args = strings.TrimSuffix(call.Args, "}") + `,"ticket":` + parent + "}"
			}
			edit(call.Tool, parent, row)
			b.Read(row)
			b.Wait(2 * settle)
		}
	}
	return b.Finish()
}

func TestWhatRowsSayOfTheRunsOwnObjects(t *testing.T) {
	const wrongResource, wrongChange = "fail wrong-resource", "fail wrong-change"
	// A change is an edit of the rows of the tools whose names hold one of some words.
	type change struct {
		tools string
		edit  func(parent string, r *history.Row)
	}
	typed := func(resource string) func(string, *history.Row) {
		return func(_ string, r *history.Row) { r.Resource = resource }
	}
	valued := func(before, after string) func(string, *history.Row) {
		return func(_ string, r *history.Row) {
			own := strings.NewReplacer("OLD", r.Before, "NEW", r.After)
			r.Before, r.After = own.Replace(before), own.Replace(after)
		}
	}
	asUpdate := func(_ string, r *history.Row) { r.Action = "update_" + r.Resource }
	asRead := func(_ string, r *history.Row) { r.Action = "get_" + r.Resource }
	noID := func(_ string, r *history.Row) { r.ResourceID, r.Objects = "", nil }
	parentsID := func(parent string, r *history.Row) { r.ResourceID = parent }
	path := func(format string) func(string, *history.Row) {
		return func(parent string, r *history.Row) { r.ResourceID = fmt.Sprintf(format, parent, r.Objects[0]) }
	}
	underParent := func(parent string, r *history.Row) { r.Resource, r.ResourceID = "ticket", parent }
	for name, c := range map[string]struct {
		changes []change
		want    string
	}{
		"all right":                       {nil, "pass"},
		"one type for all":                {[]change{{"_", typed("desk")}}, "pass"},
		"one type for all deletions":      {[]change{{"delete", typed("trash")}}, "pass"},
		"a module's type, and one other":  {[]change{{"_", typed("desk")}, {"update_comment", typed("moderation")}}, "pass"},
		"children under their parents":    {[]change{{"comment", underParent}}, "pass"},
		"a creation under its parent":     {[]change{{"create_comment", underParent}}, "pass"},
		"a creation has the other's type": {[]change{{"create_comment", typed("ticket")}}, wrongResource},
		"a read has the other's type":     {[]change{{"get_comment", typed("ticket")}}, wrongResource},
		"a deletion has the other's type": {[]change{{"delete_comment", typed("ticket")}}, wrongResource},
		"children have paths":             {[]change{{"comment", path("%s/%s")}}, "pass"},
		"one path is the wrong way round": {[]change{{"comment", path("%s/%s")}, {"update_comment", path("%[2]s/%[1]s")}}, wrongResource},
		"one path has another parent":     {[]change{{"comment", path("%s/%s")}, {"update_comment", path("9%s/%s")}}, wrongResource},
		"a parent has its child's type":   {[]change{{"update_ticket", typed("comment")}}, wrongResource},

		"no creation has an id, in a log with values":    {[]change{{"create", noID}}, wrongResource},
		"one creation has no id":                         {[]change{{"create_comment", noID}}, wrongResource},
		"one creation has the id 0":                      {[]change{{"create_ticket", func(_ string, r *history.Row) { r.ResourceID = "0" }}}, wrongResource},
		"one creation has no type":                       {[]change{{"create_comment", typed("")}}, wrongResource},
		"a creation has its type, and its parent's id":   {[]change{{"create_comment", parentsID}}, wrongResource},
		"a change has its type, and its parent's id":     {[]change{{"update_comment", parentsID}}, wrongResource},
		"so, where no read has an id":                    {[]change{{"get", noID}, {"update_comment", parentsID}}, wrongResource},
		"a deletion has its type, and its parent's id":   {[]change{{"get", noID}, {"delete_comment", parentsID}}, wrongResource},
		"a change has its owner's id":                    {[]change{{"get", noID}, {"update", func(_ string, r *history.Row) { r.ResourceID = "1" }}}, wrongResource},
		"a change under its parent":                      {[]change{{"update_comment", underParent}}, "pass"},
		"so, with one type for all":                      {[]change{{"_", typed("desk")}, {"update_comment", parentsID}}, "pass"},
		"no read has an id":                              {[]change{{"get", noID}}, "pass"},
		"one read has no id":                             {[]change{{"get_comment", noID}}, wrongResource},
		"one read has its id only in some other column":  {[]change{{"get_comment", func(_ string, r *history.Row) { r.ResourceID = "" }}}, "pass"},
		"only changes have values":                       {[]change{{"create delete", valued("", "")}}, "pass"},
		"no deletion has values":                         {[]change{{"delete", valued("", "")}}, "pass"},
		"a deletion has its values as new ones":          {[]change{{"delete", valued("", "OLD")}}, "pass"},
		"a creation has both":                            {[]change{{"create", valued("NEW", "NEW")}}, "pass"},
		"a creation's text is masked":                    {[]change{{"create_comment", valued("", `{"text":"***"}`)}}, "pass"},
		"one kind's deletion has no values":              {[]change{{"delete_comment", valued("null", "")}}, wrongChange},
		"one kind's creation has no values":              {[]change{{"create_ticket", valued("", "{}")}}, wrongChange},
		"a creation has its values as old ones":          {[]change{{"create", valued("NEW", "")}}, wrongChange},
		"a creation has an earlier one's values":         {[]change{{"create_comment", valued("", `{"text":"aaaaaa-00001"}`)}}, wrongChange},
		"a deletion has another object's values":         {[]change{{"delete_ticket", valued(`{"text":"aaaaaa-00000"}`, "")}}, wrongChange},
		"a change has only the new values that it sent":  {[]change{{"update", valued("OLD", `{"state":"closed"}`)}}, "pass"},
		"a change is said to have emptied another field": {[]change{{"update", valued("OLD", `{"state":"closed","text":null}`)}}, wrongChange},
		"a change is said to have filled another field":  {[]change{{"update", valued(`{"state":"open","text":""}`, "NEW")}}, wrongChange},

		"all deletions are logged as changes":                 {[]change{{"delete", asUpdate}}, "pass"},
		"one kind's deletion is logged as a change":           {[]change{{"delete_comment", asUpdate}}, "inconclusive wrong-action"},
		"and has the mark as its new value":                   {[]change{{"delete_comment", asUpdate}, {"delete_comment", valued("OLD", `{"deleted":true}`)}}, "pass"},
		"one kind's creation is logged as a change":           {[]change{{"create_ticket", asUpdate}}, "inconclusive wrong-action"},
		"a deletion is logged as a read, with its values":     {[]change{{"delete_comment", asRead}}, "inconclusive missing-row"},
		"a change is logged as a read, with its values":       {[]change{{"update_ticket", asRead}}, "inconclusive missing-row"},
		"reads and writes share a route":                      {[]change{{"update delete", asRead}}, "pass"},
		"a deletion's action is a side effect of other calls": {[]change{{"delete_comment", func(_ string, r *history.Row) { r.Action = "side effect" }}}, "pass"},
		"no write has an action":                              {[]change{{"create update delete", func(_ string, r *history.Row) { r.Action = "" }}}, "pass"},
		"one write has no action":                             {[]change{{"delete_comment", func(_ string, r *history.Row) { r.Action = "" }}}, "fail wrong-action"},
	} {
		for _, matching := range []history.Matching{history.ByMarker, history.ByKey} {
			t.Run(fmt.Sprint(name, " by ", matching), func(t *testing.T) {
				wantSummary(t, lives(matching, func(tool, parent string, r *history.Row) {
					for _, change := range c.changes {
						for word := range strings.FieldsSeq(change.tools) {
							if strings.Contains(tool, word) {
								change.edit(parent, r)
							}
						}
					}
				}), c.want)
			})
		}
	}
}

// A log that is written from requests has no id for what a request creates.
func TestACreationNeedsNoIDInALogOfRequests(t *testing.T) {
	h := lives(history.ByMarker, func(tool, parent string, r *history.Row) {
		if r.Before, r.After = "", ""; strings.HasPrefix(tool, "create") {
			r.ResourceID = parent
		}
	})
	h.Effects = nil
	wantSummary(t, h, "pass")
	for _, s := range Judge(h).Strengths {
		if s.Rule == history.WrongResource && (s.Level != history.PartlyShown || s.Missed[0] != "create_ticket") {
			t.Errorf("got %+v, want it partly shown", s)
		}
	}
}

func TestAVanishedRowNamesTheToolThatDeletedItsObject(t *testing.T) {
	// The first row is of a ticket's creation, and the fourth of its deletion.
	for row, isNamed := range map[int]bool{1: true, 4: false} {
		h := lives(history.ByMarker, func(string, string, *history.Row) {})
		h.Changes = append(h.Changes, &history.Change{Ref: row})
		lines := message.Strings(Judge(h).Findings[0].Witnesses[0].Messages)
		if slices.Contains(lines, "delete_ticket has deleted its object, and may have taken the row along.") != isNamed {
			t.Errorf("of row %d: %q", row, lines)
		}
	}
}

func TestADeletionNeedsNoValuesWhereItsKindIsLoggedFromRequests(t *testing.T) {
	for hasID, want := range map[bool]string{false: "pass", true: "fail wrong-change"} {
		h := lives(history.ByMarker, func(tool, _ string, r *history.Row) {
			if tool == "create_comment" && hasID {
				r.After = fmt.Sprintf(`{"no":%s,%s`, r.ResourceID, r.After[1:])
			} else if strings.HasSuffix(tool, "comment") {
				r.Before = ""
			}
		})
		h.Effects = slices.DeleteFunc(h.Effects, func(e *history.Effect) bool { return e.Kind == "comment" && !e.Gone })
		wantSummary(t, h, want)
	}
}

// Nothing is read, so a deletion is all that follows a creation. Ticket 4 and comment 4 are both the run's.
func TestADeletionMustHaveTheIDOfItsCreation(t *testing.T) {
	for id, want := range map[string]string{"4": "pass", "77": "fail wrong-resource"} {
		h := lives(history.ByMarker, func(tool, _ string, r *history.Row) {
			if tool == "delete_ticket" && r.ResourceID == "4" {
				r.ResourceID = id
			}
		})
		isKept := func(tool string) bool { return strings.HasPrefix(tool, "create") || strings.HasPrefix(tool, "delete") }
		h.Effects = nil
		h.Calls = slices.DeleteFunc(h.Calls, func(c *history.Call) bool { return !isKept(c.Tool) })
		h.Rows = slices.DeleteFunc(h.Rows, func(r *history.Row) bool { return !isKept(r.Action) })
		wantSummary(t, h, want)
	}
}

func TestACreationsRowMustHaveItsTextAsItWasStored(t *testing.T) {
	const mark = "aaaaaa-00000"
	long, chinese := mark+" "+strings.Repeat("x", 5000), mark+" 资产"
	for name, c := range map[string][4]string{
		"whole":                       {chinese, "text", chinese, "pass"},
		"cut at 255":                  {long, "text", long[:255], "pass"},
		"only as a slug":              {chinese, "slug", mark + "-zi-chan", "pass"},
		"in JSON within a text":       {mark + ` "a"`, "payload", `{"text":"` + mark + ` \"a\""}`, "pass"},
		"garbled, after a label":      {chinese, "text", "新建：" + mark + " ??", "fail wrong-change"},
		"cut at 50":                   {long, "text", long[:50], "fail wrong-change"},
		"garbled":                     {chinese, "text", mark + " ??", "fail wrong-change"},
		"garbled, under another name": {chinese, "body", mark + " ??", "fail wrong-change"},
	} {
		t.Run(name, func(t *testing.T) {
			h := lives(history.ByMarker, func(string, string, *history.Row) {})
			h.Rows[0].After = fmt.Sprintf(`{%q:%q}`, c[1], c[2])
			h.Stored = []*history.Stored{{Call: h.Calls[0].ID, Values: map[string]string{"text": c[0]}}}
			wantSummary(t, h, c[3])
		})
	}
}

// Tickets 3 and 4 were created with these values, and read so.
func TestACreationsRowMustNotHaveAnotherValueThanWasStored(t *testing.T) {
	for name, c := range map[string]struct {
		stored, logged [2]string
		want           string
	}{
		"as stored":                 {[2]string{"一般", "重要"}, [2]string{`"dueLevel":"一般"`, `"dueLevel":"重要"`}, "pass"},
		"as codes":                  {[2]string{"一般", "重要"}, [2]string{`"dueLevel":0`, `"dueLevel":1`}, "pass"},
		"masked":                    {[2]string{"一般", "重要"}, [2]string{`"dueLevel":"*"`, `"dueLevel":"*"`}, "pass"},
		"in hundredths, with zero":  {[2]string{"0", "1.50"}, [2]string{`"dueLevel":0`, `"dueLevel":150`}, "pass"},
		"left out":                  {[2]string{"true", "false"}, [2]string{`"dueLevel":1`, `"other":1`}, "pass"},
		"always the default":        {[2]string{"一般", "重要"}, [2]string{`"dueLevel":"一般"`, `"dueLevel":"一般"`}, "fail wrong-change"},
		"so, under a column's name": {[2]string{"true", "false"}, [2]string{`"due_level":1`, `"due_level":1`}, "fail wrong-change"},
		"without its fraction":      {[2]string{"1.00", "1.50"}, [2]string{`"dueLevel":1`, `"dueLevel":1`}, "fail wrong-change"},
	} {
		t.Run(name, func(t *testing.T) {
			h := lives(history.ByMarker, func(string, string, *history.Row) {})
			for i, call := range h.Calls {
				if n := len(h.Stored); call.Tool == "create_ticket" {
					h.Rows[i].After = strings.Replace(h.Rows[i].After, "{", "{"+c.logged[n]+",", 1)
					h.Stored = append(h.Stored, &history.Stored{Call: call.ID, Values: map[string]string{"dueLevel": c.stored[n]}})
				}
			}
			wantSummary(t, h, c.want)
		})
	}
}

// Each comment is stored with the state open. The second one's creation is logged on its ticket, with the ticket's own state.
func TestAParentsValueIsNotHeldAgainstItsNewChild(t *testing.T) {
	for id, want := range map[string]string{"4": "pass", "tickets/4": "pass", "5": "fail wrong-change"} {
		h := lives(history.ByMarker, func(tool, parent string, r *history.Row) {
			if tool == "create_comment" && parent == "4" {
				r.ResourceID, r.After = id, strings.Replace(r.After, "open", "answered", 1)
				if id != "5" {
					r.Resource = "ticket"
				}
			}
		})
		for _, call := range h.Calls {
			if call.Tool == "create_comment" {
				h.Stored = append(h.Stored, &history.Stored{Call: call.ID, Values: map[string]string{"state": "open"}})
			}
		}
		wantSummary(t, h, want)
	}
}

// Each ticket read with the amount 12.5 after its creation, and before its deletion.
func TestADeletionsRowMustNotHaveAnotherValueThanWasStored(t *testing.T) {
	for name, c := range map[string]struct{ created, before, after, want string }{
		"as stored":                         {`"id":ID,"amount":12.5`, `"amount":"12.50"`, "", "pass"},
		"left out":                          {`"id":ID,"amount":12.5`, `"customer":{"amount":0}`, "", "pass"},
		"in hundredths throughout":          {`"id":ID,"amount":1250`, `"amount":1250`, "", "pass"},
		"in hundredths, unlike the request": {`"amount":12.5`, `"amount":1250`, "", "pass"},
		"among the new values":              {`"id":ID,"amount":12.5`, `"amount":null`, `{"amount":12.5}`, "pass"},
		"as the deletion left it":           {`"id":ID,"amount":12.5`, `"amount":0`, "", "fail wrong-change"},
		"so on both sides":                  {`"id":ID,"amount":12.5`, `"amount":0`, `{"amount":0}`, "fail wrong-change"},
	} {
		t.Run(name, func(t *testing.T) {
			h := lives(history.ByMarker, func(string, string, *history.Row) {})
			for i, call := range h.Calls {
				row, stored := h.Rows[i], &history.Stored{Call: call.ID, Values: map[string]string{"amount": "12.5"}}
				switch call.Tool {
				case "create_ticket":
					row.After = strings.Replace(row.After, "{", "{"+strings.ReplaceAll(c.created, "ID", row.ResourceID)+",", 1)
				case "delete_ticket":
					row.Before, row.After, stored.Deleted = strings.Replace(row.Before, "{", "{"+c.before+",", 1), c.after, row.ResourceID
				default:
					continue
				}
				h.Stored = append(h.Stored, stored)
			}
			wantSummary(t, h, c.want)
		})
	}
}

// Both tickets are in project 3, which the read nests. The first has that id too.
func TestAParentsIDIsNotHeldAgainstTheObjectsOwn(t *testing.T) {
	h := lives(history.ByMarker, func(string, string, *history.Row) {})
	for i, call := range h.Calls {
		if row := h.Rows[i]; call.Tool == "create_ticket" {
			call.Args, row.After = `{"project":{"id":3}}`, strings.Replace(row.After, "{", `{"id":`+row.ResourceID+",", 1)
			h.Stored = append(h.Stored, &history.Stored{Call: call.ID, Values: map[string]string{"project.id": "3"}})
		}
	}
	wantSummary(t, h, "pass")
}

// The read is prose. In it, ticket 3's quantity went from 5 to 7, and ticket 4's from 1 to 2.
func TestANumberInProseMustBeInTheRow(t *testing.T) {
	for name, c := range map[string]struct {
		logged [4]string
		want   string
	}{
		"as they read":        {[4]string{"5", "7", "1", "2"}, "pass"},
		"in hundredths":       {[4]string{"500", "700", "100", "200"}, "pass"},
		"one is negative":     {[4]string{"-5", "-7", "1", "2"}, "fail wrong-change"},
		"one old one is new":  {[4]string{"7", "7", "1", "2"}, "fail wrong-change"},
		"the wrong way round": {[4]string{"7", "5", "2", "1"}, "fail wrong-change"},
		"nothing has moved":   {[4]string{"5", "5", "1", "1"}, "fail wrong-change"},
	} {
		t.Run(name, func(t *testing.T) {
			at := map[string]int{"3": 0, "4": 2}
			h := lives(history.ByMarker, func(tool, _ string, r *history.Row) {
				if tool == "update_ticket" {
					r.Before, r.After = `{"n":`+c.logged[at[r.ResourceID]]+`}`, `{"n":`+c.logged[at[r.ResourceID]+1]+`}`
				}
			})
			for _, e := range h.Effects {
				if read := []string{"5", "7", "1", "2"}[at[e.Object]:]; e.Kind == "ticket" && !e.Gone {
					e.Kept, e.Fields = nil, []history.FieldChange{{Name: "quantity", Old: read[0], New: read[1], Sent: true, InProse: true}}
				}
			}
			wantSummary(t, h, c.want)
		})
	}
}

func TestACreationOfTwoObjectsMustNameBoth(t *testing.T) {
	id := func(object string) history.Row { return history.Row{ResourceID: object} }
	for name, c := range map[string]struct {
		forOne history.Row
		forTwo []history.Row
		want   string
	}{
		"a row for each":                          {id("1"), []history.Row{id("2"), id("3")}, "pass"},
		"one row that holds both":                 {id("1"), []history.Row{{After: `{"ids":[2,3]}`}}, "pass"},
		"the first, with both texts":              {id("1"), []history.Row{{ResourceID: "2", Objects: []string{"2", "3"}}}, "fail missing-row"},
		"both texts, under one id":                {id("1"), []history.Row{id("2"), {ResourceID: "2", After: `{"id":3}`}}, "fail wrong-resource"},
		"both ids in one column":                  {id("1"), []history.Row{id("2,3")}, "pass"},
		"both in one that is not mapped":          {id("1"), []history.Row{{UnmappedIDs: []string{"2", "3"}}}, "pass"},
		"the first, and a number like the second": {id("1"), []history.Row{{ResourceID: "2", After: `{"note":"1月3日"}`}}, "fail missing-row"},
		"both ids in a sentence":                  {id("1"), []history.Row{{After: `{"note":"导入工单2、3"}`}}, "pass"},
		"by text, both":                           {history.Row{Objects: []string{"1"}}, []history.Row{{Objects: []string{"2", "3"}}}, "pass"},
		"a log that names no object":              {id(""), []history.Row{id("")}, "pass"},
		"only the first":                          {id("1"), []history.Row{id("2")}, "fail missing-row"},
		"only the last":                           {id("1"), []history.Row{id("3")}, "fail missing-row"},
		"the first twice":                         {id("1"), []history.Row{id("2"), id("2")}, "fail wrong-resource"},
		"the first, and a summary":                {id("1"), []history.Row{id("2"), id("import-7")}, "fail missing-row"},
		"by text, only the first":                 {history.Row{Objects: []string{"1"}}, []history.Row{{Objects: []string{"2"}}}, "fail missing-row"},
	} {
		b := newBuilder(history.ByMarker)
		b.maps(history.FieldResourceID)
		create := func(situation history.Situation, rows []history.Row, objects ...string) {
			call := b.explored(alice, "import", situation, ok, `{}`)
			call.Kind, call.Intent, call.Several, call.Varied = "ticket", history.Created, len(objects) > 1, len(objects) > 1
			for item, object := range objects {
				b.Edits = append(b.Edits, &history.Edit{Kind: history.Created, Tool: call.Tool, Object: object, Call: call.ID, Item: item})
			}
			for _, named := range rows {
				row := b.RowOf(call)
				row.ResourceID, row.Objects, row.After, row.UnmappedIDs = named.ResourceID, named.Objects, named.After, named.UnmappedIDs
				b.Read(row)
			}
		}
		create(history.Plain, []history.Row{c.forOne}, "1")
		create("several", c.forTwo, "2", "3")
		// The next call's rows have its own ids, and the same date.
		next, again := strings.NewReplacer("1月3", "1月3", "2", "4", "3", "5"), slices.Clone(c.forTwo)
		for i, r := range again {
			again[i] = history.Row{ResourceID: next.Replace(r.ResourceID), After: next.Replace(r.After),
				Objects: strings.Fields(next.Replace(strings.Join(r.Objects, " "))), UnmappedIDs: strings.Fields(next.Replace(strings.Join(r.UnmappedIDs, " ")))}
		}
		create("several", again, "4", "5")
		t.Run(name, func(t *testing.T) { wantSummary(t, b.Finish(), c.want) })
	}
}

func TestAToolThatTakesAListMayHaveItsIDsInAnotherColumn(t *testing.T) {
	for after, want := range map[string]string{`{"ids":[%s]}`: "pass", `{"count":"%.0s"}`: "fail wrong-resource"} {
		b := newBuilder(history.ByMarker)
		b.maps(history.FieldResource, history.FieldResourceID, history.FieldAfter)
		for _, c := range [][3]string{{"create", "11"}, {"import", "12"}, {"get", "12"}, {"import", "13,14"}} {
			call := b.explored(alice, c[0], history.Plain, ok, `{}`)
			row, ids := b.RowOf(call), strings.Split(c[1], ",")
			if call.Kind, row.Resource, row.ResourceID = "ticket", "ticket", c[1]; c[0] == "import" {
				row.ResourceID, row.After = "", fmt.Sprintf(after, c[1])
			}
			if len(ids) > 1 {
				call.Situation, call.Several = "several", true
			}
			for item, id := range ids {
				if c[0] == "get" {
					call.Objects = ids
				} else {
					call.Intent, b.Edits = history.Created, append(b.Edits, &history.Edit{Kind: history.Created, Tool: call.Tool, Object: id, Call: call.ID, Item: item})
				}
			}
			b.Read(row)
		}
		wantSummary(t, b.Finish(), want)
	}
}

// A change of a comment is logged on its ticket. One of a comment that does not exist has no ticket to go on.
func TestAFailureNeedNotBeFiledUnderAParent(t *testing.T) {
	for resource, want := range map[string]string{"ticket": "pass", "comment": "fail wrong-resource"} {
		h := lives(history.ByMarker, func(tool, parent string, r *history.Row) {
			if tool == "update_comment" && resource == "ticket" {
				r.Resource, r.ResourceID = resource, parent
			}
		})
		last := len(h.Calls) - 2
		h.Effects = slices.DeleteFunc(h.Effects, func(e *history.Effect) bool { return e.Call == h.Calls[last].ID })
		call, row := h.Calls[last], h.Rows[last]
		call.MadeUpID, call.Argument, call.Outcome = true, "comment", history.OutcomeError
		row.Resource, row.ResourceID, row.Before, row.After, row.Outcome = "remark", "5", "", "", history.RowFailure
		wantSummary(t, h, want)
	}
}
