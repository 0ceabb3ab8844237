package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/mcpverify/mcpverify/verifier/history"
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

// oneThreadUntilLoad has a run use one thread until a load reports progress.
// While calls go one at a time, a second thread only spins, at a fifth of the CPU.
func oneThreadUntilLoad(show func(history.Progress)) func(history.Progress) {
	if os.Getenv("GOMAXPROCS") != "" {
		return show
	}
	runtime.GOMAXPROCS(1)
	widen := sync.OnceFunc(runtime.SetDefaultGOMAXPROCS)
	return func(p history.Progress) {
		if p.Total > 0 {
			widen()
		}
		show(p)
	}
}
