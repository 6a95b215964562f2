package credential_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
)

var alice = auth.Caller{ID: "alice", Groups: []string{"finance"}}

const callbackURL = "https://registry.example/callback"

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func openVault(t *testing.T, db *store.DB) *credential.Vault {
	t.Helper()
	guard := outbound.New(outbound.Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	t.Cleanup(guard.Close)
	box := must(seal.New(strings.Repeat("s", 32)))(t)
	return must(credential.Open(t.Context(), db, box, guard, slog.New(slog.DiscardHandler)))(t)
}

// agent is a server that keeps the last request, with a card that requires its schemes.
type agent struct {
	*httptest.Server
	card   *card.Card
	last   *http.Request
	status int
}

func newAgent(t *testing.T, schemes ...card.SecurityScheme) *agent {
	t.Helper()
	a := unstartedAgent(t, schemes...)
	a.Start()
	return a
}

func unstartedAgent(t *testing.T, schemes ...card.SecurityScheme) *agent {
	a := &agent{card: &card.Card{SecuritySchemes: schemes}, status: http.StatusOK}
	for _, scheme := range schemes {
		a.card.Security = append(a.card.Security, card.Requirement{scheme.Name: {"orders"}})
	}
	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.last = r
		w.WriteHeader(a.status)
	}))
	t.Cleanup(a.Close)
	return a
}

func (a *agent) draft(settings credential.Settings, secret string) credential.Draft {
	settings.Agent = "acme"
	return credential.Draft{Settings: settings, Secret: secret, Card: a.card, Endpoints: []card.Endpoint{{URL: a.URL + "/rpc"}}, Reach: outbound.Private}
}

func (a *agent) target() credential.Target {
	return credential.Target{AgentID: "acme", Card: a.card, CardURL: "https://acme.example/card.json", URL: a.URL + "/rpc"}
}

func put(t *testing.T, vault *credential.Vault, draft credential.Draft) (credential.Info, *credential.SignIn) {
	t.Helper()
	info, signIn, err := vault.Put(t.Context(), "admin", draft, callbackURL)
	if err != nil {
		t.Fatal(err)
	}
	return info, signIn
}

func send(t *testing.T, grant credential.Grant, address string) error {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, address, nil))(t)
	response, err := grant.Transport(outbound.Private).RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// call calls the agent as alice, and returns the request that it got.
func (a *agent) call(t *testing.T, vault *credential.Vault) *http.Request {
	t.Helper()
	if err := send(t, must(vault.Select(alice, a.target()))(t), a.URL+"/rpc?x=1"); err != nil {
		t.Fatal(err)
	}
	return a.last
}
