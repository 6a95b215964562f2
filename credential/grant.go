package credential

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"a2aregistry/internal/outbound"
)

// Grant is the credentials chosen for one origin. The zero Grant presents nothing.
type Grant struct {
	vault   *Vault
	entries []*entry
	origin  string
}

func (v *Vault) grant(entries []*entry, address string) Grant {
	if len(entries) == 0 {
		return Grant{}
	}
	return Grant{vault: v, entries: entries, origin: originOf(address)}
}

// Key names the credentials, for [Vault.Restore] and [Vault.MayUse]. It is no secret.
func (g Grant) Key() string {
	names := make([]string, len(g.entries))
	for i, e := range g.entries {
		names[i] = e.Name
	}
	return strings.Join(names, ",")
}

// Stamp differs between grants whose credentials or secrets differ, and so can
// key a cache of connections.
func (g Grant) Stamp() string {
	var stamp []byte
	for _, e := range g.entries {
		stamp = fmt.Appendf(stamp, "%s@%d,", e.Name, e.version)
	}
	return string(stamp)
}

// TLS returns the connection's settings, or nil if the guard's own will do.
func (g Grant) TLS() *tls.Config { return g.vault.tlsConfig(g.entries...) }

// Header returns the credentials as headers, for a binding that has no query
// string. It may fail with a [*TokenError].
func (g Grant) Header(ctx context.Context) (http.Header, error) {
	request := (&http.Request{URL: &url.URL{}, Header: http.Header{}}).WithContext(ctx)
	return request.Header, g.present(request)
}

// Rejected notes that the agent did not accept the grant, so that the next call
// gets a new token.
func (g Grant) Rejected() {
	for _, e := range g.entries {
		e.rejected.Store(e.token.Load())
	}
}

// minSecret is the length below which a secret would be found in ordinary words.
const minSecret = 6

// Secrets returns what the grant presents, in each spelling that an agent
// might quote back.
func (g Grant) Secrets() []string {
	var secrets []string
	for _, e := range g.entries {
		secret := e.secrets.Value
		if token := e.token.Load(); token != nil {
			secret = token.AccessToken
		}
		if e.Kind == Basic {
			secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(e.Username+":"+secret)))
		}
		if len(secret) >= minSecret {
			secrets = append(secrets, secret, url.QueryEscape(secret))
		}
	}
	return secrets
}

func (g Grant) present(request *http.Request) error {
	for _, e := range g.entries {
		secret := e.secrets.Value
		switch {
		case e.Kind == Basic:
			request.SetBasicAuth(e.Username, secret)
		case e.Kind == Bearer:
			request.Header.Set("Authorization", "Bearer "+secret)
		case e.Kind == OAuth2:
			token, err := g.vault.token(request.Context(), e)
			if err != nil {
				return err
			}
			token.SetAuthHeader(request)
		case e.Kind == APIKey && e.In == "header":
			request.Header.Set(e.Parameter, secret)
		case e.Kind == APIKey && e.In == "cookie":
			request.AddCookie(&http.Cookie{Name: e.Parameter, Value: secret})
		case e.Kind == APIKey:
			query := request.URL.Query()
			query.Set(e.Parameter, secret)
			request.URL.RawQuery = query.Encode()
		}
	}
	return nil
}

// Transport returns the guarded transport with the grant applied, or nil for
// the zero Grant. It presents nothing to any other origin.
func (g Grant) Transport(reach outbound.Reach) http.RoundTripper {
	if len(g.entries) == 0 {
		return nil
	}
	return presenter{g, reach}
}

type presenter struct {
	Grant
	reach outbound.Reach
}

func (p presenter) RoundTrip(original *http.Request) (*http.Response, error) {
	if outbound.Origin(original.URL) != p.origin {
		return p.vault.guard.Transport(p.reach).RoundTrip(original)
	}
	request := original.Clone(original.Context())
	if request.Header == nil {
		request.Header = http.Header{}
	}
	if err := p.present(request); err != nil {
		if original.Body != nil {
			original.Body.Close()
		}
		return nil, &outbound.NotSentError{Err: err}
	}
	response, err := p.pool().RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// Whoever logs the response's request must not find a secret there.
	response.Request = original
	if response.StatusCode == http.StatusUnauthorized {
		p.Rejected()
	}
	return response, nil
}

// pool returns connections that no grant with other TLS settings shares.
func (p presenter) pool() *outbound.Transport {
	plain := true
	for _, e := range p.entries {
		plain = plain && e.certificate == nil && e.Authorities == ""
	}
	if plain {
		return p.vault.guard.Transport(p.reach)
	}
	transports, key := &p.vault.current.Load().transports, fmt.Sprint(p.reach, p.Stamp())
	pool, known := transports.Load(key)
	if !known {
		pool, _ = transports.LoadOrStore(key, p.vault.guard.NewTransport(p.reach, p.TLS()))
	}
	return pool.(*outbound.Transport)
}
