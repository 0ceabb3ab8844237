package setup

import (
	"strings"
	"testing"
)

func TestACommandIsWrittenWithoutItsSecrets(t *testing.T) {
	for line, want := range map[string]string{
		"npx|-y|@scope/my-server@1.2|--port|8080|--mode=read-only": `[npx, "-y", "@scope/my-server@1.2", "--port", "8080", "--mode=read-only"]`,
		"remote|--header|Authorization: Bearer opensesame":         `[remote, "--header", "Authorization: Bearer ${identity.key}"]`,
		"remote|--header=X-Api-Key:opensesame":                     `[remote, "--header=X-Api-Key:${identity.key}"]`,
		"env|PAT=opensesame|DEBUG=1|WHAT=opensesame2|server":       `[env, "PAT=${identity.key}", "DEBUG=1", "WHAT=${env.MCP_SECRET_3}", server]`,
		"remote|https://h.example.test/mcp/s/opensesame":           `[remote, "${env.MCP_URL}"]`,
		"server|-k|sk_live_abc|Zm9v0123456789":                     `[server, "-k", "${env.MCP_SECRET_2}", "${env.MCP_SECRET_3}"]`,
	} {
		s := &survey{Request: Request{Here: t.TempDir()}, needed: map[string]string{}}
		if got := s.command(strings.Split(line, "|"), "MCP", true); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
