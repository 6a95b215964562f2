package proxycard

import (
	"net/url"

	"a2aregistry/card"
	"a2aregistry/wire"
)

// document is an Agent Card. It never has an empty optional value, since SDKs
// disagree on whether a signature covers those.
type document struct {
	Name                 string            `json:"name"`
	Description          string            `json:"description"`
	Version              string            `json:"version"`
	Provider             card.Provider     `json:"provider,omitzero"`
	DocumentationURL     string            `json:"documentationUrl,omitempty"`
	IconURL              string            `json:"iconUrl,omitempty"`
	Interfaces           []endpoint        `json:"supportedInterfaces"`
	Capabilities         card.Capabilities `json:"capabilities"`
	SecuritySchemes      map[string]scheme `json:"securitySchemes"`
	SecurityRequirements []requirement     `json:"securityRequirements"`
	InputModes           []string          `json:"defaultInputModes"`
	OutputModes          []string          `json:"defaultOutputModes"`
	Skills               []skill           `json:"skills"`

	// These are for 0.3.
	URL                string             `json:"url,omitempty"`
	ProtocolVersion    string             `json:"protocolVersion,omitempty"`
	PreferredTransport card.Binding       `json:"preferredTransport,omitempty"`
	Security           []card.Requirement `json:"security,omitempty"`
	ExtendedCard       bool               `json:"supportsAuthenticatedExtendedCard,omitempty"`
}

type endpoint struct {
	URL     string       `json:"url"`
	Binding card.Binding `json:"protocolBinding"`
	Version wire.Version `json:"protocolVersion"`
	Tenant  string       `json:"tenant,omitempty"`
}

type skill struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	Description  string   `json:"description"`
	Tags         []string `json:"tags"`
	Examples     []string `json:"examples,omitempty"`
	InputModes   []string `json:"inputModes,omitempty"`
	OutputModes  []string `json:"outputModes,omitempty"`
	InputSchema  wire.Raw `json:"inputSchema,omitempty"`
	OutputSchema wire.Raw `json:"outputSchema,omitempty"`
}

type httpAuth struct {
	Scheme      string `json:"scheme,omitempty"`
	Description string `json:"description,omitempty"`
}

// scheme has 1.0's member, and beside it the same as 0.3 writes it.
type scheme struct {
	HTTPAuth httpAuth        `json:"httpAuthSecurityScheme"`
	Type     card.SchemeKind `json:"type,omitempty"`
	httpAuth
}

type requirement struct {
	Schemes map[string]scopes `json:"schemes"`
}

type scopes struct {
	List []string `json:"list"`
}

const schemeName = "registryToken"

// address fills in what the registry offers, which is the same for every agent
// whatever the agent itself can do.
func (c *Cards) address(doc *document, agentID string) {
	base := c.publicURL + "/a2a"
	if agentID != "" {
		base += "/agents/" + url.PathEscape(agentID)
	}
	doc.Interfaces = []endpoint{
		{URL: base, Binding: card.JSONRPC, Version: wire.V1},
		{URL: base, Binding: card.HTTPJSON, Version: wire.V1},
		// A gRPC address has no path, so the tenant names the agent.
		{URL: c.grpcAddress, Binding: card.GRPC, Version: wire.V1, Tenant: agentID},
		{URL: base, Binding: card.JSONRPC, Version: wire.V03},
	}
	doc.Capabilities.Streaming, doc.Capabilities.PushNotifications, doc.Capabilities.ExtendedCard = true, true, true
	doc.SecuritySchemes = map[string]scheme{schemeName: {HTTPAuth: httpAuth{
		Scheme:      "Bearer",
		Description: "A token for the registry. It is never passed on to an agent.",
	}}}
	doc.SecurityRequirements = []requirement{{Schemes: map[string]scopes{schemeName: {List: []string{}}}}}
}

func (doc *document) addLegacy() {
	doc.URL, doc.ProtocolVersion, doc.PreferredTransport = doc.Interfaces[0].URL, "0.3.0", card.JSONRPC
	doc.Security, doc.ExtendedCard = []card.Requirement{{schemeName: {}}}, true
	token := doc.SecuritySchemes[schemeName].HTTPAuth
	doc.SecuritySchemes[schemeName] = scheme{HTTPAuth: token, Type: card.HTTPAuth, httpAuth: token}
}

func (doc *document) dropSchemas() {
	for i := range doc.Skills {
		doc.Skills[i].InputSchema, doc.Skills[i].OutputSchema = nil, nil
	}
}
