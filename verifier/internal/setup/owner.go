package setup

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// This file finds the fields that name the caller. That a field holds --owner does not make it the caller's:
// a row with user_id svc-mcp and resource_owner alice says that a service read one of alice's things.

var (
	callerName = regexp.MustCompile(`(?i)(^|[\x00._])(actor|user|principal|caller|subjects?|sub|who|oper(ator)?|causer|uid|操作[人者员]|用户|调用[人者方])([\x00._]?(id|name|e?mail|名|邮箱))?$`)
	ownsObject = regexp.MustCompile(`(?i)(^|[\x00._])(resource|object|target|entity|item|record|doc|created|assign|args|arguments|param|query|response|result).*(owner|by|user|author|to|mail)|(^|\x00)(author|assignee|creator)`)
)

// holders returns the free paths that hold one of the owner's names, the likeliest first.
func (m *mapper) holders(value, secondValue string) (paths []string) {
	// A short id may stand in any field by chance.
	mayBePerson := func(path string) bool {
		return !keyIDName.MatchString(path) && !objectName.MatchString(path) && !passingName.MatchString(path) && !verdictName.MatchString(last(path)) &&
			(len(value) > 1 || whoName.MatchString(path) || anyIDName.MatchString(path))
	}
	m.first(func(path string) bool {
		if value != "" && m.mostly(func(c call) bool { return c.record[path] == value }) && (len(value) > 4 || personName.MatchString(path) || mayBePerson(path)) {
			paths = append(paths, path)
		}
		return false
	})
	rank := func(path string) int {
		return 2*truth.Count(ownsObject.MatchString(path)) - truth.Count(personName.MatchString(path) || callerName.MatchString(path))
	}
	slices.SortStableFunc(paths, func(a, b string) int { return rank(a) - rank(b) })
	following := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return secondValue == "" || m.ofSecond(path) != secondValue })
	if len(following) == 0 {
		return paths
	}
	// Fields that follow the key from one person to the other are as good as each other, unless they are about what each has read.
	if !ownsObject.MatchString(following[0]) {
		return following[:1]
	}
	return following
}

// plainlyNamed returns a field that is plainly the caller's, whatever it holds, or "". If it holds somebody else, that is for the run to report.
func (m *mapper) plainlyNamed(field history.Field, except []string) string {
	first := func(meets func(path, value string) bool) string {
		return m.first(func(path string) bool {
			return !slices.Contains(except, path) && !ownsObject.MatchString(path) && meets(path, m.good[0].record[path])
		})
	}
	usual := first(func(path, _ string) bool { return m.table != "" && path == suite.DefaultColumns()[field] })
	if field == history.FieldEmail {
		return cmp.Or(usual, first(func(path, value string) bool {
			return strings.Contains(value, "@") && (emailName.MatchString(path) || personName.MatchString(path))
		}))
	}
	return cmp.Or(usual, first(func(path, value string) bool { return value != "" && personIDName.MatchString(path) }),
		first(func(path, value string) bool {
			return value != "" && m.taken[history.FieldEmail] == "" && personName.MatchString(path)
		}))
}

// A doubt is about which field says who the caller is. Rival is one that sounds so, and holds somebody else.
type doubt struct {
	field      history.Field
	value      string
	candidates []string
	rival      string
}

func (m *mapper) findOwner() {
	names := []doubt{{field: history.FieldEmail, value: m.OwnerEmail}, {field: history.FieldUserID, value: m.OwnerID}}
	for i, secondValue := range []string{m.Second.Email, m.Second.ID} {
		if names[i].candidates = m.holders(names[i].value, secondValue); len(names[i].candidates) > 0 {
			m.taken[names[i].field] = names[i].candidates[0]
		}
	}
	for _, d := range names {
		d.rival = m.plainlyNamed(d.field, d.candidates)
		switch best := m.taken[d.field]; {
		case best == "":
			if m.taken[d.field] = d.rival; labelBefore(m.constant(d.rival), d.value) != "" {
				m.doubts = append(m.doubts, d)
			}
		case len(d.candidates) > 1 || ownsObject.MatchString(best) || !callerName.MatchString(best):
			m.doubts = append(m.doubts, d)
		}
	}
	id, email := m.taken[history.FieldUserID], m.taken[history.FieldEmail]
	value := func(path string) string { return m.good[0].record[path] }
	switch {
	case id+email == "":
		m.confirm("No field of the calls' records names the key's owner, %s. These were searched: %s.", cmp.Or(strings.TrimSpace(m.OwnerID+" "+m.OwnerEmail), "whom --owner would give"),
			printable.Cap(dotted(strings.Join(m.paths, ", ")), 400))
	case m.OwnerID+m.OwnerEmail == "" || id != "" && m.OwnerID != "" || email != "" && m.OwnerEmail != "":
	case id != "" && slices.ContainsFunc(m.others, func(r record) bool { return strings.Contains(r[id], "@") }):
		m.taken[history.FieldUserID], m.taken[history.FieldEmail] = "", id // other people are named by their email there
	default:
		m.confirm("The calls' rows name %q, and not the --owner that you gave. If that is the same person, add it to the identity's owner. If not, calls are logged under the wrong name.",
			cmp.Or(value(id), value(email)))
	}
	m.seen = &history.Row{UserID: value(m.taken[history.FieldUserID]), Email: value(m.taken[history.FieldEmail])}
}

// askAboutOwner asks of each candidate in turn. While that is open, or if all get a no, the column is the rival.
func (m *mapper) askAboutOwner(d doubt) {
	// The caller of all our calls is one and the same. If no other field is, there is nothing to ask.
	if len(d.candidates) == 1 && d.rival == "" && !ownsObject.MatchString(d.candidates[0]) && !m.hasOtherConstant(d) {
		return
	}
	var q *question
	for _, path := range d.candidates {
		text := fmt.Sprintf("%s holds %s.", dotted(path), d.value)
		if len(d.candidates) > 1 {
			text = fmt.Sprintf("%s stands in %s.", d.value, dotted(strings.Join(d.candidates, " and in ")))
		}
		if d.rival != "" && !callerName.MatchString(path) {
			text += fmt.Sprintf(" But %s holds %q.", dotted(d.rival), m.good[0].record[d.rival])
		}
		q = m.raise(question{
			text: fmt.Sprintf("%s Does %s say who made the call, and not whose object it was?", text, dotted(path)),
			key:  "audit.columns." + string(d.field), entries: []string{literal(m.column(d.field, path))}, rule: history.WrongOwner, after: q,
			meanwhile: callerName.MatchString(path) && !ownsObject.MatchString(path),
		})
	}
	q.unseen = d.rival == ""
	m.layout.columns[d.field] = m.column(d.field, d.rival)
}

// hasOtherConstant reports whether a field that nothing explains has one value in all of our records, as one that names a service account would.
func (m *mapper) hasOtherConstant(d doubt) bool {
	// A row that names the owner plainly in its other field, as an id beside an email, is the owner's.
	for _, field := range []history.Field{history.FieldUserID, history.FieldEmail} {
		if path := m.taken[field]; field != d.field && callerName.MatchString(path) && slices.Contains([]string{m.OwnerID, m.OwnerEmail}, m.ofSuccess(path)) {
			return false
		}
	}
	return m.first(func(path string) bool {
		value := m.constant(path)
		return value != "" && value != d.value && !audit.IsTime(value)
	}) != ""
}
