package auditrow

import "testing"

func TestAnIDIsNoPartOfAnotherOrOfATime(t *testing.T) {
	for text, want := range map[string]bool{
		"18": true, "17,18": true, `{"id":18}`: true, "ticket:18": true, "tickets/18": true, "导入工单17、18。": true, "Made 18.": true,
		"118": false, "batch-18": false, "09:18:00": false, "09:00:18": false, "18:05:03": false, "10.0.0.18": false, "2027-01-18": false, "18.5": false,
	} {
		if HoldsID(text, "18") != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}
