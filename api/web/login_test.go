package web_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"a2aregistry/auth"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

// directory puts its user's name and groups in ID tokens.
type directory struct {
	*storage.Storage
	groups []string
}

func (d directory) SetUserinfoFromRequest(_ context.Context, user *oidc.UserInfo, request op.IDTokenRequest, _ []string) error {
	user.Subject, user.Name = request.GetSubject(), "Test User"
	user.AppendClaims("groups", d.groups)
	return nil
}

// startWithProvider runs a registry that trusts Zitadel's certified OpenID
// provider. Its sample user signs in as soon as asked. Without a secret the
// registry is a public client, of which the provider demands PKCE.
func startWithProvider(t *testing.T, secret string, groups ...string) (r *testkit.Registry, issuer string) {
	var routes atomic.Pointer[http.ServeMux]
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { routes.Load().ServeHTTP(w, r) }))
	t.Cleanup(site.Close)
	r = testkit.Start(t, func(c *server.Config) {
		c.OIDC = auth.OIDCConfig{Issuer: site.URL, Audience: "a2a-registry", AdminGroup: "platform"}
		c.Login = auth.LoginConfig{ClientID: "pages", ClientSecret: secret}
	})
	client := storage.NativeClient("pages", r.URL+"/sign-in/callback")
	if secret != "" {
		client = storage.WebClient("pages", "right", r.URL+"/sign-in/callback")
	}
	users := directory{storage.NewStorageWithClients(storage.NewUserStore(site.URL), map[string]*storage.Client{"pages": client}), groups}
	provider, err := op.NewProvider(&op.Config{CodeMethodS256: true}, users, op.StaticIssuer(site.URL), op.WithAllowInsecure())
	testkit.Must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, _, basic := r.BasicAuth(); basic && secret == "" {
			t.Error("a public client sent a password")
		}
		provider.ServeHTTP(w, r)
	})
	mux.HandleFunc("/login/username", func(w http.ResponseWriter, r *http.Request) {
		id := r.FormValue("authRequestID")
		if err := users.CheckUsernamePassword("test-user@127.0.0.1", "verysecure", id); err != nil {
			t.Error(err)
		}
		http.Redirect(w, r, "/authorize/callback?id="+id, http.StatusFound)
	})
	routes.Store(mux)
	return r, site.URL
}

func TestTheProviderSignsPeopleInWithTheirRole(t *testing.T) {
	for name, test := range map[string]struct {
		secret, group string
		audit         int
	}{
		"an admin at a confidential client": {"right", "platform", http.StatusOK},
		"a caller at a public client":       {"", "finance", http.StatusForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			r, issuer := startWithProvider(t, test.secret, test.group)
			p := visitor(t, r)
			start := p.get("/tasks").find(`href="(/sign-in/provider[^"]*)"`)
			p.get(start).at("/tasks").want(http.StatusOK, "Test User", issuer+"#id1")
			p.get("/admin/audit").want(test.audit)

			r.Config.OIDC, r.Config.Login = auth.OIDCConfig{}, auth.LoginConfig{}
			r.Restart(t)
			p.get("/tasks").at("/sign-in").without("single sign-on")
		})
	}
}

// callback signs in at the provider, and stops short of returning to the registry.
func (p *person) callback() string {
	p.client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == "/sign-in/callback" {
			return http.ErrUseLastResponse
		}
		return nil
	}
	defer func() { p.client.CheckRedirect = nil }()
	address, err := url.Parse(p.get("/sign-in/provider").header.Get("Location"))
	testkit.Must(p.t, err)
	return address.RequestURI()
}

func TestTheProvidersAnswerIsGoodOnlyForTheBrowserThatAsked(t *testing.T) {
	r, _ := startWithProvider(t, "right")
	asker, other := visitor(t, r), visitor(t, r)
	answer := asker.callback()
	other.get(answer).want(http.StatusUnauthorized, "another browser")

	own, _ := url.Parse(other.callback())
	taken, _ := url.Parse(answer)
	other.get("/sign-in/callback?state="+own.Query().Get("state")+"&code="+url.QueryEscape(taken.Query().Get("code"))).
		want(http.StatusUnauthorized, "invalid_grant") // PKCE, since its verifier is another
	other.get("/tasks").at("/sign-in")
	asker.get(answer).at("/").want(http.StatusOK, "Test User")
}

func TestAWrongClientSecretIsReportedAsTheProvidersRefusal(t *testing.T) {
	r, _ := startWithProvider(t, "wrong")
	visitor(t, r).get("/sign-in/provider").want(http.StatusUnauthorized, "invalid_client", "Sign in with a token")
}
