package explore

import (
	"strings"
	"testing"
)

func TestWhichIDsAreTheSameForEverybody(t *testing.T) {
	// The creators take turns.
	for ids, want := range map[string]bool{
		"8 9 10":        true,
		"T-8 T-12 T-20": true,
		"8 9":           false,
		"3 14 4 15":     false,
		"T-1 T-1 T-2":   false,
		"工单三 工单一百二十四 工单四": false,
		"３ １４ ４":                        false,
		"9 1f a":                        false,
		"甲-1 乙-1":                       true,
		"ACME-1 BETA-1":                 true,
		"481516234 102938475 918273645": true,
		"3 5000000 4 5000001":           false,
		"9f8e7d6c-ab 0c1d-2e3f4a5b":     true,
	} {
		var made []madeID
		for i, id := range strings.Fields(ids) {
			made = append(made, madeID{[]string{"alice", "bob"}[i%2], id})
		}
		if got := areShared(made); got != want {
			t.Errorf("%s: got %t", ids, got)
		}
	}
}
