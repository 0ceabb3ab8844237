package acceptance

import (
	"cmp"
	cryptorand "crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/charmap"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A fleet manages vehicles and their repairs. Its log has old and new values. Alice and carol may write, and bob may only read.
// Carol is of another tenant.
type fleet struct {
	// fault names what is wrong with it, or merely unusual.
	fault string
	// prose has it show a vehicle as Markdown, wrapped as the Python SDK does.
	prose bool
	// names, if set, renames everything that a caller or the log's reader sees.
	names renamer
	// night, if set, gives it an ordinary network and other users.
	night *rand.Rand

	mu       sync.Mutex
	add      func(line string)
	keys     map[string]*fleetKey
	records  map[int64]map[string]any
	last     int64
	demoted  bool
	waiting  int
	lastUser string
	// lastInput has the arguments of each tool's latest call.
	lastInput map[string]any
}

type fleetKey struct {
	id, user string
	ends     time.Time
}

// A fleetCall is a call under way.
type fleetCall struct {
	*fleet
	key        *fleetKey
	tool, mark string
	// creator is who made the record that it names.
	creator string
	args    gjson.Result
}

const fleetWords = "list_vehicles get_vehicle create_vehicle update_vehicle delete_vehicle get_repair create_repair get_report list_events " +
	"vehicle_id repair_id plate mileage condition notes report_format vehicles revision forbidden missing rejected " +
	"actor key_ref request_ref happened went_well target_kind target_id old_values new_values costMs vehicle repair report review listed fetched created updated deleted"

func fleetTools() string {
	const id, text = `{"type":"integer"}`, `{"type":"string"}`
	tool := func(name, required, properties string) string {
		return fmt.Sprintf(`{"name":%q,"annotations":{"readOnlyHint":%t},"inputSchema":{"type":"object","required":[%s],"properties":{%s}}}`,
			name, strings.HasPrefix(name, "get") || strings.HasPrefix(name, "list"), required, properties)
	}
	return `"tools":[` + strings.Join([]string{
		tool("list_vehicles", "", ""),
		tool("get_vehicle", `"vehicle_id"`, `"vehicle_id":`+id),
		tool("get_repair", `"repair_id"`, `"repair_id":`+id),
		tool("get_report", "", `"report_format":{"enum":["json","csv"]}`),
		tool("create_vehicle", `"plate"`, `"plate":`+text),
		tool("create_repair", `"vehicle_id","notes"`, `"vehicle_id":`+id+`,"notes":`+text),
		tool("update_vehicle", `"vehicle_id"`, `"vehicle_id":`+id+`,"notes":`+text+`,"mileage":`+id+`,"condition":{"enum":["good","worn","wrecked"]},"password":`+text),
		tool("delete_vehicle", `"vehicle_id"`, `"vehicle_id":`+id),
	}, ",") + "]"
}

var fleetTenants = map[string]string{"alice": "north", "bob": "north", "carol": "south"}

// start returns the server's address and its log.
func (f *fleet) start(t testing.TB) (url, log string) {
	log, f.add = appender(t)
	f.lastInput = map[string]any{}
	f.keys, f.records, f.last = map[string]*fleetKey{}, map[int64]map[string]any{}, 100
	for _, tenant := range []string{"north", "north", "north", "south", "south"} {
		f.last++
		f.records[f.last] = map[string]any{"id": f.last, "plate": "somebody's", "tenant": tenant}
	}
	return scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
		f.mu.Lock()
		defer f.mu.Unlock()
		if r.URL.Path != "/" {
			f.administer(w, r)
			return ""
		}
		key := f.keys[r.Header.Get("X-Key")]
		dead := key == nil || !key.ends.IsZero() && time.Now().After(key.ends) || f.demoted && key.user == "bob" && f.fault != "keys outlive a demotion"
		switch {
		case dead && (key == nil || f.fault != "an ended key lists the tools" || method == "tools/call"):
			w.WriteHeader(http.StatusUnauthorized)
		case method == "tools/list":
			return f.names.rename(fleetTools())
		case method == "tools/call":
			params = gjson.Parse(f.names.restore(params.Raw))
			return f.names.rename(fleetCall{fleet: f, key: key, tool: params.Get("name").Str, mark: r.Header.Get("X-Id"), args: params.Get("arguments")}.answer())
		}
		return ""
	}), log
}

