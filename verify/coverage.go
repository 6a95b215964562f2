package verify

import (
	"slices"

	"a2aregistry/internal/jsontree"
)

// maxUncovered allows several unsigned fields on each of card.MaxSkills
// skills, and bounds what is stored with a revision.
const maxUncovered = 10_000

// uncovered points to each outermost value of the card of which nothing
// reached the payload. It stops one past maxUncovered.
func (p *payload) uncovered() []string {
	pointers := []string{}
	if p.signed == p.content {
		return pointers
	}
	c := coverage{reached: map[*node]bool{}, implied: map[*node]bool{}}
	for _, n := range p.implied {
		c.implied[n] = true
	}
	c.mark(p.signed)

	var walk func(container *node)
	walk = func(container *node) {
		for _, n := range container.Children {
			if c.reached[n] {
				walk(n)
			} else if len(pointers) <= maxUncovered && c.saysSomething(n) {
				pointers = append(pointers, n.Pointer())
			}
		}
	}
	walk(p.content)
	slices.Sort(pointers)
	return pointers
}

type coverage struct {
	reached, implied map[*node]bool
}

// mark records the served values that a part of the payload came from.
func (c coverage) mark(signed *node) {
	for n := signed.Origin(); n != nil && !c.reached[n]; n = n.Parent {
		c.reached[n] = true
	}
	for _, child := range signed.Children {
		c.mark(child)
	}
}

// saysSomething is false for blanks, and for defaults that cannot change
// without breaking the signature.
func (c coverage) saysSomething(n *node) bool {
	if c.implied[n] {
		return false
	}
	return n.Text != "" || isSecurityName(n) || slices.ContainsFunc(n.Children, c.saysSomething)
}

// isSecurityName reports whether n is a security requirement, a scheme or an
// OAuth scope, which matter even when empty. It knows every spelling that the
// card reader does.
func isSecurityName(n *node) bool {
	var path []string // from the top of the card down to n's container
	for up := n.Parent; up.Parent != nil; up = up.Parent {
		path = append(path, up.Name)
	}
	slices.Reverse(path)
	at := func(i int, name string) bool { return i < len(path) && jsontree.Alike(path[i], name) }

	if at(0, "securitySchemes") {
		return len(path) == 1 || at(len(path)-1, "scopes")
	}
	if at(0, "skills") && len(path) > 2 {
		path = path[2:]
	}
	if !at(0, "security") && !at(0, "securityRequirements") {
		return false
	}
	isWrapper := at(0, "securityRequirements") && n.Name == "schemes" && n.Kind != jsontree.Array
	return len(path) == 1 || (len(path) == 2 && !isWrapper) || (len(path) == 3 && at(2, "schemes"))
}
