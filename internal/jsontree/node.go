// Package jsontree holds a JSON document as a tree that remembers where each
// value stood and how each number was spelled. The card reader and the
// signature verifier share it, so they cannot disagree about what a document says.
package jsontree

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Kind is a JSON type. The zero Kind is null.
type Kind uint8

// The JSON types.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// String names the type as a sentence would.
func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a list", "an object"}[k]
}

// Node is one JSON value. Its lookups accept a nil Node, which stands for an
// absent value, so that they can be chained.
type Node struct {
	// Name is the value's name in its object.
	Name string
	// Text is a string's value, or a number or boolean as it was spelled.
	Text string
	// Children are an array's items or an object's members, in document order.
	Children []*Node
	// Parent is the parsed container of the value.
	Parent *Node
	// Source is the parsed value that a derived one stands for.
	Source *Node
	index  int32
	Kind   Kind
}

// Is reports whether the value is present and of the given kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Items returns the items of an array, and nothing for any other value.
func (n *Node) Items() []*Node {
	if !n.Is(Array) {
		return nil
	}
	return n.Children
}

// Members returns the members of an object, and nothing for any other value.
func (n *Node) Members() []*Node {
	if !n.Is(Object) {
		return nil
	}
	return n.Children
}

// Get returns the member with exactly this name.
func (n *Node) Get(name string) *Node {
	for _, member := range n.Members() {
		if member.Name == name {
			return member
		}
	}
	return nil
}

// Str returns the value of a string, and "" for any other value.
func (n *Node) Str() string {
	if !n.Is(String) {
		return ""
	}
	return n.Text
}

// Blank reports whether the value is absent, null, "" or a container of nothing else.
func (n *Node) Blank() bool {
	if n == nil {
		return true
	}
	return n.Text == "" && !slices.ContainsFunc(n.Children, func(child *Node) bool { return !child.Blank() })
}

// Pointer returns the RFC 6901 pointer of a parsed value.
func (n *Node) Pointer() string {
	switch {
	case n == nil || n.Parent == nil:
		return ""
	case n.Parent.Kind == Array:
		return n.Parent.Pointer() + "/" + strconv.Itoa(int(n.index))
	default:
		return n.Parent.Pointer() + "/" + strings.ReplaceAll(strings.ReplaceAll(n.Name, "~", "~0"), "/", "~1")
	}
}

// Origin returns the parsed value that n is or stands for.
func (n *Node) Origin() *Node {
	if n.Source != nil {
		return n.Source
	}
	return n
}

// With derives a container that stands for n but holds other children.
func (n *Node) With(children ...*Node) *Node {
	return &Node{Kind: n.Kind, Name: n.Name, Children: children, Source: n.Origin()}
}

// Without derives an object that lacks the named members.
func (n *Node) Without(names ...string) *Node {
	if !n.Is(Object) {
		return n
	}
	return n.With(slices.DeleteFunc(slices.Clone(n.Children), func(member *Node) bool {
		return slices.Contains(names, member.Name)
	})...)
}

// Set derives an object in which member replaces any other of its name.
func (n *Node) Set(member *Node) *Node {
	derived := n.Without(member.Name)
	derived.Children = append(derived.Children, member)
	return derived
}

// Renamed derives the same value under another name.
func (n *Node) Renamed(name string) *Node {
	return &Node{Kind: n.Kind, Name: name, Text: n.Text, Children: n.Children, Source: n.Origin()}
}

// NewObject makes an object that stands for nothing in a parsed document.
func NewObject(name string, members ...*Node) *Node {
	return &Node{Kind: Object, Name: name, Children: members}
}

// NewString makes a string that stands for nothing in a parsed document.
func NewString(name, text string) *Node {
	return &Node{Kind: String, Name: name, Text: text}
}

// Alike reports whether some decoder takes the two names for one: Go's ignores
// case, by Unicode's rules, and protobuf's also read snake_case.
func Alike(a, b string) bool {
	if a == b {
		return true
	}
	if a == "" || b == "" {
		return false
	}
	if x, y := a[0], b[0]; x != '_' && y != '_' && max(x, y) <= unicode.MaxASCII && x|0x20 != y|0x20 {
		return false // settles most pairs without copying either name
	}
	return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
}
