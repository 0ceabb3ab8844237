package cli

import (
	"os"
	"runtime/debug"
)

// ballast counts as live heap but is never touched, so it takes no memory.
var ballast []byte

// paceCollector lets the heap grow by half, plus 12 MiB, between collections.
// Go's default of doubling has a short run spend a quarter of its CPU on
// collecting, and a large load hold twice its history.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 24<<20)
		debug.SetGCPercent(50)
	}
}
