package catalog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"a2aregistry/index"
)

const benchmarkDomains = 1000

// words draws text from a vocabulary in which a few words are common.
func words(random *rand.Rand, n int) string {
	text := make([]string, n)
	for i := range text {
		text[i] = fmt.Sprintf("word%dx", random.IntN(1+random.IntN(5000)))
	}
	return strings.Join(text, " ")
}

// crowd is n signed agents of one skill each, which is the most agents per skill.
func crowd(n int) []Finding {
	random := rand.New(rand.NewPCG(1, 2))
	signed := publish("example.com", "A", "a:a").crawl()
	findings := make([]Finding, n)
	for i := range findings {
		p := &publisher{domain: fmt.Sprintf("partner%d.example.com", i%benchmarkDomains), path: fmt.Sprintf("/cards/%d.json", i)}
		p.card = map[string]any{"name": words(random, 2), "description": words(random, 12), "version": "1.0.0", "defaultInputModes": []string{"text/plain"}}
		findings[i] = p.at("https://" + p.domain + "/rpc").offer("main:" + words(random, 20)).crawl()
		// The catalog takes the crawler's verdict, so signing each card would only slow the set-up.
		findings[i].Result, findings[i].Keys = signed.Result, signed.Keys
	}
	return findings
}

// thousandRules lets the group staff see everything, so that both policies do
// the same work: 900 rules name a domain, and 100 bear on every agent.
func thousandRules() string {
	text := "mode: allow-list\nrules:\n  - {effect: allow, domains: '*.example.com', groups: staff}\n"
	for i := range 900 {
		text += fmt.Sprintf("  - {effect: allow, domains: partner%d.example.com, groups: [staff, team%d]}\n", i, i%30)
	}
	for i := range 99 {
		text += fmt.Sprintf("  - {effect: deny, verdicts: verified, callers: intern%d}\n", i)
	}
	return text
}

// BenchmarkRules reports the cost under 1,000 rules as a ratio to that under
// none. The policies take turns on one index, and the best pass of each counts.
func BenchmarkRules(b *testing.B) {
	h, findings, ann := start(b, Config{}), crowd(10_000), caller("ann", "staff")
	h.observe(findings...)
	random := rand.New(rand.NewPCG(3, 4))
	var ids, texts []string
	for range 1000 {
		ids = append(ids, AgentID(findings[random.IntN(len(findings))].CardURL))
	}
	for range 10 {
		texts = append(texts, words(random, 20))
	}
	compare := func(name string, inputs []string, operation func(string)) {
		b.Run(name, func(b *testing.B) {
			policies, best := []string{"mode: open", thousandRules()}, []time.Duration{time.Hour, time.Hour}
			for b.Loop() {
				for i, text := range policies {
					h.apply(text)
					runtime.GC()
					for range 20 {
						began := time.Now()
						for _, input := range inputs {
							operation(input)
						}
						best[i] = min(best[i], time.Since(began))
					}
				}
			}
			b.ReportMetric(float64(best[1])/float64(len(inputs)), "ns/op")
			b.ReportMetric(float64(best[1])/float64(best[0]), "x-no-rules")
		})
	}
	compare("lookup", ids, func(id string) { must(h.Agent(ann, id)) })
	compare("page", ids[:100], func(id string) { h.List(ann, ListQuery{After: id}) })
	compare("search", texts, func(text string) { must(h.Search(b.Context(), ann, index.Query{Text: text})) })
}

// BenchmarkRestart compares a start with 100,000 agents to storing and indexing
// them, and to a start that must build the index.
func BenchmarkRestart(b *testing.B) {
	h, findings := start(b, Config{}), crowd(100_000)
	timed := func(work func()) float64 {
		runtime.GC()
		began := time.Now()
		work()
		return time.Since(began).Seconds()
	}
	observe := func() {
		for batch := range slices.Chunk(findings, 10_000) {
			h.observe(batch...)
		}
	}
	storing, unchanged := timed(observe), timed(observe)
	findings = nil
	h.stop()
	h.check(os.RemoveAll(filepath.Join(h.database.Dir, index.DirName)))
	rebuilding, restarting := timed(h.open), 0.0
	for b.Loop() {
		h.stop()
		h.Catalog, h.config.Index = nil, nil
		restarting += timed(h.open)
	}
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	restarting /= float64(b.N)
	b.ReportMetric(restarting*1e9, "ns/op")
	b.ReportMetric(restarting/rebuilding, "x-rebuild")
	b.ReportMetric(storing, "s-store")
	b.ReportMetric(unchanged, "s-unchanged")
	b.ReportMetric(float64(heap.HeapAlloc)/(1<<20), "heap-MiB")
}
