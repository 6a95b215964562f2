package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"a2aregistry/index"
	"a2aregistry/policy"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/verify"
)

func TestAgentIDsAreReadableDistinctAndOnePathSegment(t *testing.T) {
	same(t, "the well-known card", AgentID("https://acme.com"+wellKnownCard), "acme.com")
	seen, safe := map[string]string{}, regexp.MustCompile(`^[a-z0-9._-]{1,80}$`)
	for url, start := range map[string]string{
		"https://acme.com/.well-known/agent.json":          "acme.com_",
		"http://acme.com" + wellKnownCard:                  "acme.com_",
		"https://acme.com:8443" + wellKnownCard:            "acme.com-8443_",
		"https://acme-com" + wellKnownCard + "?x":          "acme-com_",
		"https://acme.com/bots/Pay.json":                   "acme.com_bots-pay_",
		"https://acme.com/bots-pay.json":                   "acme.com_bots-pay_",
		"https://acme.com/ard.json#urn:air:x":              "acme.com_urn-air-x_",
		"https://acme.com/../%2F%00/점심":                    "acme.com_",
		"https://[::1]:80/" + strings.Repeat("long", 1000): "1-80_long",
	} {
		id := AgentID(url)
		if !strings.HasPrefix(id, start) || !safe.MatchString(id) || seen[id] != "" {
			t.Errorf("%.60s has the id %q; want a new one that starts with %q", url, id, start)
		}
		seen[id] = url
	}
}

func TestHeldChangeIsNeitherFoundNorCalledUntilApproved(t *testing.T) {
	h, ann := start(t, Config{}), caller("ann")
	acme := publish("acme.com", "Ledger", "post:Post invoices")
	first := acme.crawl()
	live := h.observe(first)

	held := h.observe(acme.at("https://elsewhere.com/rpc").offer("post:Audit freight").crawl())
	same(t, "revision", held.Revision, live.Revision)
	same(t, "endpoint", held.Endpoints[0].URL, "https://acme.com/rpc")
	same(t, "held skill", h.found(ann, "freight"), "")
	same(t, "bytes", string(must(h.CardBytes(t.Context(), ann, "acme.com", ""))), string(first.Raw))
	if _, err := h.CardBytes(t.Context(), ann, "acme.com", held.HeldRevision()); !errors.Is(err, ErrNoRevision) {
		t.Errorf("a caller asking for the held card got %v", err)
	}

	same(t, "endpoint", h.approve("acme.com", held.HeldRevision()).Endpoints[0].URL, "https://elsewhere.com/rpc")
	same(t, "approved skill", h.found(ann, "freight"), "acme.com/post")
	same(t, "replaced skill", h.found(ann, "invoices"), "")
	same(t, "audit", h.actions(AuditQuery{Subject: "acme.com"}), "agent.discover agent.admit agent.hold review.open agent.approve")
}

func TestCrawlThatFindsNothingNewWritesNothing(t *testing.T) {
	h := start(t, Config{})
	live, held, pending := publish("live.com", "A", "a:a"), publish("held.com", "B", "b:b"), publish("pending.com", "C", "c:c").unsigned()
	h.observe(live.crawl(), held.crawl(), pending.crawl(), held.offer("b:other").crawl())
	before := must(h.db.Read(t.Context()).Version(store.TopicAgents))

	var indented bytes.Buffer
	h.check(json.Indent(&indented, live.bytes(), "", "    "))
	failed := Finding{DomainID: "id-live.com", CardURL: live.url(), Err: errors.New("timed out")}
	fenced := 0
	h.check(h.Observe(t.Context(), func(store.Queries) error { fenced++; return nil },
		live.serving(indented.Bytes()), held.crawl(), pending.crawl(), failed, Finding{CardURL: "https://new.com/a", Err: failed.Err}))
	same(t, "version", must(h.db.Read(t.Context()).Version(store.TopicAgents)), before)
	same(t, "runs of the fence", fenced, 1)
}

