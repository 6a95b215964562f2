package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"a2aregistry/auth"
	"a2aregistry/policy"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

const denyAnn = "mode: open\nrules:\n  - effect: deny\n    callers: ann\n"

func writePolicy(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEditedFileIsLoadedAndABadOneKeepsTheLastGood(t *testing.T) {
	path := writePolicy(t, filepath.Join(t.TempDir(), "policy.yaml"), "mode: open")
	h := start(t, Config{PolicyFile: path})
	h.observe(publish("acme.com", "A", "a:a").crawl())
	narrowed, stop := h.Narrowed(), h.run()

	writePolicy(t, path, denyAnn)
	<-narrowed
	same(t, "after the edit", h.sees(caller("ann"), "acme.com"), false)

	writePolicy(t, path, denyAnn+"    group: x\n")
	h.eventually("the bad file is audited", func() bool { return h.actions(AuditQuery{Action: "policy"}) == "policy.load policy.load policy.fail" })
	stop()
	if status := h.Policy(); !strings.Contains(status.Error, "line 5") || status.Text != denyAnn || h.sees(caller("ann"), "acme.com") {
		t.Errorf("after a bad edit: %+v", status)
	}
	if _, err := Open(t.Context(), h.config); err == nil || !strings.Contains(err.Error(), "line 5") {
		t.Errorf("starting with the bad file gave %v", err)
	}

	h.check(os.Remove(path))
	if err := h.ReloadPolicy(t.Context(), "admin"); err == nil || h.sees(caller("ann"), "acme.com") {
		t.Errorf("reloading a missing file gave %v", err)
	}
	writePolicy(t, path, "mode: open")
	h.check(h.ReloadPolicy(t.Context(), "admin"))
	same(t, "after the repair", h.Policy().Error == "" && h.sees(caller("ann"), "acme.com"), true)
	same(t, "applying over a file", errors.Is(h.ApplyPolicy(t.Context(), "admin", []byte(denyAnn)), ErrPolicyFromFile), true)
}

func TestAReplicaBringsBackAReplacedPolicyOnlyOnPurpose(t *testing.T) {
	const open = "mode: open"
	database := storetest.SharedConfig(t)
	replica := func() *harness {
		database.Dir = t.TempDir()
		return startOn(t, database, Config{PolicyFile: writePolicy(t, filepath.Join(t.TempDir(), "policy.yaml"), open)})
	}
	edited, forgotten := replica(), replica()
	writePolicy(t, edited.config.PolicyFile, denyAnn)
	edited.check(edited.ReloadPolicy(t.Context(), "admin"))

	for range 2 {
		forgotten.restart()
		forgotten.check(errors.Join(forgotten.pollPolicyFile(t.Context()), forgotten.pollPolicyFile(t.Context())))
		if status := forgotten.Policy(); status.Text != denyAnn || status.Error == "" {
			t.Errorf("after a restart with the old file: %+v", status)
		}
	}
	fresh := forgotten.config
	fresh.DataDir = t.TempDir()
	if _, err := Open(t.Context(), fresh); !errors.Is(err, errMaybeStale) {
		t.Errorf("a new replica with the old file gave %v", err)
	}

	writePolicy(t, edited.config.PolicyFile, open)
	edited.restart()
	same(t, "after the edit was reverted", edited.Policy().Text, open)
	forgotten.check(forgotten.Sync(t.Context()))
	same(t, "the other replica's complaint then", forgotten.Policy().Error, "")
	same(t, "a new replica then", replica().Policy().Error, "")
}

func TestASingleNodeAlwaysFollowsItsFile(t *testing.T) {
	path := writePolicy(t, filepath.Join(t.TempDir(), "policy.yaml"), denyAnn)
	h := startOn(t, store.Config{Dir: t.TempDir()}, Config{PolicyFile: path})
	h.check(h.storePolicy(t.Context(), "admin", "API", []byte("mode: open")))
	h.restart()
	same(t, "the policy", h.Policy().Text, denyAnn)
}

func TestFileCaughtHalfWrittenIsNotLoaded(t *testing.T) {
	path := writePolicy(t, filepath.Join(t.TempDir(), "policy.yaml"), denyAnn)
	h := start(t, Config{PolicyFile: path})
	for _, text := range []string{"mode: open\n", denyAnn, denyAnn} {
		writePolicy(t, path, text)
		h.check(h.pollPolicyFile(t.Context()))
	}
	h.restart()
	same(t, "loads", h.Policy().Version, 1)
}

func TestNewPolicyAdmitsAndSuspendsWithoutACrawl(t *testing.T) {
	h, held := start(t, Config{}), publish("held.com", "A", "a:Ship letters")
	h.observe(held.crawl(), held.offer("a:Ship parcels").crawl(), publish("plain.com", "B", "b:Ship parcels").unsigned().crawl())
	h.apply("mode: open\nrules: [{domains: [held.com, plain.com], admitUnsigned: true, autoApprove: skills}]")
	same(t, "relaxed", h.found(caller("ann"), "parcels"), "held.com/a plain.com/b")
	h.apply("mode: open")
	same(t, "tightened", h.found(caller("ann"), "parcels"), "held.com/a")
	same(t, "audit", h.actions(AuditQuery{Subject: "plain.com"}), "agent.discover review.open agent.admit agent.state agent.state review.open")
}

func TestWhatIfSaysWhoWouldGainOrLoseWhatAndChangesNothing(t *testing.T) {
	h := start(t, Config{})
	h.observe(publish("bank.com", "A", "read:a", "pay:a").crawl(), publish("fun.com", "B", "b:b").crawl(), publish("plain.com", "C", "c:c").unsigned().crawl())
	impact := must(h.WhatIf(t.Context(), []byte(`mode: allow-list
rules:
  - {effect: allow, domains: [bank.com, plain.com], groups: finance}
  - {effect: allow, domains: bank.com, skills: read}
  - {domains: plain.com, admitUnsigned: true}
  - {effect: deny, domains: tpyo.com, groups: fnance}
`), []auth.Caller{caller("ann", "finance"), caller("bob")}))

	var got []string
	for _, change := range impact.Agents {
		got = append(got, fmt.Sprint(change.AgentID, " ", change.To))
	}
	for _, change := range impact.Access {
		got = append(got, fmt.Sprint(change.Who, " gain ", change.Gains.Agents, " lose ", change.Loses.Agents))
	}
	same(t, "impact", strings.Join(append(got, impact.Warnings...), "\n"), `fun.com blocked
plain.com active
[caller ann group finance] gain [{plain.com []}] lose [{fun.com []}]
[caller bob anyone else] gain [] lose [{bank.com [pay]} {fun.com []}]
[group fnance] gain [] lose [{bank.com [pay]} {fun.com []}]
the rule on line 6 matches no registered agent
no token has these names, so check their spelling unless they come from the identity provider: fnance`)
	same(t, "state since", must(h.known("plain.com")).State, policy.Pending)
}
