package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxFields is more than anyone would search or read, and keeps one skill
	// from filling the index.
	maxFields = 500
	// maxPathBytes bounds a field's path, which each field below it repeats.
	maxPathBytes = 512
)

// Field is one named member of the values that a schema describes.
type Field struct {
	Name string `json:"name"`
	// Path leads to the field from the root, as in order.items[].sku.
	Path string `json:"path"`
	// Types are JSON Schema types. A field without any can hold anything.
	Types       []string `json:"types,omitempty"`
	Description string   `json:"description,omitempty"`
	// Required means that the object which holds the field must have it,
	// whichever alternative of a oneOf or anyOf applies.
	Required bool `json:"required,omitempty"`
}

// Fields lists a schema's fields, through $ref, allOf, oneOf and anyOf, each
// after its parent. It is much cheaper than Compile, and gives what can be read
// of a faulty schema; Warnings says what is wrong with one.
func Fields(raw []byte) []Field {
	root, _, err := outline(raw)
	if err != nil {
		return nil
	}
	return list(root).fields
}

// Warnings says, in sentences for its publisher, what keeps a schema from being
// used in full. An absent schema has none.
func Warnings(raw []byte) []string {
	if len(raw) == 0 {
		return nil
	}
	root, warnings, err := outline(raw)
	if err != nil {
		return []string{"the schema is ignored: " + err.Error()}
	}
	if list(root).truncated {
		warnings = append(warnings, fmt.Sprintf(
			"only the first %d fields, with paths of up to %d bytes, can be searched", maxFields, maxPathBytes))
	}
	compiled, err := Compile(raw)
	if err != nil {
		return append(warnings, "no payload will match: "+err.Error())
	}
	return append(warnings, compiled.warnings...)
}

// Key reduces a field's name or path to the form in which spellings agree:
// customer_id, customerId and Customer-ID have one key, and so have
// items[].sku, items.sku and /items/sku.
func Key(path string) string {
	key := strings.Map(func(r rune) rune {
		switch {
		case r == '.' || r == '/':
			return '.'
		case unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
			return unicode.ToLower(r)
		default:
			return -1
		}
	}, path)
	if key = strings.Trim(key, "."); key == "" {
		return path
	}
	return key
}

type fieldList struct {
	fields    []Field
	truncated bool
}

func list(root *shape) fieldList {
	var l fieldList
	l.addMembers("", []*shape{root})
	return l
}

// addMembers lists the members of the value at path, which has one of the shapes.
func (l *fieldList) addMembers(path string, shapes []*shape) {
	members := map[string][]*shape{}
	var items []*shape
	for _, s := range withAlternatives(shapes) {
		for name, member := range s.properties {
			members[name] = append(members[name], member)
		}
		if s.items != nil {
			items = append(items, s.items)
		}
	}
	for _, name := range sortedKeys(members) {
		field := Field{Name: name, Path: join(path, name), Required: allRequire(shapes, name)}
		if len(l.fields) == maxFields || len(field.Path) > maxPathBytes {
			l.truncated = true
			continue
		}
		for _, s := range withAlternatives(members[name]) {
			field.Types = union(field.Types, s.types...)
			if field.Description == "" {
				field.Description = s.description
			}
		}
		l.fields = append(l.fields, field)
		l.addMembers(field.Path, members[name])
	}
	if len(items) > 0 {
		l.addMembers(path+"[]", items)
	}
}

func withAlternatives(shapes []*shape) []*shape {
	all := slices.Clone(shapes)
	for i := 0; i < len(all); i++ {
		for _, choice := range all[i].choices {
			all = append(all, choice...)
		}
	}
	return all
}

// allRequire reports whether each of the shapes that can be an object requires name.
func allRequire(shapes []*shape, name string) bool {
	required := false
	for _, s := range shapes {
		if !permits(s.types, "object") {
			continue
		}
		required = s.required[name] || slices.ContainsFunc(s.choices, func(choice []*shape) bool {
			return allRequire(choice, name)
		})
		if !required {
			return false
		}
	}
	return required
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
