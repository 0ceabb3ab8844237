package testkit

import (
	"os"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Meter starts counting this process's CPU time, on all its threads, and
// returns a function that gives the time used since.
func Meter() func() time.Duration {
	used := func() time.Duration {
		times, err := (&process.Process{Pid: int32(os.Getpid())}).Times()
		if err != nil {
			panic(err)
		}
		return time.Duration((times.User + times.System) * float64(time.Second))
	}
	start := used()
	return func() time.Duration { return used() - start }
}
