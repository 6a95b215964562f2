package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
	"golang.org/x/oauth2/clientcredentials"

	"a2aregistry/store/storetest"
)

const audience = "a2a-registry"

// identityProvider is Zitadel's certified OpenID provider, on loopback. It gives
// its sample service account JWT access tokens with the claims of the test.
type identityProvider struct {
	url     string
	current atomic.Pointer[op.Provider]
	claims  atomic.Pointer[map[string]any]
	down    atomic.Bool
}

type accounts struct {
	*storage.Storage
	idp *identityProvider
}

type jwtClient struct{ op.Client }

func (jwtClient) AccessTokenType() op.AccessTokenType { return op.AccessTokenTypeJWT }

func (a accounts) ClientCredentials(ctx context.Context, id, secret string) (op.Client, error) {
	client, err := a.Storage.ClientCredentials(ctx, id, secret)
	return jwtClient{client}, err
}

// The scope asked for becomes the audience.
func (a accounts) ClientCredentialsTokenRequest(_ context.Context, id string, scopes []string) (op.TokenRequest, error) {
	return &oidc.JWTTokenRequest{Subject: id, Audience: scopes}, nil
}

func (a accounts) GetPrivateClaimsFromScopes(context.Context, string, string, []string) (map[string]any, error) {
	return *a.idp.claims.Load(), nil
}

