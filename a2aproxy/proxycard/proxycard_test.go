package proxycard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"

	"a2aregistry/a2aproxy/binding"
	"a2aregistry/a2aproxy/proxycard"
	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/verify"
	"a2aregistry/wire"
)

const publicURL = "https://registry.example.com"

// published is a card on a private network that names its hosts wherever it can.
const published = `{"name":"점심 Lunch","description":"Orders lunch. Docs at http://lunch.corp.example/docs or 10.1.2.3.",
"protocolVersion":"0.3.0","url":"http://kitchen:9000/rpc","documentationUrl":"http://kitchen/docs","iconUrl":"https://cdn.example.com/a.png",
"provider":{"organization":"Corp","url":"https://wiki.internal/corp"},
"capabilities":{"extensions":[{"uri":"urn:x","required":true,"params":{"at":"http://kitchen:9000","n":1,"n":2}}]},
"securitySchemes":{"sso":{"type":"openIdConnect","openIdConnectUrl":"https://login.corp.example"}},"security":[{"sso":[]}],
"skills":[{"id":"order","name":"Order","security":[{"sso":[]}],"inputSchema":{"$id":"http://lunch.corp.example/s","properties":{"people":{}}}}],
"signatures":[{"protected":"e30","signature":"publishers"}]}`

// agents shows its cards to alice alone.
type agents map[string]string

