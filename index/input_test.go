package index

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"a2aregistry/card"
)

func withSchemas(id, description, input, output string) Agent {
	return agentWith(id, card.Skill{ID: "main", Name: id, Description: description, InputSchema: []byte(input), OutputSchema: []byte(output)})
}

func shop() []Agent {
	return []Agent{
		withSchemas("order", "Place an order for delivery", `{
			"$defs": {"line": {"type": "object", "properties": {"sku": {"type": "string"}, "count": {"type": "integer"}}}},
			"allOf": [
				{"type": "object", "properties": {"customerId": {"type": "string"}}, "required": ["customerId"]},
				{"properties": {"items": {"type": "array", "items": {"$ref": "#/$defs/line"}}}}]}`,
			`{"type": "object", "properties": {"order_id": {"type": "string"}, "total": {"type": "number"}}}`),
		withSchemas("track", "Track a delivery", `{"oneOf": [
			{"type": "object", "properties": {"orderId": {"type": "string"}}, "required": ["orderId"]},
			{"type": "object", "properties": {"barcode": {"type": "integer"}}, "required": ["barcode"]}]}`, ""),
		withSchemas("refund", "Refund a payment", `{"type": "object", "required": ["orderId", "reason"],
			"properties": {"orderId": {"type": "string"}, "reason": {"type": "string"}}}`, ""),
		withSchemas("sum", "Add up numbers", `{"type": "array", "items": {"type": "number"}}`, ""),
		withSchemas("tree", "Walk a tree", `{"type": "object", "properties": {"child": {"$ref": "#"}}}`, ""),
		withSchemas("broken", "A broken delivery", `{"type": 7, "properties": {"barcode": {}}}`, "{"),
		withSchemas("chat", "Chat about a delivery", "", ""),
	}
}

func TestSkillsAreFoundByFieldNamePathAndType(t *testing.T) {
	ix := open(t, shop()...)
	for field, want := range map[string]string{
		"customer_id": "order", "Customer-ID:string": "order", "customer_id:integer": "",
		"sku": "order", "items[].sku": "order", "items.count:number": "order", "lines.sku": "", "id": "",
		"order_id": "refund track", ":integer": "order track", "child": "tree",
	} {
		expect(t, ix, Query{Filter: Filter{InputFields: []string{field}}}, strings.Fields(want)...)
	}
	expect(t, ix, Query{Filter: Filter{InputFields: []string{"orderId", "reason"}}}, "refund")
	expect(t, ix, Query{Filter: Filter{OutputFields: []string{"orderId"}}}, "order")
}

func TestAPayloadFindsTheSkillsThatAcceptIt(t *testing.T) {
	ix := open(t, shop()...)
	for payload, want := range map[string]string{
		`{"customerId": "c", "items": [{"sku": "a"}]}`: "order",
		`{"orderId": "o"}`:                   "track",
		`{"orderId": "o", "reason": "late"}`: "refund track",
		`{"barcode": 9007199254740993}`:      "track",
		`{"child": {"child": {}}}`:           "tree",
		`[1, 2]`:                             "sum",
		`{"unheardOf": true}`:                "",
	} {
		expect(t, ix, Query{Payload: []byte(payload)}, strings.Fields(want)...)
	}
	hit := find(t, ix, Query{Payload: []byte(`{"orderId": "o", "reason": "late"}`)}).Hits[0]
	if hit.Why.Summary != "takes orderId, reason" || hit.Confidence < DefaultThreshold {
		t.Errorf("the hit is %+v", hit)
	}
}

func TestWhenNothingAcceptsAPayloadTheFailingFieldIsNamed(t *testing.T) {
	ix := open(t, shop()...)
	for payload, field := range map[string]string{
		`{"customerId": "c", "items": [{"count": "two"}]}`: "items[0].count",
		`{"customer_id": "c"}`:                             "customerId",
	} {
		result := find(t, ix, Query{Payload: []byte(payload)})
		if result.Total != 0 || len(result.Refusals) != 1 || result.Refusals[0].AgentID != "order" || !strings.Contains(result.Refusals[0].Reason, field) {
			t.Errorf("%s gave %+v, want a refusal that names %s", payload, result, field)
		}
	}
}

func TestTextAndPayloadTogetherMayKeepSkillsWithoutASchema(t *testing.T) {
	ix := open(t, shop()...)
	q := Query{Text: "delivery", Payload: []byte(`{"barcode": 7}`)}
	expect(t, ix, q, "track")
	q.AllowNoSchema = true
	expect(t, ix, q, "track", "chat")
	q.Text = "walk a tree"
	expect(t, ix, q, "tree")
	q.Text = "unrelated"
	expect(t, ix, q)
}

func TestASkillsOutputFindsTheSkillsThatCanTakeIt(t *testing.T) {
	ix := open(t, shop()...)
	result := find(t, ix, Query{After: SkillRef{"order", "main"}})
	if !slices.Equal(agentsOf(result), []string{"track"}) || len(result.Refusals) != 1 || !strings.Contains(result.Refusals[0].Reason, "reason") {
		t.Errorf("got %+v", result)
	}
	if _, err := ix.Search(t.Context(), Query{After: SkillRef{"chat", "main"}}); !errors.Is(err, ErrQuery) || !strings.Contains(err.Error(), "no output schema") {
		t.Errorf("got %v", err)
	}

	_, hidden := ix.Search(t.Context(), Query{After: SkillRef{"order", "main"}, Audience: Audience{Sees: func(id, _ string) bool { return id != "order" }}})
	must(t, ix.Apply(nil, []string{"order"}))
	_, absent := ix.Search(t.Context(), Query{After: SkillRef{"order", "main"}})
	if hidden == nil || hidden.Error() != absent.Error() {
		t.Errorf("a hidden skill gives %q and an absent one %q", hidden, absent)
	}
}

func TestSchemaChecksStopEarlyAndSaySo(t *testing.T) {
	var agents []Agent
	for i := range 2 * leastChecks {
		agents = append(agents, withSchemas(fmt.Sprint(i), "", `{"properties": {"id": {"type": "string"}}}`, ""))
	}
	ix := open(t, agents...)
	q := Query{Payload: []byte(`{"id": "x"}`)}
	if result := find(t, ix, q); !result.Partial || result.Total != leastChecks || len(result.Hits) != DefaultLimit {
		t.Errorf("the first page is %+v", result)
	}
	q.Offset = len(agents) - 1
	if result := find(t, ix, q); result.Partial || result.Total != len(agents) || len(result.Hits) != 1 {
		t.Errorf("the last page is %+v", result)
	}
}
