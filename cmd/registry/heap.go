package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Any heap may grow by leastRoom between collections. A new registry keeps a
	// few megabytes, and would otherwise collect after every hundred calls.
	leastRoom = 32 << 20
	// Go scales its smallest heap, which has this size, with GOGC too.
	smallestHeap = 4 << 20
	// A heap up to this size may double between collections, as Go's default is.
	smallHeap = 128 << 20
	// leastGrowth, in percent, keeps the collector's share of the CPU small.
	leastGrowth = 15
)

// heapGrowth is the GOGC that suits a heap with so many live bytes.
func heapGrowth(live uint64) int {
	room := min(max(live, leastRoom), smallHeap)
	return max(leastGrowth, int(100*room/max(live, smallestHeap)))
}

// paceCollector collects a small heap later and a large one sooner. A large one
// is mostly cards and vectors, which stay, so letting it double would only double
// the memory needed. It runs again after each collection, until ctx ends.
func paceCollector(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(heapGrowth(live[0].Value.Uint64() + live[1].Value.Uint64()))
	runtime.AddCleanup(&live[0], paceCollector, ctx)
}
