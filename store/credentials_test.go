package store_test

import (
	"errors"
	"testing"

	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

func TestADomainUsesTheOriginOfAnAgentThatItsLastCrawlDidNotFetch(t *testing.T) {
	db := storetest.Open(t)
	agent := func(domainID, cardURL string) store.Agent {
		return store.Agent{ID: cardURL, DomainID: domainID, CardURL: cardURL, Record: []byte{}, Model: []byte{}}
	}
	err := db.Write(t.Context(), func(q store.Queries) error {
		_, err := q.AddDomains([]store.Domain{{ID: "acme", URL: "https://acme.example", Origin: "https://acme.example"}})
		return errors.Join(err, q.PutAgents([]store.Agent{
			agent("acme", "https://unlisted.acme.example/card.json"),
			agent("acme", "https://shared.acme.example/ours.json"), agent("other", "https://shared.acme.example/theirs.json"),
		}))
	})
	if err != nil {
		t.Fatal(err)
	}
	for origin, want := range map[string]bool{
		"https://acme.example": true, "https://unlisted.acme.example": true, "https://shared.acme.example": false, "https://unlisted.acme": false,
	} {
		if got, err := db.Read(t.Context()).OnlyDomainAt("acme", origin); err != nil || got != want {
			t.Errorf("only at %s: %t, %v", origin, got, err)
		}
	}
}