func (f *fleet) administer(w http.ResponseWriter, r *http.Request) {
	switch key := f.keys[r.Header.Get("X-Key")]; r.URL.Path {
	case "/issue":
		key = &fleetKey{id: fmt.Sprint("k", len(f.keys)+1), user: r.FormValue("user")}
		if r.FormValue("ttl") != "" && f.fault != "a lifetime has no effect" {
			key.ends = time.Now().Add(4 * time.Second)
		}
		value := "fk_" + cryptorand.Text()
		f.keys[value] = key
		fmt.Fprintf(w, `{"key": %q, "id": %q}`, value, key.id)
		return
	case "/revoke":
		key.ends = time.Now().Add(-time.Millisecond)
	default:
		f.demoted = r.URL.Path == "/demote"
	}
	fmt.Fprint(w, "{}")
}

// fail logs a failure, and reports it as the official SDKs do: with words, and no code.
func (c fleetCall) fail(why string, id any) string {
	switch {
	case why == "forbidden" && c.fault == "a denial's columns are shifted":
		c.log("", fmt.Sprint(id), "forbidden: needs the admin role", false, nil, nil)
	case why == "missing" && c.tool == "delete_vehicle" && c.fault == "deleting what is not there is not logged":
	case why == "forbidden" && c.fault == "denials are not logged", why == "rejected" && c.fault != "" && c.fault != "invalid calls are logged":
	default:
		c.log("", "vehicle", id, false, nil, nil)
	}
	return fmt.Sprintf(`"isError":true,"content":[{"type":"text","text":%q}]`, why)
}

func (c fleetCall) answer() string {
	id, tenant := c.args.Get("vehicle_id").Int()+c.args.Get("repair_id").Int(), fleetTenants[c.key.user]
	record, takesID := c.records[id], strings.Contains("get_vehicle get_repair create_repair update_vehicle delete_vehicle", c.tool)
	text := c.args.Get("plate").Str + c.args.Get("notes").Str
	c.lastUser = c.key.user
	c.creator, _ = record["creator"].(string)
	c.mu.Unlock()
	time.Sleep(time.Millisecond) // another call may come in between
	c.mu.Lock()
	switch isWrite := !strings.HasPrefix(c.tool, "get") && !strings.HasPrefix(c.tool, "list"); {
	case takesID && c.args.Get("vehicle_id").Type != gjson.Number && c.args.Get("repair_id").Type != gjson.Number, strings.HasPrefix(c.tool, "create") && text == "",
		c.args.Get("report_format").IsObject():
		return c.fail("rejected", nil)
	case isWrite && c.key.user == "bob" && !slices.Contains([]string{"a viewer can write", "bob may write too", "a write is logged as the creator's"}, c.fault):
		if c.tool == "create_vehicle" && c.fault == "a denied creation is stored" {
			c.create(map[string]any{"plate": text, "tenant": tenant})
		}
		return c.fail("forbidden", either[any](takesID, id, nil))
	case c.fault == "no mileage is good enough" && c.args.Get("mileage").Exists():
		return c.fail("missing", id)
	case takesID && (record == nil || (c.tool == "get_repair") != (record["parent"] != nil)):
		return c.fail("missing", id)
	case takesID && record["tenant"] != tenant && (c.fault != "another tenant can change it" || c.tool != "update_vehicle"), id == 102 && c.fault == "denials are not logged":
		return c.fail("forbidden", id)
	case c.tool == "create_vehicle" && len(text) > 10_000 && c.fault == "a creation that fails late is stored":
		c.create(map[string]any{"plate": text, "tenant": tenant})
		return c.fail("too long to index", nil)
	case c.tool == "get_report" && c.night != nil && c.night.IntN(10) == 0:
		return c.fail("busy", nil)
	}
	result := gjson.Parse(c.work(id, text))
	if c.prose && c.tool == "get_vehicle" {
		page, _ := json.Marshal(fmt.Sprintf("## Vehicle %d: %s\n%s km, %s (revision %s)\n> %s", id, result.Get("plate"), result.Get("mileage"), result.Get("condition"), result.Get("revision"), result.Get("notes")))
		return fmt.Sprintf(`"content":[{"type":"text","text":%s}],"structuredContent":{"result":%[1]s}`, page)
	}
	return `"content":[],"structuredContent":` + result.Raw
}

func (c fleetCall) create(record map[string]any) map[string]any {
	c.last++
	record["id"], record["revision"], record["creator"], c.records[c.last] = c.last, int64(1), c.key.user, record
	return record
}