func TestFenceAbortsTheChangeAndItsAuditEntries(t *testing.T) {
	h, lost := start(t, Config{}), errors.New("another replica owns the crawl")
	err := h.Observe(t.Context(), func(store.Queries) error { return lost }, publish("acme.com", "A", "a:a").crawl())
	h.check(h.Sync(t.Context()))
	if !errors.Is(err, lost) || h.List(admin(), ListQuery{}).Total != 0 || h.actions(AuditQuery{}) != "" {
		t.Errorf("got %v, and the audit log has %q", err, h.actions(AuditQuery{}))
	}
}

func TestApprovalInAdvanceIsForWhatTheFirstCrawlFindsAndNeverForAForgery(t *testing.T) {
	h := start(t, Config{})
	plain, forged, late := publish("plain.com", "A", "a:a").unsigned().crawl(), publish("forged.com", "B", "b:b").forged("An agent", "Evil"), publish("late.com", "C", "c:c").crawl()
	plain.Approver, forged.Approver, late.Approver, late.First = "root", "root", "root", false
	same(t, "unsigned", h.observe(plain).Approver(), "root")
	same(t, "forged", h.observe(forged).State, policy.Blocked)
	same(t, "late", h.observe(late).State, policy.Pending)
}

func TestUncoveredEndpointIsCalledOnlyOnceApproved(t *testing.T) {
	h := start(t, Config{})
	f := publish("acme.com", "A", "a:a").forged("{", `{"url": "https://evil.com/rpc", "protocolVersion": "0.3.0",`)
	a := h.observe(f)
	if a.Verdict != verify.Verified || len(a.Card.Endpoints) != 2 || len(a.Endpoints) != 1 || a.Endpoints[0].URL != "https://acme.com/rpc" {
		t.Fatalf("a %s card is called at %v", a.Verdict, a.Endpoints)
	}
	same(t, "endpoints after approval", len(h.approve(a.ID, a.Revision).Endpoints), 2)
}

func TestCardURLBelongsToTheDomainThatFoundItFirst(t *testing.T) {
	h, acme := start(t, Config{}), publish("bots.acme.com", "A", "a:a")
	h.observe(acme.crawl())
	other := acme.set("version", "2").crawl()
	other.DomainID, other.Keys = "id-acme.com", nil
	if a := h.observe(other); a.State != policy.Active || a.Card.Version != "1.0.0" {
		t.Errorf("another domain's finding made it %s at version %s", a.State, a.Card.Version)
	}
}

func TestLinkedSchemaIsUpdatedWithoutANewRevision(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "A", "a:Ship parcels")
	before, f := h.observe(acme.crawl()), acme.crawl()
	f.Card.Skills[0].InputSchema = json.RawMessage(`{"properties":{"postcode":{"type":"string"}}}`)
	if after := h.observe(f); after.Revision != before.Revision || after.HeldRevision() != "" || after.Edition == before.Edition {
		t.Errorf("got %+v", after)
	}
	same(t, "search by field", h.found(caller("ann"), "postcode"), "acme.com/a")
}

func TestSweepSuspendsAfterGraceAndACrawlResumes(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "A", "a:Ship parcels")
	h.observe(acme.crawl())
	h.ahead.Add(int64(policy.DefaultGrace - time.Hour))
	h.observe(acme.crawl())
	h.ahead.Add(int64(policy.DefaultGrace - time.Hour))
	h.check(h.Sweep(t.Context()))
	same(t, "within grace", h.found(caller("ann"), "parcels"), "acme.com/a")

	narrowed := h.Narrowed()
	h.ahead.Add(int64(2 * time.Hour))
	h.check(h.Sweep(t.Context()))
	<-narrowed
	same(t, "after grace", h.found(caller("ann"), "parcels"), "")
	h.observe(acme.crawl())
	same(t, "resumed", h.found(caller("ann"), "parcels"), "acme.com/a")
	same(t, "audit", h.actions(AuditQuery{}), "agent.discover agent.admit agent.state review.open agent.state")
}

