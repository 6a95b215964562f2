package crawler

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"a2aregistry/catalog"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

// held serves a body once release is closed.
func held(body []byte, release <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			file(body)(w, r)
		case <-r.Context().Done():
		}
	}
}

func (s *site) awaitRequests(t *testing.T, prefix string, n int) {
	t.Helper()
	eventually(t, fmt.Sprint(n, " requests arrive"), func() bool { return len(s.asked(prefix)) >= n })
}

func TestApprovalAndTrustCoverTheFirstCrawlOnly(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.put(cardPath, unsignedCard(s.URL, "first"))
	d := r.await(r.begin(s.URL, true))
	s.publish(1)
	r.wantAgents(r.refresh(d), "agent0:pending first:active")

	late := newSite(t)
	d = r.await(r.begin(late.URL, true))
	late.put(cardPath, unsignedCard(late.URL, "late"))
	r.wantAgents(r.refresh(d), "late:pending")
}

func TestAddingAgainChangesNothingButRetriesWhatNeverHadACard(t *testing.T) {
	r, good, empty := newRig(t), newSite(t), newSite(t)
	good.put(cardPath, unsignedCard(good.URL, "a"))
	added := must(r.Add(t.Context(), "admin", false, good.URL, "not a domain", empty.URL, good.URL+"/"))
	if !added[0].New || !errors.Is(added[1].Err, ErrBadTarget) || !added[2].New || added[3].New {
		t.Fatalf("added %+v", added)
	}
	before := r.await(added[0].Ticket)
	r.await(added[2].Ticket)
	empty.put(cardPath, unsignedCard(empty.URL, "b"))

	added = must(r.Add(t.Context(), "admin", true, good.URL, empty.URL))
	r.wantAgents(r.await(added[1].Ticket), "b:active")
	if after := r.await(added[0].Ticket); after != before || added[0].New {
		t.Errorf("%+v became %+v", before, after)
	}
	r.wantAgents(before, "a:pending")
	if audit := must(r.config.Catalog.Audit(t.Context(), catalog.AuditQuery{Action: "domain.add", Limit: 9})); len(audit.Entries) != 2 {
		t.Errorf("audited %+v", audit)
	}
}

func TestASlowHostIsCappedAndDelaysNoOther(t *testing.T) {
	r, slow, quick := newRig(t), newSite(t), newSite(t)
	slow.handle("/card", held(nil, nil))
	urls := make([]string, maxCrawls+1)
	for i := range urls {
		urls[i] = fmt.Sprint(slow.URL, "/card?", i)
	}
	must(r.Add(t.Context(), "admin", false, urls...))
	slow.awaitRequests(t, "/", requestsPerOrigin)

	quick.put(cardPath, quick.card("a"))
	r.wantAgents(r.await(must(r.Add(t.Context(), "admin", false, quick.URL, quick.URL))[0].Ticket), "a:active")
	if n, due := len(slow.asked("/")), must(r.Crawling(t.Context())); n != requestsPerOrigin || due != len(urls) {
		t.Errorf("the slow host had %d requests, and %d crawls are due", n, due)
	}
}

func TestALargeCatalogIsStoredInBatches(t *testing.T) {
	r, s := newRig(t), newSite(t)
	const n = batchFindings + 20
	s.publish(n)
	d := r.add(s.URL)
	agents, _ := r.config.Catalog.Totals()
	if writes := must(r.config.DB.Read(t.Context()).Version(store.TopicAgents)); agents != n || d.Cards != n || writes > 10 {
		t.Errorf("%d agents took %d writes: %+v", agents, writes, d)
	}
}

func TestARefreshDuringACrawlGetsACrawlOfItsOwn(t *testing.T) {
	r, s, release := newRig(t), newSite(t), make(chan struct{})
	s.handle(cardPath, held(s.card("a"), release))
	first := r.begin(s.URL, false)
	s.awaitRequests(t, cardPath, 1)
	s.put(cardPath, s.card("a", object{"version": "2.0.0"}))
	second := must(r.Refresh(t.Context(), first.DomainID, false))
	close(release)
	if agent := r.config.Catalog.InDomain(r.await(second).ID)[0]; agent.Card.Version != "2.0.0" {
		t.Errorf("the version is %s", agent.Card.Version)
	}
}

