package acceptance

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// An inventory has assets, which can be changed one at a time or in bulk. Assets 1 to 3 are other people's.
type inventory struct {
	inventorySettings
	mu     sync.Mutex
	assets map[int64]string
	// archived has the assets that bulk_archive_assets has changed.
	archived map[int64]bool
	last     int64
}

// inventorySettings say how an inventory logs.
type inventorySettings struct {
	// log writes the rows of a successful call, by calling row with an object's id and a detail.
	log func(tool string, args gjson.Result, ids []int64, row func(id int64, detail string))
	// logsArguments puts the arguments into a column that is not mapped.
	logsArguments bool
	// logsOnlyChanges leaves out an asset that was archived already, unless it is the only one.
	logsOnlyChanges bool
	// actions has what a tool is logged as, if not as itself.
	actions map[string]string
	// longestAgent, if set, is the longest User-Agent with which a write's row can be stored.
	longestAgent int
}

func inventoryTools() string {
	const id, ids, text = `"asset_id":{"type":"integer"}`, `"asset_ids":{"type":"array","items":{"type":"integer"}}`, `{"type":"string"}`
	tool := func(name, required, properties string) string {
		return fmt.Sprintf(`{"name":%q,"annotations":{"readOnlyHint":%t},"inputSchema":{"type":"object","required":[%q],"properties":{%s}}}`, name, name == "get_asset", required, properties)
	}
	return `"tools":[` + strings.Join([]string{
		tool("get_asset", "asset_id", id),
		tool("create_asset", "title", `"title":`+text+`,"notes":`+text),
		tool("update_asset", "asset_id", id+`,"notes":`+text+`,"due":{"type":"string","format":"date"}`),
		tool("bulk_archive_assets", "asset_ids", ids),
		tool("bulk_delete_assets", "asset_ids", ids),
	}, ",") + "]"
}

func (v *inventory) start(t *testing.T) (url, log string) {
	log, add := appender(t)
	v.assets, v.last = map[int64]string{1: "a", 2: "b", 3: "c"}, 3
	v.archived = map[int64]bool{}
	return scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
		v.mu.Lock()
		defer v.mu.Unlock()
		switch {
		case r.Header.Get("X-Key") != givenKey:
			w.WriteHeader(http.StatusUnauthorized)
			return ""
		case method == "tools/list":
			return inventoryTools()
		case method != "tools/call":
			return ""
		}
		tool, args := params.Get("name").Str, params.Get("arguments")
		row := func(ok bool, id int64, detail string) {
			if v.longestAgent > 0 && len(r.UserAgent()) > v.longestAgent && tool != "get_asset" {
				return
			}
			add(fmt.Sprintf(`{"user":"a","key":"k1","id":%q,"tool":%q,"ok":%t,"asset":%q,"metadata":{"detail":"x%s"}%s}`, r.Header.Get("X-Id"), cmp.Or(v.actions[tool], tool), ok, either(id > 0, fmt.Sprint(id), ""), detail,
				either(v.logsArguments, `,"arguments":`+cmp.Or(args.Raw, "{}"), "")))
		}
		var ids []int64
		for _, id := range slices.Concat(args.Get("asset_id").Array(), args.Get("asset_ids").Array()) {
			ids = append(ids, id.Int())
		}
		if title := args.Get("title").Str; title != "" {
			v.last++
			v.assets[v.last], ids = title, []int64{v.last}
		}
		if tool != "get_asset" && slices.ContainsFunc(ids, func(id int64) bool { return id >= 1 && id <= 3 }) {
			t.Errorf("%s %s touches other people's assets", tool, args.Raw)
		}
		if len(ids) == 0 || slices.ContainsFunc(ids, func(id int64) bool { return v.assets[id] == "" }) {
			row(false, 0, "")
			return `"content":[],"isError":true`
		}
		logged := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return v.logsOnlyChanges && tool == "bulk_archive_assets" && v.archived[id] })
		v.log(tool, args, either(len(logged) > 0, logged, ids), func(id int64, detail string) { row(true, id, detail) })
		shown := fmt.Sprintf(`"content":[],"structuredContent":{"id":%d,"title":%q,"archived":%t}`, ids[0], strings.Split(v.assets[ids[0]], " ")[0], v.archived[ids[0]])
		for _, id := range ids {
			if v.archived[id] = v.archived[id] || tool == "bulk_archive_assets"; tool == "bulk_delete_assets" {
				delete(v.assets, id)
			}
		}
		return shown
	}), log
}

// inventorySuite explores an inventory. Marker may be empty.
func inventorySuite(url, log, marker string) string {
	return fmt.Sprintf(`
server: {url: %q, headers: {X-Key: "${identity.key}", X-Id: "${call.id}"}}
identities: {alice: {key: %s, key_id: k1, owner: {id: a}}}
audit:
  file: %q
  metadata: [detail]
  columns: {user_id: record.user, key_id: record.key, action: record.tool, outcome: record.ok, resource_id: record.asset, metadata: record.metadata, marker: %q}
objects:
  asset:
    create: {call: create_asset, args: {title: "${new.text}"}, id: data.id, vary: [notes]}
    read: {call: get_asset, args: &one {asset_id: "${object.asset}"}}
    change:
      - {call: update_asset, args: *one, vary: [notes, due]}
      - {call: bulk_archive_assets, args: &list {asset_ids: ["${object.asset}"]}}
    delete: {call: bulk_delete_assets, args: *list}
`, url, givenKey, log, marker) + steps("explore: {}")
}

