package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"a2aregistry/internal/printable"
	"a2aregistry/store"
)

// LoginConfig is the registry's registration as a client of the identity provider.
type LoginConfig struct {
	ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Scopes are asked for beside openid, profile and email.
	Scopes []string
}

// Login signs people in at the identity provider, by the authorization code
// flow with PKCE.
type Login struct {
	config   LoginConfig
	sessions *Sessions
	callback string
	// provider checks ID tokens, whose audience is the client.
	provider *provider
}

// NewLogin returns a login whose provider sends browsers back to callbackURL.
func NewLogin(sessions *Sessions, config LoginConfig, callbackURL string) (*Login, error) {
	trusted := sessions.Auth.OIDC
	if trusted == nil {
		return nil, errors.New("an OpenID Connect client id needs an issuer and an audience too")
	}
	asClient := trusted.config
	asClient.Audience = config.ClientID
	return &Login{config, sessions, callbackURL, newProvider(asClient, trusted.now)}, nil
}

// Attempt ties the provider's answer to the browser that asked. That browser
// keeps it meanwhile, so any replica can finish what another started.
type Attempt struct{ State, Nonce, Verifier string }

// Start returns where to send the browser.
func (l *Login) Start(ctx context.Context) (address string, attempt Attempt, err error) {
	client, err := l.client(ctx)
	if err != nil {
		return "", attempt, err
	}
	attempt = Attempt{oauth2.GenerateVerifier(), oauth2.GenerateVerifier(), oauth2.GenerateVerifier()}
	return client.AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), attempt, nil
}

// Finish trades the provider's answer for a session's secret.
func (l *Login) Finish(ctx context.Context, attempt Attempt, state, code string) (secret string, err error) {
	if attempt.State == "" || state != attempt.State {
		return "", fmt.Errorf("%w: this sign-in took too long, or was started in another browser; try again", ErrUnauthenticated)
	}
	client, err := l.client(ctx)
	if err != nil {
		return "", err
	}
	// The pace that shields the provider from forged JWTs would make a crowd queue here.
	direct := &http.Client{Transport: l.provider.transport.next, Timeout: providerTimeout}
	grant, err := client.Exchange(oidc.ClientContext(ctx, direct), code, oauth2.VerifierOption(attempt.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode != "" {
		return "", fmt.Errorf("%w: the identity provider refused the sign-in (%.60s)", ErrUnauthenticated, refusal.ErrorCode)
	} else if err != nil {
		l.provider.config.Log.WarnContext(ctx, "cannot finish a sign-in at the identity provider", "error", err)
		return "", ErrProviderDown
	}
	raw, _ := grant.Extra("id_token").(string) // a missing one fails its check
	token, err := l.provider.verify(ctx, raw)
	if err != nil {
		return "", err
	}
	if token.Nonce != attempt.Nonce {
		return "", fmt.Errorf("%w: the ID token belongs to another sign-in", ErrUnauthenticated)
	}
	row, err := l.sessions.Auth.OIDC.sessionOf(token)
	if err != nil {
		return "", err
	}
	return l.sessions.add(ctx, row, SessionLifetime)
}

func (l *Login) client(ctx context.Context) (*oauth2.Config, error) {
	if _, err := l.provider.verifier(ctx); err != nil {
		return nil, ErrProviderDown
	}
	endpoint := l.provider.latest.Load().endpoint
	for _, address := range []string{endpoint.AuthURL, endpoint.TokenURL} {
		if parsed, err := url.Parse(address); err != nil || !protected(parsed) {
			return nil, fmt.Errorf("the identity provider names the endpoint %q, which is not an https URL", address)
		}
	}
	if l.config.ClientSecret == "" {
		// Left to guess, oauth2 first tries an empty password, which may use up the code.
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: l.config.ClientID, ClientSecret: l.config.ClientSecret, Endpoint: endpoint, RedirectURL: l.callback,
		Scopes: slices.Concat([]string{oidc.ScopeOpenID, "profile", "email"}, l.config.Scopes),
	}, nil
}

// sessionOf describes the bearer of a JWT that has been checked.
func (o *OIDC) sessionOf(token *oidc.IDToken) (store.Session, error) {
	caller, err := o.callerOf(token)
	if err != nil {
		return store.Session{}, fmt.Errorf("%w: %w", ErrUnauthenticated, err)
	}
	var claims struct{ Name, Email string }
	_ = token.Claims(&claims) // the subject will do for a name
	name := printable.Truncate(printable.Line(cmp.Or(claims.Name, claims.Email, token.Subject)), maxNameLength)
	return store.Session{Name: name, Caller: caller.ID, Role: string(caller.Role), Groups: caller.Groups}, nil
}
