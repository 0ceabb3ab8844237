package objects

import (
	"testing"
)

func TestAValueIsFollowedThroughProseWhereItIsAPartOfTheOther(t *testing.T) {
	for _, c := range []struct {
		from, to, after string
		isChange        bool
	}{
		{"未完成", "完成", "完成", true},
		{"完成", "未完成", "未完成", true},
		{"not done", "done", "done", true},
		{"未完成", "完成", "未完成", false},
		{"完成", "未完成", "完成", false},
		{"完成", "完成", "完成", false},
	} {
		reading := func(state, version string) View {
			return View{Fields: map[string]string{"": "状态：" + state + "，" + version}}
		}
		changes := new(Object).ChangesInProse(reading(c.from, "v1"), reading(c.after, "v2"), Values{"state": c.from}, Values{"state": c.to})
		if isChange := len(changes) == 1 && changes[0].Old == c.from && changes[0].New == c.to; isChange != c.isChange || len(changes) > 0 && !isChange {
			t.Errorf("%s was sent in place of %s, and %s is read: got %+v", c.to, c.from, c.after, changes)
		}
	}
}
