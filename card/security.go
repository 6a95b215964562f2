package card

import (
	"cmp"
	"slices"
	"strings"

	"a2aregistry/internal/jsontree"
)

// MaxSchemes is far above the three or four ways in that real agents offer.
const MaxSchemes = 100

// SchemeKinds lists the five kinds of security scheme.
func SchemeKinds() []SchemeKind {
	return []SchemeKind{APIKey, HTTPAuth, OAuth2, OpenIDConnect, MutualTLS}
}

// Wrapper is the member in which A2A 1.0 nests a scheme of this kind.
func (k SchemeKind) Wrapper() string {
	switch k {
	case HTTPAuth:
		return "httpAuthSecurityScheme"
	case MutualTLS:
		return "mtlsSecurityScheme"
	default:
		return string(k) + "SecurityScheme"
	}
}

func (r *reader) security(root *node, c *Card) {
	schemes := r.member(root, "securitySchemes")
	if !schemes.Is(jsontree.Null) && r.expect(schemes, jsontree.Object) && r.within(len(schemes.Children), MaxSchemes, "security schemes") {
		for _, n := range schemes.Children {
			if scheme, ok := r.scheme(n); ok {
				c.SecuritySchemes = append(c.SecuritySchemes, scheme)
			}
		}
	}
	c.Security = r.requirements(root, c.SecuritySchemes)
	if legacy := r.field(root, "authentication"); legacy != nil {
		r.warn(legacy, "A2A 0.2 dropped this field, so clients ignore it", `declare "securitySchemes" and "securityRequirements"`)
		if len(c.SecuritySchemes)+len(c.Security) == 0 {
			r.authentication(legacy, c)
		}
	}
	// A JSON object has no order, so reformatting must not change the model.
	slices.SortFunc(c.SecuritySchemes, func(a, b SecurityScheme) int { return cmp.Compare(a.Name, b.Name) })
}

// schemeBody finds a scheme's kind and the object that holds its fields. The
// 1.0 wrapper wins over the older type field, since SDKs that serve both sign
// only the wrapper.
func (r *reader) schemeBody(n *node) (SchemeKind, *node) {
	for _, kind := range SchemeKinds() {
		if body := r.field(n, kind.Wrapper()); body != nil {
			return kind, body
		}
	}
	typeName, internal := lookup(n, "type").Str(), n.Get("scheme")
	for _, kind := range SchemeKinds() {
		if keyword(typeName) == keyword(string(kind)) {
			return kind, n
		}
		if internal.Get("$case").Str() == kind.Wrapper() && internal.Get("value") != nil {
			r.warn(internal, "this is the JavaScript SDK's internal shape, which other SDKs cannot read", `write {"`+kind.Wrapper()+`": {…}}`)
			return kind, internal.Get("value")
		}
	}
	if body := lookup(n, MutualTLS.Wrapper()); body != nil {
		return MutualTLS, body // the one kind that needs no fields
	}
	return "", nil
}

func (r *reader) scheme(n *node) (SecurityScheme, bool) {
	kind, body := r.schemeBody(n)
	if body == nil {
		if word := keyword(lookup(n, "type").Str()); word == "bearer" || word == "basic" {
			r.warn(n, quote(word)+" is not a type of scheme", `write {"type": "http", "scheme": "`+word+`"}`)
			return SecurityScheme{Name: clean(n.Name), Kind: HTTPAuth, Scheme: word, Pointer: n.Pointer()}, true
		}
		r.warn(n, "this is none of the five kinds of security scheme, so it was ignored", "use an API key, HTTP, OAuth 2, OpenID Connect or mutual TLS")
		return SecurityScheme{}, false
	}
	s := SecurityScheme{Name: clean(n.Name), Kind: kind, Description: r.text(r.field(body, "description")), Pointer: body.Pointer()}
	switch kind {
	case APIKey:
		place, synonym := "location", "in"
		if body == n {
			place, synonym = synonym, place
		}
		s.In = cmp.Or(strings.ToLower(r.text(r.required(body, place, "say header, query or cookie", synonym))), "header")
		s.Parameter = r.text(r.required(body, "name", "name the header or parameter that carries the key"))
	case HTTPAuth:
		s.Scheme = strings.ToLower(r.text(r.required(body, "scheme", `say "bearer" or "basic"`)))
		s.BearerFormat = r.text(r.field(body, "bearerFormat"))
	case OAuth2:
		s.Flows = r.flows(r.required(body, "flows", "describe how to get a token"))
		s.DiscoveryURL = r.link(r.field(body, "oauth2MetadataUrl"))
	case OpenIDConnect:
		s.DiscoveryURL = r.link(r.required(body, "openIdConnectUrl", "give the URL of the provider's configuration"))
	}
	return s, true
}

