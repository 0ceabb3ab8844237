package reports

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// This file says what a run did to the system, and what of that is left.

// leftovers has a line for each thing that may be left. Objects that are left for one reason share theirs.
func leftovers(r *history.Result, l Language) (lines []string) {
	type cause struct{ from, why string }
	var causes []cause
	var names [][]string
	shared := map[cause]int{}
	for _, d := range r.Leftovers {
		c := cause{d.From, l.say(d.Why)}
		if !d.Message.IsZero() && d.Message.String() == d.Why {
			c.why = l.say("%s", d.Message)
		}
		i, known := shared[c]
		if !known || d.Object == nil {
			i, causes, names = len(causes), append(causes, c), append(names, nil)
		}
		if names[i] = append(names[i], l.say("%s", d.Name())); d.Object != nil {
			shared[c] = i
		}
	}
	for i, c := range causes {
		what := strings.Join(names[i], l.say(", "))
		if c.from != "" {
			what = l.say("%s, of the run %s", what, c.from)
		}
		lines = append(lines, l.say("%s (%s)", what, c.why))
	}
	return lines
}

var editLabels = map[history.EditKind]string{
	history.Created: "Created", history.Changed: "Changed", history.Wrote: "Wrote", history.Deleted: "Deleted",
}

// edits lists what the run did to the system's data.
func edits(r *history.Result, l Language) (list []fact) {
	for _, e := range r.Edits {
		what := few(e.Objects, l)
		if e.Objects == nil {
			what = l.say("%d calls", e.Count)
		} else if e.Kind == history.Wrote {
			what = l.say("%s, with the texts %s", l.say("%d calls", e.Count), what)
		} else if unnamed := e.Count - len(e.Objects); unnamed > 0 && e.Kind == history.Created {
			what += l.say(", ") + l.say("and %d more", unnamed)
		}
		list = append(list, fact{l.say(editLabels[e.Kind]), l.say("%s (%s)", what, e.Tool)})
	}
	return list
}

// changes is the whole account: objects, keys and people, and at its end what is left.
func changes(r *history.Result, l Language) []fact {
	list := edits(r, l)
	var keys, people []string
	issued, outages := map[string]int{}, 0
	for _, d := range r.Undertaken {
		switch d.Kind {
		case history.LiveKey:
			issued[d.Identity]++
		case history.DisabledPerson:
			people = append(people, l.say("%s (%s)", d.Identity, wayName(cmp.Or(d.Ending, "disable"), l)))
		case history.AuditOutage:
			outages++
		}
	}
	for _, identity := range slices.Sorted(maps.Keys(issued)) {
		keys = append(keys, l.say("%d for %s", issued[identity], identity))
	}
	if keys != nil {
		list = append(list, fact{l.say("Keys issued"), few(keys, l)})
	}
	if people != nil {
		list = append(list, fact{l.say("Access taken"), few(people, l)})
	}
	if outages > 0 {
		list = append(list, fact{l.say("Audit store"), l.say("made unwritable for a while")})
	}
	left := append(leftovers(r, l), lasting(r, l)...)
	if left == nil && list != nil {
		left = []string{l.say("nothing is left")}
	}
	for _, line := range left {
		list = append(list, fact{l.say("Left"), line})
	}
	return list
}

// lasting has a line for the writes that are none of an object's, if there were any.
func lasting(r *history.Result, l Language) []string {
	var tools []string
	for _, e := range r.Edits {
		if e.Kind == history.Wrote {
			tools = append(tools, e.Tool)
		}
	}
	if tools == nil {
		return nil
	}
	return []string{l.say("whatever these tools did, which the run has no way to undo: %s", few(tools, l))}
}
