package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/index"
)

func TestResultsSayWhyConfidenceRisesDownThePage(t *testing.T) {
	site, err := New(Config{PublicURL: "https://registry.example"})
	if err != nil {
		t.Fatal(err)
	}
	hit := func(confidence float64) catalog.Hit {
		return catalog.Hit{Hit: index.Hit{Skill: &card.Skill{}, Confidence: confidence}, Agent: &catalog.Agent{Card: &card.Card{}}}
	}
	for second, explained := range map[float64]bool{0.4: false, 0.5: false, 0.6: true} {
		w := httptest.NewRecorder()
		v := begin(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		if err := site.render(v, "search", searchPage{Ranked: true, Result: catalog.Result{Hits: []catalog.Hit{hit(0.5), hit(second)}}}); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(w.Body.String(), "A later result can have more") != explained {
			t.Errorf("with %v after 0.5:\n%s", second, w.Body)
		}
	}
}
