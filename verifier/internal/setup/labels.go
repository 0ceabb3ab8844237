package setup

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// Some logs put a label before an id, as in user:4 or gid://shop/User/4. The suite's column then takes it off.

// labelShape takes a word of any language, and no quote: the label is written into SQL and CEL.
var labelShape = regexp.MustCompile(`^\pL[\pL\d_:：/.#=|-]*[:：/#=|]$`)

// labelBefore returns what a value has before the id, if that can be a label. Otherwise it returns "".
func labelBefore(value, id string) string {
	if before, ends := strings.CutSuffix(value, id); ends && id != "" && labelShape.MatchString(before) {
		return before
	}
	return ""
}

// withoutLabel writes a path as a column that gives the id alone. An id with another label, such as service:4, stays as it is.
func (m *mapper) withoutLabel(field history.Field, path, label string) string {
	switch {
	case label == "":
		return m.column(field, path)
	case m.table == "":
		return fmt.Sprintf("%s.replace('%s', '')", m.field(path), label)
	}
	return fmt.Sprintf("REPLACE(%s, '%s', '')", m.field(path), label)
}

// askAboutLabel asks because service:1 is not user 1.
func (m *mapper) askAboutLabel(d doubt) {
	logged := m.constant(d.rival)
	m.raise(question{
		text: fmt.Sprintf("%s holds %q, and the key's owner is %s. Is that the same person?", dotted(d.rival), logged, d.value),
		key:  "audit.columns." + string(d.field), entries: []string{literal(m.withoutLabel(d.field, d.rival, labelBefore(logged, d.value)))}, rule: history.WrongOwner,
	})
}
