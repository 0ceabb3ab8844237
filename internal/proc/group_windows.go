package proc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Isolate gives a command its own process group. Ctrl-C then reaches only the
// verifier, which still needs its services in order to revoke keys.
func Isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// KillGroup ends an isolated process and its descendants. It is no error if they have gone.
func KillGroup(p *os.Process) {
	// Once the process has been waited for, its id may be someone else's.
	_ = p.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
	})
	_ = p.Kill()
}

func terminateGroup(p *os.Process) { KillGroup(p) }

// EndTagged has no way to find processes here.
func EndTagged(string) {}
