package setup

import "testing"

func TestAValueIsTakenFromAVariableThatIsMeantForIt(t *testing.T) {
	env := map[string]string{"SHLVL": "1", "DEBUG": "2", "HOSTNAME": "staging", "USER": "deployer", "GITHUB_TOKEN": "ghp_0123456789", "TENANT": "tenant-7"}
	for value, want := range map[string]string{"1": "OWN", "2": "OWN", "staging": "OWN", "deployer": "OWN", "ghp_0123456789": "GITHUB_TOKEN", "tenant-7": "TENANT"} {
		s := &survey{Request: Request{Env: env}, needed: map[string]string{}}
		if got := s.variable(value, "OWN"); got != "${env."+want+"}" {
			t.Errorf("%s is written as %s", value, got)
		}
	}
}

func TestTheCredentialsOfTheKeyLinesAreNotForTheServer(t *testing.T) {
	s := &survey{Request: Request{
		Env:   map[string]string{"ROOT": "root:pw", "ADMIN_AUTH": "a:b", "SIGNED": "abc", "AUTH_URL": "https://example.test", "HOST": "example.test", "OTHER_AUTH": "x"},
		Issue: `curl -u "$ROOT" -d "${ADMIN_AUTH}" $AUTH_URL`, Revoke: `curl -H "Authorization: Bearer $SIGNED" https://$HOST/keys/{id}`,
	}}
	for name, want := range map[string]bool{"ROOT": true, "ADMIN_AUTH": true, "SIGNED": true, "AUTH_URL": false, "HOST": false, "OTHER_AUTH": false} {
		if s.isOnlyForUs(name) != want {
			t.Errorf("%s should be only for init: %t", name, want)
		}
	}
}
