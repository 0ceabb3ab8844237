package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// paceCollector lets the heap grow by half, plus 6 MiB, between collections.
// Go's default of doubling has a short run spend a quarter of its CPU on
// collecting, and a large load hold twice its history.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(50 + int(100*(6<<20)/max(live[0].Value.Uint64(), 2<<20)))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{}) // after the next collection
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
