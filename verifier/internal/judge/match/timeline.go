package match

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// A span is a stretch of time, counted from the start of the run.
type span struct{ from, to time.Duration }

// A timeline finds which of many spans overlap another.
type timeline[T any] []mark[T]

type mark[T any] struct {
	span
	// reach is the latest end of this span and those before it.
	reach time.Duration
	value T
}

// add takes spans in any order, and is fastest with those in the order of their starts.
func (t *timeline[T]) add(s span, value T) {
	at := len(*t)
	if at > 0 && (*t)[at-1].from > s.from {
		at, _ = slices.BinarySearchFunc(*t, s.from, func(m mark[T], from time.Duration) int { return cmp.Compare(m.from, from) })
	}
	if len(*t) == cap(*t) {
		*t = slices.Grow(*t, len(*t))
	}
	*t = slices.Insert(*t, at, mark[T]{span: s, value: value})
	for ; at < len(*t); at++ {
		if (*t)[at].reach = (*t)[at].to; at > 0 {
			(*t)[at].reach = max((*t)[at].to, (*t)[at-1].reach)
		}
	}
}

// around returns the marks from the first that overlaps s to the last that starts by its end.
func (t timeline[T]) around(s span) timeline[T] {
	t = t[:sort.Search(len(t), func(i int) bool { return t[i].from > s.to })]
	return t[sort.Search(len(t), func(i int) bool { return t[i].reach >= s.from }):]
}

func (t timeline[T]) covers(s span) bool { return len(t.around(s)) > 0 }

// at returns a value whose span overlaps s, by preference the latest, or the zero value.
func (t timeline[T]) at(s span) (value T) {
	switch t = t.around(s); {
	case len(t) == 0:
		return value
	case t[len(t)-1].to >= s.from:
		return t[len(t)-1].value
	}
	return t[0].value
}
