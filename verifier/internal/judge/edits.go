package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// edits sums up what the run did to the system's data.
func (j *judge) edits() (list []history.Edits) {
	for _, e := range j.History.Edits {
		i := slices.IndexFunc(list, func(sum history.Edits) bool { return sum.Kind == e.Kind && sum.Tool == e.Tool })
		if i < 0 {
			i, list = len(list), append(list, history.Edits{Kind: e.Kind, Tool: e.Tool})
		}
		if list[i].Count++; e.Object != "" && !slices.Contains(list[i].Objects, e.Object) {
			list[i].Objects = append(list[i].Objects, e.Object)
		}
	}
	order := []history.EditKind{history.Created, history.Changed, history.Wrote, history.Deleted}
	slices.SortStableFunc(list, func(a, b history.Edits) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	return list
}

// undertaken returns the run's own duties other than objects, which the edits have.
func (j *judge) undertaken() (list []history.Duty) {
	for _, d := range j.History.Duties {
		if d.Kind != history.OwnObject && d.From == "" && (!d.Unsure || !d.Done) {
			list = append(list, history.Duty{ID: d.ID, Kind: d.Kind, Identity: d.Identity, KeyID: d.KeyID, Ending: d.Ending, Done: d.Done})
		}
	}
	return list
}
