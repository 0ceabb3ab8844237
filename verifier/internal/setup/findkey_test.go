package setup

import (
	"testing"

	"github.com/mcpverify/mcpverify/internal/proc"
)

func TestOfAPairTheSecretIsTriedFirst(t *testing.T) {
	s := &survey{variables: []string{"ADMIN_TOKEN", "STORE_ACCESS_KEY_ID", "STORE_SECRET_ACCESS_KEY"}}
	s.Env = map[string]string{"ADMIN_TOKEN": "admin-0123456789", "STORE_ACCESS_KEY_ID": "id-0123456789", "STORE_SECRET_ACCESS_KEY": "secret-0123456789"}
	s.reached.Command = &proc.Command{Env: s.Env}
	if suspects := s.suspects(t.Context()); len(suspects) != 3 || suspects[0].name != "STORE_SECRET_ACCESS_KEY" || suspects[2].name != "ADMIN_TOKEN" {
		t.Errorf("%+v", suspects)
	}
}
