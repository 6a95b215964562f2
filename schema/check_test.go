package schema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"a2aregistry/schema"
)

// verdict is the mismatch in words, or empty if the payload is accepted.
func verdict(t testing.TB, rawSchema, rawPayload string) string {
	t.Helper()
	compiled, err := schema.Compile([]byte(rawSchema))
	if err != nil {
		t.Fatal(err)
	}
	payload, err := schema.ParsePayload([]byte(rawPayload))
	if err != nil {
		t.Fatal(err)
	}
	if mismatch := compiled.Check(payload); mismatch != nil {
		return mismatch.String()
	}
	return ""
}

func TestCheckNamesTheFieldThatFailed(t *testing.T) {
	for name, c := range map[string]struct{ schema, payload, want string }{
		"accepted":         {order, `{"customer_id": "c", "items": [{"sku": "A", "count": 2.0}], "note": null}`, ""},
		"missing":          {order, `{"items": []}`, "customer_id: required, but missing"},
		"another spelling": {order, `{"customerId": "c", "items": []}`, "customer_id: required, but missing"},
		"nested type":      {order, `{"customer_id": "c", "items": [{"sku": "A"}, {"sku": 1}]}`, "items[1].sku: got number, want string"},
		"unknown field":    {order, `{"customer_id": "c", "items": [{"sku": "A", "z": 1, "colour": 1}]}`, "items[0].colour: not allowed"},
		"a pattern, without quoting the payload": {
			order, `{"customer_id": "c", "items": [{"sku": "secret"}]}`, "items[0].sku: does not match the pattern ^[A-Z]+$",
		},
		"the whole payload":        {order, `[]`, "got array, want object"},
		"one alternative fits":     {payment, `{"kind": "bank", "iban": "x"}`, ""},
		"the tagged alternative":   {payment, `{"kind": "card", "iban": "x"}`, "card: required, but missing"},
		"the closest alternative":  {`{"anyOf": [{"type": "null"}, {"required": ["a", "b"]}]}`, `{}`, "a: required, but missing"},
		"recursion":                {tree, `{"children": [{"children": [{"label": 1}]}]}`, "children[0].children[0].label: got number, want string"},
		"a loop":                   {`{"$ref": "#"}`, `1`, "the schema refers to itself without end"},
		"an enum":                  {`{"enum": ["a", "b"]}`, `"c"`, "value must be one of 'a', 'b'"},
		"64-bit integers":          {`{"const": 9007199254740993}`, `9007199254740992`, "value must be 9007199254740993"},
		"a tuple with no dialect":  {`{"items": [{"type": "string"}]}`, `[1]`, "[0]: got number, want string"},
		"a lookahead is let pass":  {`{"pattern": "^(?=a)", "maxLength": 1}`, `"b"`, ""},
		"a name that is forbidden": {`{"properties": {"a": {"propertyNames": {"maxLength": 1}}}}`, `{"a": {"long": 1}, "b": [1]}`, "no field may be named long"},
		"formats bind in draft 7": {
			`{"$schema": "http://json-schema.org/draft-07/schema#", "format": "date"}`, `"soon"`, "not a valid date",
		},
		"an enum beside unevaluatedProperties": {
			`{"enum": [{"a": 1}], "unevaluatedProperties": false}`, `{"a": 1}`, "a: not allowed",
		},
	} {
		if got := verdict(t, c.schema, c.payload); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestConcurrentChecksBlameTheSameField(t *testing.T) {
	compiled, err := schema.Compile([]byte(order))
	if err != nil {
		t.Fatal(err)
	}
	payload, err := schema.ParsePayload([]byte(`{"note": 1, "items": 1, "customer_id": 1}`))
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			if got := compiled.Check(payload); got.Field != "customer_id" {
				t.Errorf("got %v", got)
			}
		})
	}
	group.Wait()
}

