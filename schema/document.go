// Package schema reads the JSON Schemas that skills publish: which fields they
// have, whether they accept a payload, and whether one can feed another.
//
// Schemas come from strangers. The package does no I/O, never follows a
// reference out of the bytes it was given, and bounds the work of every call.
package schema

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxBytes bounds a schema, with all that it links to. A skill's schema is
	// rarely a hundredth of it.
	MaxBytes = 256 << 10
	// maxSubschemas bounds compiling, which is quadratic in their number.
	maxSubschemas = 3000
	// maxPointerBytes and maxIDBytes bound the location that each subschema
	// repeats. The second is for all the $id values together, as they nest.
	maxPointerBytes = 2 << 10
	maxIDBytes      = 16 << 10
	// rootURL stands for a schema that does not say where it lives.
	rootURL = "schema:///"
)

// document is a decoded schema with an index of what its references can name.
type document struct {
	root any
	// targets holds each resource and anchor by its absolute URL.
	targets map[string]any
	refs    []reference
	// dynamicAnchors are the pointers of subschemas that only validation finds.
	dynamicAnchors      []string
	subschemas, idBytes int
}

// reference is a subschema with a $ref, and the absolute URL that it names.
type reference struct {
	node map[string]any
	url  *url.URL
}

// parse reads a schema whose relative references start from location.
func parse(raw []byte, location string) (*document, error) {
	if len(raw) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", MaxBytes>>10)
	}
	root, err := decode(raw)
	if err != nil {
		return nil, err
	}
	switch root.(type) {
	case map[string]any, bool:
	default:
		return nil, fmt.Errorf("it is a JSON %s, not an object", typeOf(root))
	}
	base, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	d := &document{root: root, targets: map[string]any{withoutFragment(base): root}}
	if err := d.survey(root, ""); err != nil {
		return nil, err
	}
	d.index(root, base)
	return d, nil
}

// survey checks the limits on everything that could be a subschema, since a
// reference can make one of any object, even an example.
func (d *document) survey(v any, pointer string) error {
	switch v := v.(type) {
	case bool:
		d.subschemas++
	case []any:
		for i, item := range v {
			if err := d.survey(item, pointer+"/"+strconv.Itoa(i)); err != nil {
				return err
			}
		}
	case map[string]any:
		d.subschemas++
		if _, ok := v["$dynamicAnchor"].(string); ok {
			d.dynamicAnchors = append(d.dynamicAnchors, pointer)
		}
		if id, ok := v["$id"].(string); ok {
			if d.idBytes += len(id); d.idBytes > maxIDBytes {
				return fmt.Errorf("its $id values are longer than the limit of %d bytes", maxIDBytes)
			}
		}
		for name, member := range v {
			if err := d.survey(member, pointer+"/"+escapeToken(name)); err != nil {
				return err
			}
		}
	}
	if len(pointer) > maxPointerBytes {
		return fmt.Errorf("it has a path longer than the limit of %d bytes", maxPointerBytes)
	}
	if d.subschemas > maxSubschemas {
		return fmt.Errorf("it has more than the limit of %d subschemas", maxSubschemas)
	}
	return nil
}

// index records the resources, anchors and references in a subschema.
func (d *document) index(v any, base *url.URL) {
	if list, ok := v.([]any); ok {
		for _, item := range list {
			d.index(item, base)
		}
	}
	node, ok := v.(map[string]any)
	if !ok {
		return
	}
	if id, ok := urlAt(node, "$id", base); ok {
		base = id
		d.targets[id.String()] = node
	}
	if target, ok := urlAt(node, "$ref", base); ok {
		d.refs = append(d.refs, reference{node, target})
	}
	// A dialect of the publisher's own would have to be fetched.
	if dialect, ok := urlAt(node, "$schema", base); ok && !isMetaschema(dialect) {
		delete(node, "$schema")
	}
	for _, keyword := range sortedKeys(node) {
		switch value := node[keyword]; keyword {
		case "$anchor", "$dynamicAnchor":
			name, _ := value.(string)
			d.targets[withoutFragment(base)+"#"+name] = node
		case "const", "enum", "default", "example", "examples":
			// Data, in which "$ref" is a name like any other.
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			named, _ := value.(map[string]any)
			for _, name := range sortedKeys(named) {
				d.index(named[name], base)
			}
		default:
			d.index(value, base)
		}
	}
}

// resolve finds the subschema that an absolute reference names.
func (d *document) resolve(ref *url.URL) (any, bool) {
	if ref.Fragment != "" && !strings.HasPrefix(ref.Fragment, "/") {
		target, ok := d.targets[withoutFragment(ref)+"#"+ref.Fragment]
		return target, ok
	}
	target := d.targets[withoutFragment(ref)]
	for _, token := range strings.Split(ref.Fragment, "/")[1:] {
		switch parent := target.(type) {
		case map[string]any:
			target = parent[strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")]
		case []any:
			i, err := strconv.Atoi(token)
			if err != nil || i < 0 || i >= len(parent) {
				return nil, false
			}
			target = parent[i]
		default:
			return nil, false
		}
	}
	return target, target != nil
}

func urlAt(node map[string]any, keyword string, base *url.URL) (*url.URL, bool) {
	text, ok := node[keyword].(string)
	if !ok {
		return nil, false
	}
	ref, err := url.Parse(text)
	if err != nil {
		return nil, false
	}
	target := base.ResolveReference(ref)
	target.Fragment, target.RawFragment = ref.Fragment, ref.RawFragment
	return target, true
}

func withoutFragment(u *url.URL) string {
	bare := *u
	bare.Fragment, bare.RawFragment = "", ""
	return bare.String()
}

func escapeToken(name string) string {
	return url.PathEscape(strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1"))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
