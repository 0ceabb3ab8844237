// Package headroom keeps the garbage collector from running while the heap is small.
//
// Go collects at 4 MiB, and whenever the heap has doubled. In a run of a second that is a sixth of the CPU time.
// This is a package of its own so that it is initialized before the libraries, which allocate as they start.
package headroom

// ballast counts as live heap. It is never written to, so it takes no memory itself.
var ballast = make([]byte, 12<<20) //nolint:unused // only the collector looks at it

// Release gives the room up, for work in which memory counts for more.
func Release() { ballast = nil }
