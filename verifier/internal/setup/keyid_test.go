package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

func TestOnlyAKeysOwnIDIsUsedToRevoke(t *testing.T) {
	// In each reply, N is 57 for the first key and 58 for the second.
	for name, c := range map[string]struct {
		reply, logged, given string
		onlyOne, replaced    bool
		want, revoked        string
	}{
		"an account's id comes first":       {reply: `{"account":{"id":1},"key":{"id":N,"token":"secret-N"}}`, want: "data.key.id", revoked: "58 57 "},
		"the id is apart from the key":      {reply: `{"meta":{"id":N},"team":{"id":1},"token":"secret-N"}`, want: "data.meta.id", revoked: "58 57 "},
		"a person's id is beside it":        {reply: `{"id":1,"key_id":N,"token":"secret-N"}`, want: "data.key_id", revoked: "58 57 "},
		"a request has an id too":           {reply: `{"id":9N,"key":{"id":N,"token":"secret-N"}}`, want: "data.key.id", revoked: "58 57 "},
		"and the key has a Chinese name":    {reply: `{"id":9N,"key":{"id":N,"令牌":"secret-N"}}`, want: "data.key.id", revoked: "58 57 "},
		"there is only a person's id":       {reply: `{"id":1,"name":"a","token":"secret-N"}`},
		"two ids might be the key's":        {reply: `{"id":9N,"key_id":N,"token":"secret-N"}`},
		"the rows have it":                  {reply: `{"account":{"id":1},"编号":N,"token":"secret-N"}`, logged: "57", want: `data["编号"]`, revoked: "58 57 "},
		"the user has spelled it out":       {reply: `{"id":1,"key":"secret-N"}`, want: "data.id", revoked: "1 1 "},
		"it is the same key each time":      {reply: `{"id":1,"key":"secret-57"}`},
		"it is the key that init was given": {reply: `{"id":N,"key":"secret-N"}`, given: "Bearer secret-57", onlyOne: true},
		"the second replaces the first":     {reply: `{"id":N,"key":"secret-N"}`, replaced: true, want: "data.id", revoked: "58 "},
		"only one key may be issued":        {reply: `{"account":{"id":2},"key":{"id":N,"token":"secret-N"}}`, onlyOne: true, want: "data.key.id", revoked: "57 "},
		"and the id is that of its user":    {reply: `{"id":1,"token":"secret-N"}`, onlyOne: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := &survey{Request: Request{Dir: t.TempDir(), Env: map[string]string{"PATH": os.Getenv("PATH")}, Headers: map[string]string{"Authorization": c.given}, OwnerID: "1", Revoke: "printf '%s ' {id} >> revoked"}}
			if s.Issue = "echo '" + strings.ReplaceAll(c.reply, "N", "58") + "'"; c.onlyOne {
				s.Issue = "exit 1"
			}
			if c.replaced {
				s.Revoke = "test {id} = 58 && " + s.Revoke
			}
			leaves := leavesOf("data", expr.JSONOrText(strings.ReplaceAll(c.reply, "N", "57")))
			key := leaves[slices.IndexFunc(leaves, func(l leaf) bool { return l.value == "secret-57" })]
			var id leaf
			second, err := s.issueSecond(t.Context(), key)
			if err == nil {
				id = s.findID(leaves, key, c.logged, second)
				err = s.revokeIssued(t.Context(), leaves, key, id, second, func() bool { return c.replaced })
			}
			revoked, _ := os.ReadFile(filepath.Join(s.Dir, "revoked"))
			if id.expression != c.want || string(revoked) != c.revoked || (err != nil) != (c.want == "") {
				t.Errorf("took %q, revoked %q: %v", id.expression, revoked, err)
			}
		})
	}
}

func TestAKeysIDIsFoundInTheRecordsUnderAnyName(t *testing.T) {
	first := record{"wer": "1", "zugang": "17", "team": "5", "mit": "key:30"}
	for id, want := range map[string]string{"18": "record.zugang", "5": "", "19": "", "31": "record.mit.replace('key:', '')", "1": ""} {
		s := &survey{layout: &layout{columns: map[history.Field]string{}}}
		m := &mapper{survey: s, finding: &finding{trail: &trail{}}, good: []call{{record: first}}, paths: []string{"mit", "team", "wer", "zugang"}}
		if m.findKeyIDByValue([]record{{"wer": "1", "zugang": "18", "team": "5", "mit": "key:31"}}, id); s.columns[history.FieldKeyID] != want {
			t.Errorf("for the id %s, key_id is %q", id, s.columns[history.FieldKeyID])
		}
	}
}
