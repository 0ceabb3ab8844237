package rules

import "testing"

func TestANumberMayBeWrittenForPeople(t *testing.T) {
	for _, c := range []struct {
		logged, read string
		isSame       bool
	}{
		{"1,5", "1.5", true}, {"-0,50", "-0.5", true}, {"1.234,5", "1234.5", true}, {"1,234.5", "1234.5", true},
		{"1\u202f234,50", "1234.5", true}, {"1'234", "1234", true}, {"1.5", "1,50", true}, {`"1,5"`, "1.5", true},
		{"1,5", "15", false}, {"1,5", "1", false}, {"1,6", "1.5", false}, {"1.500", "1500", false}, {"1,5", "-1.5", false}, {"1,2,3", "123", false},
	} {
		if isSameValue(c.logged, c.read) != c.isSame {
			t.Errorf("%s in a row, for %s: want %t", c.logged, c.read, c.isSame)
		}
	}
}
