package crawler

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/keys"
	"a2aregistry/verify"
)

const homePage = "<!doctype html><html><title>Acme</title></html>"

func TestASignedCardIsFoundVerifiedAndSearchable(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.put(cardPath, s.card("invoices"))
	s.put(oldCardPath, s.card("invoices"))
	d := r.add(s.URL + "/")
	r.wantAgents(d, "invoices:active")
	if d.Outcome != "ok" || d.Problems != 0 || !r.finds(caller("bob"), "invoices") {
		t.Errorf("got %+v", d)
	}
	if header := s.asked(cardPath)[0].Header; header.Get("A2A-Version") != "1.0" || header.Get("User-Agent") != defaultUserAgent {
		t.Errorf("sent %v", header)
	}
	r.wantFetch(d, keys.WellKnownPath, OK, "")
	r.wantFetch(d, oldCatalogPath, NotFound, "HTTP 404")
}

func TestTheOlderPathsServeWhereTheNewOnesAreAbsent(t *testing.T) {
	r := newRig(t)
	for _, absent := range []http.HandlerFunc{http.NotFound, status(http.StatusForbidden, ""), file([]byte(homePage))} {
		s := newSite(t)
		s.handle(cardPath, absent)
		s.handle(catalogPath, absent)
		s.put(oldCardPath, s.card("old"))
		s.put("/a.json", s.card("listed"))
		s.put(oldCatalogPath, catalogOf(link("/a.json")))
		d := r.add(s.URL)
		if r.wantAgents(d, "listed:active old:active"); d.Problems != 0 {
			t.Errorf("%d problems", d.Problems)
		}
	}
}

func TestAnOutageOfOnePathMakesNoSecondAgent(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.put(cardPath, s.card("a"))
	s.put(oldCardPath, s.card("a"))
	d := r.add(s.URL)
	s.handle(cardPath, status(http.StatusBadGateway, ""))
	r.refresh(d)
	r.wantAgents(r.refresh(d), "a:active")
	r.wantFetch(d, cardPath, ServerError, "HTTP 502")
}

func TestACardURLRegistersThatCardAlone(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.put(cardPath, s.card("stranger"))
	s.put("/team/card.json", s.card("ours"))
	r.wantAgents(r.add(s.URL+"/team/card.json"), "ours:active")
	if n := len(s.asked("/")); n != 2 {
		t.Errorf("made %d requests, want the card and the keys", n)
	}
}

func TestCatalogsAreReadInTheSpellingsInUse(t *testing.T) {
	r, s, other := newRig(t), newSite(t), newSite(t)
	var entries []object
	for i, e := range []object{
		{"type": "application/a2a-agent-card+json"}, {"type": "application/agent-card+json"}, {"type": "application/a2a+json"},
		{"type": "Application/vnd.a2a.agent-card+json; version=1.0"}, {"mediaType": "application/a2a-agent-card", "identifier": 7},
		{"type": "application/mcp-server-card+json"}, {"type": "application/json"},
	} {
		e["url"] = fmt.Sprintf("%s/cards/%d", s.URL, i)
		s.put(fmt.Sprint("/cards/", i), s.card(fmt.Sprint(i)))
		entries = append(entries, e)
	}
	inline := object{"type": "application/a2a-agent-card+json", "identifier": "urn:ai:acme.example:x", "data": json.RawMessage(s.card("inline"))}
	s.put(cardPath, s.card("main"))
	s.put("/sales/a.json", s.card("nested"))
	s.put("/sales/ard.json", catalogOf(link("a.json"), object{"type": "application/ai-catalog+json", "url": catalogPath}))
	foreign := strings.Replace(other.URL, "127.0.0.1", "localhost", 1) + "/x.json"
	entries = append(entries, nil, link(cardPath), link("/cards/../cards/0#top"), link(foreign), link("/gone.json"), link(""),
		object{"type": "application/ai-catalog+json", "url": "/sales/ard.json"},
		object{"type": "application/ai-catalog+json", "identifier": "urn:air:acme.example:bundle", "data": object{"entries": []object{inline}}})
	s.put(catalogPath, append([]byte("\uFEFF"), catalogOf(entries...)...))

	const want = "0:active 1:active 2:active 3:active 4:active inline:active main:active nested:active"
	d := r.add(s.URL)
	r.wantAgents(d, want)
	r.wantFetch(d, "/x.json", Skipped, "not on 127.0.0.1")
	r.wantFetch(d, "/gone.json", NotFound, "")
	r.wantFetch(d, catalogPath, Unreadable, "neither a url")
	if d.Problems != 2 || len(other.asked("/")) != 0 || len(s.asked(keys.WellKnownPath)) != 1 || len(s.asked("/cards/")) != 5 {
		t.Errorf("got %+v after %d requests", d, len(s.asked("/")))
	}

	inline["identifier"] = "urn:air:acme.example:x"
	s.put(catalogPath, catalogOf(entries...))
	r.wantAgents(r.refresh(d), want)
}

