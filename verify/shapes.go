package verify

import (
	"a2aregistry/card"
	"a2aregistry/internal/jsontree"
)

// shape is what a version of A2A allows at one place in a card.
type shape struct {
	kind jsontree.Kind
	// fields are a message's known members.
	fields []field
	// each is the shape of a list's items or a map's values.
	each *shape
	// variants are the messages that a 0.3 scheme's type selects from.
	variants map[string]*shape
}

type field struct {
	name string
	*shape
	presence presence
	// implied is a default value that signers leave out.
	implied string
}

// presence is how the specification's own form treats an empty field.
type presence uint8

const (
	omitEmpty presence = iota
	optional           // stays if served
	required           // always present
)

func message(fields ...field) *shape { return &shape{kind: jsontree.Object, fields: fields} }
func listOf(each *shape) *shape      { return &shape{kind: jsontree.Array, each: each} }
func mapOf(each *shape) *shape       { return &shape{kind: jsontree.Object, each: each} }

func plain(name string, s *shape) field { return field{name: name, shape: s} }
func opt(name string, s *shape) field   { return field{name: name, shape: s, presence: optional} }
func req(name string, s *shape) field   { return field{name: name, shape: s, presence: required} }

func implied(name string, s *shape, value string) field {
	return field{name: name, shape: s, implied: value}
}

// The shapes are never changed once built.
var (
	text    = &shape{kind: jsontree.String}
	boolean = &shape{kind: jsontree.Bool}
	texts   = listOf(text)
	// data is an object whose inside is the publisher's own.
	data = &shape{kind: jsontree.Object}

	cardV1  = shapeV1()
	cardV03 = shapeV03()
)

// shapeV1 follows a2a.proto of A2A 1.0.
func shapeV1() *shape {
	description, refreshURL, scopes := plain("description", text), plain("refreshUrl", text), mapOf(text)
	flows := message(
		opt("authorizationCode", message(req("authorizationUrl", text), req("tokenUrl", text), refreshURL, req("scopes", scopes), implied("pkceRequired", boolean, "false"))),
		opt("clientCredentials", message(req("tokenUrl", text), refreshURL, req("scopes", scopes))),
		opt("implicit", message(plain("authorizationUrl", text), refreshURL, plain("scopes", scopes))),
		opt("password", message(plain("tokenUrl", text), refreshURL, plain("scopes", scopes))),
		opt("deviceCode", message(req("deviceAuthorizationUrl", text), req("tokenUrl", text), refreshURL, req("scopes", scopes))),
	)
	scheme := message(
		opt(card.APIKey.Wrapper(), message(description, req("location", text), req("name", text))),
		opt(card.HTTPAuth.Wrapper(), message(description, req("scheme", text), plain("bearerFormat", text))),
		opt(card.OAuth2.Wrapper(), message(description, req("flows", flows), plain("oauth2MetadataUrl", text))),
		opt(card.OpenIDConnect.Wrapper(), message(description, req("openIdConnectUrl", text))),
		opt(card.MutualTLS.Wrapper(), message(description)),
	)
	requirements := plain("securityRequirements", listOf(message(plain("schemes", mapOf(message(plain("list", texts)))))))
	extension := message(plain("uri", text), description, implied("required", boolean, "false"), opt("params", data))
	return commonCard(requirements,
		req("supportedInterfaces", listOf(message(req("url", text), req("protocolBinding", text), plain("tenant", text), req("protocolVersion", text)))),
		req("capabilities", message(opt("streaming", boolean), opt("pushNotifications", boolean), opt("extendedAgentCard", boolean), plain("extensions", listOf(extension)))),
		plain("securitySchemes", mapOf(scheme)),
	)
}

// shapeV03 follows the JSON Schema of A2A 0.3.
func shapeV03() *shape {
	description, authorizationURL, tokenURL := plain("description", text), plain("authorizationUrl", text), plain("tokenUrl", text)
	flow := func(name string, urls ...field) field {
		return plain(name, message(append(urls, plain("refreshUrl", text), plain("scopes", mapOf(text)))...))
	}
	flows := message(flow("authorizationCode", authorizationURL, tokenURL), flow("clientCredentials", tokenURL), flow("implicit", authorizationURL), flow("password", tokenURL))
	scheme := &shape{kind: jsontree.Object, variants: map[string]*shape{}}
	for kind, fields := range map[card.SchemeKind][]field{
		card.APIKey:        {plain("in", text), plain("name", text)},
		card.HTTPAuth:      {plain("scheme", text), plain("bearerFormat", text)},
		card.OAuth2:        {plain("flows", flows), plain("oauth2MetadataUrl", text)},
		card.OpenIDConnect: {plain("openIdConnectUrl", text)},
		card.MutualTLS:     nil,
	} {
		scheme.variants[string(kind)] = message(append(fields, description, implied("type", text, string(kind)))...)
	}
	extension := message(plain("uri", text), description, plain("required", boolean), plain("params", data))
	return commonCard(plain("security", listOf(mapOf(texts))),
		plain("url", text),
		implied("protocolVersion", text, "0.3.0"),
		implied("preferredTransport", text, "JSONRPC"),
		plain("additionalInterfaces", listOf(message(plain("url", text), plain("transport", text)))),
		plain("capabilities", message(plain("streaming", boolean), plain("pushNotifications", boolean), plain("stateTransitionHistory", boolean), plain("extensions", listOf(extension)))),
		plain("securitySchemes", mapOf(scheme)),
		plain("supportsAuthenticatedExtendedCard", boolean),
	)
}

// commonCard adds the fields that both versions have.
func commonCard(requirements field, own ...field) *shape {
	skill := message(req("id", text), req("name", text), req("description", text), req("tags", texts),
		plain("examples", texts), plain("inputModes", texts), plain("outputModes", texts), requirements)
	return message(append(own,
		req("name", text), req("description", text), req("version", text),
		opt("provider", message(req("url", text), req("organization", text))),
		opt("documentationUrl", text), opt("iconUrl", text),
		req("defaultInputModes", texts), req("defaultOutputModes", texts),
		req("skills", listOf(skill)), requirements,
		plain("signatures", listOf(data)), // never in a payload, but it must have no alias
	)...)
}
