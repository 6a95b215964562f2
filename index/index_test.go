package index

import (
	"fmt"
	"slices"
	"testing"

	"a2aregistry/card"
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

func TestReopenedIndexFindsTheSame(t *testing.T) {
	cfg := Config{Dir: t.TempDir() + "/index"}
	must(t, openWith(t, cfg, office()...).Close())
	ix := openWith(t, cfg, office()[1:]...)
	expect(t, ix, Query{Text: "supplier"})
	expect(t, ix, Query{Text: "rain"}, "weather")
	expect(t, ix, Query{Filter: Filter{Tags: []string{"Legal"}}}, "contracts")
}
