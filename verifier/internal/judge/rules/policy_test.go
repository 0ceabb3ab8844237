package rules

import "testing"

func TestHiddenCharacters(t *testing.T) {
	for text, want := range map[string]rune{
		"搜索资产\n\tsecond line": 0, "👨\u200d👩\u200d👧 ⚠\ufe0f 1\ufe0f\u20e3": 0, "می\u200cخواهم": 0,
		"a\u200bb": 0x200b, "a\u200db": 0x200d, "\u202eevil": 0x202e, "x\x1b[8m": 0x1b, "资\u200d产": 0x200d, "x\U000e0101": 0xe0101,
	} {
		if got := hiddenIn(text); got != want {
			t.Errorf("%q: got %U, want %U", text, got, want)
		}
	}
}
