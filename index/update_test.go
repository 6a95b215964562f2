package index

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/blevesearch/bleve/v2/index/scorch"
	"github.com/google/go-cmp/cmp"

	"a2aregistry/card"
	"a2aregistry/internal/embed/embedtest"
)

func randomText(random *rand.Rand, words int) string {
	vocabulary := strings.Fields("invoice rain table parcel contract forecast supplier delivery review order translate and")
	var text []string
	for range 1 + random.IntN(words) {
		text = append(text, vocabulary[random.IntN(len(vocabulary))])
	}
	return strings.Join(text, " ")
}

func randomAgent(random *rand.Rand, id string) Agent {
	var skills []card.Skill
	for i := range random.IntN(4) {
		skills = append(skills, card.Skill{
			ID: fmt.Sprint(i), Name: randomText(random, 2), Description: randomText(random, 6), Tags: []string{randomText(random, 1)},
			InputSchema: fmt.Appendf(nil, `{"properties": {%q: {"type": "string"}}}`, randomText(random, 1)),
		})
	}
	return agentWith(id, skills...)
}

// sameResults puts random queries to two indexes, the first through an audience.
func sameResults(t *testing.T, random *rand.Rand, got *Index, audience Audience, want *Index) {
	t.Helper()
	for i := range 30 {
		q := Query{Text: randomText(random, 8), Facets: true, Limit: 20}
		switch i % 6 {
		case 0:
			q.Text = ""
		case 1:
			q.Text += " suplier secret secrte"
		case 2:
			q.Text, q.Payload = "", fmt.Appendf(nil, `{%q: "x"}`, randomText(random, 1))
		case 3:
			q.Payload = []byte(`{"rain": 1}`)
		}
		expected := find(t, want, q)
		q.Audience = audience
		if diff := cmp.Diff(expected, find(t, got, q)); diff != "" {
			t.Fatalf("%q differs:\n%s", q.Text, diff)
		}
	}
}

func TestHiddenAgentsChangeNothingThatACallerGets(t *testing.T) {
	for _, model := range []Model{nil, embedtest.Model(t)} {
		random := rand.New(rand.NewPCG(1, 2))
		var visible, all []Agent
		for i := range 40 {
			visible = append(visible, randomAgent(random, fmt.Sprint("open", i)))
			all = append(all, visible[i], randomAgent(random, fmt.Sprint("hidden", i)))
		}
		all = append(all, specialist("hidden", "secret suplier supliers", "secret"))
		whole, part := openEmbedded(t, Config{}, model, all...), openEmbedded(t, Config{}, model, visible...)
		find(t, whole, Query{Text: "secret secrte suplier"})
		for _, key := range []string{"", "team"} {
			sameResults(t, random, whole, Audience{Key: key, Sees: func(id, _ string) bool { return strings.HasPrefix(id, "open") }}, part)
		}
	}
}

func TestASkillCanBeHiddenWithoutItsAgent(t *testing.T) {
	ix := open(t, agentWith("a", card.Skill{ID: "public", Name: "rain"}, card.Skill{ID: "private", Name: "rain", Tags: []string{"x"}}))
	result := find(t, ix, Query{Text: "rain", Facets: true, Audience: Audience{Sees: func(_, skill string) bool { return skill == "public" }}})
	if result.Total != 1 || result.Hits[0].Skill.ID != "public" || result.Facets[FacetTag] != nil {
		t.Errorf("got %+v", result)
	}
}

func TestResultsDoNotDependOnHistoryMergesOrRestarts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	cfg := Config{Dir: t.TempDir() + "/index"}
	ix, live := openWith(t, cfg), map[string]Agent{}
	for range 120 {
		id := fmt.Sprint(random.IntN(40))
		if random.IntN(4) == 0 {
			delete(live, id)
			must(t, ix.Apply(nil, []string{id}))
		} else {
			live[id] = randomAgent(random, id)
			must(t, ix.Apply([]Agent{randomAgent(random, id), live[id]}, nil))
		}
		find(t, ix, Query{Text: "rain"})
	}
	agents := slices.Collect(maps.Values(live))
	fresh := open(t, agents...)
	sameResults(t, random, ix, Audience{}, fresh)

	must(t, ix.storage.core.(*scorch.Scorch).ForceMerge(t.Context(), nil))
	must(t, ix.refresh())
	sameResults(t, random, ix, Audience{}, fresh)

	must(t, ix.Close())
	sameResults(t, random, openWith(t, cfg, agents...), Audience{}, fresh)
}

