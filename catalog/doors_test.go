package catalog_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/problem"
	"a2aregistry/internal/testkit"
)

// everySkill is a word that each skill in these tests has.
const everySkill = "parcels"

// user is a caller at the doors of a running registry.
type user struct {
	*client.Client
	t      *testing.T
	id     string
	groups []string
}

func newUser(t *testing.T, r *testkit.Registry, id string, groups ...string) user {
	return user{r.Caller(t, id, groups...), t, id, groups}
}

// exists turns a 404 into false, and fails the test on any other error.
func (u user) exists(err error) bool {
	u.t.Helper()
	if refusal, ok := errors.AsType[*problem.Problem](err); ok && refusal.Status == http.StatusNotFound {
		return false
	}
	testkit.Must(u.t, err)
	return true
}

type named struct {
	ID string `json:"id"`
}

type skilled struct {
	ID     string  `json:"id"`
	Skills []named `json:"skills"`
}

type hit struct {
	Agent named `json:"agent"`
	Skill named `json:"skill"`
}

func (s skilled) entries() (entries []string) {
	for _, skill := range s.Skills {
		// A card must have a skill, so a proxy card with none to show has this one.
		if skill.ID != "general" {
			entries = append(entries, s.ID+"/"+skill.ID)
		}
	}
	return entries
}

// skillsShown asks every door that shows skills, and returns what each one
// showed as sorted agent/skill entries. A new door belongs here.
func (u user) skillsShown(agentIDs []string) map[string][]string {
	u.t.Helper()
	ctx, shown := u.t.Context(), map[string][]string{}
	var search struct {
		Results []hit `json:"results"`
	}
	testkit.Must(u.t, u.Get(ctx, "/v1/search?limit=200&q="+everySkill, &search))
	shown["search"] = nil
	for _, h := range search.Results {
		shown["search"] = append(shown["search"], h.Agent.ID+"/"+h.Skill.ID)
	}
	var list struct {
		Agents []skilled `json:"agents"`
	}
	testkit.Must(u.t, u.Get(ctx, "/v1/agents?limit=1000", &list))
	shown["list"] = nil
	for _, agent := range list.Agents {
		shown["list"] = append(shown["list"], agent.entries()...)
	}
	for door, path := range map[string]string{"lookup": "/v1/agents/%s", "proxy card": "/a2a/agents/%s" + testkit.CardPath} {
		shown[door] = nil
		for _, id := range agentIDs {
			if agent := (skilled{ID: id}); u.exists(u.Get(ctx, client.Path(path, id), &agent)) {
				shown[door] = append(shown[door], agent.entries()...)
			}
		}
	}
	shown["web page"] = u.skillsOnPages(agentIDs)
	maps.Copy(shown, u.skillsOverARD())
	maps.Copy(shown, u.skillsOverMCP(agentIDs))
	for _, entries := range shown {
		slices.Sort(entries)
	}
	return shown
}

// candidates returns the agent/skill entries that routing would consider.
func (u user) candidates() (entries []string) {
	u.t.Helper()
	var dryRun struct {
		Candidates []hit `json:"candidates"`
	}
	u.exists(u.Post(u.t.Context(), "/v1/delegate", map[string]any{"text": everySkill, "dryRun": true, "minConfidence": 0.0001}, &dryRun))
	for _, h := range dryRun.Candidates {
		entries = append(entries, h.Agent.ID+"/"+h.Skill.ID)
	}
	return entries
}

func (u user) counts() string {
	u.t.Helper()
	var status struct {
		Agents int `json:"agents"`
		Skills int `json:"skills"`
	}
	testkit.Must(u.t, u.Get(u.t.Context(), "/v1/status", &status))
	return fmt.Sprint(status.Agents, status.Skills)
}

func (u user) delegate(agentID string) bool {
	u.t.Helper()
	return u.exists(u.Post(u.t.Context(), "/v1/delegate", map[string]string{"agent": agentID, "text": "hello"}, nil))
}

func (u user) sendOverA2A(agentID string) bool {
	u.t.Helper()
	message := map[string]any{"messageId": uuid.NewString(), "role": "ROLE_USER", "parts": []any{map[string]string{"text": "hello"}}}
	var reply struct {
		Result map[string]any `json:"result"`
	}
	call := map[string]any{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": map[string]any{"message": message}}
	response, err := u.Open(u.t.Context(), http.MethodPost, client.Path("/a2a/agents/%s", agentID), call, http.Header{"A2a-Version": {"1.0"}})
	if !u.exists(err) {
		return false
	}
	defer response.Body.Close()
	testkit.Must(u.t, json.NewDecoder(response.Body).Decode(&reply))
	return reply.Result != nil
}

func host(p *testkit.Publisher) string { return strings.TrimPrefix(p.URL, "http://") }

func endpointAt(p *testkit.Publisher) []*a2a.AgentInterface {
	return []*a2a.AgentInterface{a2a.NewAgentInterface(p.URL+testkit.RPCPath, a2a.TransportProtocolJSONRPC)}
}

func unsignedCard(t *testing.T, p *testkit.Publisher) []byte {
	t.Helper()
	plain, err := json.Marshal(p.Card)
	testkit.Must(t, err)
	return plain
}

// decide posts an admin's decision, and returns the agent after it.
func decide(t *testing.T, r *testkit.Registry, id, verb string, body any) (agent rest.Agent) {
	t.Helper()
	testkit.Must(t, r.Admin.Post(t.Context(), client.Path("/v1/agents/%s/%s", id, verb), body, &agent))
	return agent
}