// work carries out a call that is allowed, and returns its result as JSON.
func (c fleetCall) work(id int64, text string) string {
	var result any = c.records[id]
	switch tenant := fleetTenants[c.key.user]; c.tool {
	case "list_vehicles":
		var all []map[string]any
		for _, id := range slices.Sorted(maps.Keys(c.records)) {
			if (c.records[id]["tenant"] == tenant || c.fault == "the list has every tenant's") && c.records[id]["parent"] == nil {
				all = append(all, c.records[id])
			}
		}
		result = map[string]any{"vehicles": all}
		c.log("listed", "vehicle", nil, true, nil, nil)
	case "get_report":
		format := c.args.Get("report_format").Str
		result = map[string]any{"report": format}
		c.log("fetched", "report", nil, format != "csv" || c.fault != "one format is logged as a failure", nil, nil)
	case "get_vehicle", "get_repair":
		c.log("fetched", c.tool[4:], id, true, nil, nil)
	case "create_vehicle":
		result = c.create(map[string]any{"plate": text, "tenant": tenant, "mileage": int64(12000), "condition": "good", "notes": ""})
		switch c.fault {
		case "a creation's text is garbled":
			text, _ = charmap.ISO8859_1.NewDecoder().String(text)
		case "a creation's text is cut":
			text = text[:min(len(text), 64)]
		}
		c.log("created", "vehicle", c.last, true, nil, map[string]any{"plate": text})
	case "create_repair":
		result = c.create(map[string]any{"notes": text, "tenant": tenant, "parent": id})
		c.log("created", "repair", c.last, true, nil, map[string]any{"notes": text})
	case "update_vehicle":
		c.update(id)
	case "delete_vehicle":
		for _, child := range slices.Sorted(maps.Keys(c.records)) {
			if c.records[child]["parent"] != id {
				continue
			}
			if delete(c.records, child); c.fault != "a cascade is not logged" {
				c.log("deleted", "repair", child, true, nil, nil)
			}
		}
		delete(c.records, id)
		c.log("deleted", "vehicle", id, true, nil, nil)
	}
	encoded, _ := json.Marshal(result) // plain values always encode
	return string(encoded)
}

func (c fleetCall) update(id int64) {
	record, before, after := c.records[id], map[string]any{}, map[string]any{}
	for name, value := range c.args.Map() {
		switch {
		case name == "vehicle_id":
		case name == "password" && c.fault == "a password's hash is logged":
			after["password_hash"] = "pbkdf2_sha256$1000$c2FsdA$3q2+7wAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
		case name == "password":
			before[name], after[name] = "***", "***"
		default:
			before[name], after[name], record[name] = record[name], value.Value(), value.Value()
		}
	}
	record["revision"] = record["revision"].(int64) + 1
	for name, value := range after {
		text, _ := value.(string)
		switch c.fault {
		case "old values are false":
			before[name] = false
		case "old values are empty":
			delete(before, name)
		case "old values are read afterwards":
			before[name] = value
		case "text is garbled":
			if garbled, _ := charmap.ISO8859_1.NewDecoder().String(text); text != "" {
				after[name] = garbled
			}
		case "empty values are left out":
			if value == "" || value == 0.0 {
				delete(after, name)
				delete(before, name)
			}
		case "an untouched field is emptied":
			before["plate"], after["plate"] = record["plate"], nil
		case "one field is left out":
			delete(after, "mileage")
			delete(before, "mileage")
		}
	}
	if c.fault != "an edit that changes nothing is not logged" || fmt.Sprint(before) != fmt.Sprint(after) {
		c.log("updated", "vehicle", id, true, before, after)
	}
}

// log writes the row of a call, as the fault has it.
func (c fleetCall) log(verb, kind string, id any, ok bool, before, after map[string]any) {
	if n, isNumber := id.(int64); isNumber && c.fault == "the log has ids of its own" {
		id = n + 1
	} else if isNumber && c.fault == "the wrong vehicle is logged as "+verb && kind == "vehicle" {
		id = n + 500
	}
	switch {
	case c.fault == "a deletion's row has no id" && c.tool == "delete_vehicle" && kind == "vehicle" && ok:
		id, before = nil, map[string]any{"id": id}
	case c.fault == "a cascade has the parent's type" && verb == "deleted":
		kind = "vehicle"
	case c.fault == "a creation's row has no id" && verb == "created":
		id = nil
	case c.fault == "a deletion's row has no type" && verb == "deleted":
		kind = ""
	case c.fault == "a write is logged as the creator's" && (verb == "updated" || verb == "deleted") && c.creator != "":
		c.key = &fleetKey{id: c.key.id, user: c.creator}
	}
	row := map[string]any{
		"actor": either(c.fault == "the current user is a global variable" || c.fault == "a change takes its user from a global variable" && verb == "updated", c.lastUser, c.key.user), "key_ref": c.key.id, "request_ref": c.mark,
		"happened": either(verb == "", c.tool, kind+"."+verb), "went_well": ok, "target_kind": kind, "target_id": id, "old_values": before, "new_values": after,
	}
	if c.fault == "rows have their calls' arguments" || c.fault == "rows have the arguments of the call before" {
		values, _ := c.args.Value().(map[string]any)
		delete(values, "password")
		row["details"] = map[string]any{"agent_id": "7", "agent_name": "nightly", "auth_method": "key", "input": either[any](c.fault == "rows have their calls' arguments", values, c.lastInput[c.tool])}
		c.lastInput[c.tool] = values
	}
	if c.fault == "a review's row comes with each" || c.fault == "one tool has only the review's row" {
		review := maps.Clone(row)
		review["happened"], review["went_well"], review["target_kind"], review["target_id"], review["old_values"], review["new_values"] = "review", true, nil, nil, nil, nil
		if c.write(review); c.tool == "list_vehicles" && c.fault != "a review's row comes with each" {
			return
		}
	}
	if c.fault == "a row about its key comes with each" {
		used := maps.Clone(row)
		used["happened"], used["went_well"], used["target_kind"], used["target_id"], used["old_values"], used["new_values"] = "review", true, "key", c.key.id, nil, nil
		c.write(used)
	}
	if c.write(row); c.fault == "each row is written twice" && ok {
		c.write(row)
	}
}