func documentsWritten(ix *Index) uint64 { return ix.storage.core.StatsMap()["TotUpdates"].(uint64) }

func TestSyncIndexesOnlyWhatIsBehind(t *testing.T) {
	cfg := Config{Dir: t.TempDir() + "/index"}
	must(t, openWith(t, cfg, office()...).Close())

	agents := office()
	agents[0], agents[1] = specialist("new", "Audit freight receipts"), specialist("weather", "Predict snow")
	ix := openWith(t, cfg, agents...)
	must(t, ix.Apply(agents, nil))
	if written := documentsWritten(ix); written != 2 {
		t.Errorf("%d documents were written, want the new and the changed one", written)
	}
	expect(t, ix, Query{Text: "supplier rain"})
	expect(t, ix, Query{}, "contracts", "new", "tables", "weather")
	expect(t, ix, Query{Text: "snow"}, "weather")
}

func TestADamagedIndexIsRebuilt(t *testing.T) {
	damages := map[string]func(content []byte) []byte{
		"emptied":   func([]byte) []byte { return nil },
		"cut short": func(content []byte) []byte { return content[:len(content)/2] },
		"overwritten": func(content []byte) []byte {
			for i := len(content) / 4; i < len(content)*3/4; i++ {
				content[i] = 0xa5
			}
			return content
		},
		"removed": nil,
	}
	for _, pattern := range []string{"index_meta.json", "store/root.bolt", "store/*.zap"} {
		for name, damage := range damages {
			t.Run(pattern+" "+name, func(t *testing.T) {
				cfg := Config{Dir: t.TempDir() + "/index"}
				must(t, openWith(t, cfg, office()...).Close())
				paths, err := filepath.Glob(filepath.Join(cfg.Dir, pattern))
				if err != nil || len(paths) == 0 {
					t.Fatalf("nothing to damage: %v", err)
				}
				for _, path := range paths {
					content, err := os.ReadFile(path)
					must(t, errors.Join(err, os.Remove(path)))
					if damage != nil {
						must(t, os.WriteFile(path, damage(content), 0o600))
					}
				}
				ix := openWith(t, cfg, office()...)
				expect(t, ix, Query{Text: "supplier"}, "invoices")
				expect(t, ix, Query{}, "contracts", "invoices", "tables", "weather")
			})
		}
	}
}

func TestAFolderOfOtherFilesIsNotTakenForADamagedIndex(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	notes := filepath.Join(cfg.Dir, "notes.txt")
	must(t, os.WriteFile(notes, []byte("mine"), 0o600))
	if _, err := Open(cfg); err == nil || !strings.Contains(err.Error(), "not part of a search index") {
		t.Errorf("Open gave %v", err)
	}
	_, err := os.Stat(notes)
	must(t, err)
}

func TestAnIndexInUseIsNotTakenForADamagedOne(t *testing.T) {
	cfg := Config{Dir: t.TempDir() + "/index"}
	ix := openWith(t, cfg, office()...)
	if _, err := Open(cfg); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("a second Open gave %v", err)
	}
	must(t, ix.Close())
	if written := documentsWritten(openWith(t, cfg, office()...)); written != 0 {
		t.Errorf("%d documents were lost", written)
	}
}

func TestSearchesRunDuringWritesAndClose(t *testing.T) {
	ix := open(t, office()...)
	var searches sync.WaitGroup
	for range 3 {
		searches.Go(func() {
			for {
				result, err := ix.Search(t.Context(), Query{Text: "suplier invoices and legal contracts", Facets: true})
				if errors.Is(err, errClosed) {
					return
				}
				if err != nil || !slices.Contains(agentsOf(result), "contracts") {
					t.Errorf("got %v, %v", agentsOf(result), err)
					return
				}
			}
		})
	}
	for i := range 30 {
		must(t, ix.Apply([]Agent{specialist("invoices", fmt.Sprint("Audit ", i))}, nil))
	}
	must(t, ix.Close())
	searches.Wait()
}
