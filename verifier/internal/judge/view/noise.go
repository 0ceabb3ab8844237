package view

import (
	"hash/crc32"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Two copies of a row still differ: in their ids, their times, and perhaps in how long the call took. No name tells
// which fields those are. But explore makes each read twice, and a field that differs between identical calls is noise.

// A Content is all that a row says, apart from noise. Rows with the same content are alike.
type Content struct {
	mapped [9]string
	rest   uint64
}

var fieldsOf = NewFact(func(*View) map[*match.Row]map[string]uint32 { return map[*match.Row]map[string]uint32{} })

// Fields has a digest of each field that a row has besides the mapped ones, by its path.
func (v *View) Fields(r *match.Row) map[string]uint32 {
	known := fieldsOf.Of(v)
	if known[r] == nil {
		fields := make(map[string]uint32, len(r.Unmapped)+8)
		maps.Copy(fields, r.Unmapped)
		for _, field := range []history.Field{history.FieldMetadata, history.FieldBefore, history.FieldAfter, history.FieldField, history.FieldChanges} {
			if text := *auditrow.Of(r.Row, field); text != "" {
				auditrow.Digest(fields, "="+string(field), text)
			}
		}
		known[r] = fields
	}
	return known[r]
}

// Request is the same for identical calls.
type Request struct {
	key        int
	tool, args string
	situation  [2]history.Situation
	ending     outcome.Ending
}

// RequestOf returns what a call has in common with identical ones. No two writes with a text of their own are identical.
func RequestOf(w *match.Work) Request {
	c := w.Call
	return Request{c.Key, c.Tool, strings.ReplaceAll(c.Args, c.ID, ""), [2]history.Situation{c.Situation, c.With}, w.Ending}
}

// noise has the paths of such fields. Say that a call leaves two rows, for /a and for /b. Ten such calls still show
// only two paths, so the path is no noise. They show up to twenty durations, which is more than one call has rows.
var noise = NewFact(func(v *View) map[string]bool { return v.fieldsThatDiffer(RequestOf) })

// callersNoise has those too that differ when somebody else makes the same call.
var callersNoise = NewFact(func(v *View) map[string]bool {
	found := v.fieldsThatDiffer(func(w *match.Work) Request {
		request := RequestOf(w)
		request.key, request.situation = 0, [2]history.Situation{}
		return request
	})
	for path, isNoise := range noise.Of(v) {
		found[path] = found[path] || isNoise
	}
	return found
})

// noiseBesideValues is for a row that says what became of an object. A log of writes alone shows no identical calls.
// But if two rows agree on that, a column whose value no two calls share, such as a request's id, does not tell them apart.
var noiseBesideValues = NewFact(func(v *View) map[string]bool {
	type value struct {
		path   string
		digest uint32
	}
	found, holder, calls := map[string]bool{}, map[value]*match.Work{}, 0
	for _, w := range v.Calls {
		calls += truth.Count(len(w.Rows) > 0)
		for _, r := range w.Rows {
			for path, digest := range r.Unmapped {
				first := holder[value{path, digest}]
				isUnique, isKnown := found[path]
				found[path], holder[value{path, digest}] = (isUnique || !isKnown) && (first == nil || first == w), w
			}
		}
	}
	maps.DeleteFunc(found, func(_ string, isUnique bool) bool { return !isUnique || calls < 2 })
	for path, isNoise := range noise.Of(v) {
		found[path] = found[path] || isNoise
	}
	return found
})

func (v *View) fieldsThatDiffer(requestOf func(*match.Work) Request) map[string]bool {
	type likeRows struct {
		Request
		Event
		resource string
		outcome  history.RowOutcome
	}
	groups, calls := map[likeRows][]*match.Row{}, map[Request]int{}
	for _, w := range v.Calls {
		if !w.Call.Explored() || v.ByTotals(w) || v.MixedUp(w) {
			continue
		}
		request := requestOf(w)
		if calls[request]++; calls[request] > 20 {
			continue // more would show nothing new
		}
		for _, r := range w.Rows {
			like := likeRows{request, v.EventOf(r), r.Resource, r.Outcome}
			groups[like] = append(groups[like], r)
		}
	}
	found := map[string]bool{}
	for like, rows := range groups {
		if calls[like.Request] < 2 {
			continue
		}
		held, most, values := map[*match.Work]int{}, 0, map[string][]uint32{}
		for _, r := range rows {
			held[r.Work]++
			most = max(most, held[r.Work])
			for path, digest := range v.Fields(r) {
				if !slices.Contains(values[path], digest) {
					values[path] = append(values[path], digest)
				}
			}
		}
		for path, seen := range values {
			found[path] = found[path] || len(seen) > most
		}
	}
	return found
}

var contents = NewFact(func(*View) map[*match.Row]Content { return map[*match.Row]Content{} })

// ContentOf returns what a row says.
func (v *View) ContentOf(r *match.Row) Content {
	known := contents.Of(v)
	c, done := known[r]
	if done {
		return c
	}
	c = Content{[9]string{r.Action, r.Resource, r.ResourceID, string(r.Outcome), r.ActorType, r.UserID, r.Email, r.Tenant, r.KeyID}, v.sumOf(r, noise.Of(v))}
	if r.ResourceID != "" && r.After+r.Row.Changes != "" {
		c.rest = v.sumOf(r, noiseBesideValues.Of(v))
	}
	known[r] = c
	return c
}

var works = NewFact(func(*View) map[*match.Row]Content { return map[*match.Row]Content{} })

// workIn returns what a row says was done, whoever did it.
func (v *View) workIn(r *match.Row) Content {
	known := works.Of(v)
	if _, done := known[r]; !done {
		id := r.ResourceID
		if id == r.KeyID || id == r.UserID || r.Work != nil && id == r.Work.Key.ID {
			id = "" // a row that comes with each request may be filed under its key or its person
		}
		known[r] = Content{[9]string{r.Action, r.Resource, id, string(r.Outcome)}, v.sumOf(r, callersNoise.Of(v))}
	}
	return known[r]
}

// sumOf sums up a row's fields. Of noise, it counts only that the field is there.
func (v *View) sumOf(r *match.Row, isNoise map[string]bool) (sum uint64) {
	for path, digest := range v.Fields(r) {
		// A field that only repeats the row's id is noise even if no call was made twice.
		if isNoise[path] || r.ID != "" && r.ID != r.ResourceID && digest == crc32.ChecksumIEEE([]byte(r.ID)) {
			if digest = 0; strings.HasSuffix(path, auditrow.WordsOf) {
				continue
			}
		}
		sum += maphash.Comparable(seed, [2]uint64{maphash.String(seed, path), uint64(digest)})
	}
	return sum
}

// seed is for sums that are only compared with each other, and never stored.
var seed = maphash.MakeSeed()