func TestARemovedDomainLeavesNothingEvenInMidCrawl(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.put(cardPath, s.card("invoices"))
	d := r.add(s.URL)
	s.handle(catalogPath, held(nil, nil))
	ticket := must(r.Refresh(t.Context(), d.ID, false))
	s.awaitRequests(t, catalogPath, 2)
	if err := errors.Join(r.Remove(t.Context(), "admin", d.ID, "offboarded"), r.Wait(t.Context(), ticket)); err != nil {
		t.Fatal(err)
	}
	if err := r.Remove(t.Context(), "admin", d.ID, ""); !errors.Is(err, ErrNoSuchDomain) {
		t.Errorf("removing it again: %v", err)
	}
	if r.finds(caller("bob"), "invoices") || len(must(r.config.DB.Read(t.Context()).Fetches(d.ID, false))) > 0 {
		t.Error("its agent or its fetches remain")
	}
	s.handle(catalogPath, nil)
	r.wantAgents(r.add(s.URL), "invoices:active")
}

func TestACrawlCutShortIsDoneAfterARestart(t *testing.T) {
	config, s := storetest.Config(t), newSite(t)
	r := rigOn(t, storetest.OpenConfig(t, config), nil)
	s.handle(cardPath, held(nil, nil))
	ticket := r.begin(s.URL, true)
	s.awaitRequests(t, cardPath, 1)
	r.stop()
	if err := r.Wait(t.Context(), ticket); !errors.Is(err, ErrStopped) {
		t.Errorf("waiting on a stopped crawler: %v", err)
	}
	_ = r.config.DB.Close()

	s.put(cardPath, unsignedCard(s.URL, "a"))
	r = rigOn(t, storetest.OpenConfig(t, config), nil)
	r.wantAgents(r.await(ticket), "a:active")
}

func TestReplicasCrawlEachDomainOnce(t *testing.T) {
	config, s := storetest.SharedConfig(t), newSite(t)
	one, two := rigOn(t, storetest.OpenConfig(t, config), nil), rigOn(t, storetest.OpenConfig(t, config), nil)
	s.put("/card", s.card("a"))
	urls := make([]string, 200)
	for i := range urls {
		urls[i] = fmt.Sprint(s.URL, "/card?", i)
	}
	added := must(one.Add(t.Context(), "admin", false, urls...))
	eventually(t, "all are crawled", func() bool { two.wake(); return two.idle() })
	two.await(added[0].Ticket)
	if agents, _ := two.config.Catalog.Totals(); agents != len(urls) || len(s.asked("/card")) != len(urls) {
		t.Errorf("%d agents from %d requests, want %d", agents, len(s.asked("/card")), len(urls))
	}
}

func TestAPausedOwnerCannotOverwriteItsSuccessor(t *testing.T) {
	config, s, release := store.Config{Dir: t.TempDir()}, newSite(t), make(chan struct{})
	paused := rigOn(t, storetest.OpenConfig(t, config), nil)
	s.handle(cardPath, held(s.card("a"), release))
	ticket := paused.begin(s.URL, false)
	s.awaitRequests(t, cardPath, 1)

	// Opening a SQLite database declares every other node dead.
	s.put(cardPath, s.card("a", object{"version": "2.0.0"}))
	successor := rigOn(t, storetest.OpenConfig(t, config), nil)
	want := successor.await(ticket)
	close(release)
	eventually(t, "the paused crawl ends", func() bool {
		paused.mu.Lock()
		defer paused.mu.Unlock()
		return len(paused.running) == 0
	})
	got := successor.await(ticket)
	if agent := successor.config.Catalog.InDomain(got.ID)[0]; got != want || agent.Card.Version != "2.0.0" || agent.HeldRevision() != "" {
		t.Errorf("%+v became %+v, with version %s", want, got, agent.Card.Version)
	}
}
