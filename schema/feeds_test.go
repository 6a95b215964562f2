package schema_test

import (
	"strings"
	"testing"

	"a2aregistry/schema"
)

func TestFeedsSaysWhichFieldsAnOutputFillsOrWhyItCannot(t *testing.T) {
	const needsID = `{"required": ["customer_id"], "properties": {"customer_id": {"type": "number"}, "note": {"type": ["string", "null"]}}}`
	choices := explosion(`{"anyOf": [NEXT, NEXT], "properties": {"a": {}}}`)
	for name, c := range map[string]struct{ output, input, want string }{
		"itself":                 {order, order, "customer_id items items[].count items[].sku note"},
		"another spelling":       {`{"properties": {"customerId": {"type": "integer"}, "extra": {}}}`, needsID, "customer_id"},
		"no declared type":       {`{"properties": {"customerId": {}}}`, needsID, "customer_id"},
		"a missing field":        {`{"properties": {"note": {}}}`, needsID, "customer_id: required, but missing"},
		"a clash of types":       {`{"properties": {"customerId": {"type": "string"}}}`, needsID, "customer_id: got string, want number"},
		"a number is no integer": {needsID, `{"properties": {"customer_id": {"type": "integer"}}}`, "customer_id: got number, want integer"},
		"null is all they share": {
			`{"properties": {"customerId": {}, "note": {"anyOf": [{"type": "boolean"}, {"type": "null"}]}}}`, needsID, "note: got boolean, want string or null",
		},
		"a missing field in a list": {
			`{"properties": {"customerId": {}, "items": {"items": {"properties": {"count": {}}}}}}`, order, "items[].sku: required, but missing",
		},
		"a list that says nothing of its items": {
			`{"properties": {"customerId": {}, "items": {"type": "array"}}}`, order, "items[].sku: required, but missing",
		},
		"one alternative of the input":  {`{"properties": {"kind": {}, "iban": {}}}`, payment, "iban kind"},
		"half of each alternative":      {`{"properties": {"kind": {}, "card": {}}}`, payment, "cvv: required, but missing"},
		"one alternative of the output": {payment, `{"required": ["iban"]}`, "iban"},
		"two alternatives at once":      {payment, `{"required": ["card", "iban"]}`, "iban: required, but missing"},
		"nothing in common":             {needsID, `{"properties": {"city": {}}}`, "the output has none of the input's fields"},
		"recursion":                     {tree, tree, "children label"},
		"no schema":                     {``, needsID, "the output schema is unusable: it is not JSON: EOF"},
		"endless alternatives":          {choices, choices, "the schemas have too many alternatives to compare"},
	} {
		filled, mismatch := schema.Feeds([]byte(c.output))([]byte(c.input))
		got := strings.Join(filled, " ")
		if mismatch != nil {
			got += mismatch.String()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
