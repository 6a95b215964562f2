package verify

import (
	"cmp"
	"slices"

	"a2aregistry/card"
	"a2aregistry/internal/jsontree"
)

// The SDKs translate cards between 0.3 and 1.0 on both sides of a signature.
// These functions make the same translations.

func isDual(content *node) bool {
	return content.Get("url") != nil && content.Get("supportedInterfaces") != nil
}

// undoGoRewrite removes what a Go server adds for 0.3 clients.
func undoGoRewrite(content *node) *node {
	if !isDual(content) {
		return nil
	}
	content = content.Without("url", "protocolVersion", "preferredTransport", "additionalInterfaces", "security", "supportsAuthenticatedExtendedCard")
	content = eachChild(content, "skills", func(skill *node) *node { return skill.Without("security") })
	return eachChild(content, "securitySchemes", wrapScheme)
}

// undoJSRewrite restores what a JavaScript server moves for 0.3 clients.
func undoJSRewrite(content *node) *node {
	if !isDual(content) {
		return nil
	}
	return moveExtendedFlag(upgradeRequirements(content))
}

// upgradeAsPython is what a Python 1.x client does to a card before it verifies.
func upgradeAsPython(content *node) *node {
	flag := content.Get("supportsAuthenticatedExtendedCard")
	if flag.Is(jsontree.Bool) && flag.Text == "true" && content.Get("capabilities").Get("extendedAgentCard") == nil {
		content = moveExtendedFlag(content)
	}
	version := cmp.Or(content.Get("protocolVersion"), jsontree.NewString("", "0.3.0"))
	return eachChild(upgradeRequirements(upgradeEndpoints(content, version, version)), "securitySchemes", func(scheme *node) *node {
		// 1.0 has one flow to a scheme, and the client keeps the first of these.
		flows := scheme.Get("flows")
		for _, kind := range []card.FlowKind{card.AuthorizationCode, card.ClientCredentials, card.Implicit, card.Password} {
			if flow := flows.Get(string(kind)); flow.Is(jsontree.Object) {
				return wrapScheme(scheme.Set(flows.With(flow)))
			}
		}
		return wrapScheme(scheme)
	})
}

// resolveAsJS is what the JavaScript card resolver hands to the verifier: a
// typed card, whose security schemes the verifier then loses.
func resolveAsJS(content *node) *node {
	if content.Get("supportedInterfaces") == nil {
		version := jsontree.NewString("", "0.3")
		content = upgradeEndpoints(content, cmp.Or(content.Get("protocolVersion"), version), version)
		if capabilities := content.Get("capabilities"); capabilities != nil {
			content = content.Set(capabilities.Without("extendedAgentCard")) // 0.3 has no such member
		}
		return moveExtendedFlag(upgradeRequirements(content)).Without("securitySchemes")
	}
	if schemes := content.Get("securitySchemes").Members(); len(schemes) > 0 && schemes[0].Get("type") == nil {
		return content.Without("securitySchemes")
	}
	return content
}

// eachChild derives an object in which the children of one member are changed.
func eachChild(object *node, name string, change func(*node) *node) *node {
	container := object.Get(name)
	if container == nil || len(container.Children) == 0 {
		return object
	}
	return object.Set(mapChildren(container, change))
}

func mapChildren(container *node, change func(*node) *node) *node {
	changed := make([]*node, len(container.Children))
	for i, child := range container.Children {
		changed[i] = change(child)
	}
	return container.With(changed...)
}

// wrapScheme turns a scheme with a type into the 1.0 wrapper.
func wrapScheme(scheme *node) *node {
	typeName := scheme.Get("type")
	kind := card.SchemeKind(typeName.Str())
	if !slices.Contains(card.SchemeKinds(), kind) {
		return scheme
	}
	body := scheme.Without("type", string(kind))
	if in := body.Get("in"); in != nil {
		body = body.Without("in").Set(in.Renamed("location"))
	}
	// The wrapper's name is how the type is signed.
	body.Name, body.Source = kind.Wrapper(), typeName
	return scheme.With(body)
}

func moveExtendedFlag(content *node) *node {
	flag := content.Get("supportsAuthenticatedExtendedCard")
	capabilities := cmp.Or(content.Get("capabilities"), jsontree.NewObject("capabilities"))
	if flag == nil || capabilities.Kind != jsontree.Object {
		return content
	}
	return content.Set(capabilities.Set(flag.Renamed("extendedAgentCard")))
}

// upgradeRequirements builds securityRequirements from security, on the card
// and each skill that lacks it.
func upgradeRequirements(content *node) *node {
	upgrade := func(owner *node) *node {
		older := owner.Get("security")
		if owner.Get("securityRequirements") != nil || !older.Is(jsontree.Array) {
			return owner
		}
		return owner.Set(mapChildren(older, func(requirement *node) *node {
			schemes := jsontree.NewObject("schemes")
			for _, scopes := range requirement.Members() {
				schemes.Children = append(schemes.Children, jsontree.NewObject(scopes.Name, scopes.Renamed("list")))
			}
			return jsontree.NewObject("", schemes)
		}).Renamed("securityRequirements"))
	}
	return eachChild(upgrade(content), "skills", upgrade)
}

// upgradeEndpoints builds supportedInterfaces for a card that has only url.
// The SDKs differ in the version that they give to it and to the additional ones.
func upgradeEndpoints(content, mainVersion, otherVersion *node) *node {
	if content.Get("supportedInterfaces") != nil || content.Get("url").Blank() {
		return content
	}
	list := &node{Kind: jsontree.Array, Name: "supportedInterfaces"}
	add := func(url, transport, version *node) {
		entry := jsontree.NewObject("", version.Renamed("protocolVersion"), cmp.Or(url, &node{}).Renamed("url"), cmp.Or(transport, &node{}).Renamed("protocolBinding"))
		list.Children = append(list.Children, entry)
	}
	add(content.Get("url"), cmp.Or(content.Get("preferredTransport"), jsontree.NewString("", "JSONRPC")), mainVersion)
	for _, other := range content.Get("additionalInterfaces").Items() {
		add(other.Get("url"), other.Get("transport"), otherVersion)
	}
	return content.Set(list)
}
