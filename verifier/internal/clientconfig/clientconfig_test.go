package clientconfig

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestRead(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{".vscode/mcp.json", "\ufeff" + `{ // VS Code
			"servers": {"s": {"type": "stdio", "command": "${workspaceFolder}/run me", "args": ["a b", "${env:A}",], "envFile": ".env",
			"env": {"PORT": 80, "KEY": "${input:key}"}},},} // end`, "{[DIR/run me a b 1] DIR map[FROM_FILE:yes PORT:80]  map[] [A]}"},
		{".mcp.json", `{"mcpServers": {"s": {"type": "http", "url": "${BASE:-http://localhost}/mcp", "headers": {"X": "${A} $A"}}}}`, "{[]  map[] http://localhost/mcp map[X:1 $A] [BASE A]}"},
		{"claude_desktop_config.json", `{"mcpServers": {"s": {"command": "x", "args": ["${A}"]}}}`, "{[x ${A}] DIR map[]  map[] []}"},
		{"c.json", `{"mcpServers": {"s": {"command": "${UNSET}"}}}`, "UNSET is not set"},
		{"c.json", `{"servers": {"s": {"command": "x", "env": {"OTHER": "${input:key}"}}}}`, "prompted for by the editor"},
		{"c.json", `{"mcpServers": {"ss": {}}}`, `no entry "s" under mcpServers or servers; did you mean "ss"?`},
		{"c.json", `{"mcpServers": {"s": {"type": "sse", "url": "u"}}}`, "not supported"},
		{"c.json", `{"mcpServers": {"s": {"env": {"K": sk-secret}}}}`, "is not a JSON configuration (line 1, column 36)"},
	} {
		dir := t.TempDir()
		testkit.Write(t, dir, c.file, c.text)
		testkit.Write(t, dir, ".env", "FROM_FILE=yes\r\nKEY=overridden\r\n")
		entry, err := Read(Query{File: c.file, Dir: dir, Name: "s", Env: map[string]string{"A": "1"}, Overridden: []string{"KEY"}})
		if got := strings.ReplaceAll(fmt.Sprint(entry, err), dir, "DIR"); !strings.Contains(got, c.want) || strings.Contains(got, "sk-secret") {
			t.Errorf("%s: got %s, want %s", c.file, got, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"servers": {"s": {"command": "${A:-b}", "args": ["${env:A}"], "env": {"N": 1, "M": null}}}} // end`)
	f.Add(`{"mcpServers": {"s": {"url": "${A}", "headers": {"X": true},},}}`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "envfile") {
			t.Skip("it would read a file outside the test's folder")
		}
		entry, err := Read(Query{File: testkit.Write(t, dir, "c.json", text), Name: "s", Env: map[string]string{"A": "1"}})
		if err == nil && entry.Command != nil && entry.URL != "" {
			t.Errorf("both a command and a URL: %+v", entry)
		}
	})
}