func TestACatalogPastItsLimitIsRefusedAndLosesNothing(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.publish(1)
	d := r.add(s.URL)
	s.put(catalogPath, []byte(`{"entries":[`+strings.Repeat(`{"type":"a2a"},`, maxEntries)+`{"type":"a2a"}]}`))
	if d = r.refresh(d); !strings.Contains(d.Detail, "limit of 50000 agents") {
		t.Errorf("got %+v", d)
	}
	r.wantAgents(d, "agent0:active")
}

func TestEachFailureIsClassifiedAndPutInWords(t *testing.T) {
	r := newRig(t)
	for _, test := range []struct {
		handler http.HandlerFunc
		outcome Outcome
		words   string
	}{
		{http.NotFound, NotFound, "there is no agent card at"},
		{status(http.StatusUnauthorized, ""), LoginNeeded, "registry credential"},
		{status(http.StatusTooManyRequests, ""), RateLimited, "HTTP 429"},
		{status(http.StatusInternalServerError, ""), ServerError, "HTTP 500"},
		{status(http.StatusNotModified, ""), BadStatus, "HTTP 304"},
		{file([]byte(homePage)), Unreadable, "HTML"},
		{file([]byte("{\"\x00\xff"), "ETag", "\"\xff\""), Unreadable, "UTF-8"},
		{file(make([]byte, card.MaxBytes+1)), "too-large", "1 MiB"},
		{http.RedirectHandler("file:///card.json", http.StatusFound).ServeHTTP, "refused", "after a redirect"},
		{nil, "unreachable", "connection was refused"},
	} {
		s := newSite(t)
		if s.handle(cardPath, test.handler); test.handler == nil {
			s.Close()
		}
		if d := r.add(s.URL); d.Outcome != string(test.outcome) || !strings.Contains(d.Detail, test.words) || d.Problems == 0 {
			t.Errorf("got %s: %s; want %s with %q", d.Outcome, d.Detail, test.outcome, test.words)
		}
	}
}

func TestKeysAreNotTakenFromAnotherOrigin(t *testing.T) {
	r, s, other := newRig(t), newSite(t), newSite(t)
	s.put(cardPath, other.card("a"))
	s.handle(keys.WellKnownPath, http.RedirectHandler(other.URL+keys.WellKnownPath, http.StatusFound).ServeHTTP)
	d := r.add(s.URL)
	r.wantAgents(d, "a:pending")
	r.wantFetch(d, keys.WellKnownPath, "refused", "another origin")
	if n := len(other.asked("/")); n != 0 {
		t.Errorf("the other origin had %d requests", n)
	}
}

func TestAWithdrawnKeyCountsEvenWithoutTheCardButAnOutageDoesNot(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.put(cardPath, s.card("a"))
	d := r.add(s.URL)
	s.handle(cardPath, http.NotFound)
	s.handle(keys.WellKnownPath, status(http.StatusBadGateway, ""))
	r.wantAgents(r.refresh(d), "a:active")
	s.put(keys.WellKnownPath, must(verify.GenerateSigner()).KeySet().JSON())
	r.wantAgents(r.refresh(d), "a:pending")
}

func TestInspectJudgesCardsWithoutADatabase(t *testing.T) {
	s, guard := newSite(t), loopbackGuard(t, nil)
	s.publish(2)
	s.handle("/cards/1.json", http.NotFound)
	cards := must(Inspect(t.Context(), guard, outbound.Private, s.URL, 0))
	if len(cards) != 2 || cards[0].Keys.Verify(cards[0].Raw).Verdict != verify.Verified || cards[1].Err == nil {
		t.Errorf("got %+v", cards)
	}
	_, err := Inspect(t.Context(), guard, outbound.Public, s.URL, 0)
	if failure, ok := errors.AsType[*Failure](err); !ok || failure.Outcome != "refused" {
		t.Errorf("with public reach, got %v", err)
	}
}

func TestADocumentThatIsNoCatalogSaysWhatItIs(t *testing.T) {
	for raw, words := range map[string]string{homePage: "HTML", `{"entries":[{}`: "not valid JSON", `{"entries":{}}`: `no "entries"`, `[]`: `no "entries"`} {
		if _, err := parseCatalog([]byte(raw)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gives %v, want %q", raw, err, words)
		}
	}
}

func FuzzCatalogEntriesAreCardsOrCatalogs(f *testing.F) {
	f.Add(catalogOf(link("/a"), object{"type": "ai-catalog", "data": object{}}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		entries, _ := parseCatalog(raw)
		if slices.ContainsFunc(entries, func(e entry) bool { return e.kind() == "" || e.data() != nil && e.data()[0] != '{' }) {
			t.Errorf("got %+v", entries)
		}
	})
}
