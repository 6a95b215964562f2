package schema

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
)

// maxExpansion bounds the subschemas and names visited while references are
// inlined: ten definitions that each use the next one ten times name 10^10 fields.
const maxExpansion = 10_000

// shape is the outline of the values that a schema describes, with $ref and
// allOf folded in.
type shape struct {
	types       []string // Empty for any type.
	description string
	properties  map[string]*shape
	required    map[string]bool
	items       *shape
	// choices has a list of alternatives for each oneOf and anyOf.
	choices [][]*shape
}

// outliner builds shapes from one document.
type outliner struct {
	doc *document
	// refs and open identify a subschema by the address of its map.
	refs     map[uintptr]*url.URL
	open     map[uintptr]bool
	steps    int
	warnings []string
}

// outline returns the shape of a schema. It reads what it can of a faulty one.
func outline(raw []byte) (*shape, []string, error) {
	doc, err := parse(raw, rootURL)
	if err != nil {
		return nil, nil, err
	}
	o := outliner{doc: doc, refs: map[uintptr]*url.URL{}, open: map[uintptr]bool{}}
	for _, ref := range doc.refs {
		o.refs[address(ref.node)] = ref.url
	}
	root := &shape{}
	o.add(root, doc.root)
	return root, o.warnings, nil
}

func address(node map[string]any) uintptr { return reflect.ValueOf(node).Pointer() }

func (o *outliner) warn(warning string) {
	if !slices.Contains(o.warnings, warning) {
		o.warnings = append(o.warnings, warning)
	}
}

func (o *outliner) spend(steps int) bool {
	if o.steps += steps; o.steps > maxExpansion {
		o.warn(fmt.Sprintf("the schema expands past the limit of %d parts; only the first fields can be searched", maxExpansion))
	}
	return o.steps <= maxExpansion
}

// add narrows s by one more subschema.
func (o *outliner) add(s *shape, subschema any) {
	node, ok := subschema.(map[string]any)
	if !o.spend(1) || !ok {
		return
	}
	s.types = commonTypes(s.types, o.declaredTypes(node))
	if s.description == "" {
		s.description, _ = node["description"].(string)
	}
	id := address(node)
	if o.open[id] {
		o.warn("the schema is recursive; fields that repeat are listed once")
		return
	}
	o.open[id] = true
	defer delete(o.open, id)

	if ref, ok := o.refs[id]; ok {
		if target, ok := o.doc.resolve(ref); ok {
			o.add(s, target)
		}
	}
	for _, part := range o.list(node, "allOf") {
		o.add(s, part)
	}
	o.addMembers(s, node)
	o.addChoice(s, o.list(node, "oneOf"))
	o.addChoice(s, o.list(node, "anyOf"))
}

func (o *outliner) addMembers(s *shape, node map[string]any) {
	properties, _ := node["properties"].(map[string]any)
	for _, name := range sortedKeys(properties) {
		if properties[name] != false && o.spend(1+len(name)/bytesPerStep) {
			o.add(s.property(name), properties[name])
		}
	}
	for _, name := range o.list(node, "required") {
		if name, ok := name.(string); ok && o.spend(len(name)/bytesPerStep) {
			s.property(name)
			s.required[name] = true
		}
	}
	// The positions of a tuple count as alternatives for any item.
	tuple := slices.Concat(o.list(node, "prefixItems"), o.list(node, "items"))
	items, uniform := node["items"].(map[string]any)
	if s.items == nil && (uniform || len(tuple) > 0) {
		s.items = &shape{}
	}
	switch {
	case uniform && len(tuple) > 0:
		o.addChoice(s.items, append(tuple, items))
	case uniform:
		o.add(s.items, items)
	default:
		o.addChoice(s.items, tuple)
	}
}

func (o *outliner) addChoice(s *shape, alternatives []any) {
	if len(alternatives) == 0 {
		return
	}
	choice := make([]*shape, len(alternatives))
	for i, alternative := range alternatives {
		choice[i] = &shape{}
		o.add(choice[i], alternative)
	}
	s.choices = append(s.choices, choice)
}

func (o *outliner) list(node map[string]any, keyword string) []any {
	list, _ := node[keyword].([]any)
	if !o.spend(len(list)) {
		return nil
	}
	return list
}

// declaredTypes reads "type", or else infers it from the permitted values.
func (o *outliner) declaredTypes(node map[string]any) []string {
	var types []string
	for _, name := range append(slices.Clip(o.list(node, "type")), node["type"]) {
		switch name {
		case "object", "array", "string", "number", "integer", "boolean", "null":
			types = union(types, name.(string))
		}
	}
	if len(types) > 0 {
		return types
	}
	if value, ok := node["const"]; ok {
		return []string{typeOf(value)}
	}
	for _, value := range o.list(node, "enum") {
		types = union(types, typeOf(value))
	}
	return types
}

func (s *shape) property(name string) *shape {
	if s.properties == nil {
		s.properties, s.required = map[string]*shape{}, map[string]bool{}
	}
	if s.properties[name] == nil {
		s.properties[name] = &shape{}
	}
	return s.properties[name]
}

// commonTypes returns the types that both lists permit. Lists that contradict
// each other give the first.
func commonTypes(a, b []string) []string {
	if len(a) == 0 {
		return b
	}
	var common []string
	for _, name := range slices.Concat(a, b) {
		if permits(a, name) && permits(b, name) {
			common = union(common, name)
		}
	}
	if len(common) == 0 {
		return a
	}
	return common
}

// permits reports whether every value of the named type has one of the types.
func permits(types []string, name string) bool {
	return len(types) == 0 || slices.Contains(types, name) || name == "integer" && slices.Contains(types, "number")
}

func union(list []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(slices.Clip(list), name)
		}
	}
	return list
}
