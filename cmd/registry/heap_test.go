package main

import "testing"

func TestOnlyALargeHeapIsCollectedSooner(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, smallHeap: 100, 2 * smallHeap: 50, 100 * smallHeap: leastGrowth} {
		if got := heapGrowth(live); got != want {
			t.Errorf("a heap of %d bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}
