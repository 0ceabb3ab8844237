package cli

import (
	"os"
	"runtime/debug"
)

// paceCollector lets the heap grow by half, plus 12 MiB, between collections.
// Go's default of doubling has a short run spend a quarter of its CPU on
// collecting, and a large load hold twice its history. The ballast, which the
// caller keeps alive, counts as heap but is never touched, so it takes no memory.
func paceCollector() (ballast []byte) {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	debug.SetGCPercent(50)
	return make([]byte, 24<<20)
}
