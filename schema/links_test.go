package schema_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"a2aregistry/schema"
)

const (
	origin  = "https://acme.example/"
	cardURL = origin + ".well-known/agent-card.json"
)

// site serves documents by their path and counts the requests.
type site struct {
	documents map[string]string
	requests  int
}

func (s *site) fetch(url string) ([]byte, error) {
	s.requests++
	document, ok := s.documents[strings.TrimPrefix(url, origin)]
	if !ok {
		return nil, errors.New("404")
	}
	return []byte(document), nil
}

func TestLinksAreTheDocumentsThatASchemaLacks(t *testing.T) {
	got := schema.Links([]byte(`{
		"allOf": [{"$ref": "/a.json#/$defs/x"}, {"$ref": "/a.json"}, {"$ref": "b.json"}, {"$ref": "#/$defs/c"},
			{"$ref": "https://other.example/c"}, {"$ref": "http://json-schema.org/draft-07/schema#"}, {"$ref": "urn:acme:d"}],
		"examples": [{"$ref": "/data.json"}],
		"$defs": {"c": {"$id": "https://other.example/c", "$ref": "d"}}
	}`), cardURL)
	want := []string{origin + ".well-known/b.json", origin + "a.json", "https://other.example/d"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABundleWorksWithoutItsLinks(t *testing.T) {
	const want = "address.zip: got number, want string"
	for name, c := range map[string]struct {
		schema    string
		documents map[string]string
	}{
		"a chain of relative links": {`{"$ref": "/s/a.json"}`, map[string]string{
			"s/a.json": `{"properties": {"address": {"$ref": "b.json#/$defs/address"}}}`,
			"s/b.json": `{"$defs": {"address": {"properties": {"zip": {"$ref": "#/$defs/zip"}}}, "zip": {"type": "string"}}}`,
		}},
		"links in a circle": {`{"$ref": "/a"}`, map[string]string{
			"a": `{"properties": {"address": {"$ref": "b"}}, "$defs": {"zip": {"type": "string"}}}`,
			"b": `{"properties": {"zip": {"$ref": "a#/$defs/zip"}}}`,
		}},
		"local references beside a link": {
			`{"properties": {"address": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"properties": {"zip": {"$ref": "/zip"}}}}}`,
			map[string]string{"zip": `{"type": "string"}`},
		},
		"a document that calls itself something else": {`{"$ref": "/a"}`, map[string]string{
			"a": `{"$id": "https://old.example/a", "properties": {"address": {"$ref": "https://old.example/a#/$defs/a"}},
				"$defs": {"a": {"properties": {"zip": {"type": "string"}}}}}`,
		}},
		"draft 7 with $ref at its root": {`{"$ref": "/a"}`, map[string]string{
			"a": `{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/definitions/a", "definitions": {
				"pair": {"items": [{}, {}]}, "a": {"properties": {"address": {"properties": {"zip": {"type": "string"}}}}}}}`,
		}},
		"a tuple with no dialect": {`{"$ref": "/a"}`, map[string]string{
			"a": `{"items": [{}], "properties": {"address": {"properties": {"zip": {"type": "string"}}}}}`,
		}},
		"a relative $id below another name": {`{"$ref": "/a"}`, map[string]string{
			"a": `{"$id": "https://old.example/a", "properties": {"address": {"$ref": "b"}},
				"$defs": {"b": {"$id": "b", "properties": {"zip": {"type": "string"}}}}}`,
		}},
		"a byte order mark": {`{"$ref": "/a"}`, map[string]string{
			"a": "\ufeff" + `{"properties": {"address": {"properties": {"zip": {"type": "string"}}}}}` + "\r\n",
		}},
		"draft 4": {`{"$ref": "/a"}`, map[string]string{
			"a": `{"$schema": "http://json-schema.org/draft-04/schema", "minimum": 0, "exclusiveMinimum": true,
				"properties": {"address": {"properties": {"zip": {"type": "string"}}}}}`,
		}},
		"a dialect of its own": {`{"$ref": "/a"}`, map[string]string{
			"a": `{"$schema": "https://acme.example/meta", "properties": {"address": {"properties": {"zip": {"type": "string"}}}}}`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &site{documents: c.documents}
			bundle, warnings := schema.Bundle([]byte(c.schema), cardURL, s.fetch)
			warnings = slices.Concat(warnings, schema.Warnings(bundle), schema.Links(bundle, cardURL))
			if len(warnings) > 0 || s.requests != len(c.documents) {
				t.Fatalf("%d requests, with %q, gave %s", s.requests, warnings, bundle)
			}
			if got := summary(bundle); got != "address: address.zip:string" {
				t.Errorf("the fields are %s", got)
			}
			if got := verdict(t, string(bundle), `{"address": {"zip": 1}}`); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestASchemaWithoutLinksIsItsOwnBundle(t *testing.T) {
	if bundle, warnings := schema.Bundle([]byte(order), cardURL, nil); string(bundle) != order || warnings != nil {
		t.Errorf("got %s, %v", bundle, warnings)
	}
}

func TestABadLinkGetsAWarningAndLeavesTheOtherFields(t *testing.T) {
	const raw = `{"properties": {"bad": {"$ref": "/bad"}, "good": {"$ref": "/good"}}}`
	for document, want := range map[string]string{
		"":       "404",
		"<html>": "not JSON",
		"true":   "not a JSON object",
		`{"title": "` + strings.Repeat("x", schema.MaxBytes-100) + `"}`: "256 KiB",
	} {
		s := &site{documents: map[string]string{"good": `{"type": "string"}`}}
		if document != "" {
			s.documents["bad"] = document
		}
		bundle, warnings := schema.Bundle([]byte(raw), cardURL, s.fetch)
		if len(warnings) != 1 || !strings.Contains(warnings[0], origin+"bad") || !strings.Contains(warnings[0], want) {
			t.Errorf("got %q, want %q", warnings, want)
		}
		if got := summary(bundle); got != "bad: good:string" {
			t.Errorf("after %s the fields are %s", want, got)
		}
	}
}

func TestAnEndlessChainOfLinksEnds(t *testing.T) {
	requests := 0
	_, warnings := schema.Bundle([]byte(`{"$ref": "/0"}`), cardURL, func(string) ([]byte, error) {
		requests++
		return fmt.Appendf(nil, `{"$ref": "/%d"}`, requests), nil
	})
	if requests != 16 || len(warnings) != 1 {
		t.Errorf("got %d requests and %q", requests, warnings)
	}
}

func TestLinksThatTogetherPassALimitLeaveTheSchemaAsItWas(t *testing.T) {
	const raw = `{"properties": {"a": {"$ref": "/a"}, "b": {"$ref": "/b"}}}`
	s := &site{documents: map[string]string{"a": manyFields(2000), "b": manyFields(2000)}}
	bundle, warnings := schema.Bundle([]byte(raw), cardURL, s.fetch)
	if string(bundle) != raw || len(warnings) != 1 || !strings.Contains(warnings[0], "3000 subschemas") {
		t.Errorf("got %.80s with %q", bundle, warnings)
	}
}
