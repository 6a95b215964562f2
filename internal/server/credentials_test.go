package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"a2aregistry/api/rest"
	"a2aregistry/credential"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

func TestAnAgentGetsTheStoredCredentialAndNeverTheCallers(t *testing.T) {
	r, publisher := testkit.Start(t), testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices")
	publisher.Card.SecuritySchemes = a2a.NamedSecuritySchemes{"partner": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
	publisher.Card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"partner": {"orders"}}}
	publisher.Publish(t)
	agent, alice := r.Add(t, publisher.URL), r.Caller(t, "alice")
	send := func(request map[string]string) error {
		return alice.Post(t.Context(), "/v1/delegate", request, &rest.Delegation{})
	}

	for _, request := range []map[string]string{{"agent": agent.ID, "text": "hello"}, {"text": "reconcile supplier invoices"}} {
		if err := send(request); !strings.Contains(fmt.Sprint(err), "registry credential add --agent "+agent.ID+" --scheme partner") {
			t.Errorf("without a credential, %v gave: %v", request, err)
		}
	}
	draft := rest.NewCredential{Settings: credential.Settings{Agent: agent.ID}, Secret: "partner-token"}
	if err := alice.Post(t.Context(), "/v1/credentials", draft, nil); err == nil {
		t.Error("a caller stored a credential")
	}
	var refusals any
	testkit.Must(t, r.Admin.Get(t.Context(), "/v1/audit?action=call.refuse&actor=alice", &refusals))
	if text := fmt.Sprint(refusals); !strings.Contains(text, "requires a credential") || !strings.Contains(text, "putCredential") {
		t.Errorf("the audit log has the refusals %s", text)
	}
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/credentials", draft, nil))
	r.Restart(t)
	testkit.Must(t, send(map[string]string{"agent": agent.ID, "text": "hello"}))

	received := publisher.Received()
	if got, _ := received[0].Params.Get("Authorization"); len(received) != 1 || !slices.Equal(got, []string{"Bearer partner-token"}) {
		t.Errorf("the agent got %d messages, the first with %q", len(received), got)
	}
	for _, path := range []string{"/v1/credentials", "/v1/audit"} {
		var shown any
		testkit.Must(t, r.Admin.Get(t.Context(), path, &shown))
		if text := fmt.Sprint(shown); strings.Contains(text, "partner-token") || !strings.Contains(text, agent.ID+".partner") {
			t.Errorf("%s shows %s", path, text)
		}
	}
}

func TestCredentialsGoWithTheLastDomainThatUsesThem(t *testing.T) {
	r, leaving, staying := testkit.Start(t), testkit.NewPublisher(t, "A", "Ship parcels"), testkit.NewPublisher(t, "B", "Ship letters")
	leaving.Publish(t)
	staying.Publish(t)
	agent, other := r.Add(t, leaving.URL), r.Add(t, staying.URL)
	var sameOrigin struct{ ID string }
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/domains?wait=true", map[string]string{"domain": leaving.URL + "/other/card.json"}, &sameOrigin))
	for name, settings := range map[string]credential.Settings{
		"agent": {Agent: agent.ID}, "origin": {Domain: leaving.URL},
		"other-agent": {Agent: other.ID}, "other-origin": {Domain: staying.URL}, "unregistered": {Domain: "partner.invalid"},
	} {
		settings.Kind = credential.Bearer
		testkit.Must(t, r.Admin.Post(t.Context(), "/v1/credentials", rest.NewCredential{Name: name, Settings: settings, Secret: "partner-token"}, nil))
	}
	for _, step := range []struct{ removed, left string }{
		{agent.DomainID, "origin other-agent other-origin unregistered"},
		{sameOrigin.ID, "other-agent other-origin unregistered"},
	} {
		testkit.Must(t, r.Admin.Delete(t.Context(), client.Path("/v1/domains/%s", step.removed)))
		var list rest.CredentialList
		testkit.Must(t, r.Admin.Get(t.Context(), "/v1/credentials", &list))
		var names []string
		for _, info := range list.Credentials {
			names = append(names, info.Name)
		}
		if left := strings.Join(names, " "); left != step.left {
			t.Errorf("without %s, these are left: %s", step.removed, left)
		}
	}
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/delegate", map[string]string{"agent": r.Add(t, leaving.URL).ID, "text": "hello"}, nil))
	if got, sent := leaving.Received()[0].Params.Get("Authorization"); sent {
		t.Errorf("the name's next owner got %q", got)
	}
}

func TestACredentialsGroupIncludesWhomThePolicyPutsInIt(t *testing.T) {
	r, publisher := testkit.Start(t), testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices")
	publisher.Publish(t)
	agent := r.Add(t, publisher.URL)
	testkit.Must(t, r.Admin.Do(t.Context(), http.MethodPut, "/v1/policy", map[string]string{"text": "mode: open\ngroups: {finance: alice}"}, nil))
	settings := credential.Settings{Agent: agent.ID, Kind: credential.Bearer, Groups: []string{"finance"}}
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/credentials", rest.NewCredential{Settings: settings, Secret: "partner-token"}, nil))
	for i, name := range []string{"alice", "bob"} {
		testkit.Must(t, r.Caller(t, name).Post(t.Context(), "/v1/delegate", map[string]string{"agent": agent.ID, "text": "hello"}, nil))
		if _, sent := publisher.Received()[i].Params.Get("Authorization"); sent != (name == "alice") {
			t.Errorf("for %s, the credential was sent: %t", name, sent)
		}
	}
}
