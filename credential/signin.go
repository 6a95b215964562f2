package credential

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/period"
	"a2aregistry/store"
)

const (
	// signInWindow is how long a person has to follow an authorization link.
	signInWindow = 15 * time.Minute
	// maxMetadataBytes is about a hundred times a large provider's document.
	maxMetadataBytes = 512 << 10
)

// ErrNoSignIn reports that no sign-in is under way, or that it has expired.
var ErrNoSignIn = errors.New("this sign-in is unknown, finished or expired; start again with `registry credential add`")

// SignIn tells a person where to authorize the registry.
type SignIn struct {
	URL       string    `json:"url"`
	UserCode  string    `json:"userCode,omitempty" doc:"The code to enter there, in the device flow."`
	ExpiresAt time.Time `json:"expiresAt"`
}

// pendingSignIn is kept with the secrets, so that any replica can finish it.
type pendingSignIn struct {
	Expires     time.Time     `json:"expires"`
	State       string        `json:"state,omitempty"`
	Verifier    string        `json:"verifier,omitempty"`
	CallbackURL string        `json:"callbackUrl,omitempty"`
	DeviceCode  string        `json:"deviceCode,omitempty"`
	Interval    time.Duration `json:"interval,omitempty"`
}

// authorize takes the first step of an entry's flow, before it is stored, so
// that a wrong secret is reported to the admin and not to the first caller.
func (v *Vault) authorize(ctx context.Context, e *entry, callbackURL string) (*SignIn, error) {
	if err := v.discover(ctx, e); err != nil {
		return nil, err
	}
	if err := v.checkURL(e, "token", e.TokenURL); err != nil {
		return nil, err
	}
	switch e.Flow {
	case card.ClientCredentials:
		token, err := e.fetchToken(ctx, nil)
		if err != nil {
			return nil, invalid("%s gave no token: %s", e.TokenURL, explain(err))
		}
		e.secrets.Token = token
		return nil, nil
	case card.DeviceCode:
		return v.beginDevice(ctx, e)
	case card.AuthorizationCode:
		return v.beginAuthorization(e, callbackURL)
	default:
		return nil, invalid("the flow must be clientCredentials, authorizationCode or deviceCode")
	}
}

func (v *Vault) checkURL(e *entry, purpose, address string) error {
	if address == "" {
		return invalid("the %s flow needs a %s URL, and none was given or found", e.Flow, purpose)
	}
	if err := v.guard.CheckURL(e.secrets.Reach, address); err != nil {
		return invalid("the %s URL %q: %w", purpose, address, err)
	}
	return nil
}

// discover fills in the URLs that are missing from the server's metadata.
func (v *Vault) discover(ctx context.Context, e *entry) error {
	if e.DiscoveryURL == "" || e.TokenURL != "" {
		return nil
	}
	response, err := v.guard.Get(ctx, outbound.Request{
		URL: e.DiscoveryURL, Reach: e.secrets.Reach, MaxBytes: maxMetadataBytes, SameOrigin: true, Authenticated: e.oauthClient.Transport,
	})
	if err != nil {
		return invalid("%s could not be fetched: %s", e.DiscoveryURL, explain(err))
	}
	var metadata struct {
		Token         string `json:"token_endpoint"`
		Authorization string `json:"authorization_endpoint"`
		Device        string `json:"device_authorization_endpoint"`
	}
	if response.Status != http.StatusOK || json.Unmarshal(response.Body, &metadata) != nil {
		return invalid("%s answered HTTP %d without OAuth metadata", e.DiscoveryURL, response.Status)
	}
	e.TokenURL = metadata.Token
	e.AuthorizationURL, e.DeviceURL = cmp.Or(e.AuthorizationURL, metadata.Authorization), cmp.Or(e.DeviceURL, metadata.Device)
	e.secrets.Reach = response.Reach
	e.oauthClient = v.oauthClient(e)
	return nil
}

