package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// A heap up to this size may double between collections, as Go's default is.
	smallHeap = 128 << 20
	// leastGrowth, in percent, keeps the collector's share of the CPU small.
	leastGrowth  = 40
	heapInterval = time.Second
)

// heapGrowth is the GOGC that suits a heap with so many live bytes.
func heapGrowth(live uint64) int { return max(leastGrowth, int(100*smallHeap/max(live, smallHeap))) }

// paceCollector collects a large heap sooner. Such a heap is mostly cards and
// vectors, which stay, so letting it double would only double the memory needed.
func paceCollector(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(heapInterval)
	defer ticker.Stop()
	for current := 100; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(live)
		if growth := heapGrowth(live[0].Value.Uint64()); growth != current {
			current = growth
			debug.SetGCPercent(growth)
		}
	}
}
