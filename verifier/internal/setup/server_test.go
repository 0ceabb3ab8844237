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
