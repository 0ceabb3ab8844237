//go:build unix

package proc

import (
	"os"
	"os/exec"
	"syscall"
)

// Isolate gives a command its own process group. Ctrl-C then reaches only the
// verifier, which still needs its services in order to revoke keys.
func Isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
}

// KillGroup ends an isolated process and its descendants. It is no error if they have gone.
func KillGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

func terminateGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGTERM) }
