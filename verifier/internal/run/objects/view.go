package objects

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Reading says what the answer to an object's read call shows.
type Reading int

// The readings.
const (
	// NoAnswer says nothing of the object: nothing came, or the caller or the system was not in order.
	NoAnswer Reading = iota
	// Nothing is the tool's own error, or an empty result.
	Nothing
	// Other is a result without the object's text. It may be another object under the same id.
	Other
	// Ours is the object, with its text.
	Ours
)

// A View is how an object read at one time.
type View struct {
	Reading
	// Exists is set if the result has its text or, after a change that replaced the text, its id.
	Exists bool
	// Fields has the text of each field, by its path.
	Fields map[string]string
	data   any
	// absence is the error, without what is particular to this object. Sure is set if its code says that there is no such object.
	absence string
	sure    bool
}

var digits = regexp.MustCompile(`\d+`)

// withoutID takes an id out of an answer, so that those for two objects can be compared. The id 4 is not taken out of 404.
func withoutID(answer, id string) string {
	if digits.FindString(id) != id {
		return strings.ReplaceAll(answer, id, "")
	}
	return digits.ReplaceAllStringFunc(answer, func(found string) string {
		if found == id {
			return ""
		}
		return found
	})
}

// View interprets the answer to the object's read call, which may be nil.
func (o *Object) View(reply *session.Reply) View {
	if reply == nil || !reply.Answered || reply.Foreign && reply.Code() != http.StatusNotFound || reply.Expired {
		return View{}
	}
	ids := o.IDs()
	id := ids[o.Kind.Kind]
	switch code := reply.Code(); {
	case code == http.StatusUnauthorized || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return View{}
	case !reply.OK || code != 0:
		return View{Reading: Nothing, absence: fmt.Sprint(code, withoutID(reply.Text, expr.Text(id))), sure: code == http.StatusNotFound || code == http.StatusGone}
	}
	data := Data(reply)
	if selected := o.selectFields(reply, ids); selected != nil {
		data = selected
	} else if o.Kind.Read.Fields != nil && !o.Kind.ReadsByID() {
		data = nil // the call lists all, and fields has found none with the id
	}
	view := View{Reading: Other, data: data, Fields: map[string]string{}}
	switch {
	case isEmpty(expr.Text(data)):
		return View{Reading: Nothing, sure: true}
	case o.StandsBeside(id, data), o.isMarked(data) && !holds(data, id), o.isMarked(data) && o.StandsBeside(id, Data(reply)):
		view.Reading = Ours
	}
	view.Exists = view.Reading == Ours || holds(data, id)
	flatten(data, "", view.Fields)
	return view
}

// Remember keeps what a view shows of the object, for ${current}. It must have been read by somebody for whom the id is this object's.
func (o *Object) Remember(v View) View {
	if v.Exists && !o.IsReplacedIn(v) {
		o.Current = v.data
	}
	return v
}

// IsReplacedIn reports whether the id now shows something without the object's text, or what stands in for that.
func (o *Object) IsReplacedIn(v View) bool {
	for name, standIn := range o.StandIns {
		if v.Fields[name] == standIn {
			return false
		}
	}
	return v.Exists && v.Reading == Other && o.Current != nil
}

// InPlaceOfText returns what a later view has in the fields by which the object was known.
// Many records are empty in some field, so an empty one is returned only if all are.
func (o *Object) InPlaceOfText(before, after View) Values {
	all, filled := Values{}, Values{}
	for name, old := range before.Fields {
		if _, isStandIn := o.StandIns[name]; isStandIn || o.isMarked(old) {
			if all[name] = after.Fields[name]; !isEmpty(all[name]) {
				filled[name] = all[name]
			}
		}
	}
	if len(filled) > 0 {
		return filled
	}
	return all
}

// Explains reports whether one of those values is the call's own: it was sent, or the result has it, or it holds the object's text.
func (o *Object) Explains(values, sent Values, reply *session.Reply) bool {
	returned := Values{}
	flatten(Data(reply), "", returned)
	return slices.ContainsFunc(slices.Collect(maps.Values(values)), func(value string) bool {
		return !isEmpty(value) && (sent.Has(value) || reply.OK && returned.Has(value) || o.isMarked(value))
	})
}

func isEmpty(value string) bool { return slices.Contains([]string{"null", "{}", "[]", ""}, value) }

func (o *Object) selectFields(reply *session.Reply, ids map[string]any) any {
	for _, data := range readings(reply) {
		if o.Kind.Read.Fields == nil {
			break
		}
		if fields, err := o.Kind.Read.Fields.Eval((*expr.Scope)(nil).With("data", data).With("object", ids)); err == nil {
			return fields
		}
	}
	return nil
}

func flatten(value any, path string, into map[string]string) {
	mapping, isMapping := value.(map[string]any)
	if !isMapping {
		into[strings.TrimPrefix(path, ".")] = expr.Text(value)
	}
	for name, inner := range mapping {
		flatten(inner, path+"."+name, into)
	}
}

// Differences returns the fields that read otherwise in the later view.
func Differences(before, after View) (names []string) {
	for _, fields := range []map[string]string{before.Fields, after.Fields} {
		for name := range fields {
			if before.Fields[name] != after.Fields[name] {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