func startProvider(t *testing.T) *identityProvider {
	idp := &identityProvider{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if idp.down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		idp.current.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	idp.url = server.URL
	idp.rotateKey(t)
	return idp
}

func (idp *identityProvider) rotateKey(t *testing.T) {
	users := accounts{storage.NewStorage(storage.NewUserStore(idp.url)), idp}
	provider, err := op.NewProvider(&op.Config{}, users, op.StaticIssuer(idp.url), op.WithAllowInsecure())
	must(t, err)
	idp.current.Store(provider)
}

func (idp *identityProvider) issue(t *testing.T, audience string, claims map[string]any) string {
	idp.claims.Store(&claims)
	grant := clientcredentials.Config{ClientID: "sid1", ClientSecret: "verysecret", TokenURL: idp.url + "/oauth/token", Scopes: []string{audience}}
	token, err := grant.Token(t.Context())
	must(t, err)
	return token.AccessToken
}

// relyingParty is a registry that trusts a provider, with a clock to move.
type relyingParty struct {
	Authenticator
	ahead atomic.Int64
}

func trust(t *testing.T, idp *identityProvider, config OIDCConfig) *relyingParty {
	config.Issuer, config.Audience = idp.url, audience
	provider, err := NewOIDC(config)
	must(t, err)
	party := &relyingParty{Authenticator: Authenticator{Tokens: openTokens(t, storetest.Open(t)), OIDC: provider}}
	provider.now = func() time.Time { return time.Now().Add(time.Duration(party.ahead.Load())) }
	return party
}

func (p *relyingParty) signIn(jwt string) (Caller, error) {
	session, err := p.Authenticate(context.Background(), "Bearer "+jwt)
	return session.Caller, err
}

func TestGroupsAndTheAdminRoleComeFromClaims(t *testing.T) {
	idp := startProvider(t)
	type claims = map[string]any
	for name, test := range map[string]struct {
		config OIDCConfig
		claims claims
		groups []string
		admin  bool
	}{
		"no groups":           {OIDCConfig{AdminGroup: "ops"}, nil, nil, false},
		"the admin group":     {OIDCConfig{AdminGroup: "ops"}, claims{"groups": []any{"ops", 7, "hr"}}, []string{"ops", "hr"}, true},
		"no admin group set":  {OIDCConfig{}, claims{"groups": []string{"admin", ""}, "role": "admin"}, []string{"admin", ""}, false},
		"one group as a text": {OIDCConfig{}, claims{"groups": "hr"}, []string{"hr"}, false},
		"a nested claim":      {OIDCConfig{GroupsClaim: "realm_access.roles"}, claims{"realm_access": claims{"roles": []string{"hr"}}}, []string{"hr"}, false},
		"a claim named a URL": {OIDCConfig{GroupsClaim: "https://example.com/groups"}, claims{"https://example.com/groups": []string{"hr"}}, []string{"hr"}, false},
		"a claim for roles":   {OIDCConfig{AdminGroup: "owner", AdminClaim: "roles"}, claims{"groups": "hr", "roles": []string{"owner"}}, []string{"hr"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			caller, err := trust(t, idp, test.config).signIn(idp.issue(t, audience, test.claims))
			if err != nil || caller.ID != idp.url+"#sid1" || caller.IsAdmin() != test.admin || !slices.Equal(caller.Groups, test.groups) {
				t.Fatalf("signed in as %+v, %v", caller, err)
			}
		})
	}
}

func TestAJWTForAResourceWorksOnlyThereAndMakesNoAdmin(t *testing.T) {
	const resource = "https://registry.example/mcp"
	idp := startProvider(t)
	party, claims := trust(t, idp, OIDCConfig{AdminGroup: "ops"}), map[string]any{"groups": "ops"}
	if _, err := party.signIn(idp.issue(t, resource, claims)); !errors.Is(err, ErrUnauthenticated) {
		t.Errorf("elsewhere: %v", err)
	}
	party.OIDC = party.OIDC.ForResource(resource)
	for aud, want := range map[string]bool{resource: true, audience: true, "https://other.example/mcp": false} {
		if caller, err := party.signIn(idp.issue(t, aud, claims)); (err == nil) != want || caller.IsAdmin() {
			t.Errorf("for %s: signed in as %+v, %v", aud, caller, err)
		}
	}
}

func TestJWTsThatAreNotForThisRegistryAreRefused(t *testing.T) {
	idp, stranger := startProvider(t), startProvider(t)
	party := trust(t, idp, OIDCConfig{AdminGroup: "ops"})
	good := strings.Split(idp.issue(t, audience, nil), ".")
	raised := strings.Split(idp.issue(t, audience, map[string]any{"groups": "ops"}), ".")
	for name, jwt := range map[string]string{
		"another audience":  idp.issue(t, "payroll", nil),
		"another issuer":    stranger.issue(t, audience, nil),
		"a changed payload": good[0] + "." + raised[1] + "." + good[2],
		"no signature":      base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + raised[1] + ".",
		"groups left out":   idp.issue(t, audience, map[string]any{"_claim_names": map[string]string{"groups": "src1"}}),
	} {
		if caller, err := party.signIn(jwt); !errors.Is(err, ErrUnauthenticated) {
			t.Errorf("%s: signed in as %+v, %v", name, caller, err)
		}
	}
}

func TestAJWTThatWasAcceptedIsRefusedOnceItExpires(t *testing.T) {
	idp := startProvider(t)
	party, jwt := trust(t, idp, OIDCConfig{}), idp.issue(t, audience, nil)
	const lifetime = 5 * time.Minute
	party.ahead.Store(int64(lifetime - 45*time.Second))
	_, err := party.signIn(jwt)
	must(t, err)
	party.ahead.Store(int64(lifetime + time.Second))
	_, err = party.signIn(jwt)
	wantRefused(t, err, "expired")
}

func TestAProvidersOutageIsNotBlamedOnTheTokenAndItsNewKeyIsFound(t *testing.T) {
	idp := startProvider(t)
	party, first := trust(t, idp, OIDCConfig{}), idp.issue(t, audience, nil)
	want := func(jwt string, down bool, want error) {
		t.Helper()
		idp.down.Store(down)
		defer idp.down.Store(false)
		if _, err := party.signIn(jwt); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	want(first, true, ErrProviderDown)
	want(first, false, nil)
	idp.rotateKey(t)
	second := idp.issue(t, audience, nil)
	want(second, true, ErrProviderDown)
	want(first, true, nil)
	want(second, false, nil)
}

func TestAWithdrawnKeyStopsWorking(t *testing.T) {
	idp := startProvider(t)
	party, jwt := trust(t, idp, OIDCConfig{}), idp.issue(t, audience, nil)
	_, err := party.signIn(jwt)
	must(t, err)
	idp.rotateKey(t)
	party.OIDC.provider.latest.Load().at = time.Now().Add(-providerRefresh)
	for deadline := time.Now().Add(30 * time.Second); err == nil && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		_, err = party.OIDC.provider.verify(t.Context(), jwt)
	}
	wantRefused(t, err, "signature")
}

func TestUnsafeProviderSettingsAreRefused(t *testing.T) {
	for _, config := range []OIDCConfig{
		{Issuer: "https://login.example.com"},
		{Issuer: "http://login.example.com", Audience: audience},
		{Issuer: "login.example.com", Audience: audience},
	} {
		if _, err := NewOIDC(config); err == nil {
			t.Errorf("accepted %+v", config)
		}
	}
}
