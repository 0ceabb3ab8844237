package cli

import (
	"os"
	"runtime"
	"sync"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/headroom"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// tunedUntilLoad has a run use one thread until a load or an explore step reports progress.
// While calls go one at a time, a second thread only spins: docs/benchmarks.md has what that costs.
// Such a step may need much memory, so it also ends the garbage collector's headroom.
func tunedUntilLoad(show func(history.Progress)) func(history.Progress) {
	oneThread := os.Getenv("GOMAXPROCS") == ""
	if oneThread {
		runtime.GOMAXPROCS(1)
	}
	widen := sync.OnceFunc(func() {
		headroom.Release()
		if oneThread {
			runtime.SetDefaultGOMAXPROCS()
		}
	})
	return func(p history.Progress) {
		if p.Total > 0 {
			widen()
		}
		show(p)
	}
}
