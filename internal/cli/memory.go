package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// putOffCollecting lets the heap grow sixfold before the first collection. A
// short run would otherwise spend a quarter of its CPU on a heap of a few MiB.
func putOffCollecting() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(600)
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}
