package setup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
)

func TestGuessLayout(t *testing.T) {
	for columns, want := range map[string]string{
		"seq happened who_kind who_id who_mail verb token_ref trace extra": "trail map[action:verb actor_type:who_kind email:who_mail id:seq key_id:token_ref metadata:extra time:happened user_id:who_id]",
		"id action user timestamp user_agent":                              "trail a LEFT JOIN users u ON u.id = a.`user` map[action:a.action email:u.email id:a.id time:a.timestamp user_id:a.`user`]",
	} {
		l, err := guessLayout(map[string][]string{"trail": strings.Fields(columns), "users": {"id", "email", "created_at"}}, "", sqldsn.MySQL)
		if err != nil || fmt.Sprint(l.from, " ", l.columns) != want || l.marker == "" {
			t.Errorf("%s: got %+v, %v", columns, l, err)
		}
	}
	if _, err := guessLayout(map[string][]string{"users": {"id", "email"}}, "", sqldsn.MySQL); err == nil {
		t.Error("a table of users was taken for an audit table")
	}
}
