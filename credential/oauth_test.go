package credential_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"a2aregistry/card"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

// provider is an OAuth server whose refresh tokens work once.
type provider struct {
	*httptest.Server
	mu        sync.Mutex
	issued    int
	challenge string
	revoked   bool
	// polls holds when a device's token was asked for. The first gets the error wait, if that is set.
	polls []time.Time
	wait  string
}

func newProvider(t *testing.T) *provider {
	p := &provider{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metadata", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"token_endpoint": p.URL + "/token", "authorization_endpoint": p.URL + "/authorize"})
	})
	mux.HandleFunc("POST /device", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"device_code": "dev", "user_code": "ABCD", "verification_uri": p.URL + "/verify", "expires_in": 600, "interval": 1})
	})
	mux.HandleFunc("POST /token", p.token)
	mux.Handle("POST /moved", http.RedirectHandler("/token", http.StatusTemporaryRedirect))
	p.Server = httptest.NewServer(mux)
	t.Cleanup(p.Close)
	return p
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client reports a broken reply
}

func (p *provider) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, secret, _ := r.BasicAuth()
	var granted bool
	switch r.FormValue("grant_type") {
	case "client_credentials":
		granted = secret == "s3cret" && r.FormValue("scope") == "orders"
	case "authorization_code":
		granted = r.FormValue("code") == "good" && r.FormValue("redirect_uri") == callbackURL+"/"+r.Host &&
			oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == p.challenge
	case "refresh_token":
		granted = r.FormValue("refresh_token") == fmt.Sprint("refresh-", p.issued)
	case "urn:ietf:params:oauth:grant-type:device_code":
		if p.polls = append(p.polls, time.Now()); p.wait != "" && len(p.polls) == 1 {
			reply(w, http.StatusBadRequest, map[string]any{"error": p.wait})
			return
		}
		granted = r.FormValue("device_code") == "dev"
	}
	if !granted || p.revoked {
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant", "error_description": "you sent " + secret})
		return
	}
	p.issued++
	reply(w, http.StatusOK, map[string]any{"access_token": fmt.Sprint("access-", p.issued), "refresh_token": fmt.Sprint("refresh-", p.issued), "expires_in": 3600})
}

func oauthAgent(t *testing.T, flow card.Flow) *agent {
	return newAgent(t, card.SecurityScheme{Name: "oauth", Kind: card.OAuth2, Flows: []card.Flow{flow}})
}

func (a *agent) expectToken(t *testing.T, vault *credential.Vault, want string) {
	t.Helper()
	if got := a.call(t, vault).Header.Get("Authorization"); got != "Bearer "+want {
		t.Fatalf("the agent got %q, want %s", got, want)
	}
}

func TestAClientCredentialsTokenIsCachedUntilItIsRejected(t *testing.T) {
	p, vault := newProvider(t), openVault(t, storetest.Open(t))
	a := oauthAgent(t, card.Flow{Kind: card.ClientCredentials, TokenURL: p.URL + "/token"})
	put(t, vault, a.draft(credential.Settings{ClientID: "registry"}, "s3cret"))
	a.expectToken(t, vault, "access-1")
	a.status = http.StatusUnauthorized
	a.expectToken(t, vault, "access-1")
	a.expectToken(t, vault, "access-2")

	p.revoked, a.last = true, nil
	err := send(t, must(vault.Select(alice, a.target()))(t), a.URL)
	if _, ok := errors.AsType[*credential.TokenError](err); !ok || !outbound.NotSent(err) || a.last != nil {
		t.Fatalf("without a token: got %v", err)
	}
	if text := err.Error(); !strings.Contains(text, "invalid_grant") || strings.Contains(text, "s3cret") || strings.Contains(text, "127.0.0.1") {
		t.Errorf("the error reads %q", text)
	}
}

