package clientconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestRead(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{".vscode/mcp.json", "\ufeff" + `{ // VS Code
			"servers": {"s": {"type": "stdio", "command": "${workspaceFolder}/run me", "args": ["a b", "${env:A}",], "envFile": ".env",
			"env": {"PORT": 80, "KEY": "${input:key}"}},},} // end`, "{[DIR/run me a b 1] DIR map[FROM_FILE:yes PORT:80]  false map[] [A]}"},
		{".mcp.json", `{"mcpServers": {"s": {"type": "http", "url": "${BASE:-http://localhost}/mcp", "headers": {"X": "${A} $A"}}}}`, "{[]  map[] http://localhost/mcp false map[X:1 $A] [BASE A]}"},
		{"claude_desktop_config.json", `{"mcpServers": {"s": {"command": "x", "args": ["${A}"]}}}`, "{[x ${A}] / map[]  false map[] []}"},
		{"c.json", `{"mcpServers": {"s": {"command": "${UNSET}"}}}`, "UNSET is not set"},
		{"c.json", `{"servers": {"s": {"command": "x", "env": {"OTHER": "${input:key}"}}}}`, "prompted for by the editor"},
		{"c.json", `{"mcpServers": {"ss": {}}}`, `no entry "s" under mcpServers or servers; did you mean "ss"?`},
		{"c.json", `{"mcpServers": {"s": {"type": "sse", "url": "u"}}}`, "u true"},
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

func TestTheProgramAndFolderAreTheClients(t *testing.T) {
	dir := t.TempDir()
	program := testkit.Write(t, dir, "bin/sh", "")
	testkit.Must(t, os.Chmod(program, 0o700))
	read := func(file, text, project string) (Entry, error) {
		return Read(Query{File: testkit.Write(t, dir, file, text), Dir: filepath.Join(dir, "app", "suites"), Name: "s", Project: project})
	}
	e, err := read("claude_desktop_config.json", fmt.Sprintf(`{"mcpServers": {"s": {"command": "sh", "cwd": "x", "env": {"PATH": %q}}}}`, filepath.Dir(program)), "")
	if err != nil || e.Command[0] != program || e.Dir != filepath.Dir(e.Dir) {
		t.Errorf("%+v, %v", e, err)
	}
	if _, err := read("mcp.json", `{"mcpServers": {"s": {"command": "sh", "env": {"PATH": "/nowhere"}}}}`, ""); err == nil {
		t.Error("another sh would have been tested")
	}
	projects := fmt.Sprintf(`{"mcpServers": {"s": {"command": "user"}}, "projects": {%q: {"mcpServers": {"s": {"command": "ours"}}}, "/other": {"mcpServers": {"s": {"command": "theirs"}}}}}`, filepath.Join(dir, "app"))
	for project, want := range map[string]string{"": "ours", "/other": "theirs", "/third": "user"} {
		if e, err := read(".claude.json", projects, project); err != nil || e.Command[0] != want || want == "ours" && e.Dir != filepath.Join(dir, "app") {
			t.Errorf("%q: %+v, %v", project, e, err)
		}
	}
}
