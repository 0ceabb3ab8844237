package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets the heap grow by half between collections, and by at least
// 16 MiB. Go's default of doubling has a short run spend a quarter of its CPU on
// collecting, and a large load hold twice its history.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const headroom, smallestHeap = 16 << 20, 4 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(50, int(100*headroom/max(live[0].Value.Uint64(), smallestHeap))))
	runtime.AddCleanup(new([64]byte), func(struct{}) { paceCollector() }, struct{}{}) // after the next collection
}
