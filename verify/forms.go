package verify

import (
	"errors"

	"a2aregistry/internal/jsontree"
)

// form is one way in which signers turn a card into the bytes that they sign.
type form struct {
	name string
	// rewrite undoes what a server does to a card after signing it.
	// It returns nil for a card that no such server could have sent.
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

	errOtherDialect = errors.New("the form is for another dialect")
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
		if signed = f.rewrite(content); signed == nil {
			return nil, errOtherDialect
		}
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
