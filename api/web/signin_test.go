package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

func pagesOf(agentID string) (open, private, admin []string) {
	return []string{"/", "/agents", "/agents/" + agentID, "/agents/" + agentID + "/card"},
		[]string{"/try", "/tasks", "/check", "/reference"},
		[]string{"/admin/domains", "/admin/review", "/admin/audit", "/admin/audit.csv"}
}

func TestEachPageIsForThoseWhoMayUseIt(t *testing.T) {
	for name, public := range map[string]bool{"by default": false, "with public pages": true} {
		t.Run(name, func(t *testing.T) {
			r := testkit.Start(t, func(c *server.Config) { c.PublicPages = public })
			agent := r.Add(t, testkit.NewPublisher(t, "Ledger", "Reconciles invoices").URL)
			stranger, caller, admin := visitor(t, r), signedIn(t, r, r.Token(t, "ada")), signedIn(t, r, testkit.AdminToken)
			open, private, adminOnly := pagesOf(agent.ID)
			for _, path := range append(open, private...) {
				caller.get(path).at(path).want(http.StatusOK)
			}
			for _, path := range adminOnly {
				caller.get(path).want(http.StatusForbidden, "admin role")
				admin.get(path).at(path).want(http.StatusOK)
			}
			for _, path := range append(private, adminOnly...) {
				stranger.get(path).at("/sign-in")
			}
			for _, path := range open {
				if public {
					stranger.get(path).at(path).want(http.StatusOK, "Ledger")
				} else {
					stranger.get(path).at("/sign-in").without("Ledger")
				}
			}
			stranger.post("/try", "agent", agent.ID, "text", "hello", "message", "1").at("/sign-in")
			caller.post("/admin/agents/" + agent.ID + "/block").want(http.StatusForbidden)
			caller.get("/agents/"+agent.ID).want(http.StatusOK).without("Block", "audit log")
		})
	}
}

func TestSigningInLeadsBackToThePageAndNeverToAnotherSite(t *testing.T) {
	r := testkit.Start(t)
	next := visitor(t, r).get("/?q=a+b&tag=c").field("next")
	for asked, want := range map[string]string{
		next: "/?q=a+b&tag=c", "": "/", "https://other.invalid/": "/", "//other.invalid": "/",
		`/\other.invalid`: "/", "/\t/other.invalid": "/", "/x/..//other.invalid": "/other.invalid",
	} {
		p := visitor(t, r)
		p.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		if got := p.post("/sign-in", "token", " "+testkit.AdminToken+"\n", "next", asked).header.Get("Location"); got != want {
			t.Errorf("next=%q led to %q, not %q", asked, got, want)
		}
	}
	visitor(t, r).post("/sign-in", "token", "a2ar_mistyped").want(http.StatusUnauthorized, "does not know the token").without("mistyped")
}

func TestASessionOutlivesARestartAndEndsAtSignOutOrWithItsToken(t *testing.T) {
	r := testkit.Start(t)
	token := r.Token(t, "ada")
	leaving, staying, copied := signedIn(t, r, token), signedIn(t, r, token), visitor(t, r)
	site, _ := url.Parse(r.URL)
	copied.client.Jar.SetCookies(site, leaving.client.Jar.Cookies(site))
	r.Restart(t)
	copied.get("/tasks").at("/tasks")
	copied.get("/v1/agents").want(http.StatusUnauthorized)

	leaving.post("/sign-out").want(http.StatusOK, "You have signed out")
	copied.get("/tasks").at("/sign-in")
	staying.get("/tasks").at("/tasks")

	testkit.Must(t, r.Admin.Do(t.Context(), http.MethodDelete, "/v1/tokens/ada", nil, nil))
	staying.get("/tasks").at("/sign-in")
}

func TestASessionHoldsAtEveryReplica(t *testing.T) {
	first := testkit.Start(t)
	if first.Config.Database == "" {
		t.Skip("replicas need PostgreSQL")
	}
	second := testkit.Start(t, func(c *server.Config) { c.Database = first.Config.Database })
	p := signedIn(t, first, first.Token(t, "ada"))
	p.site = second.URL // cookies take no notice of ports
	p.get("/tasks").at("/tasks")
	testkit.Must(t, first.Admin.Do(t.Context(), http.MethodDelete, "/v1/tokens/ada", nil, nil))
	p.await("/tasks", "Sign in with a token")
}

func TestBehindHTTPSTheCookieIsLockedToTheHost(t *testing.T) {
	p := visitor(t, testkit.Start(t, func(c *server.Config) { c.PublicURL = "https://agents.example" }))
	p.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	request := p.form("/sign-in", "token", testkit.AdminToken)
	request.Header.Set("Origin", "https://agents.example") // a reverse proxy has changed the Host
	cookie, err := http.ParseSetCookie(p.do(request).header.Get("Set-Cookie"))
	testkit.Must(t, err)
	if !strings.HasPrefix(cookie.Name, "__Host-") || !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode ||
		strings.Contains(cookie.Value, testkit.AdminToken) {
		t.Errorf("the cookie is %s", cookie)
	}
}

func TestAFormFromAnotherSiteDoesNothing(t *testing.T) {
	r := testkit.Start(t)
	agent := r.Add(t, testkit.NewPublisher(t, "Ledger", "Reconciles invoices").URL)
	admin := signedIn(t, r, testkit.AdminToken)
	for _, path := range []string{"/admin/agents/" + agent.ID + "/block", "/sign-out", "/sign-in"} {
		for _, headers := range []http.Header{
			{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"http://127.0.0.1:1"}}, {"Origin": {"null"}}, {},
		} {
			request := admin.form(path)
			request.Header = headers
			admin.do(request).want(http.StatusForbidden, "nothing was done")
		}
	}
	admin.get("/agents/"+agent.ID).want(http.StatusOK, "Block this agent")
}
