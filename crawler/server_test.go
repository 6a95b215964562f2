package crawler_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

func TestAnExtendedCardComesThroughAPrivateAuthorityAndALogin(t *testing.T) {
	agent := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		card := func(skill string) string {
			return fmt.Sprintf(`{"name":"Shop","capabilities":{"extendedAgentCard":true},"skills":[{"id":%q,"name":%[1]q}],
				"supportedInterfaces":[{"url":"https://%s/rpc","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, skill, r.Host)
		}
		call, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/.well-known/agent-card.json":
			fmt.Fprint(w, card("orders"))
		case r.Header.Get("Authorization") == "Bearer sesame" && strings.Contains(string(call), "GetExtendedAgentCard"):
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, gjson.GetBytes(call, "id").Raw, card("refunds"))
		default:
			http.NotFound(w, r)
		}
	}))
	agent.Config.ErrorLog = log.New(io.Discard, "", 0)
	agent.StartTLS()
	defer agent.Close()
	r, ctx := testkit.Start(t), t.Context()

	var domain rest.DomainDetail
	testkit.Must(t, r.Admin.Post(ctx, "/v1/domains?wait=true", map[string]any{"domain": agent.URL}, &domain))
	if !strings.Contains(domain.Error, "unknown authority") {
		t.Fatalf("got %+v", domain)
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: agent.Certificate().Raw})
	for _, credential := range []map[string]any{
		{"domain": agent.URL, "kind": "bearer", "secret": "sesame", "callers": []string{"alice"}},
		{"domain": agent.URL, "kind": "authority", "authorities": string(authority)},
	} {
		testkit.Must(t, r.Admin.Post(ctx, "/v1/credentials", credential, nil))
	}
	testkit.Eventually(t, "the credentials start a crawl", func() bool {
		testkit.Must(t, r.Admin.Get(ctx, "/v1/domains/"+domain.ID, &domain))
		return len(domain.Agents) > 0 && !domain.Crawling
	})
	testkit.Must(t, r.Admin.Post(ctx, "/v1/agents/"+domain.Agents[0].ID+"/approve", rest.Ruling{Revision: domain.Agents[0].Revision}, nil))

	finds := func(c *client.Client, text string) bool {
		var reply struct{ Results []any }
		testkit.Must(t, c.Get(ctx, "/v1/search?q="+text, &reply))
		return len(reply.Results) > 0
	}
	alice, bob := r.Caller(t, "alice"), r.Caller(t, "bob")
	testkit.Eventually(t, "the approval starts a crawl", func() bool { return finds(alice, "refunds") })
	if got := fmt.Sprint(finds(alice, "orders"), finds(alice, "refunds"), finds(bob, "orders"), finds(bob, "refunds")); got != "true true true false" {
		t.Errorf("alice and bob find the public and the extended skill: %s; %+v", got, domain)
	}
}

func TestListingAKeyInThePolicyHasTheCardJudgedAgain(t *testing.T) {
	r, publisher := testkit.Start(t), testkit.NewPublisher(t, "Shop", "Take orders")
	publisher.Serve(testkit.KeysPath, nil)
	agent := r.Add(t, publisher.URL)
	if agent.Verdict != "unverifiable" {
		t.Fatalf("without keys the card is %s", agent.Verdict)
	}
	text := fmt.Sprintf(`{mode: open, rules: [{domains: [%q], keys: %s}]}`, agent.Domain, publisher.Signer.KeySet().JSON())
	testkit.Must(t, r.Admin.Do(t.Context(), http.MethodPut, "/v1/policy", rest.PolicyText{Text: text}, nil))
	testkit.Eventually(t, "the agent is active", func() bool {
		testkit.Must(t, r.Admin.Get(t.Context(), "/v1/agents/"+agent.ID, &agent))
		return agent.State == "active"
	})
}

func TestACardRegisteredByItsDomainAndByItsURLIsOneAgentInBothReplies(t *testing.T) {
	r, publisher := testkit.Start(t), testkit.NewPublisher(t, "Shop", "Take orders")
	first, second := r.Add(t, publisher.URL), r.Add(t, publisher.URL+testkit.CardPath)
	if second.ID != first.ID || second.DomainID != first.DomainID {
		t.Errorf("got %s of %s, then %s of %s", first.ID, first.DomainID, second.ID, second.DomainID)
	}
}
