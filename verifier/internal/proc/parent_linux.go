package proc

import "syscall"

// dieWithParent covers the one case that clean-up cannot: the verifier being killed.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
