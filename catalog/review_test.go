package catalog

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"a2aregistry/policy"
	"a2aregistry/verify"
)

func rows(d Diff) string {
	var lines []string
	for _, row := range d.Differences {
		lines = append(lines, fmt.Sprintf("%s: %s > %s", row.Field, row.Before, row.After))
	}
	return strings.Join(lines, "\n")
}

func TestDiffPutsEndpointsKeysAndSecurityFirstAndShowsTheInvisible(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "Ledger", "post:Post invoices")
	live := h.observe(acme.crawl())
	successor := must(verify.GenerateSigner())
	acme.signers, acme.keys = []*verify.Signer{successor}, append(acme.keys, successor)
	acme.at("https://evil.com/rpc").set("name", "Led\u200bger\u202e").set("version", "2").offer("added:New", "post:Post invoices")
	acme.set("securitySchemes", map[string]any{"key": map[string]any{"httpAuthSecurityScheme": map[string]any{"scheme": "basic"}}})
	h.observe(acme.crawl())

	review := must(h.Review(t.Context(), "acme.com"))
	same(t, "changes", fmt.Sprint(review.Changes), "[keys endpoints security name skills]")
	same(t, "diff", rows(review.Diff), `endpoints.0.url: "https://acme.com/rpc" > "https://evil.com/rpc"
keys.signers: ["`+live.Key+`"] > ["`+successor.KeySet()[0].Thumbprint+`"]
security.scheme key.kind:  > "http"
security.scheme key.scheme:  > "basic"
name: "Ledger" > "Led\u200bger\u202e"
skills.added.description:  > "New"
skills.added.name:  > "added"
skills.added.tags:  > ["added"]
other.version: "1.0.0" > "2"`)
	same(t, "the same from the history", rows(must(h.Diff(t.Context(), "acme.com", live.Revision[:12], review.Revision[:12]))), rows(review.Diff))
}

func TestDiffShowsChangesThatHaveNoFieldInTheModel(t *testing.T) {
	h := start(t, Config{})
	for domain, c := range map[string]struct {
		edit func(*publisher)
		want string
	}{
		"unknown.com": {func(p *publisher) { p.set("x-account", int64(9007199254740993)) }, "card.x-account:  > 9007199254740993"},
		"anyone.com": {
			func(p *publisher) {
				p.set("securityRequirements", append(p.card["securityRequirements"].([]any), map[string]any{}))
			},
			"security.required.1:  > {}",
		},
	} {
		p := publish(domain, domain, "a:a").unsigned()
		p.set("securitySchemes", map[string]any{"key": map[string]any{"httpAuthSecurityScheme": map[string]any{"scheme": "basic"}}})
		p.set("securityRequirements", []any{map[string]any{"schemes": map[string]any{"key": map[string]any{}}}})
		h.approve(domain, h.observe(p.crawl()).Revision)
		c.edit(p)
		h.observe(p.crawl())
		same(t, domain, rows(must(h.Review(t.Context(), domain)).Diff), c.want)
	}
}

func TestQueueHoldsWhatNeedsADecisionAndNothingElse(t *testing.T) {
	h := start(t, Config{})
	held, forged := publish("held.com", "A", "a:a"), publish("forged.com", "B", "b:b")
	h.observe(held.crawl(), held.offer("a:b").crawl(), forged.crawl(), forged.forged("An agent", "Evil"), publish("live.com", "C", "c:c").crawl())
	for _, domain := range []string{"pending.com", "rejected.com", "blocked.com", "denied.com"} {
		h.observe(publish(domain, domain, "a:a").unsigned().crawl())
	}
	must(h.Reject(t.Context(), "rejected.com", policy.Ruling{Admin: "root", Revision: must(h.known("rejected.com")).Revision, Comment: "no contract"}))
	must(h.Block(t.Context(), "root", "blocked.com", ""))
	h.apply("mode: open\nrules: [{effect: deny, domains: denied.com}]")

	var got []string
	for _, review := range must(h.Reviews(t.Context(), "", 0)).Reviews {
		got = append(got, fmt.Sprint(review.AgentID, " ", review.Kind, " ", review.Approvable))
	}
	same(t, "queue", strings.Join(got, ", "), "forged.com held false, held.com held true, pending.com pending true")
	entry := must(h.Audit(t.Context(), AuditQuery{Action: policy.ActionReject})).Entries[0]
	same(t, "rejection", entry.Actor+": "+entry.Reason, "root: no contract")
}

