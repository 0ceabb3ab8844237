package objects

import "testing"

func TestOnlyTheIDIsTakenOutOfAnAnswer(t *testing.T) {
	for _, c := range []struct{ answer, id, want string }{
		{"HTTP 404: no book 4", "4", "HTTP 404: no book "},
		{"工单T5不存在", "5", "工单T不存在"},
		{"no ticket T-5", "T-5", "no ticket "},
		{"HTTP 500", "", "HTTP 500"},
	} {
		if got := withoutID(c.answer, c.id); got != c.want {
			t.Errorf("%q without %q is %q", c.answer, c.id, got)
		}
	}
}