func TestAClientSecretIsTriedAtOnceAndFollowsNoRedirect(t *testing.T) {
	p, vault := newProvider(t), openVault(t, storetest.Open(t))
	for path, secret := range map[string]string{"/token": "wrong", "/moved": "s3cret"} {
		a := oauthAgent(t, card.Flow{Kind: card.ClientCredentials, TokenURL: p.URL + path})
		if _, _, err := vault.Put(t.Context(), "admin", a.draft(credential.Settings{ClientID: "registry"}, secret), ""); !errors.Is(err, credential.ErrInvalid) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestAPublicCardCannotNameAPrivateTokenURL(t *testing.T) {
	p, vault := newProvider(t), openVault(t, storetest.Open(t))
	draft := oauthAgent(t, card.Flow{Kind: card.ClientCredentials, TokenURL: p.URL + "/token"}).draft(credential.Settings{ClientID: "registry"}, "s3cret")
	draft.Reach = outbound.Public
	if _, _, err := vault.Put(t.Context(), "admin", draft, ""); !errors.Is(err, credential.ErrInvalid) || p.issued != 0 {
		t.Errorf("got %v", err)
	}
}

func TestOpenIDConnectSignsInWithPKCEAndReplicasShareTheRefresh(t *testing.T) {
	p, db := newProvider(t), storetest.Open(t)
	vault := openVault(t, db)
	a := newAgent(t, card.SecurityScheme{Name: "sso", Kind: card.OpenIDConnect, DiscoveryURL: p.URL + "/metadata"})
	info, signIn := put(t, vault, a.draft(credential.Settings{ClientID: "registry", Flow: card.AuthorizationCode}, ""))
	if _, err := vault.Select(alice, a.target()); err == nil || must(vault.AwaitSignIn(t.Context(), info.Name, 0))(t).Ready {
		t.Error("the credential is in use before anyone signed in")
	}
	link := must(url.Parse(signIn.URL))(t).Query()
	p.challenge = link.Get("code_challenge")
	if _, err := vault.Redeem(t.Context(), p.Listener.Addr().String(), "guess."+info.Name, "good"); !errors.Is(err, credential.ErrNoSignIn) {
		t.Errorf("with a wrong state: %v", err)
	}
	if _, err := vault.Redeem(t.Context(), "login.example", link.Get("state"), "good"); !errors.Is(err, credential.ErrNoSignIn) || p.issued > 0 {
		t.Errorf("with a code that came back from another server: %v", err)
	}
	must(vault.Redeem(t.Context(), p.Listener.Addr().String(), link.Get("state"), "good"))(t)
	if _, err := vault.Redeem(t.Context(), p.Listener.Addr().String(), link.Get("state"), "good"); !errors.Is(err, credential.ErrNoSignIn) {
		t.Errorf("with a used state: %v", err)
	}
	a.expectToken(t, vault, "access-1")

	var calls sync.WaitGroup
	var grants []credential.Grant
	for _, replica := range []*credential.Vault{vault, openVault(t, db), openVault(t, db)} {
		grant := must(replica.Select(alice, a.target()))(t)
		grant.Rejected()
		grants = append(grants, grant, grant, grant)
	}
	for _, grant := range grants {
		calls.Go(func() {
			if header, err := grant.Header(t.Context()); err != nil || header.Get("Authorization") != "Bearer access-2" {
				t.Errorf("got %v, %v", header, err)
			}
		})
	}
	calls.Wait()
	a.expectToken(t, openVault(t, db), "access-2")
}

func TestARotatedRefreshTokenOutlastsAFailedWrite(t *testing.T) {
	p, database := newProvider(t), store.Config{Dir: t.TempDir()}
	db := storetest.OpenConfig(t, database)
	vault := openVault(t, db)
	a := oauthAgent(t, card.Flow{Kind: card.AuthorizationCode, TokenURL: p.URL + "/token", AuthorizationURL: p.URL + "/authorize"})
	_, signIn := put(t, vault, a.draft(credential.Settings{ClientID: "registry", Flow: card.AuthorizationCode}, ""))
	link := must(url.Parse(signIn.URL))(t).Query()
	p.challenge = link.Get("code_challenge")
	must(vault.Redeem(t.Context(), p.Listener.Addr().String(), link.Get("state"), "good"))(t)
	a.expectToken(t, vault, "access-1")

	raw := must(sql.Open("sqlite3", filepath.Join(database.Dir, store.FileName)))(t)
	defer raw.Close()
	must(raw.ExecContext(t.Context(), "CREATE TRIGGER outage BEFORE UPDATE OF sealed ON credentials BEGIN SELECT RAISE(ABORT, 'outage'); END"))(t)
	time.AfterFunc(300*time.Millisecond, func() {
		if _, err := raw.ExecContext(t.Context(), "DROP TRIGGER outage"); err != nil {
			t.Error(err)
		}
	})
	must(vault.Select(alice, a.target()))(t).Rejected()
	a.expectToken(t, vault, "access-2")
	a.expectToken(t, openVault(t, db), "access-2")
}

func TestTheDeviceFlowFinishesOnAnyReplica(t *testing.T) {
	p, db := newProvider(t), storetest.Open(t)
	a := oauthAgent(t, card.Flow{Kind: card.DeviceCode, TokenURL: p.URL + "/token", DeviceAuthorizationURL: p.URL + "/device"})
	info, signIn := put(t, openVault(t, db), a.draft(credential.Settings{ClientID: "registry"}, ""))
	if info.Ready || signIn.UserCode != "ABCD" || signIn.URL != p.URL+"/verify" {
		t.Fatalf("got %+v, %+v", info, signIn)
	}
	other := openVault(t, db)
	if !must(other.AwaitSignIn(t.Context(), info.Name, time.Minute))(t).Ready {
		t.Fatal("the sign-in did not finish")
	}
	a.expectToken(t, other, "access-1")
}

func TestADeviceWithASecretPollsOnceInEachInterval(t *testing.T) {
	p, vault := newProvider(t), openVault(t, storetest.Open(t))
	p.wait = "authorization_pending"
	a := oauthAgent(t, card.Flow{Kind: card.DeviceCode, TokenURL: p.URL + "/token", DeviceAuthorizationURL: p.URL + "/device"})
	info, _ := put(t, vault, a.draft(credential.Settings{ClientID: "registry", Flow: card.DeviceCode}, "s3cret"))
	began := time.Now()
	must(vault.AwaitSignIn(t.Context(), info.Name, time.Minute))(t)
	if len(p.polls) != 2 || p.polls[1].Sub(began) < 2*time.Second {
		t.Errorf("began at %v, and polled at %v", began, p.polls)
	}
}

func TestADeviceSlowsDownAcrossShortWaitsAndReplicas(t *testing.T) {
	t.Parallel()
	p, db := newProvider(t), storetest.Open(t)
	p.wait = "slow_down"
	a := oauthAgent(t, card.Flow{Kind: card.DeviceCode, TokenURL: p.URL + "/token", DeviceAuthorizationURL: p.URL + "/device"})
	info, _ := put(t, openVault(t, db), a.draft(credential.Settings{ClientID: "registry"}, ""))
	for !info.Ready {
		info = must(openVault(t, db).AwaitSignIn(t.Context(), info.Name, 300*time.Millisecond))(t)
	}
	if len(p.polls) != 2 || p.polls[1].Sub(p.polls[0]) < 6*time.Second {
		t.Errorf("polled at %v", p.polls)
	}
}

func TestADeviceSignInThatWasDeniedSaysSo(t *testing.T) {
	t.Parallel()
	p, vault := newProvider(t), openVault(t, storetest.Open(t))
	p.wait = "access_denied"
	a := oauthAgent(t, card.Flow{Kind: card.DeviceCode, TokenURL: p.URL + "/token", DeviceAuthorizationURL: p.URL + "/device"})
	info, _ := put(t, vault, a.draft(credential.Settings{ClientID: "registry"}, ""))
	if _, err := vault.AwaitSignIn(t.Context(), info.Name, time.Minute); !strings.Contains(fmt.Sprint(err), "access_denied") {
		t.Errorf("got %v", err)
	}
}