func (r *reader) flows(n *node) []Flow {
	var flows []Flow
	for _, kind := range []FlowKind{AuthorizationCode, ClientCredentials, DeviceCode, Implicit, Password} {
		body := r.field(n, string(kind))
		if internal := n.Get("flow"); body == nil && internal.Get("$case").Str() == string(kind) {
			body = internal.Get("value")
		}
		if !r.expect(body, jsontree.Object) {
			continue
		}
		flow := Flow{
			Kind:                   kind,
			AuthorizationURL:       r.link(r.field(body, "authorizationUrl")),
			DeviceAuthorizationURL: r.link(r.field(body, "deviceAuthorizationUrl")),
			TokenURL:               r.link(r.field(body, "tokenUrl")),
			RefreshURL:             r.link(r.field(body, "refreshUrl")),
		}
		for _, scope := range r.member(body, "scopes").Members() {
			if flow.Scopes == nil {
				flow.Scopes = map[string]string{}
			}
			flow.Scopes[clean(scope.Name)] = clean(scope.Str())
		}
		flows = append(flows, flow)
	}
	return flows
}

// requirements reads what a card or skill demands, in the 1.0 shape or the
// older one. Here an empty value does say something: that no scope is needed.
func (r *reader) requirements(owner *node, schemes []SecurityScheme) []Requirement {
	list := r.member(owner, "securityRequirements")
	if list == nil || len(list.Children) == 0 {
		list = r.member(owner, "security")
	}
	declared := func(name string) bool {
		return slices.ContainsFunc(schemes, func(s SecurityScheme) bool { return s.Name == name })
	}
	alternatives := list.Items()
	if (!list.Blank() && list.Kind != jsontree.Array) || len(list.Members()) > 0 {
		r.warn(list, "this is "+list.Kind.String()+", not a list of requirements", `write a list such as [{"schemes": {"NAME": {"list": []}}}]`)
		// Most such objects are notes about security, and demand nothing.
		if list.Kind == jsontree.Object && !slices.ContainsFunc(list.Children, func(n *node) bool { return !declared(n.Name) }) {
			alternatives = []*node{list}
		}
	}

	var requirements []Requirement
	for _, n := range alternatives {
		if !r.expect(n, jsontree.Object) {
			continue
		}
		// In the older shape, "schemes" beside other names is one more name.
		wrapped, current := n.Get("schemes"), !jsontree.Alike(list.Name, "security") || len(n.Children) == 1
		if current && (wrapped.Is(jsontree.Object) || wrapped.Is(jsontree.Null)) {
			n = wrapped
		}
		requirement := Requirement{}
		for _, scopes := range n.Members() {
			name := clean(scopes.Name)
			if !declared(name) {
				r.warn(scopes, "no security scheme has this name", `declare it under "securitySchemes"`)
			}
			if scopes.Kind == jsontree.Object {
				scopes = scopes.Get("list")
			}
			requirement[name] = []string{}
			if !scopes.Blank() {
				requirement[name] = append(requirement[name], r.texts(scopes)...)
			}
		}
		requirements = append(requirements, requirement)
	}
	return requirements
}

// authentication reads the 0.1 field, which names alternatives and little else.
func (r *reader) authentication(n *node, c *Card) {
	names := cmp.Or(lookup(n, "schemes"), lookup(n, "methods"), n)
	anonymous := lookup(n, "required").Is(jsontree.Bool) && !r.flag(lookup(n, "required"))
	header := lookup(n, "apiKeyHeader").Str()
	for _, item := range append([]*node{names}, names.Items()...) {
		s := SecurityScheme{Pointer: item.Pointer()}
		switch word := keyword(cmp.Or(item.Str(), item.Get("scheme").Str(), item.Get("type").Str())); word {
		case "none", "public", "anonymous":
			anonymous = true
			continue
		case "bearer", "bearertoken", "jwt":
			s.Name, s.Kind, s.Scheme = "bearer", HTTPAuth, "bearer"
		case "basic":
			s.Name, s.Kind, s.Scheme = word, HTTPAuth, word
		case "apikey":
			s.Name, s.Kind, s.In = "apiKey", APIKey, "header"
			s.Parameter = clean(cmp.Or(header, item.Get("header").Str(), "X-API-Key"))
		case "oauth", "oauth2":
			s.Name, s.Kind = "oauth2", OAuth2
		default:
			continue
		}
		if !slices.ContainsFunc(c.SecuritySchemes, func(other SecurityScheme) bool { return other.Name == s.Name }) {
			c.SecuritySchemes = append(c.SecuritySchemes, s)
			c.Security = append(c.Security, Requirement{s.Name: {}})
		}
	}
	if anonymous && len(c.Security) > 0 {
		c.Security = append(c.Security, Requirement{})
	}
}
