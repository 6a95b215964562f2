package index

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"a2aregistry/card"
	"a2aregistry/internal/embed"
	"a2aregistry/internal/embed/embedtest"
)

// specialist is an agent with one skill, named by its id.
func specialist(id, description string, tags ...string) Agent {
	return agentWith(id, card.Skill{ID: "main", Name: id, Description: description, Tags: tags})
}

func agentWith(id string, skills ...card.Skill) Agent {
	return Agent{ID: id, Revision: fmt.Sprint(skills), Domain: "example.com", Card: &card.Card{Name: id, Skills: skills}}
}

func office() []Agent {
	return []Agent{
		specialist("invoices", "Reconcile supplier invoices against purchase orders", "finance"),
		specialist("weather", "Forecast rain and temperature for a city"),
		specialist("contracts", "Translate legal contracts into Korean", "legal"),
		specialist("tables", "Book a table at a restaurant"),
	}
}

func openWith(t testing.TB, cfg Config, agents ...Agent) *Index {
	t.Helper()
	if cfg.Dir == "" {
		cfg.Dir = t.TempDir() + "/index"
	}
	ix, err := Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { must(t, ix.Close()) })
	must(t, ix.Sync(agents))
	return ix
}

func open(t testing.TB, agents ...Agent) *Index {
	t.Helper()
	return openWith(t, Config{}, agents...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func find(t testing.TB, ix *Index, q Query) Result {
	t.Helper()
	result, err := ix.Search(t.Context(), q)
	must(t, err)
	return result
}

func agentsOf(result Result) []string {
	var ids []string
	for _, hit := range result.Hits {
		ids = append(ids, hit.AgentID)
	}
	return ids
}

func expect(t testing.TB, ix *Index, q Query, want ...string) {
	t.Helper()
	if got := agentsOf(find(t, ix, q)); !slices.Equal(got, want) {
		t.Errorf("%q %+v found %v, want %v", q.Text, q.Filter, got, want)
	}
}

func TestChangesAreSearchableWhenApplyReturns(t *testing.T) {
	ix := open(t, office()...)
	expect(t, ix, Query{Text: "reconciling an invoice"}, "invoices")

	must(t, ix.Apply([]Agent{specialist("invoices", "Audit freight receipts")}, []string{"weather", "unknown"}))
	expect(t, ix, Query{Text: "freight"}, "invoices")
	expect(t, ix, Query{Text: "supplier"})
	expect(t, ix, Query{Text: "rain"})
	if status := ix.Status(); status != (Status{Agents: 3, Skills: 3, Semantic: Off}) {
		t.Errorf("status is %+v", status)
	}
}

// openRunning opens an index and runs its background work until the test ends.
func openRunning(t testing.TB, cfg Config, agents ...Agent) *Index {
	t.Helper()
	ix := openWith(t, cfg, agents...)
	ix.semantic.retry = time.Millisecond
	var running sync.WaitGroup
	running.Go(func() { ix.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return ix
}

// openEmbedded returns once every skill has a vector. The model may be nil.
func openEmbedded(t testing.TB, cfg Config, model Model, agents ...Agent) *Index {
	t.Helper()
	if model != nil {
		cfg.LoadModel = func(context.Context) (Model, error) { return model, nil }
	}
	ix := openRunning(t, cfg, agents...)
	await(t, ix, settled)
	return ix
}

func settled(s Status) bool { return s.Pending == 0 && (s.Semantic == Ready || s.Semantic == Off) }

func await(t testing.TB, ix *Index, holds func(Status) bool) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(ix.Status()); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the status stayed %+v", ix.Status())
		}
	}
}

// inEachMode runs a test by keyword, with a tiny model and with the real one.
func inEachMode(t *testing.T, test func(*testing.T, Model)) {
	t.Run("keywords", func(t *testing.T) { test(t, nil) })
	t.Run("tiny model", func(t *testing.T) { test(t, embedtest.Model(t)) })
	t.Run("default model", func(t *testing.T) { test(t, embedtest.Real(t, embed.Default)) })
}
