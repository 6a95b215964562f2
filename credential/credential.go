// Package credential keeps what the registry presents to agents and to the
// sites that publish their cards. Secrets go in and are never shown again.
package credential

import (
	"slices"
	"time"

	"golang.org/x/oauth2"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/internal/outbound"
)

// Kind is how a credential is presented.
type Kind string

// The kinds of credential. OpenID Connect is [OAuth2] with a discovery URL.
const (
	APIKey    Kind = "apiKey"
	Basic     Kind = "basic"
	Bearer    Kind = "bearer"
	OAuth2    Kind = "oauth2"
	MutualTLS Kind = "mutualTLS"
	// Authority presents nothing, and only trusts a private certificate authority.
	Authority Kind = "authority"
)

// Settings say where and for whom a credential applies. They hold no secret.
// What is left empty is taken from the card when the credential is stored, and
// stays fixed, so no later change of the card can send a secret elsewhere.
type Settings struct {
	Agent   string   `json:"agent,omitempty" doc:"The agent that it is for. Give this or domain."`
	Domain  string   `json:"domain,omitempty" doc:"The origin that it is for: to fetch cards behind a login there, and to call their agents."`
	Scheme  string   `json:"scheme,omitempty" doc:"The card's name for the security scheme. Not needed if the card has one."`
	Kind    Kind     `json:"kind,omitempty" enum:"apiKey,basic,bearer,oauth2,mutualTLS,authority" doc:"Needed only where no card states it."`
	Origins []string `json:"origins,omitempty" doc:"The only origins that it is sent to. By default those of the agent's endpoints, or the domain."`
	Callers []string `json:"callers,omitempty" doc:"Who may use it. With no callers and no groups, everyone may."`
	Groups  []string `json:"groups,omitempty"`

	In        string `json:"in,omitempty" enum:"header,query,cookie" doc:"Where an API key goes."`
	Parameter string `json:"parameter,omitempty" doc:"The name of an API key's header, query parameter or cookie."`
	Username  string `json:"username,omitempty"`

	Flow             card.FlowKind `json:"flow,omitempty" enum:"clientCredentials,authorizationCode,deviceCode"`
	ClientID         string        `json:"clientId,omitempty"`
	Scopes           []string      `json:"scopes,omitempty" doc:"By default, those that the card requires."`
	DiscoveryURL     string        `json:"discoveryUrl,omitempty" doc:"OpenID Connect or OAuth metadata, for the URLs that are not given."`
	TokenURL         string        `json:"tokenUrl,omitempty"`
	RefreshURL       string        `json:"refreshUrl,omitempty"`
	AuthorizationURL string        `json:"authorizationUrl,omitempty"`
	DeviceURL        string        `json:"deviceAuthorizationUrl,omitempty"`

	Certificate string `json:"certificate,omitempty" doc:"A PEM client certificate, for mutual TLS."`
	Authorities string `json:"authorities,omitempty" doc:"PEM certificates of private authorities to trust."`
}

// Info is all that can be read of a stored credential.
type Info struct {
	Name string `json:"name"`
	Settings
	// Ready is false until someone has signed in, for the flows that need it.
	Ready     bool      `json:"ready"`
	CreatedBy string    `json:"createdBy"`
	CreatedAt time.Time `json:"createdAt"`
}

// secrets is the sealed part of a credential.
type secrets struct {
	// Value is the API key, token, password, client secret or PEM private key.
	Value string `json:"value,omitempty"`
	// Reach is that of the OAuth server's URLs.
	Reach  outbound.Reach `json:"reach,omitempty"`
	Token  *oauth2.Token  `json:"token,omitempty"`
	SignIn *pendingSignIn `json:"signIn,omitempty"`
}

func (s *Settings) restricted() bool { return len(s.Callers)+len(s.Groups) > 0 }

func (s *Settings) allows(caller auth.Caller) bool {
	return !s.restricted() || slices.Contains(s.Callers, caller.ID) ||
		slices.ContainsFunc(caller.Groups, func(group string) bool { return slices.Contains(s.Groups, group) })
}

// slot is the part of a request that a credential fills. Two credentials of
// one slot cannot be presented together.
func (s *Settings) slot() string {
	switch s.Kind {
	case APIKey:
		return s.In + " " + s.Parameter
	case Basic, Bearer, OAuth2:
		return "header Authorization"
	default:
		return string(s.Kind)
	}
}

// kindOf returns the kind that meets a scheme, or "" if none does.
func kindOf(scheme card.SecurityScheme) Kind {
	switch scheme.Kind {
	case card.APIKey:
		return APIKey
	case card.OAuth2, card.OpenIDConnect:
		return OAuth2
	case card.MutualTLS:
		return MutualTLS
	case card.HTTPAuth:
		if kind := Kind(scheme.Scheme); kind == Basic || kind == Bearer {
			return kind
		}
	}
	return ""
}

// meets reports whether the credential serves for the card's scheme of that name.
func (s *Settings) meets(c *card.Card, name string) bool {
	if s.Scheme != "" {
		return s.Scheme == name
	}
	scheme, declared := schemeNamed(c, name)
	if !declared {
		// The card requires a scheme that it never describes; an admin knows better.
		return s.Kind != Authority
	}
	isToken := func(kind Kind) bool { return kind == Bearer || kind == OAuth2 }
	wanted := kindOf(scheme)
	return wanted == s.Kind || isToken(wanted) && isToken(s.Kind)
}

func schemeNamed(c *card.Card, name string) (card.SecurityScheme, bool) {
	i := slices.IndexFunc(c.SecuritySchemes, func(s card.SecurityScheme) bool { return s.Name == name })
	if i < 0 {
		return card.SecurityScheme{}, false
	}
	return c.SecuritySchemes[i], true
}
