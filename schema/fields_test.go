package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"a2aregistry/schema"
)

const order = `{
	"type": "object",
	"required": ["customer_id", "items"],
	"properties": {
		"customer_id": {"type": "string", "description": "Who pays"},
		"items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
		"note": {"anyOf": [{"type": "string"}, {"type": "null"}]}
	},
	"$defs": {"item": {
		"type": "object", "required": ["sku"], "additionalProperties": false,
		"properties": {"sku": {"type": "string", "pattern": "^[A-Z]+$"}, "count": {"type": "integer", "minimum": 1}}
	}}
}`

const payment = `{"oneOf": [
	{"required": ["kind", "card", "cvv"], "properties": {"kind": {"const": "card"}, "card": {"type": "string"}, "cvv": {"type": "string"}}},
	{"required": ["kind", "iban"], "properties": {"kind": {"const": "bank"}, "iban": {"type": "string"}}}
]}`

const tree = `{"properties": {"label": {"type": "string"}, "children": {"type": "array", "items": {"$ref": "#"}}}}`

// summary writes each field as path:types, with ! if it is required.
func summary(raw []byte) string {
	var out []string
	for _, field := range schema.Fields(raw) {
		text := field.Path + ":" + strings.Join(field.Types, "|")
		if field.Required {
			text += "!"
		}
		out = append(out, text)
	}
	return strings.Join(out, " ")
}

func TestFieldsFlattenEveryKindOfComposition(t *testing.T) {
	for name, c := range map[string]struct{ schema, want string }{
		"nested, with $ref and a nullable":         {order, "customer_id:string! items:array! items[].count:integer items[].sku:string! note:string|null"},
		"oneOf requires what all branches require": {payment, "card:string cvv:string iban:string kind:string!"},
		"recursion is listed once":                 {tree, "children:array label:string"},
		"allOf merges and narrows": {
			`{"allOf": [{"properties": {"a": {"type": "number"}}}, {"required": ["a"], "properties": {"a": {"type": "integer"}, "b": {}}}]}`,
			"a:integer! b:",
		},
		"a nullable object keeps its required fields": {
			`{"properties": {"a": {"anyOf": [{"type": "object", "required": ["b"]}, {"type": "null"}]}}}`, "a:object|null a.b:!",
		},
		"one definition used twice is no recursion": {
			`{"properties": {"from": {"$ref": "#/definitions/p"}, "to": {"$ref": "#/definitions/p"}}, "definitions": {"p": {"properties": {"x": {}}}}}`,
			"from: from.x: to: to.x:",
		},
		"an escaped pointer": {`{"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": {"properties": {"x": {}}}}}`, "x:"},
		"an anchor":          {`{"$ref": "#it", "$defs": {"a": {"$anchor": "it", "properties": {"x": {}}}}}`, "x:"},
		"a draft 7 anchor":   {`{"$ref": "#it", "definitions": {"a": {"$id": "#it", "properties": {"x": {}}}}}`, "x:"},
		"a URN as $id":       {`{"$id": "urn:acme:a", "$ref": "#/$defs/a", "$defs": {"a": {"properties": {"x": {}}}}}`, "x:"},
		"fields named like keywords": {
			`{"properties": {"enum": {"$ref": "#/$defs/s"}, "$ref": {"type": "boolean"}}, "$defs": {"s": {"type": "string"}}}`, "$ref:boolean enum:string",
		},
		"a list at the root":    {`{"items": {"properties": {"id": {"enum": [1, 2]}}}}`, "[].id:integer"},
		"a tuple":               {`{"prefixItems": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}`, "[].a: [].b:"},
		"a forbidden field":     {`{"properties": {"a": false, "b": true}}`, "b:"},
		"an invalid schema":     {`{"properties": {"a": {"type": "str", "required": true}, "b": {"type": [{}, "string"]}}}`, "a: b:string"},
		"a link left unfetched": {`{"properties": {"a": {"$ref": "https://acme.example/a.json"}}}`, "a:"},
		"not JSON":              {`{"properties":`, ""},
	} {
		if got := summary([]byte(c.schema)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestAFieldsOwnDescriptionBeatsItsDefinitions(t *testing.T) {
	got := schema.Fields([]byte(`{"properties": {"to": {"$ref": "#/$defs/a", "description": "Recipient"}},
		"$defs": {"a": {"type": "string", "description": "An address"}}}`))
	want := []schema.Field{{Name: "to", Path: "to", Types: []string{"string"}, Description: "Recipient"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAKeyKeepsTheLettersOfAnyScript(t *testing.T) {
	if schema.Key("고객_번호") != schema.Key("고객번호") || schema.Key("$") == schema.Key("%") {
		t.Error("keys must keep the letters of any script, and tell names without letters apart")
	}
}

// explosion is a small schema in which each level uses the next one twice.
func explosion(level string) string {
	const levels = 60
	var definitions []string
	for i := range levels {
		next := fmt.Sprintf(`{"$ref": "#/$defs/%d"}`, i+1)
		definitions = append(definitions, fmt.Sprintf(`"%d": %s`, i, strings.ReplaceAll(level, "NEXT", next)))
	}
	return fmt.Sprintf(`{"$ref": "#/$defs/0", "$defs": {%s, "%d": {"type": "null"}}}`, strings.Join(definitions, ","), levels)
}

func manyFields(count int) string {
	fields := make([]string, count)
	for i := range fields {
		fields[i] = fmt.Sprintf(`"f%d": {}`, i)
	}
	return `{"properties": {` + strings.Join(fields, ",") + `}}`
}

func TestWarningsNameWhatIsWrong(t *testing.T) {
	for name, c := range map[string]struct{ schema, want string }{
		"sound":                {order, ""},
		"absent":               {"", ""},
		"recursive":            {tree, "recursive"},
		"only itself":          {`{"$ref": "#"}`, "recursive"},
		"not JSON":             {`{`, "not JSON"},
		"a string":             {`"order.json"`, "JSON string"},
		"a mistyped type":      {`{"properties": {"a": {"type": "str"}}}`, "properties.a.type"},
		"a dangling $ref":      {`{"$ref": "#/$defs/gone"}`, "#/$defs/gone"},
		"a link":               {`{"$ref": "https://acme.example/a.json"}`, "https://acme.example/a.json"},
		"a lookahead":          {`{"pattern": "^(?=a)"}`, "not checked"},
		"too large":            {`{"title": "` + strings.Repeat("x", schema.MaxBytes) + `"}`, "256 KiB"},
		"too deep":             {strings.Repeat(`{"not":`, 100) + "{}" + strings.Repeat("}", 100), "64 levels"},
		"too many fields":      {manyFields(600), "first 500 fields"},
		"too many parts":       {manyFields(3000), "3000 subschemas"},
		"parts hidden in data": {`{"$ref": "#/const", "const": ` + manyFields(3000) + `}`, "3000 subschemas"},
		"a vast name":          {`{"properties": {"` + strings.Repeat("x", 3000) + `": {}}}`, "2048 bytes"},
		"a vast $id":           {`{"$id": "` + strings.Repeat("x", 20_000) + `"}`, "$id values"},
		"a vast number":        {`{"maximum": 1e999999999999999999999}`, "400 digits"},
		"exponential size":     {explosion(`{"properties": {"a": NEXT, "b": NEXT}}`), "expands past"},
		"a dialect of its own": {`{"$schema": "https://acme.example/meta"}`, ""},
	} {
		got := strings.Join(schema.Warnings([]byte(c.schema)), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func BenchmarkFields(b *testing.B) {
	for b.Loop() {
		schema.Fields([]byte(order))
	}
}
