package card_test

import (
	"strings"
	"testing"

	"a2aregistry/card"
)

func TestSchemasAreReadFromEveryPlaceOnASkill(t *testing.T) {
	const schema = `{"type":"object","properties":{"port":{"type":"string"}}}`
	for name, test := range map[string]struct{ field, value, want string }{
		"camel case":        {"inputSchema", schema, schema},
		"snake case":        {"input_schema", schema, schema},
		"input":             {"input", schema, schema},
		"input as prose":    {"input", `"a port"`, ""},
		"a link":            {"inputSchema", `"https://example.com/s.json"`, `{"$ref":"https://example.com/s.json"}`},
		"parameters":        {"parameters", schema, schema},
		"parameters, a map": {"parameters", `{"port": "string"}`, schema},
		"parameters, a list": {
			"parameters", `[{"name": "port", "type": "string", "required": true}]`, strings.TrimSuffix(schema, "}") + `,"required":["port"]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, string(parse(t, edited(t, "skills.0."+test.field, test.value)).Skills[0].InputSchema), test.want)
		})
	}
}

func withExtension(t *testing.T, params string, edits ...string) string {
	t.Helper()
	return edited(t, append(edits, "capabilities.extensions", `[{"uri": "`+card.MediaTypeSchemas+`", "params": `+params+`}]`)...)
}

func TestTheExtensionGivesSchemasByMediaType(t *testing.T) {
	c := parse(t, withExtension(t, `{
		"schemas": [
			{"mediaType": "application/vnd.a+json", "schema": {"title": "a"}, "dialect": "http://json-schema.org/draft-07/schema#"},
			{"mediaType": "application/vnd.b+json", "url": "https://example.com/s.json#/$defs/b", "digest": "sha256-AAAA"},
			{"mediaType": "application/vnd.c+json"}
		],
		"skills": [{"skillId": "level", "canonicalInputMode": "application/vnd.b+json"}]}`,
		"skills.0.inputModes", `["application/vnd.a+json", "application/vnd.b+json"]`,
		"skills.0.outputModes", `["text/plain", "Application/VND.A+json; v=1"]`,
		"skills.0.outputSchema", `{"title": "unsigned"}`,
	), "/capabilities/extensions/0/params/schemas/2")
	equal(t, string(c.Skills[0].InputSchema), `{"$ref":"https://example.com/s.json#/$defs/b"}`)
	equal(t, string(c.Skills[0].OutputSchema), `{"title":"a","$schema":"http://json-schema.org/draft-07/schema#"}`)
	equal(t, c.SchemaDigests, map[string]string{"https://example.com/s.json": "sha256-AAAA"})
}

func TestAModeCanNameATopLevelSchema(t *testing.T) {
	c := parse(t, edited(t, "schemas.query", `{"title": "q"}`, "defaultInputModes", `["application/json;schema=query"]`))
	equal(t, string(c.Skills[0].InputSchema), `{"title":"q"}`)
}

func TestOneSchemaSharedByManySkillsCannotGrowWithoutBound(t *testing.T) {
	text := withExtension(t, `{"schemas": [{"mediaType": "text/plain", "schema": {"title": "`+strings.Repeat("x", card.MaxBytes/2)+`"}}]}`,
		"skills", `[`+strings.Repeat(`{"name": "s"},`, 100)+`{"name": "s"}]`)
	if _, _, err := card.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), "limit of 8 MiB") {
		t.Errorf("got %v", err)
	}
}
