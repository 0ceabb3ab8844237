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

func TestAColumnOfAnyNameIsTheActionIfOnlyItTellsTheToolsApart(t *testing.T) {
	const tool = "details" + separator + "werkzeug"
	for want, types := range map[string][]string{"aktion": {"auftrag", "auftrag"}, tool: {"auftrag", "artikel"}} {
		m := &mapper{
			survey: &survey{tables: map[string][]string{"protokoll": {"art", "aktion", "details"}}}, finding: &finding{trail: &trail{table: "protokoll"}},
			paths: []string{"art", "aktion", tool}, taken: map[history.Field]string{},
		}
		for i, name := range []string{"auflisten", "lesen"} {
			m.good = append(m.good, call{&trial{tool: name}, record{"art": types[i], "aktion": []string{"gelistet", "gelesen"}[i], tool: name}})
		}
		if m.findAction(); m.taken[history.FieldAction] != want {
			t.Errorf("with the types %v, the action is %q", types, m.taken[history.FieldAction])
		}
	}
}
