package gitscan

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestScan(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my 仓库")
	git := func(args ...string) string {
		cmd := exec.Command(testkit.Program(t, "git"), append([]string{"-C", dir, "-c", "user.name=t", "-c", "user.email=t@example.test", "-c", "commit.gpgsign=false"}, args...)...)
		out, err := cmd.Output()
		testkit.Must(t, err)
		return strings.TrimSpace(string(out))
	}
	commit := func(name, content, message string) string {
		testkit.Write(t, dir, name, content)
		git("add", name)
		git("commit", "-m", message)
		return git("rev-parse", "--short=12", "HEAD")
	}
	var keys secret.Set
	keys.AddKey("held-by-the-run", 1)
	scan := func(dir string) (Report, error) {
		return Scan(t.Context(), dir, Needles{&keys, []*regexp.Regexp{regexp.MustCompile(`sc_\w{8}`)}, []*regexp.Regexp{regexp.MustCompile(`sc_example\d|sc_1+`)}})
	}
	testkit.Write(t, dir, ".env", "sc_ignored1")
	if _, err := scan(dir); err == nil || !strings.Contains(err.Error(), "not a git repository") {
		t.Errorf("outside a repository: %v", err)
	}
	git("init", "-b", "main")
	commit(".gitignore", ".env\nsc_example1\n", "Start")
	if report, err := scan(dir); err != nil || report.Hits != nil || report.Scanned == 0 {
		t.Fatalf("a clean repository: %+v, %v", report, err)
	}

	if _, err := scan(filepath.Dir(testkit.Write(t, dir, "unpacked/.env", "sc_ignored1"))); err == nil {
		t.Error("a folder that the repository does not track passed for it")
	}

	git("switch", "-c", "side")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("key=sc_12345678")
	added := commit("a b/配置.txt", wide, "Add")
	told := commit("a b/配置.txt", "", "Remove held-by-the-run")
	git("switch", "main")
	testkit.Write(t, dir, "big.bin", strings.Repeat("\x00", chunkSize-5)+"held-by-the-run")
	report, err := scan(dir)
	testkit.Must(t, err)
	for _, want := range []string{"{The file big.bin 1", "{The commit " + told + " 1", "{The file a b/配置.txt in commit " + added + " 0"} {
		if !strings.Contains(fmt.Sprint(report.Hits), want) || len(report.Hits) != 3 {
			t.Errorf("want %q among %v", want, report.Hits)
		}
	}

	shallow := t.TempDir()
	git("clone", "--depth=1", "--branch=side", "file://"+dir, shallow)
	if clone, err := scan(shallow); err != nil || !clone.Shallow || report.Shallow {
		t.Errorf("a shallow clone: %+v, %v", clone, err)
	}
}

func TestHitsBeyondTheLimitAreCounted(t *testing.T) {
	s := &scanner{Needles: Needles{Keys: &secret.Set{}, Patterns: []*regexp.Regexp{regexp.MustCompile("sc_1")}}, buffer: make([]byte, chunkSize)}
	for range mostHits + 2 {
		testkit.Must(t, s.search(strings.NewReader("sc_1"), func() message.Text { return message.Of("here") }))
	}
	if len(s.Hits) != mostHits || s.Omitted != 2 {
		t.Errorf("%d are listed, and %d omitted", len(s.Hits), s.Omitted)
	}
}
