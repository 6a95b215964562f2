package index

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"a2aregistry/card"
	"a2aregistry/internal/embed"
)

// prose makes up text whose words are as unevenly common as a language's.
type prose struct {
	random *rand.Rand
	ranks  *rand.Zipf
}

func newProse(seed uint64) prose {
	random := rand.New(rand.NewPCG(seed, 0))
	return prose{random, rand.NewZipf(random, 1.1, 20, 50_000)}
}

func (p prose) words(count int) string {
	const consonants, vowels = "bdfgklmnprtvz", "aiou"
	var text strings.Builder
	for range count {
		for rank := p.ranks.Uint64() + 52; rank > 0; rank /= 52 {
			text.WriteByte(consonants[rank%13])
			text.WriteByte(vowels[rank/13%4])
		}
		text.WriteByte(' ')
	}
	return text.String()
}

// request has 20 words, two in five of them stop words. Half have two needs.
func (p prose) request() string {
	joint := []string{"with", "and"}[p.random.IntN(2)]
	return "can you " + p.words(3) + "for the " + p.words(3) + joint + " " + p.words(3) + "of a my " + p.words(3)
}

func madeUpAgents(skills int) []Agent {
	p := newProse(1)
	agents := make([]Agent, skills/5)
	for i := range agents {
		c := &card.Card{Name: p.words(2), Description: p.words(8)}
		for j := range 5 {
			c.Skills = append(c.Skills, card.Skill{
				ID: fmt.Sprint(j), Name: p.words(2), Description: p.words(14), Tags: strings.Fields(p.words(3)), InputModes: []string{"text/plain"},
				InputSchema: fmt.Appendf(nil, `{"type": "object", "properties": {%q: {"type": "string"}}}`, strings.TrimSpace(p.words(1))),
			})
		}
		agents[i] = Agent{ID: fmt.Sprint("agent-", i), Revision: "1", Domain: fmt.Sprint(i/2, ".example"), Card: c}
	}
	return agents
}

// noiseModel costs next to nothing, which leaves the index's own work.
type noiseModel struct{}

func (noiseModel) ID() string { return "noise" }

func (noiseModel) Embed(_ context.Context, _ embed.Role, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		hash := fnv.New64()
		_, _ = hash.Write([]byte(text))
		random := rand.New(rand.NewPCG(hash.Sum64(), 0))
		vectors[i] = make([]float32, 384)
		for j := range vectors[i] {
			vectors[i][j] = random.Float32() - 0.5
		}
		normalize(vectors[i])
	}
	return vectors, nil
}

func eachSize(b *testing.B, run func(*testing.B, []Agent)) {
	for _, skills := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(skills), func(b *testing.B) { run(b, madeUpAgents(skills)) })
	}
}

func BenchmarkSearch(b *testing.B) {
	eachSize(b, func(b *testing.B, agents []Agent) {
		ix, p := open(b, agents...), newProse(2)
		measure := func(name string, ix *Index, query func() Query) {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					find(b, ix, query())
				}
			})
		}
		half := Audience{Key: "half", Sees: func(id, _ string) bool { return id[len(id)-1]%2 == 0 }}
		measure("keywords", ix, func() Query { return Query{Text: p.request()} })
		measure("half hidden", ix, func() Query { return Query{Text: p.request(), Audience: half} })
		measure("facets", ix, func() Query { return Query{Text: p.request(), Facets: true} })
		measure("listing", ix, func() Query { return Query{Offset: 500} })
		measure("payload", ix, func() Query { return Query{Payload: fmt.Appendf(nil, `{%q: "x"}`, strings.TrimSpace(p.words(1)))} })
		b.Run("after a write", func(b *testing.B) {
			for b.Loop() {
				must(b, ix.Apply([]Agent{specialist("changing", p.words(14))}, nil))
				find(b, ix, Query{Text: p.request()})
			}
		})
		must(b, ix.Close())

		hybrid := openEmbedded(b, Config{}, noiseModel{}, agents...)
		b.Run("with vectors", func(b *testing.B) {
			for b.Loop() {
				find(b, hybrid, Query{Text: p.request()})
			}
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc>>20), "heap-MiB")
		})
	})
}
