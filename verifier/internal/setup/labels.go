package setup

import (
	"fmt"
	"regexp"
	"strings"
)

// Some logs put a label before an id, as in user:4 or gid://shop/User/4. The suite's column then takes it off.

var label = regexp.MustCompile(`^[A-Za-z][\w:/.#=|-]*[:/#=|]$`)

// labelBefore returns what a value has before the id, if that can be a label. Otherwise it returns "".
func labelBefore(value, id string) string {
	if before, ends := strings.CutSuffix(value, id); ends && id != "" && label.MatchString(before) {
		return before
	}
	return ""
}

// withoutLabel writes a path as SQL or CEL that gives the id alone. An id with another label, such as service:4, stays as it is.
func (m *mapper) withoutLabel(path string) string {
	if m.table == "" {
		return fmt.Sprintf("%s.replace('%s', '')", m.field(path), m.labels[path])
	}
	return fmt.Sprintf("REPLACE(%s, '%s', '')", m.field(path), m.labels[path])
}