// explore runs explore on such an inventory, by marker and by key. It wants a pass, or else a failure of these rules.
func (v inventorySettings) explore(t *testing.T, name, rules string, phrases ...string) {
	for _, marker := range []string{"record.id", ""} {
		sample(t, marker != "" && rules == "extra-row", name+either(marker == "", " by key", " by marker"), func(t *testing.T) {
			system := &inventory{inventorySettings: v}
			url, log := system.start(t)
			result := runText(t, inventorySuite(url, log, marker), nil)
			want(t, result, either(rules == "", history.Pass, history.Fail), rules, phrases...)
			if len(system.assets) != 3 {
				t.Errorf("these assets are left: %v\n%s", system.assets, render(result))
			}
		})
	}
}

func logEach(_ string, _ gjson.Result, ids []int64, row func(int64, string)) {
	for _, id := range ids {
		row(id, "")
	}
}

func TestExploreOnBulkWrites(t *testing.T) {
	t.Parallel()
	type row = func(id int64, detail string)
	// only logs, for that tool, the object at one place in its list. Other tools log every object.
	only := func(of string, place int) inventorySettings {
		return inventorySettings{log: func(tool string, args gjson.Result, ids []int64, row row) {
			logEach(tool, args, either(tool == of, ids[min(place, len(ids)-1):][:1], ids), row)
		}}
	}
	only("bulk_archive_assets", 0).explore(t, "a change logs only its first object", "missing-row", "After bulk_archive_assets, the field archived", "names that object", "rows: 2}")
	only("bulk_delete_assets", 0).explore(t, "a deletion logs only its first object", "missing-row", "After bulk_delete_assets", "is gone")
	only("bulk_delete_assets", 1).explore(t, "a deletion logs only its last object", "missing-row", "After bulk_delete_assets", "is gone")

	withList := func(_ string, _ gjson.Result, ids []int64, row row) { row(ids[0], fmt.Sprint(" ", ids)) }
	inventorySettings{log: withList}.explore(t, "one row has the whole list in its details", "")
	inventorySettings{log: only("bulk_delete_assets", 0).log, logsArguments: true}.explore(t, "one row has the arguments in a column that is not mapped", "")
	inventorySettings{log: logEach, logsOnlyChanges: true}.explore(t, "an object that does not change has no row", "")
}

// What an action is called is for audit.actions to say.
func TestAnActionsNameFailsNoRun(t *testing.T) {
	t.Parallel()
	actions := map[string]string{"create_asset": "mailing_list.subscribe", "update_asset": "secret.delete"}
	inventorySettings{log: logEach, actions: actions}.explore(t, "no action has its tool's verb", "")
}

func TestExploreSendsALongUserAgentWithAWrite(t *testing.T) {
	t.Parallel()
	inventorySettings{log: logEach, longestAgent: 255}.explore(t, "its row is lost", "missing-row", "create_asset should have left", "User-Agent")
}

func TestExploreOnAnInventory(t *testing.T) {
	t.Parallel()
	type row = func(id int64, detail string)
	// each logs every object once, and then as often as more says.
	each := func(more func(tool string, args gjson.Result, ids []int64) int) func(string, gjson.Result, []int64, row) {
		return func(tool string, args gjson.Result, ids []int64, row row) {
			for _, id := range ids {
				for n := range 1 + more(tool, args, ids) {
					row(id, fmt.Sprint("entry ", n))
				}
			}
		}
	}
	when := func(applies func(tool string, args gjson.Result, ids []int64) bool, more int) func(string, gjson.Result, []int64, row) {
		return each(func(tool string, args gjson.Result, ids []int64) int {
			return either(applies(tool, args, ids), more, 0)
		})
	}
	for name, c := range map[string]struct {
		log     func(string, gjson.Result, []int64, row)
		rules   string
		phrases []string
	}{
		"a row for each object": {log: each(func(string, gjson.Result, []int64) int { return 0 })},
		"one row for a list, which names none of it": {
			func(_ string, _ gjson.Result, ids []int64, row row) { row(either(len(ids) == 1, ids[0], 0), "") }, "missing-row", []string{"names that object"},
		},
		"a like row for each object, which is no copy and names none": {func(_ string, _ gjson.Result, ids []int64, row row) {
			for range ids {
				row(0, "")
			}
		}, "missing-row", []string{"names that object"}},
		"a row for the start and the end of each write": {log: when(func(tool string, _ gjson.Result, _ []int64) bool { return tool != "get_asset" }, 1)},
		"a row for each field": {log: each(func(tool string, args gjson.Result, _ []int64) int {
			return either(tool == "create_asset", len(args.Map()), 0)
		})},
		"two rows for a change": {log: when(func(tool string, _ gjson.Result, _ []int64) bool { return tool == "update_asset" }, 1)},

		"a creation is logged in two places": {
			when(func(tool string, _ gjson.Result, _ []int64) bool { return tool == "create_asset" }, 1), "extra-row", []string{"Each success of create_asset is logged twice", "rows: 1}"},
		},
		"a change of the date alone is not logged": {
			when(func(_ string, args gjson.Result, _ []int64) bool {
				return args.Get("due").Exists() && !args.Get("notes").Exists()
			}, -1),
			"missing-row", []string{"update_asset should have left", "The run has deleted the object"},
		},
		"a change of two objects is not logged": {
			when(func(tool string, _ gjson.Result, ids []int64) bool {
				return tool == "bulk_archive_assets" && len(ids) > 1
			}, -1), "missing-row", []string{"bulk_archive_assets should have left"},
		},
		"a deletion of two objects is not logged": {
			when(func(tool string, _ gjson.Result, ids []int64) bool {
				return tool == "bulk_delete_assets" && len(ids) > 1
			}, -1), "missing-row", []string{"bulk_delete_assets should have left"},
		},
	} {
		inventorySettings{log: c.log}.explore(t, name, c.rules, c.phrases...)
	}
}
