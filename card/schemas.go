package card

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"a2aregistry/internal/jsontree"
)

// MediaTypeSchemas is the URI of the extension that gives a schema for each media type.
const MediaTypeSchemas = "https://a2a-protocol.org/extensions/media-type-schemas/v1"

// maxSchemaBytes bounds the schemas of all skills together. It is above the
// size of a card because many skills may share one schema.
const maxSchemaBytes = 8 * MaxBytes

// schemaFinder finds the schemas of one card's skills.
type schemaFinder struct {
	*reader
	byMediaType map[string]*node
	// canonical holds the schemas that the extension picks for each skill id.
	canonical map[string]schemaPair
	// named holds the top-level schemas, which a mode selects with ;schema=NAME.
	named map[string]*node
	// byMode remembers answers, since every skill may inherit the same modes.
	byMode map[string]*node
	bytes  int
}

type schemaPair struct{ input, output *node }

func (r *reader) schemaFinder(root *node, c *Card) *schemaFinder {
	f := &schemaFinder{reader: r, byMediaType: map[string]*node{}, canonical: map[string]schemaPair{}, named: map[string]*node{}, byMode: map[string]*node{}}
	for _, schema := range root.Get("schemas").Members() {
		if schema.Name != "" && !schema.Blank() {
			f.named[schema.Name] = schema
		}
	}
	for _, extension := range lookup(lookup(root, "capabilities"), "extensions").Items() {
		if lookup(extension, "uri").Str() != MediaTypeSchemas {
			continue
		}
		params := lookup(extension, "params")
		for _, entry := range r.items(r.field(params, "schemas")) {
			f.addEntry(entry, c)
		}
		for _, entry := range r.items(r.field(params, "skills")) {
			if id := r.text(r.required(entry, "skillId", "name a skill of this card")); id != "" {
				f.canonical[id] = schemaPair{f.forCanonical(entry, "canonicalInputMode"), f.forCanonical(entry, "canonicalOutputMode")}
			}
		}
		break // an extension is declared once
	}
	return f
}

func (f *schemaFinder) addEntry(entry *node, c *Card) {
	mediaType, _, err := mime.ParseMediaType(f.text(f.field(entry, "mediaType")))
	schema, link, dialect := f.field(entry, "schema"), f.link(f.field(entry, "url")), f.text(f.field(entry, "dialect"))
	switch {
	case err != nil || strings.Contains(mediaType, "*"):
		f.warn(entry, "the entry names no single media type", `set "mediaType"`)
	case f.byMediaType[mediaType] != nil:
		f.warn(entry, "an earlier entry describes the same media type", "keep one")
	case (schema == nil) == (link == ""):
		f.warn(entry, `the entry needs exactly one of "schema" and "url"`, "give one")
	case dialect != "" && !strings.Contains(dialect, "//json-schema.org/"):
		// Another schema language is allowed, but cannot be searched.
	case link != "":
		f.byMediaType[mediaType] = jsontree.NewString("", link)
		if digest := f.text(f.field(entry, "digest")); digest != "" {
			if c.SchemaDigests == nil {
				c.SchemaDigests = map[string]string{}
			}
			document, _, _ := strings.Cut(link, "#")
			c.SchemaDigests[document] = digest
		}
	case dialect != "" && schema.Kind == jsontree.Object && schema.Get("$schema") == nil:
		f.byMediaType[mediaType] = schema.Set(jsontree.NewString("$schema", dialect))
	default:
		f.byMediaType[mediaType] = schema
	}
}

// attach sets a skill's schemas. The extension comes first, because it is the
// one place that every signature covers.
func (f *schemaFinder) attach(n *node, skill *Skill) {
	canonical := f.canonical[skill.ID]
	input := cmp.Or(canonical.input, f.forModes(skill.InputModes), f.onSkill(n, "inputSchema", "input"))
	if parameters := lookup(n, "parameters"); input == nil && !parameters.Blank() {
		f.warnUnofficial(parameters)
		input = schemaOfParameters(parameters)
	}
	skill.InputSchema = f.encode(input)
	skill.OutputSchema = f.encode(cmp.Or(canonical.output, f.forModes(skill.OutputModes), f.onSkill(n, "outputSchema", "output")))
}

func (f *schemaFinder) forCanonical(entry *node, name string) *node {
	mode := f.field(entry, name)
	schema := f.forModes([]string{mode.Str()})
	if mode != nil && schema == nil {
		f.warn(mode, "this media type has no JSON Schema", `add an entry for it under "schemas"`)
	}
	return schema
}

