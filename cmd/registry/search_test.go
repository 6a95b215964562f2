package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/internal/problem"
	"a2aregistry/internal/testkit"
)

// withShop starts a registry with an agent whose skills have schemas.
func withShop(t *testing.T) (registry *testkit.Registry, id string, env map[string]string) {
	registry, publisher := testkit.Start(t), testkit.NewPublisher(t, "Shop", "unused")
	signed, err := publisher.Signer.Sign([]byte(`{
		"name": "Shop", "description": "A shop", "version": "1", "capabilities": {"streaming": true},
		"supportedInterfaces": [{"url": "`+publisher.URL+testkit.RPCPath+`", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
		"defaultInputModes": ["application/json"], "defaultOutputModes": ["application/json"],
		"skills": [
			{"id": "order/new", "name": "Order", "description": "Place an order", "tags": ["sales", "a,b"],
			 "inputSchema": {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]},
			 "outputSchema": {"type": "object", "properties": {"order_id": {"type": "integer"}}}},
			{"id": "track", "name": "Track", "description": "Track an order", "tags": ["sales"],
			 "inputSchema": {"type": "object", "properties": {"orderId": {"type": "integer", "multipleOf": 2}}}},
			{"id": "scan", "name": "Scan", "description": "Read a receipt", "tags": ["ocr"], "inputModes": ["image/*"]}]}`), "")
	testkit.Must(t, err)
	publisher.Serve(testkit.CardPath, signed)
	id = registry.Add(t, publisher.URL).ID
	return registry, id, map[string]string{"REGISTRY_SERVER": registry.URL, "REGISTRY_TOKEN": registry.Token(t, "alice")}
}

func skillsOf(found rest.SearchResults) string {
	var ids []string
	for _, result := range found.Results {
		ids = append(ids, result.Skill.ID)
	}
	return strings.Join(ids, " ")
}

func TestSearchParametersReachTheIndex(t *testing.T) {
	registry, id, _ := withShop(t)
	caller := registry.Caller(t, "bob")
	for parameters, want := range map[string]string{
		"q=track+my+order":                  "track order/new",
		"q=track+my+order&limit=1&offset=1": "order/new",
		"q=track+my+order&onePerAgent=true": "track",
		"tag=sales&tag=a,b":                 "order/new",
		"inputMode=image/png":               "scan",
		"outputMode=text/plain":             "",
		"capability=pushNotifications":      "",
		"securityScheme=oauth2":             "",
		"provider=other":                    "",
		"domain=other.example":              "",
		"agent=other":                       "",
		"inputField=order_id:number":        "track",
		"outputField=orderId":               "order/new",
		"after=" + id + "/order/new":        "track",
	} {
		var found rest.SearchResults
		testkit.Must(t, caller.Get(t.Context(), "/v1/search?"+parameters, &found))
		if got := skillsOf(found); got != want || found.Results == nil {
			t.Errorf("%s found %q, want %q", parameters, got, want)
		}
	}
	for body, want := range map[string]string{
		`{"payload": {"orderId": 9007199254740994}}`:                                            "track",
		`{"payload": {"orderId": 9007199254740993}}`:                                            "",
		`{"artifact": {"parts": [{"text": "here"}, {"data": {"sku": "a"}}]}}`:                   "order/new",
		`{"artifact": {"parts": [{"url": "https://example.com/a", "mediaType": "image/png"}]}}`: "scan",
	} {
		var found rest.SearchResults
		testkit.Must(t, caller.Post(t.Context(), "/v1/search", json.RawMessage(body), &found))
		if got := skillsOf(found); got != want {
			t.Errorf("%s found %q, want %q", body, got, want)
		}
	}
	for _, body := range []string{`{"after": "nobody"}`, `{"artifact": {}}`, `{"artifact": {"parts": [{"text": ""}]}, "payload": 1}`, `{"limit": 201}`} {
		var refusal *problem.Problem
		if err := caller.Post(t.Context(), "/v1/search", json.RawMessage(body), nil); !errors.As(err, &refusal) || refusal.Status != http.StatusUnprocessableEntity {
			t.Errorf("%s gave %v", body, err)
		}
	}
}

func TestSearchShowsReasonsFacetsAndRefusals(t *testing.T) {
	_, id, env := withShop(t)
	runCLI(t, env, "", "search", "track", "order", "--limit", "1", "--facets").want(t, 0, id, "matches track, order", "--offset 1", "sales (2)")
	runCLI(t, env, "", "search", "--tag", "ocr").want(t, 0, "Read a receipt")
	runCLI(t, env, "\ufeff{\"sku\": \"a\"}\r\n", "search", "--payload", "-").want(t, 0, "takes sku")
	runCLI(t, env, `{"sku": 1}`, "search", "--payload", "-").want(t, exitNotFound, "No skill matches", "sku: got number, want string")
	runCLI(t, env, `{"sku"`, "search", "--payload", "-").want(t, exitFailed, "not JSON")
	runCLI(t, env, "", "search", "--json", "zebra").want(t, exitNotFound, `"results": []`)
}

func TestSearchFindsWhatCanTakeATasksArtifact(t *testing.T) {
	registry, id, env := withShop(t)
	var reply struct{ Task struct{ ID string } }
	request := `{"agent": "` + id + `", "message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"data": {"sku": "a"}}]}}`
	testkit.Must(t, registry.Caller(t, "alice").Post(t.Context(), "/v1/delegate", json.RawMessage(request), &reply))
	runCLI(t, env, "", "search", "--task", reply.Task.ID).want(t, 0, "order/new", "takes sku")
}

func TestEvalReportsAndCanFailABuild(t *testing.T) {
	const set = "../../index/eval/testdata/shop"
	runCLI(t, nil, "", "eval", set, "--embedding", "off").want(t, 0, "3 skills", "nDCG@5       0.408", "avoids 50.0%")
	runCLI(t, nil, "", "eval", set, "--embedding", "off", "--min-ndcg", "0.5").want(t, exitFailed, "below 0.5")
	runCLI(t, nil, "", "eval", "../../internal/embed/testdata/korean", "--embedding", "off").want(t, 0, "No request found a skill")
}
