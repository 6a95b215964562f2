package crawler

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/keys"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/verify"
)

func TestAnUnchangedPassIsConditionalAndChangesNothing(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.publish(3)
	dated := s.card("dated")
	s.handle(cardPath, func(w http.ResponseWriter, req *http.Request) {
		http.ServeContent(w, req, "", time.Unix(1e9, 0), strings.NewReader(string(dated)))
	})
	d := r.add(s.URL)
	version := func() int64 { return must(r.config.DB.Read(t.Context()).Version(store.TopicAgents)) }
	before := version()
	conditional := func(crawl func()) (n int) {
		from := len(s.asked("/"))
		crawl()
		for _, req := range s.asked("/")[from:] {
			n += len(req.Header["If-None-Match"]) + len(req.Header["If-Modified-Since"])
		}
		return n
	}
	if n := conditional(func() { r.refresh(d) }); n != 6 || version() != before {
		t.Errorf("%d of 6 requests were conditional, and the catalog went from version %d to %d", n, before, version())
	}
	r.wantAgents(d, "agent0:active agent1:active agent2:active dated:active")
	if n := conditional(func() { r.await(must(r.Refresh(t.Context(), d.ID, true))) }); n != 0 {
		t.Errorf("a forced refresh made %d conditional requests", n)
	}
	if n := conditional(func() { r.pass(downloadEvery); eventually(t, "it is crawled", r.idle) }); n != 0 {
		t.Errorf("the daily download made %d conditional requests", n)
	}
}

func (r *rig) idle() bool { return must(r.Crawling(r.t.Context())) == 0 }

func TestACardSignedAgainUnderItsOldETagIsDownloaded(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.put(cardPath, s.card("a"), "ETag", `"1.0.0"`)
	d := r.add(s.URL)
	s.signer = must(verify.GenerateSigner())
	s.put(keys.WellKnownPath, s.signer.KeySet().JSON())
	s.put(cardPath, s.card("a"), "ETag", `"1.0.0"`)
	r.refresh(d)
	if asked := s.asked(cardPath); len(asked) != 3 || asked[2].Header.Get("If-None-Match") != "" {
		t.Errorf("the card was asked for %d times", len(asked))
	}
}

func TestLinkedSchemasAreFetchedOnceAndOutlastAnOutage(t *testing.T) {
	r, s := newRig(t), newSite(t)
	linked, broken := skill("orders"), skill("broken")
	linked["inputSchema"], linked["outputSchema"] = object{"$ref": "/order.json"}, object{"$ref": s.URL + "/order.json"}
	broken["inputSchema"] = object{"$ref": "/page"}
	broken["outputSchema"] = object{"$ref": "/cut.json"}
	s.put("/cut.json", []byte(`{"type":`))
	s.put(cardPath, s.card("a", object{"skills": []object{linked, broken}}))
	s.put("/order.json", []byte(`{"properties":{"buyer":{"$ref":"buyer.json"}}}`))
	s.put("/buyer.json", []byte(`{"properties":{"postcode":{"type":"string"}}}`))
	s.put("/page", []byte(homePage))
	d := r.add(s.URL)
	r.wantFetch(d, "/page", Unreadable, "not a JSON Schema")
	r.wantFetch(d, cardPath, Unreadable, "cut.json is left out")
	if !r.finds(caller("bob"), "postcode") || len(s.asked("/order.json")) != 1 {
		t.Errorf("the linked field is not found, or its schema was fetched %d times", len(s.asked("/order.json")))
	}
	s.handle("/buyer.json", status(http.StatusBadGateway, ""))
	r.refresh(d)
	r.wantFetch(r.refresh(d), "/buyer.json", ServerError, "")
	if !r.finds(caller("bob"), "postcode") {
		t.Error("an outage took a field out of search")
	}
}

func TestASchemaMustMatchItsDigest(t *testing.T) {
	sum := sha256.Sum256([]byte("{}"))
	right := "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
	for integrity, want := range map[string]bool{"": true, right: true, "sha256-AAAA " + right: true, "sha256-AAAA": false, right + " sha512-AAAA": false, "md5-AAAA": false} {
		if integrityHolds(integrity, []byte("{}")) != want {
			t.Errorf("%q does not give %v", integrity, want)
		}
	}
}

// storeLogin stores a bearer token for a site, which only alice may use.
func (r *rig) storeLogin(s *site) {
	settings := credential.Settings{Domain: s.URL, Kind: credential.Bearer, Callers: []string{"alice"}}
	if _, _, err := r.config.Vault.Put(r.t.Context(), "admin", credential.Draft{Settings: settings, Secret: "sesame"}, ""); err != nil {
		r.t.Fatal(err)
	}
}

func behindLogin(body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		file(body)(w, req)
	}
}

func TestACardBehindALoginIsForThoseWhoMayUseTheLogin(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.handle(catalogPath, behindLogin(catalogOf(link("/secret.json"), link("/open.json"))))
	s.handle("/secret.json", behindLogin(s.card("payroll")))
	s.put("/open.json", s.card("weather"))
	d := r.add(s.URL)
	r.wantFetch(d, catalogPath, LoginNeeded, "HTTP 401")
	r.storeLogin(s)
	for range 2 {
		r.wantAgents(r.refresh(d), "payroll:active weather:active")
		if !r.finds(caller("alice"), "payroll") || r.finds(caller("bob"), "payroll") || !r.finds(caller("bob"), "weather") {
			t.Error("search does not follow the credential's callers")
		}
	}
}

func TestACardCannotReadWithAnotherOriginsLogin(t *testing.T) {
	r, s, partner := newRig(t), newSite(t), newSite(t)
	r.storeLogin(partner)
	partner.handle("/secret.json", behindLogin([]byte(`{"properties":{"salary":{}}}`)))
	nosy := skill("nosy")
	nosy["inputSchema"] = object{"$ref": partner.URL + "/secret.json"}
	s.put(cardPath, s.card("a", object{"skills": []object{nosy}}))
	r.wantFetch(r.add(s.URL), "/secret.json", LoginNeeded, "")
}

func TestAnExtendedCardIsAskedOfAdmittedEndpointsOnly(t *testing.T) {
	s := newSite(t)
	var asked atomic.Value
	r := rigOn(t, storetest.Open(t), func(_ context.Context, endpoint card.Endpoint, _ outbound.Reach, _ credential.Grant) ([]byte, error) {
		asked.Store(endpoint.URL)
		return unsignedCard(s.URL, "a", object{"skills": []object{skill("a"), skill("refunds")}}), nil
	})
	r.storeLogin(s)
	extendable := object{"capabilities": object{"extendedAgentCard": true}}
	s.put("/unsigned.json", unsignedCard(s.URL, "b", extendable))
	if r.wantFetch(r.add(s.URL+"/unsigned.json"), "/unsigned.json", Skipped, "once the agent is active"); asked.Load() != nil {
		t.Error("a pending agent was called")
	}

	s.put(cardPath, s.card("a", extendable))
	d := r.add(s.URL)
	if !r.finds(caller("alice"), "refunds") || r.finds(caller("bob"), "refunds") {
		t.Errorf("the extended skill is not for alice alone: %+v", must(r.config.Catalog.Admitted(catalog.AgentID(s.URL+cardPath))))
	}
	s.put(cardPath, must(s.signer.Sign(unsignedCard(s.URL+"/moved", "a", extendable), "")))
	if r.refresh(d); asked.Load() != s.URL+"/rpc" {
		t.Errorf("asked %v, not the live endpoint", asked.Load())
	}
}
