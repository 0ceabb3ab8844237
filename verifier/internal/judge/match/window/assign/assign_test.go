package assign

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func covers(c Claim, item int) bool {
	return slices.ContainsFunc(c.Ranges, func(r Range) bool { return r.From <= item && item < r.To })
}

// exhaust tries every holder for every item, and returns the best totals by
// tier: the most for the first, then for the second, and so on.
func exhaust(items int, claims []Claim, tierOf []int, tiers int) []int {
	best, totals, counts := make([]int, tiers), make([]int, tiers), make([]int, len(claims))
	var place func(item int)
	place = func(item int) {
		if item == items {
			if slices.Compare(totals, best) > 0 {
				copy(best, totals)
			}
			return
		}
		place(item + 1)
		for c, claim := range claims {
			if counts[c] < claim.Most && covers(claim, item) {
				counts[c], totals[tierOf[c]] = counts[c]+1, totals[tierOf[c]]+1
				place(item + 1)
				counts[c], totals[tierOf[c]] = counts[c]-1, totals[tierOf[c]]-1
			}
		}
	}
	place(0)
	return best
}

func TestAgainstExhaustiveSearch(t *testing.T) {
	const tiers = 3
	for seed := range 20_000 {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		items := random.IntN(8)
		a := New(make([]int, items))
		var claims []Claim
		var tierOf []int
		for tier := range tiers {
			first := len(claims)
			for range random.IntN(4) {
				claim := Claim{Most: []int{0, 1, 1, 1, 2, 99}[random.IntN(6)]}
				for range random.IntN(3) {
					from := random.IntN(items + 1)
					claim.Ranges = append(claim.Ranges, Range{from, min(items, from+random.IntN(4))})
				}
				claims, tierOf = append(claims, claim), append(tierOf, tier)
			}
			a.Serve(claims[first:])
		}
		totals, counts := make([]int, tiers), make([]int, len(claims))
		for item, c := range a.Holder {
			if c == Nobody {
				continue
			}
			if counts[c]++; !covers(claims[c], item) || counts[c] > claims[c].Most {
				t.Fatalf("seed %d: claim %d of %v may not hold item %d", seed, c, claims, item)
			}
			totals[tierOf[c]]++
		}
		if want := exhaust(items, claims, tierOf, tiers); !slices.Equal(totals, want) || !slices.Equal(counts, a.Count) {
			t.Fatalf("seed %d: %v get %v, counted as %v; the best totals are %v", seed, claims, counts, a.Count, want)
		}
	}
}

func TestAClaimTakesTheLowestRank(t *testing.T) {
	a := New([]int{5, 6, 1, 9})
	if a.Serve([]Claim{{Most: 2, Ranges: []Range{{0, 2}, {2, 4}}}}); !slices.Equal(a.Holder, []int{0, Nobody, 0, Nobody}) {
		t.Errorf("the holders are %v", a.Holder)
	}
}

func TestAnOfferReachesAClaimThroughAChain(t *testing.T) {
	a := New([]int{0, 1})
	a.Serve([]Claim{{1, []Range{{0, 1}}}, {1, []Range{{0, 1}}}, {9, nil}})
	a.Offer([]int{0, 1}, func(claim int) []Range { return map[int][]Range{0: {{1, 4}}, 2: {{2, 4}}}[claim] }, []int{1})
	if !slices.Equal(a.Holder, []int{1, Nobody, 0, Nobody}) {
		t.Errorf("the holders are %v", a.Holder)
	}
}
