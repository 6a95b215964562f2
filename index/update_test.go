package index

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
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

func TestWhatSearchesRememberFollowsEveryChange(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	ix, live, hidden := open(t), map[string]Agent{}, map[string]bool{}
	audience := Audience{Key: "team", Sees: func(id, _ string) bool { return !hidden[id] }}
	renumbered := 0
	for step := range 600 {
		id, before := fmt.Sprint(random.IntN(30)), ix.view.memo
		switch random.IntN(6) {
		case 0:
			delete(live, id)
			must(t, ix.Apply(nil, []string{id}))
		case 1:
			hidden[id], audience.Changed = !hidden[id], append(audience.Changed, id)
		default:
			live[id] = randomAgent(random, id)
			must(t, ix.Apply([]Agent{live[id]}, nil))
		}
		if ix.view.memo != before {
			renumbered++
		}
		find(t, ix, Query{Text: randomText(random, 2), Audience: audience})
		if step%40 == 0 {
			seen := slices.DeleteFunc(slices.Collect(maps.Values(live)), func(a Agent) bool { return hidden[a.ID] })
			sameResults(t, random, ix, audience, open(t, seen...))
		}
	}
	if renumbered == 0 || renumbered > 3 {
		t.Errorf("searches lost what they had read %d times, want only when gaps pile up", renumbered)
	}
}

func TestAChangeMakesASearchAskOnlyAboutWhatChanged(t *testing.T) {
	ix := open(t, office()...)
	var asked []string
	q := Query{Text: "rain", Audience: Audience{Key: "team", Sees: func(id, _ string) bool { asked = append(asked, id); return true }}}
	find(t, ix, q)
	must(t, ix.Apply([]Agent{specialist("umbrellas", "Keep off the rain")}, []string{"weather"}))
	asked, q.Audience.Changed = nil, []string{"tables", "weather"}
	expect(t, ix, q, "umbrellas")
	if !slices.Equal(asked, []string{"umbrellas", "tables"}) {
		t.Errorf("asked about %v", asked)
	}
}

func TestASearchThatBeganBeforeAChangeKeepsItsMoment(t *testing.T) {
	ix := open(t, office()...)
	old, err := ix.acquire()
	must(t, err)
	defer old.release()
	must(t, ix.Apply([]Agent{specialist("weather", "Predict rain and snow")}, nil))
	audience := Audience{Key: "team", Sees: func(string, string) bool { return true }}
	expect(t, ix, Query{Text: "rain", Audience: audience}, "weather")

	k, known, err := old.lookUp(old.scope(audience), word{"rain", "rain"})
	must(t, err)
	if !known || len(k.postings) != 1 || k.postings[0].doc() != old.member("weather").first {
		t.Errorf("it finds %v", k.postings)
	}
	expect(t, ix, Query{Text: "rain", Audience: audience}, "weather")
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