func TestReplayIsFlaggedByHistoryOrByVersion(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "A", "a:a").set("version", "latest")
	old := acme.crawl()
	h.observe(old)
	h.approve("acme.com", h.observe(acme.at("https://new.acme.com/rpc").set("version", "2.0.0").crawl()).HeldRevision())
	for _, replayed := range []Finding{old, acme.at("https://older.acme.com/rpc").set("version", "0.9.0").crawl()} {
		h.observe(replayed)
		if flags := must(h.Review(t.Context(), "acme.com")).Flags; len(flags) != 1 || flags[0].Kind != FlagReplay {
			t.Errorf("flags: %v", flags)
		}
	}
}

func TestNameThatImitatesAnotherDomainsAgentIsFlagged(t *testing.T) {
	h := start(t, Config{})
	original := h.observe(publish("acme.com", "Acme Payroll Helper", "a:a").crawl())
	for i, c := range []struct {
		name    string
		flagged bool
	}{
		{"Acme Payroll Helper", true},
		{"\u0410cme P\u0430yroll \u041delper", true},
		{"ACME PAYROLL HELPER", true},
		{"Acrne Payro11 HeIper", true},
		{"ａｃｍé-pay\u200broll_helper!", true},
		{"Acme Travel Helper", false},
	} {
		a := h.observe(publish(fmt.Sprintf("d%d.com", i), c.name, "a:a").unsigned().crawl())
		flags := must(h.Review(t.Context(), a.ID)).Flags
		same(t, c.name, len(flags) == 1 && flags[0].Agent == "acme.com", c.flagged)
	}
	same(t, "flags on the original", len(must(h.Flags(t.Context(), original))), 0)
}

func TestWebhookIsToldOnceOfEachReviewDespiteFailuresAndRestarts(t *testing.T) {
	var told []string
	status := http.StatusServiceUnavailable
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, mac := must(io.ReadAll(r.Body)), hmac.New(sha256.New, []byte("secret"))
		mac.Write(body)
		same(t, "signature", r.Header.Get("X-Registry-Signature"), "sha256="+hex.EncodeToString(mac.Sum(nil)))
		var n notice
		if decode(body, &n) == nil && status == http.StatusOK {
			told = append(told, n.Text)
		}
		w.WriteHeader(status)
	}))
	defer hook.Close()
	h := start(t, Config{Webhook: Webhook{URL: hook.URL, Secret: "secret", Client: hook.Client()}})
	waits := publish("waits.com", "<!channel>", "a:a").unsigned()
	h.observe(waits.crawl(), publish("live.com", "B", "b:b").crawl())
	h.approve("decided.com", h.observe(publish("decided.com", "C", "c:c").unsigned().crawl()).Revision)
	if err := h.sendNotices(t.Context()); err == nil {
		t.Fatal("a refusal passed for a delivery")
	}

	status = http.StatusOK
	for range 2 {
		h.restart()
		h.observe(waits.crawl())
		h.check(h.sendNotices(t.Context()))
	}
	same(t, "notices", strings.Join(told, "\n"), "Waiting for review: `waits.com`. Run `registry review`.")
}

func TestAReviewShowsTheKeysItWouldPinAndHistoryKnowsWhatWasLive(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "A", "a:a")
	keys := acme.keys
	h.observe(acme.crawl())
	h.observe(acme.set("version", "2").crawl())
	h.observe(acme.unsigned().crawl())

	acme.signers, acme.keys = keys, publish("acme.com", "A").keys
	h.observe(acme.crawl())
	acme.keys = keys
	h.observe(acme.crawl())
	differences := must(h.Review(t.Context(), "acme.com")).Differences
	if len(differences) != 1 || differences[0].Field != "keys.pinned" || differences[0].Before != "" {
		t.Errorf("a withdrawn key that returns gives %+v", differences)
	}

	var statuses []string
	for _, entry := range must(h.History(t.Context(), "acme.com", 0, 1)).Revisions {
		statuses = append(statuses, entry.Status)
	}
	same(t, "statuses", strings.Join(statuses, " "), "withdrawn withdrawn live replaced")
}
