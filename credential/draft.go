package credential

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"a2aregistry/card"
	"a2aregistry/internal/outbound"
)

// ErrInvalid wraps what is wrong with a [Draft].
var ErrInvalid = errors.New("the credential is not usable")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

// Draft is a credential as an admin gives it.
type Draft struct {
	Name string
	Settings
	// Secret is the API key, token, password, client secret or PEM private key.
	Secret string
	// Card, Endpoints and Reach are those of the live revision of
	// Settings.Agent. A domain's credential has none.
	Card      *card.Card
	Endpoints []card.Endpoint
	Reach     outbound.Reach
}

// complete fills in what the card and the defaults say, and checks the result.
func (d *Draft) complete() error {
	if (d.Agent == "") == (d.Domain == "") {
		return invalid("name either an agent or a domain")
	}
	// Secrets are pasted or read from files, which adds blanks around them.
	d.Secret = strings.TrimSpace(d.Secret)
	if err := d.takeScheme(); err != nil {
		return err
	}
	if err := d.bindOrigins(); err != nil {
		return err
	}
	if d.Name == "" {
		owner := cmp.Or(d.Agent, strings.TrimPrefix(d.Domain, "https://"))
		d.Name = regexp.MustCompile(`[^A-Za-z0-9._-]+`).ReplaceAllString(owner+"."+cmp.Or(d.Scheme, string(d.Kind)), "-")
	}
	if !validName.MatchString(d.Name) {
		return invalid("a name has at most 200 letters, digits, dots, dashes and underscores")
	}
	// These are readable by admins, and a PEM file often holds the key as well.
	if strings.Contains(d.Certificate+d.Authorities, "PRIVATE KEY") {
		return invalid("a certificate file holds a private key; give the key as the secret, and the certificates apart")
	}
	return d.checkKind()
}

func (d *Draft) takeScheme() error {
	if d.Kind == "" && d.Secret == "" && d.ClientID == "" && d.Authorities != "" {
		d.Kind = Authority
	}
	if d.Card == nil || d.Kind == Authority {
		return nil
	}
	var fitting []card.SecurityScheme
	var names []string
	for _, scheme := range d.Card.SecuritySchemes {
		names = append(names, fmt.Sprintf("%q", scheme.Name))
		if d.Scheme == "" && d.Kind == "" || d.meets(d.Card, scheme.Name) {
			fitting = append(fitting, scheme)
		}
	}
	switch {
	case len(fitting) > 1:
		return invalid("say which scheme it is for: the card has %s", strings.Join(names, ", "))
	case len(fitting) == 0 && d.Scheme != "" && d.Kind == "":
		return invalid("the card describes no scheme %q (it has: %s); check the name, or give the kind", d.Scheme, cmp.Or(strings.Join(names, ", "), "none"))
	case len(fitting) == 0:
		return nil
	}
	scheme := fitting[0]
	d.Scheme, d.Kind = scheme.Name, cmp.Or(d.Kind, kindOf(scheme))
	d.In, d.Parameter = cmp.Or(d.In, scheme.In), cmp.Or(d.Parameter, scheme.Parameter)
	if d.Kind == OAuth2 {
		d.takeFlow(scheme)
	}
	return nil
}

func (d *Draft) takeFlow(scheme card.SecurityScheme) {
	typed := d.namesOAuthServer()
	if !typed {
		d.DiscoveryURL = scheme.DiscoveryURL
	}
	for _, requirement := range d.Card.Security {
		if len(d.Scopes) == 0 {
			d.Scopes = requirement[scheme.Name]
		}
	}
	// In the order of how little they ask of a person.
	for _, kind := range []card.FlowKind{card.ClientCredentials, card.DeviceCode, card.AuthorizationCode} {
		i := slices.IndexFunc(scheme.Flows, func(flow card.Flow) bool { return flow.Kind == kind })
		if i < 0 || cmp.Or(d.Flow, kind) != kind {
			continue
		}
		d.Flow = kind
		if flow := scheme.Flows[i]; !typed {
			d.TokenURL, d.RefreshURL = flow.TokenURL, flow.RefreshURL
			d.AuthorizationURL, d.DeviceURL = cmp.Or(d.AuthorizationURL, flow.AuthorizationURL), cmp.Or(d.DeviceURL, flow.DeviceAuthorizationURL)
		}
	}
}

// namesOAuthServer reports whether the admin says where the OAuth server is.
// Then none of the card's URLs is used.
func (d *Draft) namesOAuthServer() bool { return d.TokenURL != "" || d.DiscoveryURL != "" }

func (d *Draft) bindOrigins() error {
	places := d.Origins
	if d.Domain != "" {
		typed := d.Domain
		if d.Domain = originOf(typed); d.Domain == "" {
			return invalid("%q is not a domain", typed)
		}
		places = append([]string{d.Domain}, places...)
	}
	if len(places) == 0 {
		for _, endpoint := range d.Endpoints {
			places = append(places, endpoint.URL)
		}
	}
	d.Origins = nil
	for _, place := range places {
		origin := originOf(place)
		if origin == "" {
			return invalid("%q is not an origin", place)
		}
		if !slices.Contains(d.Origins, origin) {
			d.Origins = append(d.Origins, origin)
		}
	}
	if len(d.Origins) == 0 {
		return invalid("the agent has no endpoint that may be called; approve it first, or give the origins")
	}
	return nil
}

// originOf returns the origin of a URL or of host:port, or "" if it has none.
func originOf(address string) string {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return ""
	}
	return outbound.Origin(u)
}

func (d *Draft) checkKind() error {
	switch d.Kind {
	case APIKey:
		return d.checkAPIKey()
	case Bearer:
		d.Secret = strings.TrimPrefix(d.Secret, "Bearer ")
		return d.checkHeaderValue()
	case Basic:
		if d.Username == "" || strings.Contains(d.Username, ":") {
			return invalid("Basic authentication needs a user name, without a colon")
		}
	case OAuth2:
		d.Flow = cmp.Or(d.Flow, card.ClientCredentials)
		if d.ClientID == "" {
			return invalid("OAuth needs a client id")
		}
	case MutualTLS:
		if d.Certificate == "" || d.Secret == "" {
			return invalid("mutual TLS needs a certificate, and its private key as the secret")
		}
	case Authority:
		if d.Authorities == "" {
			return invalid("give the authority's certificate")
		}
	default:
		return invalid("give its kind: apiKey, basic, bearer, oauth2, mutualTLS or authority")
	}
	return nil
}

func (d *Draft) checkAPIKey() error {
	d.In = cmp.Or(d.In, "header")
	switch {
	case d.Parameter == "":
		return invalid("an API key needs the name of its header, query parameter or cookie")
	case d.In == "header" && httpguts.ValidHeaderFieldName(d.Parameter):
		d.Parameter = http.CanonicalHeaderKey(d.Parameter)
	case d.In == "cookie" && (&http.Cookie{Name: d.Parameter, Value: d.Secret}).Valid() == nil, d.In == "query":
	default:
		return invalid("this API key cannot go in a %s named %q", d.In, d.Parameter)
	}
	return d.checkHeaderValue()
}

func (d *Draft) checkHeaderValue() error {
	if d.Secret == "" || !httpguts.ValidHeaderFieldValue(d.Secret) {
		return invalid("the secret must be one line, and not empty")
	}
	return nil
}
