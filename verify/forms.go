package verify

import (
	"errors"
	"slices"

	"a2aregistry/card"
	"a2aregistry/internal/jsontree"
)

// form is one way in which signers turn a card into the bytes that they sign.
type form struct {
	name string
	// rewrite undoes what a server does to a card after signing it.
	rewrite func(content *node) *node
	// shape, if set, is the version whose fields are kept.
	shape *shape
	prune bool
	style jsontree.Style
}

var (
	asServed     = form{name: "as-served", style: jsontree.JCS}
	v1Pruned     = form{name: "v1-pruned", shape: cardV1, prune: true, style: jsontree.JCS}
	v1PrunedPy   = form{name: "v1-pruned-py", shape: cardV1, prune: true, style: jsontree.Python}
	v03PrunedPy  = form{name: "v03-pruned-py", shape: cardV03, prune: true, style: jsontree.Python}
	singleMember = form{name: "single-member", style: jsontree.JCS}

	// jwsForms are tried in this order, so of two that give the same bytes the
	// one that covers more is reported.
	jwsForms = []form{
		asServed, v1Pruned, v1PrunedPy, v03PrunedPy,
		{name: "go-compat", rewrite: undoGoRewrite, style: jsontree.JCS},
		{name: "js-legacy", rewrite: undoJSRewrite, shape: cardV1, prune: true, style: jsontree.JCS},
		{name: "spec", shape: cardV1, style: jsontree.JCS},
	}

	errNotRewritten = errors.New("the card does not have both url and supportedInterfaces")
)

// payload is a card in one form.
type payload struct {
	form  string
	bytes []byte
	// content is the card less its signatures, and signed is what the form kept of it.
	content, signed *node
	implied         []*node
}

// build fails if the form does not apply to the card.
func (f form) build(content *node, sizeHint int) (*payload, error) {
	signed, project := content, projection{keepEmpty: !f.prune}
	if f.rewrite != nil {
		if content.Get("url") == nil || content.Get("supportedInterfaces") == nil {
			return nil, errNotRewritten
		}
		signed = f.rewrite(content)
	}
	if f.shape != nil {
		var err error
		if signed, err = project.value(signed, f.shape); err != nil {
			return nil, err
		}
	}
	if f.prune {
		signed = prune(signed)
	}
	return &payload{
		form: f.name, bytes: signed.Append(make([]byte, 0, sizeHint), f.style),
		content: content, signed: signed, implied: project.implied,
	}, nil
}

// eachChild derives an object in which the children of one member are changed.
func eachChild(object *node, name string, change func(*node) *node) *node {
	container := object.Get(name)
	if container == nil || len(container.Children) == 0 {
		return object
	}
	changed := make([]*node, len(container.Children))
	for i, child := range container.Children {
		changed[i] = change(child)
	}
	return object.Set(container.With(changed...))
}

// undoGoRewrite removes what the Go SDK adds for 0.3 clients.
func undoGoRewrite(content *node) *node {
	content = content.Without("url", "protocolVersion", "preferredTransport", "additionalInterfaces", "security", "supportsAuthenticatedExtendedCard")
	content = eachChild(content, "skills", func(skill *node) *node { return skill.Without("security") })
	return eachChild(content, "securitySchemes", func(scheme *node) *node {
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
	})
}

// undoJSRewrite restores what the JavaScript SDK moves for 0.3 clients.
func undoJSRewrite(content *node) *node {
	content = eachChild(restoreRequirements(content), "skills", restoreRequirements)
	flag, capabilities := content.Get("supportsAuthenticatedExtendedCard"), content.Get("capabilities")
	if capabilities == nil {
		capabilities = jsontree.NewObject("capabilities")
	}
	if flag == nil || capabilities.Kind != jsontree.Object {
		return content
	}
	return content.Set(capabilities.Set(flag.Renamed("extendedAgentCard")))
}

func restoreRequirements(owner *node) *node {
	if owner.Get("securityRequirements") != nil || !owner.Get("security").Is(jsontree.Array) {
		return owner
	}
	owner = eachChild(owner, "security", func(requirement *node) *node {
		schemes := jsontree.NewObject("schemes")
		for _, scopes := range requirement.Members() {
			schemes.Children = append(schemes.Children, jsontree.NewObject(scopes.Name, scopes.Renamed("list")))
		}
		return jsontree.NewObject("", schemes)
	})
	return owner.Set(owner.Get("security").Renamed("securityRequirements"))
}
