package journal

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// WatchObject has later rows say whether any of their columns holds the id or the text of one of the run's objects. The
// judge could not tell, since a history keeps neither the columns that are not mapped nor the end of a long text.
func (r *Journal) WatchObject(id string, marks []string) {
	r.watched.Store(r.Text(id), append([]string{id}, marks...))
}

// noteObjects adds the watched objects that a column names to its row, and reports whether there were any.
func (r *Journal) noteObjects(row *history.Row, value string) (added bool) {
	lower := strings.ToLower(value)
	r.watched.Range(func(object, names any) bool {
		if !slices.Contains(row.Objects, object.(string)) && slices.ContainsFunc(names.([]string), func(name string) bool { return auditrow.HoldsWord(lower, name) }) {
			row.Objects, added = append(slices.Clip(row.Objects), object.(string)), true
			slices.Sort(row.Objects)
		}
		return true
	})
	return added
}
