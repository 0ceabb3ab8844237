package cli

import (
	"os"
	"runtime"
	"sync"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/headroom"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// oneThreadUntilLoad has a run use one thread until a load or an explore step reports progress.
// While calls go one at a time, a second thread only spins: docs/benchmarks.md has what that costs.
// Such a step may need much memory, so it also ends the garbage collector's headroom.
func oneThreadUntilLoad(show func(history.Progress)) func(history.Progress) {
	if os.Getenv("GOMAXPROCS") != "" {
		return show
	}
	runtime.GOMAXPROCS(1)
	widen := sync.OnceFunc(func() {
		runtime.SetDefaultGOMAXPROCS()
		headroom.Release()
	})
	return func(p history.Progress) {
		if p.Total > 0 {
			widen()
		}
		show(p)
	}
}
