// Package assign shares numbered items out among claims. It is a maximum
// bipartite matching in which a claim names its items as ranges, which keeps a
// million overlapping claims close to linear.
package assign

import "slices"

// A Range is the items from From up to, but not including, To.
type Range struct{ From, To int }

// A Claim asks for up to Most of the items in its ranges.
type Claim struct {
	Most   int
	Ranges []Range
}

// Nobody holds an item that no claim could take.
const Nobody = -1

// An Assignment gives each item to at most one claim.
type Assignment struct {
	// Holder has each item's claim, and Count each claim's number of items.
	// Claims are numbered in the order in which they were served.
	Holder, Count []int

	claims []Claim
	rank   []int
	free   remaining
}

// New returns an assignment without claims. Rank has a number for each item,
// ascending within any range; a claim that has the choice takes the lowest.
func New(rank []int) *Assignment {
	return &Assignment{rank: slices.Clip(rank), Holder: slices.Repeat([]int{Nobody}, len(rank)), free: every(len(rank))}
}

// Serve gives the claims, in all, as many items as they can have while every
// earlier claim keeps its count. Earlier claims may be handed other items.
// It is fastest with the claims in the order of their ranges.
func (a *Assignment) Serve(claims []Claim) {
	first := len(a.claims)
	a.claims, a.Count = append(slices.Grow(a.claims, len(claims)+64), claims...), append(slices.Grow(a.Count, len(claims)+64), make([]int, len(claims))...)
	wanting := make([]int, len(claims))
	for i := range wanting {
		wanting[i] = first + i
	}
	a.fill(wanting)
}

// Offer withdraws the free items and adds new ones, of which each claim may
// have those that ranges gives it. Only the wanting claims get more than they
// had, if need be from another claim that takes a new item instead.
func (a *Assignment) Offer(rank []int, ranges func(claim int) []Range, wanting []int) {
	old := len(a.rank)
	a.rank, a.Holder = append(a.rank, rank...), append(a.Holder, slices.Repeat([]int{Nobody}, len(rank))...)
	a.free = every(len(a.rank))
	for item := range old {
		a.free.remove(item)
	}
	for c := range a.claims {
		a.claims[c].Ranges = append(slices.Clip(a.claims[c].Ranges), ranges(c)...)
	}
	a.fill(slices.Clone(wanting))
}

func (a *Assignment) fill(wanting []int) {
	for _, c := range wanting {
		for a.wants(c) && a.takeFree(c) {
			a.Count[c]++
		}
	}
	wanting = slices.DeleteFunc(wanting, func(c int) bool { return !a.wants(c) || len(a.claims[c].Ranges) == 0 })
	// The searches of a round share what they have visited, so a round is linear.
	// That can hide a chain from a search, but not in a round that changes nothing.
	for changed := len(wanting) > 0; changed && a.free.next(0) < len(a.rank); {
		changed = false
		s := search{a, every(len(a.rank)), make([]bool, len(a.claims))}
		for _, c := range wanting {
			for a.wants(c) && s.take(c) {
				a.Count[c]++
				changed = true
			}
		}
	}
}

// Lacks returns how many more items a claim would take.
func (a *Assignment) Lacks(claim int) int { return a.claims[claim].Most - a.Count[claim] }

func (a *Assignment) wants(c int) bool { return a.Lacks(c) > 0 }

func (a *Assignment) takeFree(c int) bool {
	best := Nobody
	for _, r := range a.claims[c].Ranges {
		if item := a.free.next(r.From); item < r.To && (best == Nobody || a.rank[item] < a.rank[best]) {
			best = item
		}
	}
	if best != Nobody {
		a.Holder[best] = c
		a.free.remove(best)
	}
	return best != Nobody
}

// A search looks for chains of claims, each of which hands an item to the one
// before it, that end at a free item.
type search struct {
	*Assignment
	unvisited remaining
	// busy marks the claims that are in the chain, or have led nowhere.
	busy []bool
}

func (s search) take(c int) bool {
	if s.busy[c] {
		return false
	}
	if s.takeFree(c) {
		return true
	}
	s.busy[c] = true
	for _, r := range s.claims[c].Ranges {
		for item := s.unvisited.next(r.From); item < r.To; item = s.unvisited.next(item) {
			if s.unvisited.remove(item); s.Holder[item] != Nobody && s.take(s.Holder[item]) {
				s.Holder[item], s.busy[c] = c, false
				return true
			}
		}
	}
	return false
}

// remaining is a set that only shrinks. Each entry points at or towards the next member.
type remaining []int32

func every(n int) remaining {
	set := make(remaining, n+1)
	for i := range set {
		set[i] = int32(i)
	}
	return set
}

func (set remaining) remove(item int) { set[item] = int32(item + 1) }

// next returns the first member from item on, or the number of items.
func (set remaining) next(item int) int {
	for int(set[item]) != item {
		set[item] = set[set[item]]
		item = int(set[item])
	}
	return item
}
