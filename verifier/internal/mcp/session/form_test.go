package session

import "testing"

func TestProseKeepsItsFormWhateverItsIDsAndTimes(t *testing.T) {
	for _, c := range []struct {
		a, b    string
		isAlike bool
	}{
		{"Created ticket 3f9a-77 at 10:01", "Created ticket b2c4-1 at 10:02", true},
		{"已于10:01创建工单3f9a-77", "已于10:02创建工单b2c4-1", true},
		{"耗时５毫秒", "耗时６毫秒", true},
		{"ticket 1", "ticket 1\nticket 2", true},
		{"Request succeeded", "Request failed", false},
		{"请求成功", "请求失败", false},
	} {
		if got := (&Reply{Text: c.a}).Form() == (&Reply{Text: c.b}).Form(); got != c.isAlike {
			t.Errorf("%q and %q are alike: %t", c.a, c.b, got)
		}
	}
}
