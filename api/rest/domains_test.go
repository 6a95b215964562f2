package rest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/index"
	"a2aregistry/internal/client"
	"a2aregistry/internal/outbound"
	"a2aregistry/store/storetest"
)

// serveDomains also returns a site that has a card at every path ending in card.json.
func serveDomains(t *testing.T) (as func(string) *client.Client, site string) {
	db := storetest.Open(t)
	ix, err := index.Open(index.Config{Dir: filepath.Join(t.TempDir(), "index"), DB: db})
	if err != nil {
		t.Fatal(err)
	}
	cat, err := catalog.Open(t.Context(), catalog.Config{DB: db, Index: ix})
	if err != nil {
		t.Fatal(err)
	}
	guard := outbound.New(outbound.Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	crawl := crawler.New(crawler.Config{DB: db, Catalog: cat, Guard: guard})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { crawl.Run(ctx) })
	publisher := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "card.json") {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"name":"Invoices","url":"http://%s/rpc","skills":[{"id":"a","name":"Reconcile"}]}`, r.Host)
	}))
	t.Cleanup(func() { stop(); running.Wait(); publisher.Close(); _ = ix.Close() })
	return serveRoutes(t, func(api *API) { Domains(api, crawl, cat, "https://registry.example") }), publisher.URL
}

func TestADomainIsAddedRefreshedShownAndRemoved(t *testing.T) {
	as, site := serveDomains(t)
	admin, ctx := as("admin"), t.Context()
	var added, refreshed DomainDetail
	if err := admin.Post(ctx, "/v1/domains?wait=true", map[string]any{"domain": site, "approve": true}, &added); err != nil {
		t.Fatal(err)
	}
	if !added.New || added.Crawling || added.Error != "" || len(added.Agents) != 1 || added.States["active"] != 1 {
		t.Fatalf("added %+v", added)
	}
	path := "/v1/domains/" + added.ID
	if err := admin.Post(ctx, path+"/refresh?wait=true", nil, &refreshed); err != nil || refreshed.Agents[0].Revision != added.Agents[0].Revision {
		t.Errorf("refreshed %+v, %v", refreshed, err)
	}
	var list FetchList
	if err := admin.Get(ctx, path+"/fetches?limit=1", &list); err != nil || len(list.Fetches) != 1 || list.Fetches[0].Outcome != "ok" {
		t.Errorf("fetches %+v, %v", list, err)
	}
	wantProblem(t, as("bob").Get(ctx, path, nil), http.StatusForbidden, "admin role")
	if err := admin.Delete(ctx, path); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{admin.Get(ctx, path, nil), admin.Get(ctx, path+"/fetches", nil), admin.Post(ctx, path+"/refresh", nil, nil), admin.Delete(ctx, path)} {
		wantProblem(t, err, http.StatusNotFound, "no such domain")
	}
	wantProblem(t, admin.Post(ctx, "/v1/domains", map[string]any{"domain": "127.0.0.2"}, nil), http.StatusUnprocessableEntity, "--allow-network")
}

func TestAnImportAnswersItemForItemAndIsListedInPages(t *testing.T) {
	as, site := serveDomains(t)
	admin, ctx := as("admin"), t.Context()
	var reply ImportedDomains
	request := DomainImport{Domains: []string{site + "/A_card.json", "no domain", site + "/missing", site + "/a-card.json"}}
	if err := admin.Post(ctx, "/v1/imports?wait=true", request, &reply); err != nil {
		t.Fatal(err)
	}
	if r := reply.Results; len(r) != 4 || r[0].Domain.States["pending"] != 1 || r[1].Error == "" || r[2].Domain.Outcome != "not-found" {
		t.Fatalf("got %+v", r)
	}
	for query, want := range map[string]int{"": 3, "&problems=true": 1, "&q=a_": 1, "&q=%25": 0} {
		var got int
		for after := ""; ; {
			var page DomainList
			if err := admin.Get(ctx, "/v1/domains?limit=2&after="+after+query, &page); err != nil {
				t.Fatal(err)
			}
			if got, after = got+len(page.Domains), page.Next; after == "" {
				break
			}
		}
		if got != want {
			t.Errorf("%q lists %d domains, want %d", query, got, want)
		}
	}
}