// forModes returns the schema of the first mode that has one.
func (f *schemaFinder) forModes(modes []string) *node {
	if len(f.byMediaType)+len(f.named) == 0 {
		return nil
	}
	for _, mode := range modes {
		schema, seen := f.byMode[mode]
		if !seen {
			mediaType, parameters, _ := mime.ParseMediaType(mode)
			schema = cmp.Or(f.byMediaType[mediaType], f.named[parameters["schema"]])
			f.byMode[mode] = schema
		}
		if schema != nil {
			return schema
		}
	}
	return nil
}

// SchemaPointers returns where the top-level schemas stand that modes select by name.
func SchemaPointers(modes []string) (pointers []string) {
	for _, mode := range modes {
		if _, parameters, _ := mime.ParseMediaType(mode); parameters["schema"] != "" {
			pointers = append(pointers, string(jsontext.Pointer("/schemas").AppendToken(parameters["schema"])))
		}
	}
	return pointers
}

// onSkill returns the schema under name, or under a vaguer name if it looks like one.
func (f *schemaFinder) onSkill(skill *node, name, vague string) *node {
	schema := lookup(skill, name)
	if schema.Blank() {
		if schema = lookup(skill, vague); schema.Blank() || !isSchema(schema) {
			return nil
		}
	}
	f.warnUnofficial(schema)
	return schema
}

func (f *schemaFinder) warnUnofficial(schema *node) {
	f.warn(schema, "A2A has no schema field on a skill, so SDKs drop this one and most signatures miss it", "declare it with the extension "+MediaTypeSchemas)
}

func (f *schemaFinder) encode(schema *node) json.RawMessage {
	if schema == nil || f.err != nil {
		return nil
	}
	if link := clean(schema.Str()); strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://") {
		schema = jsontree.NewObject("", jsontree.NewString("$ref", link))
	}
	if schema.Kind != jsontree.Bool && !f.expect(schema, jsontree.Object) {
		return nil
	}
	encoded := schema.Append(nil, jsontree.Doubles)
	if f.bytes += len(encoded); f.bytes > maxSchemaBytes {
		f.fail(fmt.Errorf("the skills' schemas add up to more than the limit of %d MiB; link the shared ones", maxSchemaBytes>>20))
	}
	return encoded
}

func isSchema(n *node) bool {
	return n.Get("type").Str() == "object" || n.Get("type").Str() == "array" || n.Get("properties").Is(jsontree.Object) ||
		slices.ContainsFunc([]string{"$ref", "$schema", "allOf", "anyOf", "oneOf"}, func(name string) bool { return n.Get(name) != nil })
}

// schemaOfParameters also reads a list of named parameters, or a map from each
// name to its type or description.
func schemaOfParameters(parameters *node) *node {
	if isSchema(parameters) {
		return parameters
	}
	types := []string{"string", "number", "integer", "boolean", "array", "object"}
	properties, required := jsontree.NewObject("properties"), &node{Kind: jsontree.Array, Name: "required"}
	seen := map[string]bool{"": true}
	for _, n := range parameters.Children {
		name, typeName, description := n.Name, n.Get("type").Str(), n.Get("description").Str()
		switch {
		case parameters.Kind == jsontree.Array:
			name = cmp.Or(n.Get("name").Str(), n.Str())
		case slices.Contains(types, n.Str()):
			typeName = n.Text
		default:
			description = cmp.Or(description, n.Str())
		}
		if seen[name] || n.Blank() {
			continue
		}
		seen[name] = true
		property := jsontree.NewObject(name)
		if slices.Contains(types, typeName) {
			property.Children = append(property.Children, jsontree.NewString("type", typeName))
		}
		if description != "" {
			property.Children = append(property.Children, jsontree.NewString("description", description))
		}
		if flag := n.Get("required"); flag.Is(jsontree.Bool) && flag.Text == "true" {
			required.Children = append(required.Children, jsontree.NewString("", name))
		}
		properties.Children = append(properties.Children, property)
	}
	if len(properties.Children) == 0 {
		return nil
	}
	schema := jsontree.NewObject("", jsontree.NewString("type", "object"), properties)
	if len(required.Children) > 0 {
		schema = schema.Set(required)
	}
	return schema
}

// SchemaWarnings asks problems about each distinct schema of the card's skills.
func (c *Card) SchemaWarnings(problems func(schema []byte) []string) []Warning {
	var warnings []Warning
	seen := map[string]bool{"": true}
	for _, skill := range c.Skills {
		for i, raw := range [][]byte{skill.InputSchema, skill.OutputSchema} {
			if seen[string(raw)] {
				continue
			}
			seen[string(raw)] = true
			fix := "correct the skill's " + [...]string{"input", "output"}[i] + " schema"
			for _, problem := range problems(raw) {
				warnings = append(warnings, Warning{Pointer: skill.Pointer, Problem: strings.TrimSuffix(problem, "."), Fix: fix})
			}
		}
	}
	return warnings
}
