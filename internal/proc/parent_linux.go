package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// dieWithParent covers the one case that clean-up cannot: the verifier being killed.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// EndTagged ends the processes that descend from commands with the tag. One of them may start
// another while we go through the list, so we go through it again until it has none that is new.
func EndTagged(tag string) {
	killed := map[int]bool{}
	for before := -1; len(killed) > before; {
		if before = len(killed); before > 0 {
			time.Sleep(20 * time.Millisecond) // a program that is only just starting shows no variables yet
		}
		entries, _ := os.ReadDir("/proc") // without it, the process groups have had to do
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() && killIfTagged(pid, tag) {
				killed[pid] = true
			}
		}
	}
}

func killIfTagged(pid int, tag string) (tagged bool) {
	// The handle is taken first, so that an id which is used again meanwhile is not hit.
	process, _ := os.FindProcess(pid) // it always succeeds on Unix
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	if tagged = slices.Contains(strings.Split(string(environment), "\x00"), tagVariable+"="+tag); tagged {
		_ = process.Kill() // it may have ended by itself
	}
	_ = process.Release()
	return tagged
}
