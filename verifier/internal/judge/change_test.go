package judge

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// changed logs a call that changed one field of an object, in a row with these values.
func (b *builder) changed(field history.FieldChange, values history.Row) {
	b.maps(history.FieldBefore, history.FieldAfter)
	call := b.explored(alice, "update", history.Plain, ok, fmt.Sprintf(`{"n":%d}`, len(b.Calls)))
	row := b.RowOf(call)
	row.Before, row.After, row.Field, row.Changes, row.Objects = values.Before, values.After, values.Field, values.Changes, []string{"7"}
	call.Intent, call.Objects = history.Changed, []string{"7"}
	b.Read(row)
	b.Wait(settle)
	version := history.FieldChange{Name: "version", Old: fmt.Sprint(len(b.Calls)), New: fmt.Sprint(len(b.Calls) + 1)}
	b.Effects = append(b.Effects, &history.Effect{Call: call.ID, Kind: "car", Object: "7", Fields: []history.FieldChange{field, version}})
}

func TestWhatRowsSayOfAChange(t *testing.T) {
	const wrong, doubt = "fail wrong-change", "inconclusive wrong-change"
	amounts, days := []string{"12.5", "0", "17", "-1"}, []string{"2037-05-04", "2037-05-09"}
	timesAnd := func(factor, more float64) func(string) string {
		return func(value string) string {
			number, _ := strconv.ParseFloat(value, 64) // they are all numbers
			return fmt.Sprintf("%.2f", number*factor+more)
		}
	}
	objects := func(format string, of func(string) string) func(before, after string) history.Row {
		return func(before, after string) history.Row {
			return history.Row{Before: fmt.Sprintf(format, of(before)), After: fmt.Sprintf(format, of(after))}
		}
	}
	same := func(value string) string { return value }
	code := func(value string) string { return fmt.Sprint(len(value)) }
	words, texts := []string{"a", "open", "closed", "open"}, []string{"x", "测试", "检查"}
	lists, joined := []string{`[]`, `["甲"]`, `["甲","b c"]`}, strings.NewReplacer(`"`, "", "[", "{", "]", "}").Replace
	flags, unlessFalse := []string{"false", "true", "false"}, strings.NewReplacer("true", `,"state":true`, "false", "").Replace
	times := []string{"2037-01-02T03:00:00Z", "2037-01-05T03:00:00Z"}
	for name, c := range map[string]struct {
		values []string
		row    func(before, after string) history.Row
		want   string
	}{
		"as objects":         {words, objects(`{"state":%q}`, same), "pass"},
		"under another name": {words, objects(`{"car":{"st_cd":%q}}`, same), "pass"},
		"in capitals": {[]string{"a", "b", "a"}, func(a, b string) history.Row {
			return history.Row{Field: "state", Before: a, After: strings.ToUpper(b)}
		}, "pass"},
		"in quotes":                {[]string{"a", "it's", `"资产" \`}, objects(`{"state":%q}`, strconv.Quote), "pass"},
		"by repr":                  {[]string{"a", `it's "b"`}, objects(`{"state":%q}`, func(value string) string { return "'" + strings.ReplaceAll(value, "'", `\'`) + "'" }), "pass"},
		"with Go's zero time":      {[]string{"null", times[0]}, objects(`{"state":%q}`, strings.NewReplacer("null", "0001-01-01T00:00:00Z").Replace), "pass"},
		"a list, joined":           {lists, objects(`{"state":%q}`, joined), "pass"},
		"a list, in another order": {[]string{`["a"]`, `["b","a"]`}, objects(`{"state":%s}`, strings.NewReplacer(`"b","a"`, `"a","b"`).Replace), "pass"},
		"a new order as the old":   {[]string{`["a","b"]`, `["b","a"]`}, func(_, b string) history.Row { return history.Row{Field: "state", Before: b, After: b} }, wrong},
		"an item within another":   {[]string{`["超级管理员"]`, `["超级管理员","管理员"]`}, objects(`{"state":"超级管理员%.0s"}`, same), wrong},
		"objects as a word":        {[]string{`[{"a":1}]`, `[{"a":2}]`}, objects(`{"state":"[object Object]%.0s"}`, same), wrong},
		"its name only in a text":  {words, objects(`{"name":"state fair%.0s"}`, same), wrong},
		"the new list as the old":  {lists, func(_, b string) history.Row { return history.Row{Field: "state", Before: joined(b), After: joined(b)} }, wrong},
		"the whole, without zeros": {flags, objects(`{"id":7,"name":"car"%s}`, unlessFalse), "pass"},
		"a diff without zeros": {flags, func(a, b string) history.Row {
			return history.Row{Before: `{"id":7` + unlessFalse(a) + "}", After: `{"id":7` + unlessFalse(b) + "}"}
		}, wrong},
		"as a JSON Patch": {words, func(_, b string) history.Row {
			return history.Row{Changes: `[{"op":"replace","path":"/state","value":"` + b + `"}]`}
		}, "inconclusive wrong-change"},
		"beside a child's":          {words, objects(`{"car":{"state":%q},"bookings":[{"car_id":7,"state":"paid"}]}`, same), "pass"},
		"as codes":                  {words, objects(`{"state":%s}`, code), "pass"},
		"as codes, by other name":   {words, objects(`{"st_cd":%s}`, code), "pass"},
		"as pairs":                  {words, func(a, b string) history.Row { return history.Row{Changes: fmt.Sprintf(`{"state":[%q,%q]}`, a, b)} }, "pass"},
		"a row for each field":      {words, func(a, b string) history.Row { return history.Row{Field: "state", Before: a, After: b} }, "pass"},
		"with Python's null":        {[]string{"null", "2", "3"}, objects(`{"state":%q}`, func(value string) string { return strings.Replace(value, "null", "None", 1) }), "pass"},
		"in cents":                  {amounts, objects(`{"state":%s}`, timesAnd(100, 0)), "pass"},
		"in seconds":                {amounts, objects(`{"state":%s}`, timesAnd(60, 0)), "pass"},
		"with tax":                  {amounts, objects(`{"state":%s}`, timesAnd(1.21, 0)), doubt},
		"one too many":              {amounts, objects(`{"state":%s}`, timesAnd(1, 1)), doubt},
		"a day early":               {days, objects(`{"state":%q}`, strings.NewReplacer("-04", "-03", "-09", "-08").Replace), doubt},
		"a day as its start in UTC": {days, objects(`{"state":"%sT16:00:00Z"}`, strings.NewReplacer("-04", "-03", "-09", "-08").Replace), "pass"},
		"tags as records":           {[]string{`["a"]`, `["b","a"]`}, objects(`{"state":%s}`, strings.NewReplacer(`"a"`, `{"id":1,"n":"a"}`, `"b"`, `{"id":2,"n":"b"}`).Replace), "pass"},
		"with decimals":             {[]string{"1", "20", "3"}, objects(`{"state":"%s.00"}`, same), "pass"},
		"a masked secret":           {[]string{"a", "[masked]"}, objects(`{"state":"***%.0s"}`, same), "pass"},
		"pairs the wrong way":       {words, func(a, b string) history.Row { return history.Row{Changes: fmt.Sprintf(`{"state":[%q,%q]}`, b, a)} }, wrong},
		"two values the wrong way":  {[]string{"open", "closed", "open"}, func(a, b string) history.Row { return history.Row{Field: "state", Before: b, After: a} }, wrong},
		"times in another zone":     {times, objects(`{"state":%q}`, strings.NewReplacer("02T03:00:00Z", "01 19:00:00", "05T03:00:00Z", "04 19:00:00").Replace), "pass"},
		"the new time as the old":   {times, func(_, b string) history.Row { return history.Row{Field: "state", Before: b, After: b} }, wrong},
		"old values are false": {words, func(_, b string) history.Row {
			return history.Row{Before: `{"state":false}`, After: `{"state":"` + b + `"}`}
		}, wrong},
		"old values are empty":  {words, func(_, b string) history.Row { return history.Row{Before: `{}`, After: `{"state":"` + b + `"}`} }, wrong},
		"the field is left out": {words, objects(`{"name":"car%.0s"}`, same), wrong},
		"one value for all":     {words, objects(`{"state":"***%.0s"}`, same), wrong},
		"garbled text":          {texts, objects(`{"state":%q}`, strings.NewReplacer("测试", "æµ‹è¯•", "检查", "æ£€æŸ¥").Replace), wrong},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			for i, value := range c.values[1:] {
				b.changed(history.FieldChange{Name: "state", Old: c.values[i], New: value, Sent: true}, c.row(c.values[i], value))
			}
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestTheRunsTextMayHaveACodeOnlyAsATag(t *testing.T) {
	const text = `"mcpverify-aaaaaa-00001"`
	for logged, want := range map[string]string{"[3]": "pass", `[{"n":` + text + "}]": "pass", `[{"n":"other"}]`: "fail wrong-change", "[]": "fail wrong-change", `"***"`: "fail wrong-change"} {
		b := newBuilder(history.ByMarker)
		b.changed(history.FieldChange{Name: "tags", Old: `["a","b"]`, New: "[" + text + "]", Sent: true}, history.Row{Before: `{"tags":` + either(logged == "[3]", "[1,2]", `["a","b"]`) + "}", After: `{"tags":` + logged + "}"})
		b.Calls[0].Mark = "aaaaaa-00001"
		t.Run(logged, func(t *testing.T) { wantSummary(t, b.Finish(), want) })
	}
}

func TestACreationMustNotLogZeroForAFieldThatChangesHaveAsItIs(t *testing.T) {
	for logged, want := range map[string]string{`"open"`: "pass", `"OPEN_1"`: "pass", "null": "pass", "0": "fail wrong-change"} {
		h := lives(history.ByMarker, func(tool, _ string, r *history.Row) {
			if tool == "create_ticket" {
				r.After = strings.Replace(r.After, `"open"`, logged, 1)
			}
		})
		h.Stored = []*history.Stored{{Call: h.Calls[0].ID, Values: map[string]string{"state": "open"}}}
		t.Run(logged, func(t *testing.T) { wantSummary(t, h, want) })
	}
}

func TestAValueInAnyLanguageMayHaveACode(t *testing.T) {
	const wrong = "fail wrong-change"
	for _, c := range []struct{ name, old, now, loggedOld, loggedNew, want string }{
		{"a longer word", "草稿", "完成", "DRAFT", "COMPLETED", "pass"},
		{"a longer label", "草稿", "完成", "草稿箱", "已完成（已归档）", "pass"},
		{"in German", "offen", "geprüft", "STATE_OPEN", "STATE_REVIEWED", "pass"},
		{"misread as Latin-1", "草稿", "完成", "è\u008d\u0089ç¨¿", "å®\u008cæ\u0088\u0090", wrong},
		{"misread as Windows-1252", "offen", "geprüft", "1", "geprÃ¼ft", wrong},
		{"misread twice", "offen", "geprüft", "1", "geprÃƒÂ¼ft", wrong},
		{"only its case changes", "ab", "AB", "ab", "ab", wrong},
		{"misread as GBK", "草稿", "完成", "鑽夌ǹ", "瀹屾垚", wrong},
		{"misread as Shift-JIS", "草稿", "停用", "闕臥ｨｿ", "蛛懃畑", wrong},
		{"misread, in quotes", "offen", "geprüft", "1", `"geprÃ¼ft"`, wrong},
		{"as question marks", "草稿", "已完成", "??", "???", wrong},
		{"cut within a letter", "草稿", "完成", "草\ufffd", "完\ufffd", wrong},
	} {
		b := newBuilder(history.ByMarker)
		b.changed(history.FieldChange{Name: "state", Old: c.old, New: c.now, Sent: true}, history.Row{Field: "state", Before: c.loggedOld, After: c.loggedNew})
		t.Run(c.name, func(t *testing.T) { wantSummary(t, b.Finish(), c.want) })
	}
}

func TestAShapeThatCannotBeReadIsDoubtedInAnyLanguage(t *testing.T) {
	for _, c := range []struct{ field, path, want string }{
		{"state", "state", "inconclusive wrong-change"},
		{"状态", "状态", "inconclusive wrong-change"},
		{"状态", `\u72b6\u6001`, "inconclusive wrong-change"},
		{"状态", `\u5ba1\u6838\u72b6\u6001`, "fail wrong-change"}, // 审核状态 is another field
	} {
		b := newBuilder(history.ByMarker)
		b.changed(history.FieldChange{Name: c.field, Old: "a", New: "b", Sent: true}, history.Row{Changes: `[{"op":"replace","path":"/` + c.path + `","value":"b"}]`})
		t.Run(c.path, func(t *testing.T) { wantSummary(t, b.Finish(), c.want) })
	}
}

func TestAFieldMayBeInsideAnother(t *testing.T) {
	for city, want := range map[string]string{"b": "pass", "c": "fail wrong-change"} {
		address := `{"city":"` + city + `"}`
		for _, row := range []history.Row{
			{Changes: `{"address":[null,` + address + `]}`},
			{Field: "address", After: address},
			{Before: `{"address":null}`, After: fmt.Sprintf(`{"address":%q}`, address)},
		} {
			b := newBuilder(history.ByMarker)
			b.changed(history.FieldChange{Name: "address.city", New: "b", Sent: true}, row)
			b.Calls[0].Mark = "b"
			b.Effects[0].Fields = append(b.Effects[0].Fields, history.FieldChange{Name: "address", Old: "null"})
			wantSummary(t, b.Finish(), want)
		}
	}
}

func TestARowOfTheRequestDoesNotHideThatOfTheChange(t *testing.T) {
	for before, want := range map[string]string{"a": "pass", "c": "fail wrong-change"} {
		for _, isRequestLast := range []bool{false, true} {
			b := newBuilder(history.ByMarker)
			b.changed(history.FieldChange{Name: "state", Old: "a", New: "b", Sent: true}, history.Row{Before: `{"state":"` + before + `"}`, After: `{"state":"b"}`})
			b.Calls[0].Situation = "choice"
			request := b.RowOf(b.Calls[0])
			request.Action, request.After, request.Objects = "PATCH", `{"state":"b"}`, []string{"7"}
			if b.Read(request); !isRequestLast {
				request.Before, b.Rows[0].Before = b.Rows[0].Before, ""
			}
			wantSummary(t, b.Finish(), want)
		}
	}
}

func TestOnlyANumberThatWasTriedMayHaveBeenRounded(t *testing.T) {
	for _, c := range []struct{ argument, read, logged, want string }{
		{"n=1.5", "1", "1.5", "pass"},
		{"n=-1", "0", "-1", "pass"},
		{"n=1.5", "1.50", "1", "fail wrong-change"},
		{"n", "0", "5", "fail wrong-change"},
	} {
		b := newBuilder(history.ByMarker)
		b.changed(history.FieldChange{Name: "n", Old: "4", New: "5", Sent: true}, history.Row{Field: "n", Before: "4", After: "5"})
		b.changed(history.FieldChange{Name: "n", Old: "5", New: c.read, Sent: true}, history.Row{Field: "n", Before: "5", After: c.logged})
		b.Calls[1].Malformed, b.Calls[1].Argument = true, c.argument
		t.Run(c.argument, func(t *testing.T) { wantSummary(t, b.Finish(), c.want) })
	}
}

func TestZeroIsZeroInAnyUnit(t *testing.T) {
	for name, c := range map[string]struct {
		// steps have the old and the new value as read, and as logged.
		steps [][4]string
		want  string
	}{
		"in cents":                  {[][4]string{{"80", "16", "8000", "1600"}, {"16", "0", "1600", "0"}}, "pass"},
		"with an old value lost":    {[][4]string{{"80", "16", "8000", "1600"}, {"16", "0", "8000", "0"}}, "fail wrong-change"},
		"every new value as zero":   {[][4]string{{"80", "16", "80", "0"}, {"16", "0", "16", "0"}}, "fail wrong-change"},
		"true as null":              {[][4]string{{"false", "true", "false", "null"}, {"true", "false", "null", "false"}}, "fail wrong-change"},
		"a date as {}":              {[][4]string{{"null", "2027-03-01", "null", "{}"}, {"2027-03-01", "null", "{}", "null"}}, "fail wrong-change"},
		"a list as Array":           {[][4]string{{"[]", `["a"]`, "[]", "Array"}, {`["a"]`, "[]", "Array", "[]"}}, "fail wrong-change"},
		"a level that may be unset": {[][4]string{{"null", "高", "null", "3"}, {"高", "null", "3", "null"}}, "pass"},
		"no new value shows a unit": {[][4]string{{"16", "0", "7", "0"}}, "fail wrong-change"},
	} {
		b := newBuilder(history.ByMarker)
		for _, step := range c.steps {
			b.changed(history.FieldChange{Name: "rate", Old: step[0], New: step[1], Sent: true}, history.Row{Field: "rate", Before: step[2], After: step[3]})
		}
		t.Run(name, func(t *testing.T) { wantSummary(t, b.Finish(), c.want) })
	}
}

func TestOnlyTheValuesThatShareACodeAreBlamed(t *testing.T) {
	b, codes := newBuilder(history.ByMarker), map[string]string{"draft": "0", "sent": "1", "approved": "2", "rejected": "2"}
	for _, step := range [][2]string{{"draft", "sent"}, {"sent", "approved"}, {"draft", "sent"}, {"sent", "rejected"}} {
		b.changed(history.FieldChange{Name: "state", Old: step[0], New: step[1], Sent: true}, history.Row{Field: "state", Before: codes[step[0]], After: codes[step[1]]})
	}
	if findings := Findings(b.Finish()).Findings; len(findings) != 1 || findings[0].Count != 2 {
		t.Errorf("got %+v", findings)
	}
}

func TestTheColumnsOfOldAndNewValuesAreFoundByWhatTheRunSent(t *testing.T) {
	for want, columns := range map[string]map[string]string{
		"before: x, after: y":           {"x": `{"note":"OLD"}`, "y": `{"note":"NEW"}`},
		"changes: x":                    {"x": `{"note": ["OLD", "NEW"]}`},
		"changes: x.y":                  {"x": `{"y":{"note":{"from":"OLD","to":"NEW"}}}`},
		"field: z, before: x, after: y": {"x": "OLD", "y": "NEW", "z": "note"},
		"":                              {"old_values": `{}`, "new_values": `{"note":"NEW"}`},
	} {
		b := newBuilder(history.ByMarker)
		call := b.explored(alice, "update", history.Plain, ok, "{}")
		row := b.RowOf(call)
		row.Unmapped, row.Objects, call.Intent, call.Objects = map[string]uint32{}, []string{"7"}, history.Changed, []string{"7"}
		for column, value := range columns {
			auditrow.Digest(row.Unmapped, column, value)
		}
		b.Read(row)
		b.Wait(settle)
		b.Effects = append(b.Effects, &history.Effect{Call: call.ID, Kind: "car", Object: "7", Fields: []history.FieldChange{{Name: "note", Old: "OLD", New: "NEW", Sent: true}}})
		strengths := Judge(b.Finish()).Strengths
		if got := strengths[slices.IndexFunc(strengths, func(s history.Strength) bool { return s.Rule == history.WrongChange })].Seen; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMissingRowSupersedesTheChangeThatItWouldHaveHeld(t *testing.T) {
	for rows, want := range map[int]string{1: "fail wrong-change", 2: "fail missing-row"} {
		b := newBuilder(history.ByMarker)
		b.Run.Audit.Rows["update"] = history.Count{Min: rows}
		b.changed(history.FieldChange{Name: "state", Old: "open", New: "closed", Sent: true}, history.Row{})
		wantSummary(t, b.Finish(), want)
	}
}

func TestAnArgumentThatNeverVariedLowersWhatIsShown(t *testing.T) {
	for _, rejected := range [][]string{nil, {"budget"}} {
		b := newBuilder(history.ByMarker)
		b.changed(history.FieldChange{Name: "state", Old: "a", New: "b", Sent: true}, history.Row{Before: `{"state":"a"}`, After: `{"state":"b"}`})
		b.Steps[0].Survey = &history.Survey{Targets: []history.Target{{Name: "update", Rejected: rejected}}}
		strengths := Judge(b.Finish()).Strengths
		s := strengths[slices.IndexFunc(strengths, func(s history.Strength) bool { return s.Rule == history.WrongChange })]
		if (s.Level == history.PartlyShown) != (rejected != nil) {
			t.Errorf("with %v rejected: %+v", rejected, s)
		}
	}
}

// Every row lists both objects, as the call's arguments do.
func TestEachObjectOfAWriteOnSeveralHasItsOwnValues(t *testing.T) {
	was := map[string]string{"7": "open", "8": "held"}
	for filedUnder, want := range map[string]string{"7 8": "pass", "7": "fail wrong-change", "8": "pass"} {
		b := newBuilder(history.ByMarker)
		hasOldValues := filedUnder != "8" // the new one is the same for both
		if b.maps(history.FieldResourceID, history.FieldAfter); hasOldValues {
			b.maps(history.FieldBefore)
		}
		call := b.explored(alice, "close", history.Plain, ok, `{"ids":[7,8]}`)
		call.Intent, call.Several, call.Objects = history.Changed, true, []string{"7", "8"}
		for _, id := range call.Objects {
			b.Effects = append(b.Effects, &history.Effect{Call: call.ID, Kind: "car", Object: id, Fields: []history.FieldChange{{Name: "state", Old: was[id], New: "done", Sent: true}}})
		}
		for id := range strings.FieldsSeq(filedUnder) {
			row := b.RowOf(call)
			if row.ResourceID, row.Objects, row.After = id, call.Objects, `{"state":"done"}`; hasOldValues {
				row.Before = fmt.Sprintf(`{"state":%q}`, was[id])
			}
			b.Read(row)
		}
		wantSummary(t, b.Finish(), want)
	}
}

func TestOneRowMayHaveAPartForEachObject(t *testing.T) {
	for before, want := range map[string]string{
		`{"state":{"7":"open","8":"held"}}`:                               "pass",
		`{"7":{"state":"open"},"8":{"state":"held"}}`:                     "pass",
		`[{"id":7,"state":"open"},{"id":8,"state":"held"}]`:               "pass",
		`[{"id":7,"state":"held"},{"id":8,"state":"open"}]`:               "fail wrong-change",
		`[{"by":7,"id":7,"state":"open"},{"by":7,"id":8,"state":"held"}]`: "pass",
		`{"state":{"7":"open"}}`:                                          "fail wrong-change",
	} {
		b := newBuilder(history.ByMarker)
		b.maps(history.FieldResourceID, history.FieldBefore, history.FieldAfter)
		call := b.explored(alice, "close", history.Plain, ok, `{"ids":[7,8]}`)
		call.Intent, call.Several, call.Objects = history.Changed, true, []string{"7", "8"}
		for i, was := range []string{"open", "held"} {
			b.Effects = append(b.Effects, &history.Effect{Call: call.ID, Kind: "car", Object: call.Objects[i], Fields: []history.FieldChange{{Name: "state", Old: was, New: "done", Sent: true}}})
		}
		row := b.RowOf(call)
		row.ResourceID, row.Objects, row.Before, row.After = "7,8", call.Objects, before, `{"state":"done"}`
		b.Read(row)
		t.Run(before, func(t *testing.T) { wantSummary(t, b.Finish(), want) })
	}
}

func TestAWriteMustLeaveMoreThanARead(t *testing.T) {
	for name, c := range map[string]struct {
		// Each has the actions of a tool's rows.
		read, update, remove string
		namesTheTool         bool
		declared             []string
		want                 string
	}{
		"it fetches and stores":           {"get", "get put", "delete", false, nil, "pass"},
		"only the fetching is logged":     {"get", "get", "delete", false, nil, "fail missing-row"},
		"and the row names the tool":      {"get", "get", "delete", true, nil, "inconclusive missing-row"},
		"and the suite says that it may":  {"get", "get", "delete", true, []string{"get"}, "pass"},
		"and the suite expects more":      {"get", "get", "delete", false, []string{"get", "put"}, "fail missing-row"},
		"one action for every tool":       {"call", "call", "call", true, nil, "pass"},
		"and a second for deletions only": {"call", "call", "call deleted", true, nil, "pass"},
	} {
		for _, mode := range []history.Matching{history.ByMarker, history.ByKey} {
			t.Run(name+" "+string(mode), func(t *testing.T) {
				b := newBuilder(mode)
				if b.Run.Audit.Actions = nil; c.declared != nil {
					b.Run.Audit.Actions = map[string][]string{"update": c.declared}
				}
				call := func(tool, actions string, intent history.EditKind, object string) {
					call := b.explored(alice, tool, history.Plain, ok, fmt.Sprintf(`{"id":%q}`, object))
					call.Intent, call.Objects = intent, []string{object}
					for action := range strings.FieldsSeq(actions) {
						row := b.RowOf(call)
						if row.Action, row.Objects = action, []string{object}; c.namesTheTool {
							row.Metadata = fmt.Sprintf(`{"agent_name":"nightly","tool":%q}`, tool)
						}
						b.Read(row)
					}
					if b.Wait(settle); intent != "" {
						b.Effects = append(b.Effects, &history.Effect{Call: call.ID, Kind: "car", Object: object, Gone: true})
					}
				}
				for _, object := range []string{"T-7", "T-8"} {
					call("read", c.read, "", object)
					call("update", c.update, history.Changed, object)
					call("remove", c.remove, history.Deleted, object)
				}
				wantSummary(t, b.Finish(), c.want)
			})
		}
	}
}

func TestARouteThatReadsAndWritesShareMayHaveTheValues(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.Run.Audit.Actions = nil
	b.changed(history.FieldChange{Name: "state", Old: "a", New: "b", Sent: true}, history.Row{Field: "state", Before: "a", After: "b"})
	for _, tool := range []string{"read", "remove"} {
		call := b.explored(alice, tool, history.Plain, ok, `{"id":7}`)
		row := b.RowOf(call)
		if call.Objects, row.Objects, row.Action = []string{"7"}, []string{"7"}, b.Rows[0].Action; tool == "remove" {
			call.Intent, row.Action = history.Deleted, "/cars/:id/remove"
			b.Effects = append(b.Effects, &history.Effect{Call: call.ID, Kind: "car", Object: "7", Gone: true})
		}
		b.Read(row)
	}
	wantSummary(t, b.Finish(), "pass")
}

func TestACreationMustLeaveMoreThanARead(t *testing.T) {
	for action, want := range map[string]string{"post": "pass", "get": "fail missing-row"} {
		b := newBuilder(history.ByMarker)
		b.Run.Audit.Actions = nil
		for _, c := range []struct {
			tool, action string
			intent       history.EditKind
		}{{"create", action, history.Created}, {"read", "get", ""}, {"remove", "delete", history.Deleted}} {
			call := b.explored(alice, c.tool, history.Plain, ok, `{"id":"T-7"}`)
			row := b.RowOf(call)
			call.Intent, call.Objects, row.Action, row.Objects = c.intent, []string{"T-7"}, c.action, []string{"T-7"}
			b.Read(row)
		}
		b.Edits = append(b.Edits, &history.Edit{Kind: history.Created, Tool: "create", Object: "T-7", Call: b.Calls[0].ID})
		b.Effects = append(b.Effects, &history.Effect{Call: b.Calls[2].ID, Kind: "car", Object: "T-7", Gone: true})
		wantSummary(t, b.Finish(), want)
	}
}

func TestWhichWritesChangedNothing(t *testing.T) {
	const earlier, later = "2037-01-02T03:00:00Z", "2037-01-02T03:00:05Z"
	for name, c := range map[string]struct {
		field history.FieldChange
		want  string
	}{
		"a version that moves with any write": {history.FieldChange{Name: "version", Old: "7", New: "8"}, "pass"},
		"that, from nothing":                  {history.FieldChange{Name: "version", Old: "null", New: later}, "fail missing-row"},
		"a time that only this call moves":    {history.FieldChange{Name: "expires", Old: earlier, New: later}, "fail missing-row"},
		"a value that it sent":                {history.FieldChange{Name: "version", Old: "7", New: "8", Sent: true}, "fail missing-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Run.Audit.Unlogged = []string{"unchanged"}
			b.changed(history.FieldChange{Name: "state", Old: "a", New: "b", Sent: true}, history.Row{Field: "state", Before: "a", After: "b"})
			unlogged := b.explored(alice, "update", history.Plain, ok, "{}")
			unlogged.Intent = history.Changed
			b.Effects = append(b.Effects, &history.Effect{Call: unlogged.ID, Kind: "car", Object: "7", Fields: []history.FieldChange{c.field}})
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestTwoRowsOfOneChangeDifferOnlyInAColumnThatNeverRepeats(t *testing.T) {
	for isUnique, want := range map[bool]string{true: "fail extra-row", false: "pass"} {
		b := newBuilder(history.ByMarker)
		b.maps(history.FieldResourceID, history.FieldAfter)
		for n := range 3 {
			call := b.explored(alice, "update", history.Plain, ok, fmt.Sprintf(`{"n":%d}`, n))
			call.Intent = history.Changed
			for stage := range 2 {
				row := b.RowOf(call)
				if row.ResourceID, row.After, row.Unmapped = "T-7", call.Args, map[string]uint32{"column": uint32(stage)}; isUnique {
					row.Unmapped["column"] += uint32(2 * n)
				}
				b.Read(row)
			}
		}
		wantSummary(t, b.Finish(), want)
	}
}

func TestAToolThatOnlyEverMovesTheVersionMaySetWhatTheReadHides(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.Run.Audit.Unlogged = []string{"unchanged"}
	b.changed(history.FieldChange{Name: "state", Old: "a", New: "b", Sent: true}, history.Row{Field: "state", Before: "a", After: "b"})
	unlogged := b.explored(alice, "set_pin", history.Plain, ok, "{}")
	unlogged.Intent = history.Changed
	b.Effects = append(b.Effects, &history.Effect{Call: unlogged.ID, Kind: "car", Object: "7", Fields: []history.FieldChange{{Name: "version", Old: "7", New: "8"}}})
	result := wantSummary(t, b.Finish(), "fail missing-row")
	i := slices.IndexFunc(result.Strengths, func(s history.Strength) bool { return s.Rule == history.WrongChange })
	if s := result.Strengths[i]; s.Level != history.PartlyShown || !slices.Equal(s.Missed, []string{"set_pin"}) {
		t.Errorf("what changed is %s, but for %v", s.Level, s.Missed)
	}
}

func TestAFieldIsNoCodeForOneThatIsSentWithIt(t *testing.T) {
	for format, want := range map[string]string{`{"price":%d,"day":%q}`: "pass", `{"price":%d,"d":%q}`: "pass", `{"price":%d%.0s}`: "fail wrong-change"} {
		b, days := newBuilder(history.ByMarker), []string{"2037-01-01", "2037-01-02", "2037-01-03"}
		for i := range 2 {
			row := history.Row{Before: fmt.Sprintf(format, 10*i+10, days[i]), After: fmt.Sprintf(format, 10*i+20, days[i+1])}
			b.changed(history.FieldChange{Name: "day", Old: days[i], New: days[i+1], Sent: true}, row)
			b.Effects[i].Fields = append(b.Effects[i].Fields, history.FieldChange{Name: "price", Old: fmt.Sprint(10*i + 10), New: fmt.Sprint(10*i + 20), Sent: true})
		}
		wantSummary(t, b.Finish(), want)
	}
}