func TestASchemaThatWouldRunForEverIsCutShort(t *testing.T) {
	anyOf := explosion(`{"anyOf": [NEXT, NEXT]}`)
	// Only validation can tell that the $dynamicRef leads to the outer anchor.
	hidden := strings.Replace(anyOf, `{"$ref": "#/$defs/0", "$defs": {`, `{"$id": "https://acme.example/a", "$ref": "b", "$defs": {
		"outer": {"$dynamicAnchor": "x", "$ref": "#/$defs/0"},
		"b": {"$id": "b", "$dynamicRef": "#x", "$defs": {"inner": {"$dynamicAnchor": "x"}}},`, 1)
	for name, c := range map[string]struct{ schema, payload string }{
		"anyOf":           {anyOf, `1`},
		"allOf":           {explosion(`{"allOf": [NEXT, NEXT]}`), `null`},
		"if":              {explosion(`{"if": NEXT, "then": NEXT, "else": NEXT}`), `1`},
		"a dynamic $ref":  {hidden, `1`},
		"by the payload":  {`{"allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}`, strings.Repeat("[", 60) + strings.Repeat("]", 60)},
		"a large pattern": {`{"pattern": "` + strings.Repeat("a{1000}", 20) + `b"}`, `"` + strings.Repeat("a", 1<<20) + `"`},
		"a large enum":    {`{"items": {"enum": [` + strings.Repeat("1,", 20_000) + `1]}}`, "[" + strings.Repeat("2,", 100) + "2]"},
	} {
		if got := verdict(t, c.schema, c.payload); !strings.Contains(got, "too much work") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestALargeHonestPayloadIsCheckedInFull(t *testing.T) {
	items := strings.Repeat(`{"sku": "ABC", "count": 1},`, 20_000)
	got := verdict(t, order, `{"customer_id": "c", "items": [`+items+`{}]}`)
	if want := "items[20000].sku: required, but missing"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAReferenceToAFileIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sound.json")
	if err := os.WriteFile(path, []byte(order), 0o600); err != nil {
		t.Fatal(err)
	}
	raw := fmt.Appendf(nil, `{"$ref": %q}`, "file://"+filepath.ToSlash(path))
	if _, err := schema.Compile(raw); err == nil || !strings.Contains(err.Error(), "does not contain") {
		t.Errorf("got %v", err)
	}
	if links, fields := schema.Links(raw, "https://acme.example/"), schema.Fields(raw); len(links)+len(fields) > 0 {
		t.Errorf("got links %v and fields %v", links, fields)
	}
}

func TestAPayloadPastALimitIsRefusedByName(t *testing.T) {
	for payload, want := range map[string]string{
		`{} {}`: "not JSON", `[1e-999999]`: "400 digits", strings.Repeat("[", 99) + strings.Repeat("]", 99): "64 levels",
	} {
		if _, err := schema.ParsePayload([]byte(payload)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", payload, err, want)
		}
	}
}

func FuzzNoSchemaOrPayloadPanics(f *testing.F) {
	for _, seed := range []string{order, payment, tree, `{"$ref": "a.json#/$defs/b", "multipleOf": 0.1, "contains": {"uniqueItems": true}}`} {
		f.Add([]byte(seed), []byte(`{"kind": "card", "items": [{"sku": 1}], "children": [{}]}`))
	}
	f.Fuzz(func(_ *testing.T, raw, other []byte) {
		bundle, _ := schema.Bundle(raw, "https://acme.example/card.json", func(string) ([]byte, error) { return other, nil })
		schema.Warnings(bundle)
		schema.Feeds(bundle)(other)
		compiled, err := schema.Compile(raw)
		if payload, payloadErr := schema.ParsePayload(other); err == nil && payloadErr == nil {
			compiled.Check(payload)
		}
	})
}

func BenchmarkCompileAndCheck(b *testing.B) {
	for b.Loop() {
		verdict(b, order, `{"customer_id": "c", "items": [{"sku": "A", "count": 2}]}`)
	}
}
