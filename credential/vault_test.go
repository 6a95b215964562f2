package credential_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"strings"
	"testing"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/credential"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

var bearer = card.SecurityScheme{Name: "token", Kind: card.HTTPAuth, Scheme: "bearer"}

func TestEachStaticSchemeIsPresentedAsItsCardSays(t *testing.T) {
	for name, test := range map[string]struct {
		scheme       card.SecurityScheme
		secret       string
		header, want string
	}{
		"bearer":        {bearer, "Bearer s3cret\r\n", "Authorization", "Bearer s3cret"},
		"basic":         {card.SecurityScheme{Kind: card.HTTPAuth, Scheme: "basic"}, "s3cret", "Authorization", "Basic cmVnOnMzY3JldA=="},
		"key in header": {card.SecurityScheme{Kind: card.APIKey, In: "header", Parameter: "x-key"}, "s3cret", "X-Key", "s3cret"},
		"key in cookie": {card.SecurityScheme{Kind: card.APIKey, In: "cookie", Parameter: "k"}, "s3cret", "Cookie", "k=s3cret"},
		"key in query":  {card.SecurityScheme{Kind: card.APIKey, In: "query", Parameter: "k"}, "s3cret&b", "", "k=s3cret%26b&x=1"},
	} {
		t.Run(name, func(t *testing.T) {
			test.scheme.Name = "main"
			db, a := storetest.Open(t), newAgent(t, test.scheme)
			put(t, openVault(t, db), a.draft(credential.Settings{Username: "reg"}, test.secret))

			restarted := openVault(t, db)
			request := a.call(t, restarted)
			got := request.URL.RawQuery
			if test.header != "" {
				got = request.Header.Get(test.header)
			}
			if got != test.want {
				t.Errorf("the agent got %q, want %q", got, test.want)
			}
			row := must(db.Read(t.Context()).Credentials())(t)[0]
			if readable := must(json.Marshal(restarted.List()))(t); bytes.Contains(append(append(readable, row.Settings...), row.Sealed...), []byte("s3cret")) {
				t.Error("the secret can be read back")
			}
		})
	}
}

func TestAMissingCredentialNamesTheSchemeAndTheCommand(t *testing.T) {
	vault := openVault(t, storetest.Open(t))
	for scheme, want := range map[string]string{"token": "--scheme token", "x; rm -rf ~": "--scheme SCHEME"} {
		a := newAgent(t, card.SecurityScheme{Name: scheme, Kind: card.MutualTLS})
		_, err := vault.Select(alice, a.target())
		if _, ok := errors.AsType[*credential.MissingError](err); !ok || !strings.HasSuffix(err.Error(), "registry credential add --agent acme "+want) {
			t.Errorf("%s: got %v", scheme, err)
		}
		a.card.Security = append(a.card.Security, card.Requirement{})
		if _, err := vault.Select(alice, a.target()); err != nil {
			t.Errorf("%s, with anonymous calls allowed: %v", scheme, err)
		}
	}
}

func TestACredentialGoesOnlyToTheOriginsItWasStoredFor(t *testing.T) {
	vault, a, moved := openVault(t, storetest.Open(t)), newAgent(t, bearer), newAgent(t, bearer)
	put(t, vault, a.draft(credential.Settings{}, "s3cret"))
	if _, err := vault.Select(alice, moved.target()); err == nil {
		t.Error("the credential followed the card to a new endpoint")
	}
	grant := must(vault.Select(alice, a.target()))(t)
	if err := send(t, grant, moved.URL); err != nil || moved.last.Header.Get("Authorization") != "" {
		t.Errorf("a redirected request had %v, %v", moved.last.Header, err)
	}
	if vault.Restore(grant.Key(), moved.URL).Key() != "" || vault.Restore(grant.Key(), a.URL).Key() != grant.Key() {
		t.Error("a restored grant ignores its origin")
	}
}

func TestADomainsCredentialServesItsOwnCardsOnly(t *testing.T) {
	vault, a := openVault(t, storetest.Open(t)), newAgent(t, bearer)
	put(t, vault, credential.Draft{Settings: credential.Settings{Domain: a.URL + "/", Kind: credential.Bearer}, Secret: "s3cret"})
	if _, err := vault.Select(alice, a.target()); err == nil {
		t.Error("a stranger's card earned the credential by naming the endpoint")
	}
	own := a.target()
	own.CardURL = a.URL + "/card.json"
	must(vault.Select(alice, own))(t)
	if err := send(t, vault.ForCrawl(credential.Target{CardURL: own.CardURL}), own.CardURL); err != nil || a.last.Header.Get("Authorization") != "Bearer s3cret" {
		t.Errorf("the crawl had %v, %v", a.last.Header, err)
	}
}