func (a agents) Agent(caller auth.Caller, id string) (*catalog.Agent, error) {
	if caller.ID != "alice" || a[id] == "" {
		return nil, catalog.ErrNotFound
	}
	parsed, _, err := card.Parse([]byte(a[id]))
	return &catalog.Agent{ID: id, CardURL: "http://lunch.corp.example/card.json", Card: parsed, Reach: outbound.Private}, err
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func open(t *testing.T, db *store.DB, known agents) *proxycard.Cards {
	box := must(seal.New(strings.Repeat("s", 32)))(t)
	return must(proxycard.New(t.Context(), proxycard.Config{DB: db, Box: box, Catalog: known, PublicURL: publicURL + "/"}))(t)
}

func as(ctx context.Context, caller string) context.Context {
	return auth.WithCaller(ctx, auth.Caller{ID: caller})
}

func TestAProxyCardPointsAtTheRegistryAndShowsNoInternalHost(t *testing.T) {
	cards := open(t, storetest.Open(t), agents{"lunch": published})
	for _, version := range []wire.Version{wire.V1, wire.V03} {
		raw := must(cards.Card(as(t.Context(), "alice"), "lunch", version))(t)
		for _, hidden := range []string{"corp.example", "kitchen", "10.1.2.3", "wiki", "sso", "publishers"} {
			if bytes.Contains(raw, []byte(hidden)) {
				t.Errorf("the card shows %q:\n%s", hidden, raw)
			}
		}
		result := verify.Card(raw, must(verify.ParseKeySet(cards.Keys()))(t))
		if result.Verdict != verify.Verified || len(result.Uncovered) > 0 {
			t.Errorf("the signature is %+v", result)
		}
		got, warnings, err := card.Parse(raw)
		// The publisher's schema is kept where it was, which A2A does not define.
		if err != nil || len(warnings) != 1 || warnings[0].Pointer != "/skills/0/inputSchema" {
			t.Fatalf("%v %v", warnings, err)
		}
		for _, e := range got.Endpoints {
			if e.URL != publicURL+"/a2a/agents/lunch" && (e.URL != "registry.example.com:443" || e.Tenant != "lunch") {
				t.Errorf("an endpoint bypasses the proxy: %+v", e)
			}
		}
		if c := got.Capabilities; !c.Streaming || !c.PushNotifications || !c.Extensions[0].Required || got.IconURL == "" || got.Skills[0].InputSchema == nil {
			t.Errorf("the card offers too little:\n%s", raw)
		}
	}
}

func TestTheGoSDKReadsAndVerifiesEveryCard(t *testing.T) {
	cards := open(t, storetest.Open(t), agents{"lunch": published, "bare": `{"name":"Bare","url":"https://a.example","skills":[]}`})
	handler := binding.New(binding.Config{Cards: cards})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(as(r.Context(), "alice")))
	}))
	defer server.Close()
	// The cards name the public URL, which stands for this server.
	local := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		return server.Client().Get(server.URL + r.URL.Path)
	})}
	verifier := a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: a2acrypto.NewJWKSKeyResolver(local, []string{publicURL + "/.well-known/jwks.json"})})
	for _, id := range []string{"", "lunch", "bare"} {
		url := server.URL
		if id != "" {
			url += "/a2a/agents/" + id
		}
		for version, parser := range map[string]agentcard.Parser{"1.0": nil, "": nil, "0.3": a2av0.NewAgentCardParser()} {
			resolver := agentcard.Resolver{Client: server.Client(), Verifier: verifier, CardParser: parser}
			got, err := resolver.Resolve(t.Context(), url, agentcard.WithRequestHeader("A2A-Version", version))
			if err != nil || len(got.Signatures) == 0 || got.SecuritySchemes["registryToken"].(a2a.HTTPAuthSecurityScheme).Scheme != "Bearer" {
				t.Fatalf("%q at version %q: %+v, %v", id, version, got, err)
			}
		}
		var message a2apb.AgentCard
		if err := wire.ToProto(&wire.Document{JSON: must(cards.Card(as(t.Context(), "alice"), id, wire.V1))(t)}, &message); err != nil {
			t.Fatal(err)
		}
		must(pbconv.FromProtoAgentCard(&message))(t)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAHiddenAgentHasNoCard(t *testing.T) {
	cards := open(t, storetest.Open(t), agents{"lunch": published})
	must(cards.Card(as(t.Context(), "alice"), "lunch", wire.V1))(t)
	if _, err := cards.Card(as(t.Context(), "bob"), "lunch", wire.V1); wire.CodeOf(err) != wire.NotFound {
		t.Errorf("bob got %v", err)
	}
	if _, err := cards.Card(t.Context(), "lunch", wire.V1); wire.CodeOf(err) != wire.Unauthenticated {
		t.Errorf("nobody got %v", err)
	}
}

func TestACardChangesOnlyWithItsAgent(t *testing.T) {
	known := agents{"lunch": published}
	cards := open(t, storetest.Open(t), known)
	get := func() []byte { return must(cards.Card(as(t.Context(), "alice"), "lunch", wire.V1))(t) }
	if first := get(); !bytes.Equal(first, get()) {
		t.Error("an unchanged card was signed again")
	}
	known["lunch"] = strings.Replace(published, "Orders lunch", "Orders dinner", 1)
	if !bytes.Contains(get(), []byte("dinner")) {
		t.Error("the old card is still served")
	}
}

func TestSchemasGiveWayWhenACardWouldGrowTooLarge(t *testing.T) {
	large := strings.Replace(published, `"people":{}`, `"people":{"description":"`+strings.Repeat("a", card.MaxBytes/2)+`"}`, 1)
	raw := must(open(t, storetest.Open(t), agents{"lunch": large}).Card(as(t.Context(), "alice"), "lunch", wire.V1))(t)
	if !json.Valid(raw) || bytes.Contains(raw, []byte("inputSchema")) {
		t.Errorf("got %.200s", raw)
	}
}

func TestReplicasShareOneSealedKey(t *testing.T) {
	db := storetest.Open(t)
	if first, second := open(t, db, nil), open(t, db, nil); !bytes.Equal(first.Keys(), second.Keys()) {
		t.Error("each has its own key")
	}
	if stored := must(db.Read(t.Context()).Setting(proxycard.KeySetting))(t); bytes.Contains(stored, []byte("PRIVATE KEY")) {
		t.Error("the key is stored in the clear")
	}
	other := must(seal.New(strings.Repeat("x", 32)))(t)
	if _, err := proxycard.New(t.Context(), proxycard.Config{DB: db, Box: other, PublicURL: publicURL}); err == nil {
		t.Error("a replica with the wrong secret started")
	}
}
