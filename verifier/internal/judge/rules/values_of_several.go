package rules

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A tool that takes a list of ids may leave one row, with a part for each object.

// changesFor returns a row's old and new values, with those that it has for just one of its call's objects.
func changesFor(r *history.Row, id string, call *history.Call) map[string]loggedValue {
	values, isInAList := changesIn(r), false
	leaves(gjson.Parse(call.Args), "", func(path string, value gjson.Result) {
		isInAList = isInAList || value.String() == id && listIndex.MatchString(path)
	})
	if !isInAList {
		return values
	}
	part := func(column string) string { return partFor(gjson.Parse(column), id, call.Objects) }
	for path, own := range changesIn(&history.Row{Before: part(r.Before), After: part(r.After), Changes: part(r.Changes)}) {
		// A field may itself be a list that has the id, on one side only.
		if whole := values[path]; !whole.hasBefore || !whole.hasAfter {
			own.row = r
			values[path] = own
		}
	}
	return values
}

// partFor returns what stands under the id, or the item of a list that has it. Of {"dept": {"7": "a", "8": "b"}}, object 7 has {"dept": "a"}.
func partFor(value gjson.Result, id string, all []string) string {
	if value.IsArray() {
		return cmp.Or(itemFor(value.Array(), id, all), value.Raw)
	}
	if !value.IsObject() {
		return value.Raw
	}
	fields, parts := value.Map(), map[string]json.RawMessage{}
	if own, isThere := fields[id]; isThere {
		return own.Raw
	}
	for name, field := range fields {
		parts[name] = json.RawMessage(partFor(field, id, all))
	}
	part, _ := json.Marshal(parts) // a column that is no JSON has no part
	return string(part)
}

// itemFor goes by the field in which the items have just the ids of all the objects. It returns "" if there is none.
func itemFor(items []gjson.Result, id string, all []string) string {
	idsUnder := map[string][]string{}
	for _, item := range items {
		for name, value := range item.Map() {
			idsUnder[name] = append(idsUnder[name], value.String())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(idsUnder)) {
		if ids := idsUnder[name]; len(ids) == len(items) && slices.Contains(ids, id) && slices.Equal(slices.Sorted(slices.Values(ids)), slices.Sorted(slices.Values(all))) {
			return items[slices.Index(ids, id)].Raw
		}
	}
	return ""
}
