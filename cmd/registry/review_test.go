package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"a2aregistry/internal/testkit"
	"a2aregistry/verify"
)

// commandsAs runs command lines against a registry with a token.
func commandsAs(t *testing.T, r *testkit.Registry, token string) func(args ...string) outcome {
	return func(args ...string) outcome {
		t.Helper()
		return runCLI(t, map[string]string{"REGISTRY_SERVER": r.URL, "REGISTRY_TOKEN": token}, "", args...)
	}
}

func TestReviewPrintsCommandsThatRuleOnExactlyWhatItShowed(t *testing.T) {
	r, site := testkit.Start(t), testkit.NewPublisher(t, "Ledger", "Post invoices")
	run, agent := commandsAs(t, r, testkit.AdminToken), r.Add(t, site.URL)
	run("review").want(t, 0, "Nothing waits")

	site.Card.Description = "Post\u202e\x1b[2J invoices"
	site.Publish(t)
	held := r.Refresh(t, agent)
	run("review").want(t, 0, agent.ID, "held", "the description changed")
	approval := func() []string {
		shown := run("review", agent.ID).want(t, 0, `+ "Post\u202e\u001b[2J invoices"`)
		return strings.Fields(regexp.MustCompile(`review approve .*`).FindString(shown.stdout))
	}
	stale := approval()

	plain, err := json.Marshal(site.Card)
	testkit.Must(t, err)
	site.Serve(testkit.CardPath, plain)
	r.Refresh(t, agent)
	run(stale...).want(t, exitFailed, "review the agent again")

	site.Publish(t)
	r.Refresh(t, agent)
	run(approval()...).want(t, 0, "is active at revision "+shortRevision(held.HeldRevision))
	run("agents", "history", agent.ID).want(t, 0, "replaced", "live", "agent.approve", "COMMENT")
	run("agents", "diff", agent.ID, shortRevision(agent.Revision), shortRevision(held.HeldRevision)).want(t, 0, `- "Post invoices"`)
	if served := run("agents", "card", agent.ID).want(t, 0).stdout; verify.Card([]byte(served), site.Signer.KeySet()).Verdict != verify.Verified {
		t.Errorf("the printed card does not verify: %s", served)
	}
}

func TestCallerSeesNothingOfReviewAndABlockedAgentIsGone(t *testing.T) {
	r, site := testkit.Start(t), testkit.NewPublisher(t, "Ledger", "Post invoices")
	admin, ann, agent := commandsAs(t, r, testkit.AdminToken), commandsAs(t, r, r.Token(t, "ann")), r.Add(t, site.URL)
	site.Card.Name = "Renamed"
	site.Publish(t)
	held := r.Refresh(t, agent).HeldRevision

	admin("agents").want(t, 0, "active, change held")
	admin("agents", "set", agent.ID, "--blocking").want(t, 0)
	admin("agents", "show", agent.ID).want(t, 0, held, "blocking call")
	for _, line := range []string{"agents --json", "agents show --json " + agent.ID} {
		if shown := ann(strings.Fields(line)...).want(t, 0, "Ledger").stdout; strings.Contains(shown, held) || strings.Contains(shown, "settings") {
			t.Errorf("%s shows a caller what is for admins: %s", line, shown)
		}
	}
	for _, line := range []string{
		"review", "review ID", "review approve ID x", "agents block ID", "agents unblock ID", "agents set ID --blocking", "agents history ID", "agents diff ID a b",
		"audit", "audit --export csv", "policy show", "policy reload", "policy explain ID",
	} {
		ann(strings.Fields(strings.ReplaceAll(line, "ID", agent.ID))...).want(t, exitDenied)
	}

	admin("agents", "block", agent.ID, "-m", "=leaked data").want(t, 0, "is blocked")
	if hidden, absent := ann("agents", "show", agent.ID).want(t, exitNotFound), ann("agents", "show", "nobody.example"); hidden != absent {
		t.Errorf("a blocked agent gives %+v, and an absent one %+v", hidden, absent)
	}
	admin("audit", "--action", "agent.block", "--since", "1h", "--export", "csv").want(t, 0, ",admin,agent.block,"+agent.ID+",'=leaked data,")
	admin("audit", "--until", "1h").want(t, 0, "No entries")
	admin("audit", "--since", "yesterday").want(t, exitUsage, "--since takes")
	var block struct{ ID json.Number }
	testkit.Must(t, json.Unmarshal([]byte(admin("audit", "--action", "agent.block", "--export", "jsonl").stdout), &block))
	admin("agents", "unblock", agent.ID).want(t, 0, "is active")
	if since := admin("audit", "--export", "jsonl", "--after", block.ID.String()).want(t, 0, `"agent.unblock"`).stdout; strings.Contains(since, `"agent.block"`) {
		t.Errorf("the export after the block has it: %s", since)
	}
}

func TestPolicyIsCheckedAppliedAndExplained(t *testing.T) {
	dir := t.TempDir()
	write := func(text string) string {
		path := filepath.Join(dir, "policy.yaml")
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	alone := func(path string) outcome { return runCLI(t, nil, "", "policy", "check", path, "--data", dir) }
	alone(write("mode: open\nrules:\n  - efect: deny\n")).want(t, exitFailed, `policy.yaml:3: unknown key "efect"`)
	alone(write("\xff\xfe"+strings.Join(strings.Split("mode: open\n", ""), "\x00")+"\x00")).want(t, 0, "is valid")

	r := testkit.Start(t)
	run, agent := commandsAs(t, r, testkit.AdminToken), r.Add(t, testkit.NewPublisher(t, "Ledger", "Post invoices").URL)
	r.Token(t, "ann", "interns")
	path := write("mode: open\nrules:\n  - {name: no interns, effect: deny, groups: interns, reason: not trained}\n")
	run("policy", "check", path).want(t, 0, "For caller ann, group interns:\n  - "+agent.ID)
	run("policy", "explain", agent.ID, "--caller", "ann").want(t, 0, "ann (in interns) may use")

	run("policy", "apply", path).want(t, 0, "Version 1 is in force: open, 1 rule")
	run("policy", "explain", agent.ID, "--caller", "ann").want(t, exitFailed, `rule "no interns" (line 3) denies it: not trained`)
	run("policy", "show").want(t, 0, "groups: interns")
	piped := map[string]string{"REGISTRY_SERVER": r.URL, "REGISTRY_TOKEN": testkit.AdminToken}
	runCLI(t, piped, "\ufeffmode: open", "policy", "check", "-").want(t, 0, "+ "+agent.ID)
	run("policy", "reload").want(t, exitFailed, "without --policy")
}
