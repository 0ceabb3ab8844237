//go:build unix && !linux

package proc

import "syscall"

// dieWithParent does nothing: only Linux can signal a child when its parent dies.
func dieWithParent(*syscall.SysProcAttr) {}

// EndTagged has no way to find processes here.
func EndTagged(string) {}
