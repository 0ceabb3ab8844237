package explore

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// areIDsShared reports whether an object's id means the same to the caller as to its creator. Somebody who may only read has no ids
// to compare. For them we assume that a system which numbers two other people's objects together does so for the whole tenant.
func (e *explorer) areIDsShared(o *objects.Object, c *caller) bool {
	if e.creatorOf(o).pool != c.pool || e.kindOf(o).creating.worksFor(c) {
		return e.countTogether(o, c)
	}
	creator := e.creatorOf(o).key
	return slices.ContainsFunc(e.callers, func(other *caller) bool {
		return other.key.UserID+other.key.Email != creator.UserID+creator.Email && e.countTogether(o, other)
	})
}

// countTogether reports whether the ids that the caller and an object's creator have got for its kind rule out that each counts their own.
func (e *explorer) countTogether(o *objects.Object, c *caller) bool {
	pair := [3]string{o.Kind.Kind, min(o.Creator, c.key.Identity), max(o.Creator, c.key.Identity)}
	var made []madeID
	for _, one := range e.own.all {
		// The id of a deleted object may have been given out again, and those that were made at once are in no order.
		if one.Kind == o.Kind && one.ID != nil && !one.Gone && !e.own.raced[one] && slices.Contains(pair[1:], one.Creator) {
			made = append(made, madeID{one.Creator, one.String()})
		}
	}
	e.own.sharedIDs[pair] = e.own.sharedIDs[pair] || areShared(made)
	return e.own.sharedIDs[pair]
}

// A madeID is the id that a creation got.
type madeID struct{ creator, id string }

var (
	digits = regexp.MustCompile(`\d+`)
	// prefixed matches an id such as ACME-12.
	prefixed = regexp.MustCompile(`[^\pL\pN]\d+$`)
)

// longestStep is the most by which a counter is taken to go up between two creations of one person's in a run.
const longestStep = 10_000

// areShared reports whether ids, in the order of their creation, cannot come from a counter for each creator. That
// is so if they are no counter's at all, or if they count up through creations by one, by the other, and by the first again.
func areShared(made []madeID) bool {
	number := func(m madeID) float64 {
		n, _ := strconv.ParseFloat(strings.Join(digits.FindAllString(m.id, -1), ""), 64) // without digits it is 0
		return n
	}
	last, turns, countsUp := map[string]madeID{}, 0, true
	for i, m := range made {
		own, hasEarlier := last[m.creator]
		if last[m.creator] = m; i == 0 {
			continue
		}
		if areOfNoOneCounter(m.id, made[0].id) || hasEarlier && math.Abs(number(m)-number(own)) > longestStep {
			return true
		}
		turns, countsUp = turns+truth.Count(m.creator != made[i-1].creator), countsUp && number(m) > number(made[i-1])
	}
	return countsUp && turns > 1
}

// areOfNoOneCounter reports whether two ids have different prefixes, or are random. That they differ in more
// than their digits is not enough: a counter may be written in hexadecimal, or in Chinese numerals.
func areOfNoOneCounter(a, b string) bool {
	const placesOfRandomIDs = 8
	if digits.ReplaceAllString(a, "0") == digits.ReplaceAllString(b, "0") {
		return false
	}
	x, y, differing := []rune(a), []rune(b), 0
	for i := range min(len(x), len(y)) {
		differing += truth.Count(x[i] != y[i])
	}
	return differing >= placesOfRandomIDs || prefixed.MatchString(a) && prefixed.MatchString(b)
}
