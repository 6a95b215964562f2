package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	// Keys are fetched anew this often, so that a withdrawn one stops working.
	providerRefresh = 10 * time.Minute
	// A caller waits this long at most for the provider.
	providerTimeout = 10 * time.Second
	// Each forged JWT asks for fresh keys. These keep that off the provider.
	providerRequestsPerSecond, providerRequestBurst = 1, 10
)

// provider checks JWTs with what an issuer publishes.
type provider struct {
	config    OIDCConfig
	now       func() time.Time
	transport *providerTransport

	discovery singleflight.Group
	latest    atomic.Pointer[discovered]
}

type discovered struct {
	verifier *oidc.IDTokenVerifier
	endpoint oauth2.Endpoint
	at       time.Time
}

func newProvider(config OIDCConfig, now func() time.Time) *provider {
	return &provider{config: config, now: now, transport: &providerTransport{
		next: cmp.Or(cmp.Or(config.Client, http.DefaultClient).Transport, http.DefaultTransport),
		pace: rate.NewLimiter(providerRequestsPerSecond, providerRequestBurst),
	}}
}

func (p *provider) verify(ctx context.Context, jwt string) (*oidc.IDToken, error) {
	verifier, err := p.verifier(ctx)
	if err != nil {
		return nil, ErrProviderDown
	}
	failures := p.transport.failures.Load()
	token, err := verifier.Verify(ctx, jwt)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, fmt.Errorf("%w: the JWT has expired; get a new one from the identity provider", ErrUnauthenticated)
	}
	if err != nil && p.transport.failures.Load() != failures {
		p.config.Log.WarnContext(ctx, "cannot fetch the identity provider's keys", "error", err)
		return nil, ErrProviderDown
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the JWT was refused: %w", ErrUnauthenticated, err)
	}
	if !slices.ContainsFunc(token.Audience, func(aud string) bool { return aud != "" && (aud == p.config.Audience || aud == p.config.resource) }) {
		return nil, fmt.Errorf("%w: the JWT was refused: its audience is %.200q, not %q", ErrUnauthenticated, token.Audience, p.config.Audience)
	}
	return token, nil
}

// verifier waits for the first discovery only. Later ones run in the
// background, and a failed one leaves the last keys in use.
func (p *provider) verifier(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	latest := p.latest.Load()
	if latest != nil && p.now().Sub(latest.at) < providerRefresh {
		return latest.verifier, nil
	}
	done := p.discovery.DoChan("", func() (any, error) { return nil, p.discover() })
	if latest != nil {
		return latest.verifier, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-done:
		if result.Err != nil {
			return nil, result.Err
		}
		return p.latest.Load().verifier, nil
	}
}

func (p *provider) discover() error {
	ctx := oidc.ClientContext(context.Background(), &http.Client{Transport: p.transport, Timeout: providerTimeout})
	found, err := oidc.NewProvider(ctx, p.config.Issuer)
	if err != nil {
		p.config.Log.Warn("cannot discover the identity provider", "issuer", p.config.Issuer, "error", err)
		return err
	}
	p.latest.Store(&discovered{found.Verifier(&oidc.Config{SkipClientIDCheck: true, Now: p.now}), found.Endpoint(), p.now()})
	return nil
}

// providerTransport paces requests to the provider, and counts those that fail:
// go-oidc's errors do not tell keys that cannot be had from a bad signature.
type providerTransport struct {
	next     http.RoundTripper
	pace     *rate.Limiter
	failures atomic.Int64
}

func (t *providerTransport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if !protected(request.URL) {
		err = errors.New("the provider's documents must be served over https")
	} else if err = t.pace.Wait(request.Context()); err == nil {
		response, err = t.next.RoundTrip(request)
	}
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		t.failures.Add(1)
	}
	return response, err
}
