package setup

import (
	"fmt"
	"strings"
	"testing"
)

func TestARevokingCommandIsNeverAimedAtAnotherKey(t *testing.T) {
	for command, want := range map[string]string{
		"curl -X DELETE http://app.example.test/keys/{id}":    `url: "http://app.example.test/keys/${identity.key_id}"`,
		"curl -X DELETE http://app.example.test/keys/17":      `url: "http://app.example.test/keys/${identity.key_id}"`,
		"curl -X POST http://app.example.test/keys/17/revoke": "write {id}",
		"./keys revoke":             `exec: [./keys, revoke, "${identity.key_id}"]`,
		"./keys revoke 17":          "write {id}",
		"./keys revoke {key} | cat": `"./keys revoke $2 | cat", sh, "", "${identity.key}"]`,
		"./keys revoke 17 | cat":    "write {id}",
	} {
		s := &survey{needed: map[string]string{}}
		if got, err := s.action(command, "REVOKE", true); !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("%s gives %s, %v", command, got, err)
		}
	}
}
