package verify

import (
	"fmt"
	"slices"

	"a2aregistry/internal/jsontree"
)

type node = jsontree.Node

// projection keeps only what one version of A2A knows of a card.
type projection struct {
	// keepEmpty follows the specification's rules for empty fields, which
	// otherwise are left for prune.
	keepEmpty bool
	// implied collects the defaults that were left out.
	implied []*node
}

// value projects n onto its shape. It fails where decoders would disagree
// about what the known fields are.
func (p *projection) value(n *node, s *shape) (*node, error) {
	switch {
	case n.Kind == jsontree.Null:
		return n, nil
	case n.Kind != s.kind:
		return nil, fmt.Errorf("%.200q is %s where A2A has %s", n.Origin().Pointer(), n.Kind, s.kind)
	case s.variants != nil:
		if variant := s.variants[n.Get("type").Str()]; variant != nil {
			return p.message(n, variant)
		}
		return n.With(), nil
	case s.fields != nil:
		return p.message(n, s)
	case s.each == nil:
		return n, nil
	}
	children := make([]*node, len(n.Children))
	for i, child := range n.Children {
		var err error
		if children[i], err = p.value(child, s.each); err != nil {
			return nil, err
		}
	}
	return n.With(children...), nil
}

func (p *projection) message(n *node, s *shape) (*node, error) {
	kept := n.With(make([]*node, 0, min(len(n.Children), len(s.fields)))...)
	for _, member := range n.Children {
		i := slices.IndexFunc(s.fields, func(f field) bool { return jsontree.Alike(f.name, member.Name) })
		if i < 0 {
			continue
		}
		f := s.fields[i]
		if f.name != member.Name {
			return nil, fmt.Errorf("%.200q is another spelling of %q, which some clients would read in its place", member.Origin().Pointer(), f.name)
		}
		value, err := p.value(member, f.shape)
		switch {
		case err != nil:
			return nil, err
		case f.implied != "" && value.Text == f.implied:
			p.implied = append(p.implied, member.Origin())
		case value.Kind == jsontree.Null:
		case f.presence != omitEmpty || value.Text != "" || len(value.Children) > 0:
			kept.Children = append(kept.Children, value)
		}
	}
	for _, f := range s.fields {
		if p.keepEmpty && f.presence == required && kept.Get(f.name) == nil {
			kept.Children = append(kept.Children, &node{Kind: f.kind, Name: f.name})
		}
	}
	return kept, nil
}

// prune removes null, "", [] and {} from the leaves up.
func prune(n *node) *node {
	if len(n.Children) == 0 {
		return n
	}
	kept := make([]*node, 0, len(n.Children))
	for _, child := range n.Children {
		if child = prune(child); child.Text != "" || len(child.Children) > 0 {
			kept = append(kept, child)
		}
	}
	return n.With(kept...)
}
