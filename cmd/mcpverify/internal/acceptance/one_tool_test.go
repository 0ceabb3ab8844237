package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// oneTool is a server in the manner of Directus. Its one tool reads or writes by an argument, takes any data, and logs only writes.
// Drops says which rows are lost, given the data and the object's place among those of the call.
func oneTool(t *testing.T, drops func(data string, nth int) bool) (url, log string) {
	t.Helper()
	log, add := appender(t)
	var mu sync.Mutex
	items, last := map[int64]string{}, int64(100)
	return scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
		if method == "tools/list" {
			return `"tools":[{"name":"items","inputSchema":{"type":"object","properties":{"action":{"type":"string"},"keys":{"type":"array"},"data":{"type":"object"}}}}]`
		} else if method != "tools/call" {
			return ""
		}
		mu.Lock()
		defer mu.Unlock()
		action, data, keys := params.Get("arguments.action").Str, params.Get("arguments.data"), params.Get("arguments.keys").Array()
		if action == "create" && data.IsObject() {
			if data.Get("project").Int() != 7 {
				t.Errorf("an item was made outside the suite's project: %s", printable.Cap(data.Raw, 200))
			}
			last++
			items[last], keys = data.Raw, []gjson.Result{gjson.Parse(fmt.Sprint(last))}
		}
		if r.Header.Get("X-Key") != "key-0123456789" || len(keys) == 0 || items[keys[0].Int()] == "" {
			return `"content":[],"isError":true`
		}
		shown := fmt.Sprintf(`"content":[],"structuredContent":{"id":%d,%s`, keys[0].Int(), items[keys[0].Int()][1:])
		for nth, key := range keys {
			if action == "delete" {
				delete(items, key.Int())
			}
			if action != "read" && action != "touch" && !drops(data.Get("name").Str, nth) {
				add(fmt.Sprintf(`{"user": "a", "id": %q, "action": %q, "item": %d}`, r.Header.Get("X-Id"), action, key.Int()))
			}
		}
		return shown
	}), log
}

func TestOneToolThatReadsAndWrites(t *testing.T) {
	t.Parallel()
	const read = `read: {call: items, args: {action: read, keys: ["${object.item}"]}}`
	const touch = "\n    " + `change: {call: items, args: {action: touch, keys: ["${object.item}"]}}`
	none := func(string, int) bool { return false }
	second := func(_ string, nth int) bool { return nth > 0 }
	notASCII := func(data string, _ int) bool {
		return strings.ContainsFunc(data, func(r rune) bool { return r > unicode.MaxASCII })
	}
	for name, c := range map[string]struct {
		drops                 func(string, int) bool
		read, exempt, finding string
	}{
		"its reads are exempt":                  {none, read, "reads", ""},
		"they are not":                          {none, read, "", "The calls that only read lack a row"},
		"its writes are not exempt with them":   {func(string, int) bool { return true }, read, "reads", "lack a row"},
		"text within its data loses the row":    {notASCII, read, "reads", "资产"},
		"a write changes nothing":               {none, read + touch, "reads", "add unchanged to audit.unlogged"},
		"that is exempt":                        {none, read + touch, "reads, unchanged", ""},
		"other writes are not exempt with it":   {second, read + touch, "reads, unchanged", "names that object"},
		"nothing is read":                       {none, "", "", ""},
		"nothing is read, and one of two lacks": {second, "", "", "succeeded for two objects"},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			url, log := oneTool(t, c.drops)
			result := runText(t, fmt.Sprintf(`
server: {url: %q, headers: {X-Key: "${identity.key}", X-Id: "${call.id}"}}
identities: {alice: {key: key-0123456789, owner: {id: a}}}
audit: {file: %q, unlogged: [failed, %s], columns: {user_id: record.user, marker: record.id, action: record.action, resource_id: record.item}}
objects:
  item:
    create: {call: items, args: {action: create, data: {name: "${new.text}", project: 7}}, vary: [data, data.notes]}
    delete: {call: items, args: {action: delete, keys: ["${object.item}"]}}
    %s
`, url, log, c.exempt, c.read)+steps("explore: {bad_keys: 0}"), nil)
			if c.finding == "" {
				want(t, result, history.Pass, "")
			} else {
				want(t, result, history.Fail, "missing-row", c.finding)
			}
		})
	}
}
