package archive

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func idOf(day int) string { return fmt.Sprintf("202601%02d-020000.000", day) }

// filled opens an archive with a run for each letter: p passed, f failed, s failed and was signed, and k was killed.
func filled(t *testing.T, letters string, keep int) (*Archive, *Suite) {
	t.Helper()
	data := t.TempDir()
	for i, letter := range letters {
		dir, result := filepath.Join(data, "nightly", idOf(i+1)), history.Result{Verdict: history.Fail}
		if letter == 'p' || letter == 'k' {
			result.Verdict = history.Pass
		}
		text, err := json.Marshal(result)
		testkit.Must(t, err)
		if testkit.Write(t, dir, "result.json", string(text)); letter != 'k' {
			testkit.Write(t, dir, "statement.json", "{}")
		}
		if letter == 's' {
			testkit.Write(t, dir, "approver.sig", "")
		}
	}
	a, err := Open(Config{Suites: []string{suiteNamed(t, "nightly")}, Dir: data, Keep: keep, Log: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	return a, a.Find("nightly")
}

func suiteNamed(t *testing.T, name string) string {
	return testkit.Write(t, t.TempDir(), "suite.yaml", "version: 1\nname: "+name+"\nscenarios: [{name: s, steps: [exec: [x]]}]")
}

func TestPruningKeepsWhatPeopleWillLookFor(t *testing.T) {
	for letters, want := range map[string]string{"pppp": "..pp", "ppffff": ".pf.ff", "sppp": "s.pp", "ffff": "f.ff"} {
		a, s := filled(t, letters, 2)
		runs, _ := s.Runs()
		a.prune(s, runs)
		left := []byte(letters)
		for i := range left {
			if _, err := os.Stat(filepath.Join(s.dir, idOf(i+1))); err != nil {
				left[i] = '.'
			}
		}
		if string(left) != want {
			t.Errorf("of %s, %s are left", letters, left)
		}
	}
}

func TestARunWithoutItsStatementIsNoPass(t *testing.T) {
	_, s := filled(t, "pk", 0)
	runs, _ := s.Runs()
	if last := runs[1]; !last.Interrupted || last.Verdict != history.Inconclusive || LastPass(runs).ID != idOf(1) || FailingSince(runs).ID != idOf(2) {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestOnlyARunsOwnFolderIsServed(t *testing.T) {
	_, s := filled(t, "p", 0)
	for id, served := range map[string]bool{idOf(1): true, idOf(2): false, "..": false, "": false} {
		if _, err := s.Files(id); (err == nil) != served {
			t.Errorf("%q: %v", id, err)
		}
	}
}

func TestWhatAnArchiveRefusesToOpen(t *testing.T) {
	later := filepath.Dir(testkit.Write(t, t.TempDir(), formatFile, "mcpverify data 9\n"))
	for phrase, config := range map[string]Config{
		"two suites are named": {Suites: []string{suiteNamed(t, "a b"), suiteNamed(t, "A/B")}, Dir: t.TempDir()},
		"has the format":       {Dir: later},
	} {
		if _, err := Open(config); !strings.Contains(fmt.Sprint(err), phrase) {
			t.Errorf("want %q, got %v", phrase, err)
		}
	}
}