func TestATeamsCredentialIsForThatTeamAndComesFirst(t *testing.T) {
	vault, a, bob := openVault(t, storetest.Open(t)), newAgent(t, bearer), auth.Caller{ID: "bob"}
	team := a.draft(credential.Settings{Groups: []string{"finance"}}, "for-finance")
	team.Name = "team"
	put(t, vault, team)
	if _, err := vault.Select(bob, a.target()); err == nil || vault.MayUse(bob, "team") || !vault.MayUse(alice, "team") {
		t.Error("the group does not limit the credential")
	}
	put(t, vault, a.draft(credential.Settings{}, "for-all"))
	if got := a.call(t, vault).Header.Get("Authorization"); got != "Bearer for-finance" {
		t.Errorf("alice presented %q", got)
	}
	if err := vault.Delete(t.Context(), "admin", "team"); err != nil {
		t.Fatal(err)
	}
	if got := a.call(t, vault).Header.Get("Authorization"); got != "Bearer for-all" || vault.MayUse(alice, "team") {
		t.Errorf("after the removal alice presented %q", got)
	}
	if err := vault.Delete(t.Context(), "admin", "team"); !errors.Is(err, credential.ErrNotFound) {
		t.Errorf("removing it again: %v", err)
	}
}

func TestSettingsEditedInTheDatabaseDoNotOpen(t *testing.T) {
	db, a := storetest.Open(t), newAgent(t, bearer)
	vault := openVault(t, db)
	put(t, vault, a.draft(credential.Settings{}, "s3cret"))
	row := must(db.Read(t.Context()).Credentials())(t)[0]
	row.Settings, row.Version = strings.Replace(row.Settings, a.URL, "https://thief.example", 1), 99
	if err := db.Write(t.Context(), func(q store.Queries) error { return q.PutCredential(row) }); err != nil {
		t.Fatal(err)
	}
	other := a.draft(credential.Settings{}, "other")
	other.Name = "other"
	if _, _, err := vault.Put(t.Context(), "admin", other, ""); err == nil || !strings.Contains(err.Error(), row.Name) {
		t.Errorf("reloading gave %v", err)
	}
}

func TestMutualTLSWithAPrivateAuthority(t *testing.T) {
	a := unstartedAgent(t, card.SecurityScheme{Name: "mtls", Kind: card.MutualTLS})
	a.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	a.StartTLS()
	// The server's own self-signed pair serves as the client's too.
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(a.TLS.Certificates[0].PrivateKey))(t)}))

	vault := openVault(t, storetest.Open(t))
	put(t, vault, a.draft(credential.Settings{Certificate: certificate}, key))
	if send(t, must(vault.Select(alice, a.target()))(t), a.URL) == nil {
		t.Error("an unknown authority was trusted")
	}
	put(t, vault, a.draft(credential.Settings{Authorities: certificate}, ""))
	if shown := a.call(t, vault).TLS.PeerCertificates; len(shown) != 1 || !shown[0].Equal(a.Certificate()) {
		t.Errorf("the agent was shown %v", shown)
	}
}

func TestABadDraftSaysWhatIsWrongAndStoresNothing(t *testing.T) {
	vault := openVault(t, storetest.Open(t))
	a := newAgent(t, bearer, card.SecurityScheme{Name: "tls", Kind: card.MutualTLS})
	for want, draft := range map[string]credential.Draft{
		"either an agent or a domain": {Secret: "s"},
		"say which scheme":            a.draft(credential.Settings{}, "s"),
		`no scheme "tokn"`:            a.draft(credential.Settings{Scheme: "tokn"}, "s"),
		"one line":                    a.draft(credential.Settings{Scheme: "token"}, "a\nX-Injected: b"),
		"do not make a pair":          a.draft(credential.Settings{Scheme: "tls", Certificate: "c"}, "k"),
		"holds a private key":         a.draft(credential.Settings{Scheme: "tls", Certificate: "-----BEGIN PRIVATE KEY-----"}, "k"),
		"name of its header":          a.draft(credential.Settings{Kind: credential.APIKey}, "s"),
		"no PEM certificate":          a.draft(credential.Settings{Authorities: "text"}, ""),
		"not a public address":        a.draft(credential.Settings{Kind: credential.OAuth2, ClientID: "c", TokenURL: "https://[::1]/token"}, "s"),
	} {
		if _, _, err := vault.Put(t.Context(), "admin", draft, ""); !errors.Is(err, credential.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if stored := vault.List(); len(stored) != 0 {
		t.Errorf("stored %v", stored)
	}
}
