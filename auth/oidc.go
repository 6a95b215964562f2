package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/tidwall/gjson"

	"a2aregistry/internal/printable"
)

const (
	// Checking a signature costs as much as proxying a call, so a JWT is trusted
	// for this long after its check.
	verifiedFor = time.Minute
	// A few megabytes, and more callers than a large company has in a minute.
	maxVerified = 10_000
)

// OIDCConfig names the company's OpenID Connect provider.
type OIDCConfig struct {
	// Issuer must equal the iss claim, and serves the discovery document.
	Issuer string
	// Audience must be in the aud claim.
	Audience string
	// GroupsClaim is the claim with the caller's groups, "groups" unless set. A
	// path such as realm_access.roles reaches a nested one.
	GroupsClaim string
	// AdminGroup is the value that grants the admin role. Unset, no JWT does.
	AdminGroup string
	// AdminClaim is where AdminGroup is looked for, GroupsClaim unless set.
	AdminClaim string
	// Client reaches the provider. The operator named it, so it needs no guard.
	Client *http.Client
	Log    *slog.Logger

	// resource may stand in the aud claim in place of Audience.
	resource string
}

// OIDC accepts JWTs from one OpenID Connect provider.
type OIDC struct {
	config   OIDCConfig
	provider *provider
	now      func() time.Time

	mu       sync.RWMutex
	verified map[digest]verifiedCaller
}

type verifiedCaller struct {
	Caller
	until time.Time
}

// NewOIDC checks the configuration. The provider is first contacted when a JWT
// arrives, so that its outage cannot stop the registry from starting.
func NewOIDC(config OIDCConfig) (*OIDC, error) {
	issuer, err := url.Parse(config.Issuer)
	if err != nil || issuer.Host == "" || issuer.RawQuery != "" || issuer.Fragment != "" || !protected(issuer) {
		return nil, fmt.Errorf("the OpenID Connect issuer must be an https URL such as https://login.example.com, not %q", config.Issuer)
	}
	if config.Audience == "" {
		return nil, errors.New("an OpenID Connect audience is needed, or tokens meant for any other application would be accepted")
	}
	config.GroupsClaim = cmp.Or(config.GroupsClaim, "groups")
	config.AdminClaim = cmp.Or(config.AdminClaim, config.GroupsClaim)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	return newOIDC(config), nil
}

func newOIDC(config OIDCConfig) *OIDC {
	o := &OIDC{config: config, now: time.Now, verified: map[digest]verifiedCaller{}}
	o.provider = newProvider(config, func() time.Time { return o.now() })
	return o
}

// Issuer names the provider.
func (o *OIDC) Issuer() string { return o.config.Issuer }

// ForResource also accepts the JWTs that were issued for one URL (RFC 8707). It
// grants nobody the admin role, since a program holds them on a person's behalf.
func (o *OIDC) ForResource(address string) *OIDC {
	config := o.config
	config.resource, config.AdminGroup = address, ""
	return newOIDC(config)
}

// protected reports whether nobody on the way can alter a reply from address.
func protected(address *url.URL) bool {
	host := address.Hostname()
	return address.Scheme == "https" || address.Scheme == "http" && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

func (o *OIDC) caller(ctx context.Context, hash digest, jwt string) (Caller, error) {
	now := o.now()
	o.mu.RLock()
	known := o.verified[hash]
	o.mu.RUnlock()
	if now.Before(known.until) {
		return known.Caller, nil
	}
	token, err := o.provider.verify(ctx, jwt)
	if err != nil {
		return Caller{}, err
	}
	if known.Caller, err = o.callerOf(token); err != nil {
		return Caller{}, fmt.Errorf("%w: %w", ErrUnauthenticated, err)
	}
	known.until = now.Add(min(verifiedFor, token.Expiry.Sub(now)))
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.verified) >= maxVerified {
		clear(o.verified)
	}
	o.verified[hash] = known
	return known.Caller, nil
}

func (o *OIDC) callerOf(token *oidc.IDToken) (Caller, error) {
	if token.Subject == "" || printable.Line(token.Subject) != token.Subject {
		return Caller{}, errors.New("the JWT has no usable sub claim")
	}
	var claims json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return Caller{}, err
	}
	// A provider that has too many groups to list says where to ask for them.
	// Going on without them would let the caller past a rule that denies one.
	if gjson.GetBytes(claims, "_claim_names."+gjson.Escape(o.config.GroupsClaim)).Exists() {
		return Caller{}, errors.New("the provider left the groups out of the JWT; have it send only the groups assigned to this application")
	}
	caller := Caller{ID: o.config.Issuer + "#" + token.Subject, Role: RoleCaller, Groups: claimValues(claims, o.config.GroupsClaim)}
	if o.config.AdminGroup != "" && slices.Contains(claimValues(claims, o.config.AdminClaim), o.config.AdminGroup) {
		caller.Role = RoleAdmin
	}
	return caller, nil
}

// claimValues reads a claim that is a string or a list of them. Some providers
// name claims with URLs, so name is first taken whole and only then as a path.
func claimValues(claims []byte, name string) []string {
	claim := gjson.GetBytes(claims, gjson.Escape(name))
	if !claim.Exists() {
		claim = gjson.GetBytes(claims, name)
	}
	var values []string
	for _, value := range claim.Array() {
		if value.Type == gjson.String {
			values = append(values, normalGroup(value.Str))
		}
	}
	return values
}
