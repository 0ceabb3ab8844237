package setup

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestAColumnOfAnyNameIsTheObjectsIDIfThatIsNoChance(t *testing.T) {
	for name, c := range map[string]struct {
		ids  []string
		want string
	}{
		"a long id":     {[]string{"987654321"}, "yw_bh"},
		"two short ids": {[]string{"1", "2"}, "yw_bh"},
		"one short id":  {[]string{"1", "1"}, ""},
	} {
		m := &mapper{good: []call{{&trial{}, record{}}}, paths: []string{"url", "yw_bh"}, taken: map[history.Field]string{}}
		for _, id := range c.ids {
			m.bad = append(m.bad, call{&trial{object: id}, record{"url": "/devices/" + id, "yw_bh": id}})
		}
		if m.findObject(); m.taken[history.FieldResourceID] != c.want {
			t.Errorf("with %s, the column is %q", name, m.taken[history.FieldResourceID])
		}
	}
}
