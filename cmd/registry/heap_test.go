package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"a2aregistry/internal/testkit"
)

func TestASmallHeapIsCollectedLaterAndALargeOneSooner(t *testing.T) {
	for live, want := range map[uint64]int{
		0: 800, leastRoom / 2: 200, leastRoom: 100, smallHeap: 100, 2 * smallHeap: 50, 100 * smallHeap: leastGrowth,
	} {
		if got := heapGrowth(live); got != want {
			t.Errorf("a heap of %d bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Cleanup(func() { debug.SetGCPercent(100) })
	paceCollector(t.Context())
	large := make([]byte, 2*smallHeap)
	testkit.Eventually(t, "a large heap was collected sooner", func() bool {
		runtime.GC()
		growth := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(growth)
		return growth[0].Value.Uint64() <= 50
	})
	runtime.KeepAlive(large)
}
