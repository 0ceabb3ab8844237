package proc

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// living counts the processes that have the tag.
func living(tag string) (n int) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if environment, _ := os.ReadFile(file); strings.Contains(string(environment), tagVariable+"="+tag) {
			n++
		}
	}
	return n
}

// startTagged runs a script. Whatever it has started is ended with the test.
func startTagged(t *testing.T, tag, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Env = append(os.Environ(), tagVariable+"="+tag)
	Isolate(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		KillGroup(cmd.Process)
		_ = cmd.Wait()
	})
}

func TestEndTaggedEndsWhatIsStartedMeanwhile(t *testing.T) {
	tag, other := rand.Text(), rand.Text()
	startTagged(t, other, "exec sleep 30")
	// Each starts the next, so the newest is always starting one.
	startTagged(t, tag, `next() { [ $1 -gt 0 ] && next $(($1 - 1)) & exec sleep 30; }; next 80`)
	for living(tag) < 2 {
		time.Sleep(time.Millisecond)
	}
	EndTagged(tag)
	for range 300 {
		if living(tag) > 0 {
			time.Sleep(10 * time.Millisecond)
		}
	}
	if left, others := living(tag), living(other); left != 0 || others != 1 {
		t.Errorf("%d of the run's processes are left, and %d of another run's", left, others)
	}
}
