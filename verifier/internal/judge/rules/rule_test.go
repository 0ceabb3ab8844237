package rules

import "testing"

func TestEachRuleHasAPlaceOfItsOwn(t *testing.T) {
	for i, r := range All[1:] {
		if r.Order == All[i].Order {
			t.Errorf("%s and %s have the same Order", r.Name, All[i].Name)
		}
	}
}
