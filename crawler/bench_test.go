//go:build linux

package crawler

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"a2aregistry/store"
)

// BenchmarkCatalog crawls one domain that lists 10,000 signed cards.
func BenchmarkCatalog(b *testing.B) {
	const n = 10_000
	s := newSite(b)
	s.publish(n)
	var first, again cost
	for b.Loop() {
		r := newRig(b)
		first.add(func() { r.begin(s.URL, false); r.settle() })
		r.crawlUnchanged(&again, n)
	}
	b.ReportMetric(first.cpu.Seconds()/float64(b.N), "first-cpu-s")
	b.ReportMetric(again.cpu.Seconds()/float64(b.N), "again-cpu-s")
}

func (r *rig) settle() {
	for !r.idle() {
		time.Sleep(50 * time.Millisecond)
	}
}

// crawlUnchanged times the next scheduled pass, which must give the index
// nothing to do: the index takes in an agent only when its edition changes.
func (r *rig) crawlUnchanged(c *cost, agents int) {
	defer r.stop()
	editions := func() (all []string) {
		for _, domain := range must(r.Domains(r.t.Context(), store.DomainFilter{Limit: agents})) {
			for _, agent := range r.config.Catalog.InDomain(domain.ID) {
				all = append(all, agent.Edition)
			}
		}
		return all
	}
	before := editions()
	r.config.Guard.Close()
	c.add(func() { r.pass(defaultInterval * 5 / 4); r.settle() })
	if active, _ := r.config.Catalog.Totals(); active != agents || !slices.Equal(editions(), before) {
		r.t.Errorf("%d of %d agents are active, or the second pass changed one", active, agents)
	}
}

type cost struct{ cpu time.Duration }

func (c *cost) add(work func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for this process.
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	used := cpu()
	work()
	c.cpu += cpu() - used
}
