package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// dieWithParent covers the one case that clean-up cannot: the verifier being killed.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// EndTagged ends the processes that descend from commands with the tag.
func EndTagged(tag string) {
	entries, _ := os.ReadDir("/proc") // without it, the process groups have had to do
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		// The handle is taken first, so that an id which is used again meanwhile is not hit.
		process, _ := os.FindProcess(pid) // it always succeeds on Unix
		if environment, _ := os.ReadFile("/proc/" + entry.Name() + "/environ"); slices.Contains(strings.Split(string(environment), "\x00"), tagVariable+"="+tag) {
			_ = process.Kill() // it may have ended by itself
		}
		_ = process.Release()
	}
}
