//go:build unix

package folder

import (
	"errors"
	"os"
	"syscall"
)

// lock reports false only if somebody else holds the lock: some file systems have none.
func lock(f *os.File) bool {
	return !errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
