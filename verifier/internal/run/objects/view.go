package objects

import (
	"fmt"
	"net/http"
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
		return View{Reading: Nothing, absence: fmt.Sprint(code, strings.ReplaceAll(reply.Text, expr.Text(id), "")), sure: code == http.StatusNotFound || code == http.StatusGone}
	}
	data := Data(reply)
	if selected := o.selectFields(reply, ids); selected != nil {
		data = selected
	} else if o.Kind.Read.Fields != nil && !o.Kind.ReadsByID() {
		data = nil // the call lists all, and fields has found none with the id
	}
	view := View{Reading: Other, data: data, Fields: map[string]string{}}
	switch {
	case slices.Contains([]string{"null", "{}", "[]", ""}, expr.Text(data)):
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

// IsReplacedIn reports whether the id now shows something without the object's text, and no call of the run's has done that.
func (o *Object) IsReplacedIn(v View) bool {
	return v.Exists && v.Reading == Other && o.Current != nil && !o.LostItsText
}

// IsOverwritten reports whether a field that had the object's text now has a value that a call has sent. Another record could be empty there too.
func (o *Object) IsOverwritten(before, after View, sent Values) bool {
	return slices.ContainsFunc(Differences(before, after), func(name string) bool {
		now := after.Fields[name]
		return o.isMarked(before.Fields[name]) && now != "" && now != "null" && sent.Has(now)
	})
}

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