func (v *Vault) beginAuthorization(e *entry, callbackURL string) (*SignIn, error) {
	if err := v.checkURL(e, "authorization", e.AuthorizationURL); err != nil {
		return nil, err
	}
	// Each OAuth server has its own way back, or one could have the person sent on to
	// another, and be given that one's code (RFC 9700, mix-up attacks).
	callbackURL += "/" + serverOf(e.TokenURL)
	pending := &pendingSignIn{
		Expires: time.Now().Add(signInWindow), State: rand.Text() + "." + e.Name,
		Verifier: oauth2.GenerateVerifier(), CallbackURL: callbackURL,
	}
	e.secrets.SignIn = pending
	config := e.oauthConfig()
	config.RedirectURL = callbackURL
	link := config.AuthCodeURL(pending.State, oauth2.S256ChallengeOption(pending.Verifier), oauth2.AccessTypeOffline)
	return &SignIn{URL: link, ExpiresAt: pending.Expires}, nil
}

func serverOf(tokenURL string) string {
	_, host, _ := strings.Cut(originOf(tokenURL), "://")
	return host
}

// Redeem finishes an authorization-code sign-in with what the OAuth server put
// in the callback URL, which ends in that server's host. The state is the only
// proof that is needed.
func (v *Vault) Redeem(ctx context.Context, server, state, code string) (Info, error) {
	_, name, _ := strings.Cut(state, ".")
	if !validName.MatchString(name) {
		return Info{}, ErrNoSignIn
	}
	row, err := v.db.Read(ctx).Credential(name)
	if errors.Is(err, store.ErrNotFound) {
		return Info{}, ErrNoSignIn
	}
	if err != nil {
		return Info{}, err
	}
	e, err := v.open(row)
	if err != nil {
		return Info{}, err
	}
	pending := e.secrets.SignIn
	if pending == nil || time.Now().After(pending.Expires) || server != serverOf(e.TokenURL) ||
		subtle.ConstantTimeCompare([]byte(state), []byte(pending.State)) != 1 {
		return Info{}, ErrNoSignIn
	}
	config := e.oauthConfig()
	config.RedirectURL = pending.CallbackURL
	token, err := config.Exchange(e.oauthContext(ctx), code, oauth2.VerifierOption(pending.Verifier))
	if err != nil {
		return Info{}, noToken(err)
	}
	err = v.finishSignIn(ctx, row, e, token)
	return e.Info, err
}

func noToken(err error) error { return invalid("the sign-in gave no token: %s", explain(err)) }

// AwaitSignIn returns once a person has signed in for a credential, or when
// patience runs out: then the Info is not yet Ready. In the device flow it is
// what asks the OAuth server.
func (v *Vault) AwaitSignIn(ctx context.Context, name string, patience time.Duration) (Info, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ; ; period.Sleep(waiting, renewalPoll) {
		e := v.current.Load().byName[name]
		switch {
		case e == nil:
			return Info{}, ErrNotFound
		case e.Ready || waiting.Err() != nil:
			return e.Info, nil
		case time.Now().After(e.secrets.SignIn.Expires):
			return Info{}, ErrNoSignIn
		case e.Flow == card.DeviceCode:
			if err := v.pollDevice(ctx, e); err != nil {
				return Info{}, err
			}
		}
	}
}

// finishSignIn stores the token, with the entry that was opened from row.
func (v *Vault) finishSignIn(ctx context.Context, row store.Credential, e *entry, token *oauth2.Token) error {
	e.secrets.Token, e.secrets.SignIn, e.Ready = token, nil, true
	audit := store.AuditEntry{Actor: row.CreatedBy, Action: "credential.sign-in", Subject: row.Name}
	return v.change(context.WithoutCancel(ctx), audit, func(q store.Queries, version int64) error {
		latest, err := q.Credential(row.Name)
		if err != nil {
			return err
		}
		if latest.Version != row.Version {
			return fmt.Errorf("the credential was replaced: %w", ErrNoSignIn)
		}
		row.Version, row.RenewingUntil = version, 0
		if err := v.seal(&row, e.secrets); err != nil {
			return err
		}
		return q.PutCredential(row)
	})
}
