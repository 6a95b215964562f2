// Package card reads an Agent Card of any dialect into one model. It does no I/O.
package card

import "encoding/json"

// Card is what a publisher says about an agent. Every Pointer in it is an
// RFC 6901 pointer into the document as served, which is how a value is
// matched with what a signature left uncovered.
type Card struct {
	Name             string       `json:"name"`
	Description      string       `json:"description,omitempty"`
	Version          string       `json:"version,omitempty"`
	Provider         Provider     `json:"provider,omitzero"`
	DocumentationURL string       `json:"documentationUrl,omitempty"`
	IconURL          string       `json:"iconUrl,omitempty"`
	Capabilities     Capabilities `json:"capabilities"`
	// Endpoints are in the publisher's order of preference.
	Endpoints       []Endpoint       `json:"endpoints"`
	SecuritySchemes []SecurityScheme `json:"securitySchemes,omitempty"`
	// Security lists alternatives: a call must meet one of them.
	Security    []Requirement `json:"security,omitempty"`
	InputModes  []string      `json:"inputModes,omitempty"`
	OutputModes []string      `json:"outputModes,omitempty"`
	Skills      []Skill       `json:"skills"`
	// SchemaDigests maps the URL of a linked schema, less its fragment, to the
	// Subresource Integrity value that the fetched bytes must match.
	SchemaDigests map[string]string `json:"schemaDigests,omitempty"`
}

// Provider is the organisation behind an agent.
type Provider struct {
	Organization string `json:"organization,omitempty"`
	URL          string `json:"url,omitempty"`
}

// Capabilities are the optional parts of the protocol that an agent offers.
type Capabilities struct {
	Streaming         bool        `json:"streaming"`
	PushNotifications bool        `json:"pushNotifications"`
	ExtendedCard      bool        `json:"extendedAgentCard"`
	Extensions        []Extension `json:"extensions,omitempty"`
}

// Extension is a protocol extension that an agent supports.
type Extension struct {
	URI         string          `json:"uri"`
	Description string          `json:"description,omitempty"`
	Required    bool            `json:"required,omitempty"`
	Params      json.RawMessage `json:"params,omitempty"`
}

// Binding is how an endpoint is spoken to. One that A2A does not define keeps
// the publisher's name for it.
type Binding string

// The bindings that A2A defines.
const (
	JSONRPC  Binding = "JSONRPC"
	HTTPJSON Binding = "HTTP+JSON"
	GRPC     Binding = "GRPC"
)

// Endpoint is an address at which an agent takes calls.
type Endpoint struct {
	URL     string  `json:"url"`
	Binding Binding `json:"binding"`
	// Version is the protocol's major and minor version, such as 1.0 or 0.3.
	Version string `json:"version"`
	Tenant  string `json:"tenant,omitempty"`
	// Pointer names the value that holds the URL.
	Pointer string `json:"pointer"`
}

// Skill is one thing that an agent can do. Its ID is unique within the card,
// and its modes are the card's defaults unless it states its own.
type Skill struct {
	ID          string        `json:"id"`
	Name        string        `json:"name"`
	Description string        `json:"description,omitempty"`
	Tags        []string      `json:"tags,omitempty"`
	Examples    []string      `json:"examples,omitempty"`
	InputModes  []string      `json:"inputModes,omitempty"`
	OutputModes []string      `json:"outputModes,omitempty"`
	Security    []Requirement `json:"security,omitempty"`
	// The schemas are JSON Schema. A linked one is {"$ref": URL}.
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Pointer      string          `json:"pointer"`
}

// Requirement maps the name of each scheme that a call needs to its scopes.
// An empty one permits anonymous calls.
type Requirement map[string][]string

// SchemeKind is one of the five kinds of security scheme.
type SchemeKind string

// The kinds of security scheme, by their OpenAPI names.
const (
	APIKey        SchemeKind = "apiKey"
	HTTPAuth      SchemeKind = "http"
	OAuth2        SchemeKind = "oauth2"
	OpenIDConnect SchemeKind = "openIdConnect"
	MutualTLS     SchemeKind = "mutualTLS"
)

// SecurityScheme is a way to authenticate to an agent. Kind says which of the
// other fields apply.
type SecurityScheme struct {
	Name        string     `json:"name"`
	Kind        SchemeKind `json:"kind"`
	Description string     `json:"description,omitempty"`
	// An API key goes in the header, query or cookie (In) named Parameter.
	In        string `json:"in,omitempty"`
	Parameter string `json:"parameter,omitempty"`
	// Scheme is an HTTP authentication scheme in lower case, such as bearer.
	Scheme       string `json:"scheme,omitempty"`
	BearerFormat string `json:"bearerFormat,omitempty"`
	Flows        []Flow `json:"flows,omitempty"`
	// DiscoveryURL locates OAuth 2 or OpenID Connect metadata.
	DiscoveryURL string `json:"discoveryUrl,omitempty"`
	Pointer      string `json:"pointer"`
}

// FlowKind is an OAuth 2 grant.
type FlowKind string

// The flows that a card can declare.
const (
	AuthorizationCode FlowKind = "authorizationCode"
	ClientCredentials FlowKind = "clientCredentials"
	DeviceCode        FlowKind = "deviceCode"
	Implicit          FlowKind = "implicit"
	Password          FlowKind = "password"
)

// Flow is one way to get an OAuth 2 token.
type Flow struct {
	Kind                   FlowKind          `json:"kind"`
	AuthorizationURL       string            `json:"authorizationUrl,omitempty"`
	DeviceAuthorizationURL string            `json:"deviceAuthorizationUrl,omitempty"`
	TokenURL               string            `json:"tokenUrl,omitempty"`
	RefreshURL             string            `json:"refreshUrl,omitempty"`
	Scopes                 map[string]string `json:"scopes,omitempty"`
}

// Warning is a departure from the specification that the reader got past.
type Warning struct {
	Pointer string `json:"pointer"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// String gives the warning as one line.
func (w Warning) String() string {
	if w.Pointer == "" {
		return w.Problem + "; " + w.Fix
	}
	return w.Pointer + ": " + w.Problem + "; " + w.Fix
}