func TestRestartKeepsEverythingAndRebuildsALostIndex(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "A", "a:Ship parcels")
	h.observe(acme.crawl(), acme.offer("a:other").crawl(), publish("evil.com", "B", "b:Ship parcels").crawl())
	h.apply("mode: open\nrules: [{effect: deny, domains: evil.com}]")
	before := must(h.Configure(t.Context(), "admin", "acme.com", Settings{Blocking: true}))

	h.stop()
	h.check(os.RemoveAll(filepath.Join(h.database.Dir, index.DirName)))
	h.open()
	after := must(h.Agent(caller("ann"), "acme.com"))
	same(t, "agent", string(must(encode(after))), string(must(encode(before))))
	same(t, "held", after.HeldRevision(), before.HeldRevision())
	same(t, "blocking", after.Settings.Blocking, true)
	same(t, "search under the stored policy", h.found(caller("ann"), "parcels"), "acme.com/a")
}

func TestRemovingADomainForgetsItsAgentsButNotTheirBlocks(t *testing.T) {
	h := start(t, Config{})
	blocked, other := publish("acme.com", "A", "a:Ship parcels"), publish("acme.com", "B", "b:Ship parcels")
	other.path = "/b.json"
	h.observe(blocked.crawl(), other.crawl(), publish("stays.com", "C", "c:Ship parcels").crawl())
	must(h.Block(t.Context(), "admin", "acme.com", "leaked data"))
	must(h.Admitted("acme.com"))

	h.check(h.RemoveDomain(t.Context(), nil, "admin", "id-acme.com"))
	h.restart()
	same(t, "search", h.found(caller("ann"), "parcels"), "stays.com/c")
	same(t, "agents left", len(h.InDomain("id-acme.com")), 0)
	same(t, "cards left", len(must(h.db.Read(t.Context()).CardCopies("acme.com"))), 0)

	again := blocked.crawl()
	again.Approver = "admin"
	same(t, "blocked agent", h.observe(again).State, policy.Blocked)
	same(t, "other agent", h.observe(other.crawl()).State, policy.Active)
}

func TestFloodOfForgedCardsIsBoundedAndKeepsTheRealHistory(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "A", "a:a")
	old := h.observe(acme.crawl()).Revision
	h.observe(acme.set("version", "2").crawl())
	for i := range maxCopies + 10 {
		h.observe(acme.forged("An agent", "Evil "+strconv.Itoa(i)))
	}
	revisions := must(h.History(t.Context(), "acme.com", 0, 1)).Revisions
	same(t, "copies", len(revisions), maxCopies)
	same(t, "statuses", fmt.Sprint(revisions[0].Status, revisions[1].Status, revisions[maxCopies-2].Status), "heldwithdrawnlive")
	same(t, "oldest", revisions[maxCopies-1].Revision, old)
}

func TestTextThatPostgreSQLRefusesIsStored(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "nul\x00name", "a\x00:b\x00").set("x\x00", 1)
	h.observe(acme.crawl(), acme.forged("{", `{"\u0000": 1, "\u0000": 2,`))
	must(h.Block(t.Context(), "admin", "acme.com", "\x00\xff"))
	h.restart()
	same(t, "audit", h.actions(AuditQuery{}), "agent.discover agent.admit agent.hold review.open agent.block agent.state")
}

func TestReplicasFollowChangesRemovalsAndThePolicy(t *testing.T) {
	database := storetest.SharedConfig(t)
	one := startOn(t, database, Config{})
	database.Dir = t.TempDir()
	two := startOn(t, database, Config{})
	two.run()
	reaches := func(want string) {
		t.Helper()
		two.eventually("the other replica finds "+want, func() bool { return two.found(caller("ann"), "parcels") == want })
	}
	one.observe(publish("a.com", "A", "a:parcels").crawl(), publish("b.com", "B", "b:parcels").crawl(), publish("c.com", "C", "c:parcels").crawl())
	reaches("a.com/a b.com/b c.com/c")
	must(one.Block(t.Context(), "admin", "a.com", ""))
	reaches("b.com/b c.com/c")
	one.check(one.RemoveDomain(t.Context(), nil, "admin", "id-b.com"))
	reaches("c.com/c")
	one.apply("mode: open\nrules: [{effect: deny, callers: ann}]")
	reaches("")

	// The first replica follows nothing, yet judges by the policy that the second stores.
	two.apply("mode: open\nrules: [{domains: d.com, admitUnsigned: true}]")
	same(t, "state", one.observe(publish("d.com", "D", "d:d").unsigned().crawl()).State, policy.Active)
}
