package credential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/period"
	"a2aregistry/store"
)

const (
	oauthTimeout = 15 * time.Second
	// The oauth2 package may ask twice, to learn how the server takes a client secret.
	renewalLease = 3 * oauthTimeout
	// renewalPoll is how often a replica looks for the token that another is fetching.
	renewalPoll = 50 * time.Millisecond
	// saveRetry gives a new token many tries within the lease.
	saveRetry = 500 * time.Millisecond
)

var errSignedOut = errors.New("its token has expired and cannot be refreshed")

// TokenError reports that no OAuth token could be had, so nothing was sent to
// the agent. Its text names no address.
type TokenError struct {
	Credential string
	Err        error
}

func (e *TokenError) Error() string {
	return fmt.Sprintf("no token could be had for the credential %s: %s; if this lasts, an admin must store it again with `registry credential add`",
		e.Credential, explain(e.Err))
}

func (e *TokenError) Unwrap() error { return e.Err }

// explain leaves out the server's own text, which may echo a secret.
func explain(err error) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Sprintf("the OAuth server answered %.60q", cmp.Or(refusal.ErrorCode, http.StatusText(refusal.Response.StatusCode)))
	}
	if errors.Is(err, errSignedOut) || errors.Is(err, ErrNotFound) {
		return err.Error()
	}
	_, words := outbound.Explain(err)
	return words
}

func (v *Vault) oauthClient(e *entry) *http.Client {
	transport := v.guard.Transport(e.secrets.Reach)
	if config := v.tlsConfig(e); config != nil {
		transport = v.guard.NewTransport(e.secrets.Reach, config)
	}
	client := *transport.Client()
	client.Timeout = oauthTimeout
	return &client
}

func (e *entry) oauthContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, e.oauthClient)
}

func (e *entry) oauthConfig() *oauth2.Config {
	config := &oauth2.Config{
		ClientID: e.ClientID, ClientSecret: e.secrets.Value, Scopes: e.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: e.AuthorizationURL, DeviceAuthURL: e.DeviceURL, TokenURL: e.TokenURL},
	}
	if config.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config
}

func (e *entry) fresh(token *oauth2.Token) bool {
	rejected := e.rejected.Load()
	return token.Valid() && (rejected == nil || rejected.AccessToken != token.AccessToken)
}

// token returns the cached access token, renewing it if need be.
func (v *Vault) token(ctx context.Context, e *entry) (*oauth2.Token, error) {
	if token := e.token.Load(); e.fresh(token) {
		return token, nil
	}
	renewed := e.renewal.DoChan("", func() (any, error) {
		// A caller who hangs up must not make us lose a rotated refresh token.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*renewalLease)
		defer cancel()
		token, err := v.renew(ctx, e)
		if err == nil {
			e.token.Store(token)
			// The server may hand out the same token again.
			e.rejected.Store(nil)
		}
		return token, err
	})
	select {
	case <-ctx.Done():
		return nil, &TokenError{e.Name, ctx.Err()}
	case result := <-renewed:
		if result.Err != nil {
			return nil, &TokenError{e.Name, result.Err}
		}
		return result.Val.(*oauth2.Token), nil
	}
}

// renew goes through the database, since a refresh token may work only once
// and replicas share it.
func (v *Vault) renew(ctx context.Context, e *entry) (*oauth2.Token, error) {
	for {
		row, err := v.db.Read(ctx).Credential(e.Name)
		if errors.Is(err, store.ErrNotFound) || err == nil && row.Version != e.version {
			return nil, ErrNotFound
		}
		if err != nil {
			return nil, err
		}
		stored, err := v.unseal(row)
		if err != nil || e.fresh(stored.Token) {
			return stored.Token, err
		}
		claimed, err := v.claimRenewal(ctx, row)
		if err != nil {
			return nil, err
		}
		if claimed {
			return v.replaceToken(ctx, e, row, stored)
		}
		time.Sleep(renewalPoll)
	}
}

func (v *Vault) claimRenewal(ctx context.Context, row store.Credential) (claimed bool, err error) {
	err = v.db.Write(ctx, func(q store.Queries) (err error) {
		claimed, err = q.ClaimRenewal(row, store.At(time.Now().Add(renewalLease)))
		return err
	})
	return claimed, err
}

func (v *Vault) replaceToken(ctx context.Context, e *entry, row store.Credential, stored secrets) (*oauth2.Token, error) {
	token, err := e.fetchToken(ctx, stored.Token)
	if err == nil {
		stored.Token = token
		err = v.seal(&row, stored)
	}
	row.RenewingUntil = 0
	// The server may have voided the old refresh token, so the new one must
	// outlast a short outage of the database.
	for {
		unsaved := v.db.Write(ctx, func(q store.Queries) error { return q.FinishRenewal(row) })
		if unsaved == nil || err != nil || token.RefreshToken == "" || !period.Sleep(ctx, saveRetry) {
			return token, errors.Join(err, unsaved)
		}
	}
}

func (e *entry) fetchToken(ctx context.Context, old *oauth2.Token) (*oauth2.Token, error) {
	ctx = e.oauthContext(ctx)
	if e.Flow == card.ClientCredentials {
		config := clientcredentials.Config{ClientID: e.ClientID, ClientSecret: e.secrets.Value, TokenURL: e.TokenURL, Scopes: e.Scopes}
		return config.Token(ctx)
	}
	if old == nil || old.RefreshToken == "" {
		return nil, errSignedOut
	}
	config := e.oauthConfig()
	config.Endpoint.TokenURL = cmp.Or(e.RefreshURL, e.TokenURL)
	return config.TokenSource(ctx, &oauth2.Token{RefreshToken: old.RefreshToken}).Token()
}
