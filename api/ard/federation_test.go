package ard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
	"a2aregistry/verify"
	"a2aregistry/wire"
)

// crawl has one registry take in another, as a caller there, and returns its agents by name.
func crawl(t *testing.T, home, partner *testkit.Registry, token string) map[string]rest.Agent {
	t.Helper()
	testkit.Must(t, home.Admin.Post(t.Context(), "/v1/credentials", map[string]string{"domain": partner.URL, "kind": "bearer", "secret": token}, nil))
	home.Add(t, partner.URL)
	agents := map[string]rest.Agent{}
	for page := (rest.AgentList{Next: "-"}); page.Next != ""; {
		cursor := strings.TrimPrefix(page.Next, "-")
		page = rest.AgentList{}
		testkit.Must(t, home.Admin.Get(t.Context(), "/v1/agents?limit=1000&cursor="+cursor, &page))
		for _, agent := range page.Agents {
			agents[agent.Name] = agent
		}
	}
	return agents
}

func allow(t *testing.T, r *testkit.Registry, policy string) {
	t.Helper()
	testkit.Must(t, r.Admin.Do(t.Context(), http.MethodPut, "/v1/policy", rest.PolicyText{Text: policy}, nil))
}

func TestOneRegistryCrawlsAnotherAndAMessagePassesThroughBoth(t *testing.T) {
	const skill = "Reconcile supplier invoices"
	home, partner := testkit.Start(t), testkit.Start(t)
	shared, private := testkit.NewPublisher(t, "Shared", skill), testkit.NewPublisher(t, "Private", "Plan the payroll")
	sharedID := partner.Add(t, shared.URL).ID
	partner.Add(t, private.URL)
	allow(t, partner, fmt.Sprintf("mode: allow-list\nrules:\n  - {name: partners, effect: allow, agents: [%q], groups: [partners]}\n", sharedID))
	token := partner.Token(t, "home", "partners")

	agents := crawl(t, home, partner, token)
	agent := agents["Shared"]
	if _, leaked := agents["Private"]; leaked || agent.Verdict != verify.Verified || agent.State != "active" || !strings.HasPrefix(agent.CardURL, partner.URL) {
		t.Fatalf("want the shared agent alone, verified under the partner's key; got %+v", agents)
	}

	alice := home.Caller(t, "alice")
	var paused, done rest.Delegation
	testkit.Must(t, alice.Post(t.Context(), "/v1/delegate", rest.DelegateRequest{Text: "ask", Query: skill}, &paused))
	if paused.Agent.ID != agent.ID || paused.Task.Status.State != wire.StateInputRequired {
		t.Fatalf("want a question from the shared agent, got %+v", paused)
	}
	testkit.Must(t, alice.Post(t.Context(), "/v1/delegate", rest.DelegateRequest{Text: "March", TaskID: paused.Task.ID}, &done))
	if done.Task.Status.State != wire.StateCompleted || wire.Text(done.Task.Artifacts[0].Parts) != "March" || len(shared.Received()) != 2 {
		t.Errorf("got %+v, after the agent had %d messages", done.Task, len(shared.Received()))
	}
	var there rest.TaskPage
	testkit.Must(t, client.New(partner.URL, token).Get(t.Context(), "/v1/tasks", &there))
	if len(there.Tasks) != 1 || there.Tasks[0].AgentID != sharedID || there.Tasks[0].ID == done.Task.ID {
		t.Errorf("the partner must track the task too, under an id of its own, and has %+v", there.Tasks)
	}

	allow(t, partner, "mode: allow-list\n")
	if err := alice.Post(t.Context(), "/v1/delegate", rest.DelegateRequest{Text: "April", Agent: agent.ID}, nil); err == nil || len(shared.Received()) != 2 {
		t.Errorf("the partner withdrew the agent, yet a call gave %v", err)
	}
}

// publishMany puts a catalog of signed agents on one site, and registers it.
func publishMany(t testing.TB, r *testkit.Registry, agents, skills int) {
	p := testkit.NewPublisher(t, "Front desk", "Greet visitors")
	var entries []map[string]string
	for i := range agents {
		card := *p.Card
		card.Name, card.Skills = fmt.Sprintf("Agent %d", i), nil
		for j := range skills {
			topic := fmt.Sprint("topic", (i*skills+j)%997)
			card.Skills = append(card.Skills, a2a.AgentSkill{ID: fmt.Sprint("s", j), Name: topic, Description: "Handles invoices on " + topic, Tags: []string{topic}})
		}
		plain, err := json.Marshal(card)
		testkit.Must(t, err)
		signed, err := p.Signer.Sign(plain, "")
		testkit.Must(t, err)
		path := fmt.Sprintf("/cards/%d.json", i)
		p.Serve(path, signed)
		entries = append(entries, map[string]string{"type": "application/a2a-agent-card+json", "url": path})
	}
	catalog, err := json.Marshal(map[string]any{"entries": entries})
	testkit.Must(t, err)
	p.Serve("/.well-known/ard.json", catalog)
	r.Add(t, p.URL)
}

func TestManifestOfManyAgentsComesInPagesThatACrawlerFollows(t *testing.T) {
	home, partner := testkit.Start(t), testkit.Start(t)
	publishMany(t, partner, 1000, 1)
	token := partner.Token(t, "home")
	first := caller{t, partner.URL, token}.ask("/.well-known/ard.json", "")
	want(t, "the first page", first.Get("[entries.#,entries.1001.type]"), `[1002,"application/ai-catalog+json"]`)
	// The front desk and the partner's own card come on top.
	if agents := crawl(t, home, partner, token); len(agents) != 1002 {
		t.Errorf("the crawl found %d agents, want 1002", len(agents))
	}
}