func (f *fleet) write(row map[string]any) {
	row["costMs"] = rand.IntN(50)
	line, _ := json.Marshal(row) // plain values always encode
	var delay time.Duration
	switch {
	case f.fault == "the queue drops rows in a burst" && f.waiting >= 16:
		return
	case f.fault == "the queue drops rows in a burst":
		delay = time.Duration(f.waiting+1) * 500 * time.Microsecond
	case f.night != nil:
		delay = time.Duration(f.night.Int64N(int64(usualLag)))
	}
	f.waiting++
	time.AfterFunc(delay, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.waiting--
		f.add(f.names.rename(string(line)))
	})
}

// suite has key actions, objects and one explore step, and no step that is aimed at a fault.
func (f *fleet) suite(url, log string, matching history.Matching) string {
	columns := map[history.Matching]string{history.ByMarker: "key_id: record.key_ref, marker: record.request_ref,", history.ByKey: "key_id: record.key_ref,"}[matching]
	if strings.Contains(f.fault, "arguments") {
		columns += " metadata: record.details,"
	}
	return strings.NewReplacer("URL", url, "LOG", strconv.Quote(log)).Replace(f.names.rename(`
server: {url: URL/, headers: {X-Key: "${identity.key}", X-Id: "${call.id}"}}
identities:
  alice: {owner: {id: alice}, tenant: north}
  bob: {owner: {id: bob}, tenant: north}
  carol: {owner: {id: carol}, tenant: south}
keys:
  connections: 2
  issue: {http: {url: "URL/issue?user=${identity.name}"}, save: &saved {key: data.key, key_id: data.id}}
  revoke: {http: {method: POST, url: URL/revoke, headers: {X-Key: "${identity.key}"}}}
  short_lived: {issue: {http: {url: "URL/issue?ttl=4&user=${identity.name}"}, save: *saved}, lifetime: 4s}
  endings:
    demoted: {as: bob, end: {http: {url: URL/demote}}, undo: {http: {url: URL/promote}}}
audit:
  file: LOG
  unlogged: [invalid]
  columns: {` + columns + ` user_id: record.actor, action: record.happened, outcome: record.went_well,
    resource: record.target_kind, resource_id: record.target_id, before: record.old_values, after: record.new_values}
objects:
  car:
    create: {call: create_vehicle, args: {plate: "${new.text}"}}
    read: {call: get_vehicle, args: &car {vehicle_id: "${object.car}"}}
    change: {call: update_vehicle, args: *car, vary: [notes, mileage, condition, password]}
    delete: {call: delete_vehicle, args: *car}
  job:
    create: {call: create_repair, args: {vehicle_id: "${object.car}", notes: "${new.text}"}}
    read: {call: get_repair, args: {repair_id: "${object.job}"}}
` + steps("explore: {burst: 60}")))
}

// A renamer replaces whole words by random ones, and back. The zero value changes nothing.
type renamer struct{ there, back map[string]string }

func newRenamer(words string) renamer {
	r := renamer{map[string]string{}, map[string]string{}}
	for word := range strings.FieldsSeq(words) {
		r.there[word] = fmt.Sprintf("z%08x", crc32.ChecksumIEEE([]byte(word)))
		r.back[r.there[word]] = word
	}
	return r
}

var wholeWord = regexp.MustCompile(`\w+`)

func (r renamer) rename(text string) string  { return replaceWords(text, r.there) }
func (r renamer) restore(text string) string { return replaceWords(text, r.back) }

func replaceWords(text string, by map[string]string) string {
	if by == nil {
		return text
	}
	return wholeWord.ReplaceAllStringFunc(text, func(word string) string { return cmp.Or(by[word], word) })
}
