package mcp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"a2aregistry/api/mcp"
	"a2aregistry/internal/testkit"
)

const invoices = "Reconcile supplier invoices against purchase orders"

type args = map[string]any

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// assistant is the official client, signed in as one caller.
type assistant struct {
	*sdk.ClientSession
	t        *testing.T
	progress chan string
	schemas  map[string]*jsonschema.Resolved
}

func connect(t *testing.T, url, token string) *assistant {
	t.Helper()
	return connectThrough(t, url, token, http.DefaultTransport)
}

func connectThrough(t *testing.T, url, token string, next http.RoundTripper) *assistant {
	t.Helper()
	a := &assistant{t: t, progress: make(chan string, 100), schemas: map[string]*jsonschema.Resolved{}}
	signIn := roundTripper(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
		return next.RoundTrip(r)
	})
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { a.progress <- r.Params.Message },
	})
	var err error
	a.ClientSession, err = client.Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: url + mcp.Path, HTTPClient: &http.Client{Transport: signIn}}, nil)
	testkit.Must(t, err)
	t.Cleanup(func() { a.Close() })
	for tool, err := range a.Tools(t.Context(), nil) {
		testkit.Must(t, err)
		var schema jsonschema.Schema
		encoded, _ := json.Marshal(tool.OutputSchema)
		testkit.Must(t, json.Unmarshal(encoded, &schema))
		a.schemas[tool.Name], err = schema.Resolve(nil)
		testkit.Must(t, err)
	}
	return a
}

func (a *assistant) try(params *sdk.CallToolParams) (*sdk.CallToolResult, string) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), params)
	testkit.Must(a.t, err)
	if !result.IsError {
		testkit.Must(a.t, a.schemas[params.Name].Validate(result.StructuredContent))
	}
	return result, result.Content[0].(*sdk.TextContent).Text
}

// call returns a tool's result, which must fit the tool's output schema.
func (a *assistant) call(tool string, arguments args) gjson.Result {
	a.t.Helper()
	result, text := a.try(&sdk.CallToolParams{Name: tool, Arguments: arguments})
	if result.IsError {
		a.t.Fatalf("%s failed: %s", tool, text)
	}
	return gjson.Parse(text)
}

// refused returns why a call failed, which must include the words.
func (a *assistant) refused(tool string, arguments args, words string) string {
	a.t.Helper()
	result, text := a.try(&sdk.CallToolParams{Name: tool, Arguments: arguments})
	if !result.IsError || !strings.Contains(text, words) {
		a.t.Errorf("%s %v gave %.300s, want a failure with %q", tool, arguments, text, words)
	}
	return text
}

// want checks pairs of a path in a result and the text there.
func want(t *testing.T, result gjson.Result, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := result.Get(pairs[i]).String(); got != pairs[i+1] {
			t.Errorf("%s is %.200q, want %.200q, in %.1000s", pairs[i], got, pairs[i+1], result.Raw)
		}
	}
}

// rig is a registry with one agent, and an assistant.
type rig struct {
	*assistant
	registry  *testkit.Registry
	publisher *testkit.Publisher
	agent     string
	token     string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{registry: testkit.Start(t), publisher: testkit.NewPublisher(t, "Reconciler", invoices)}
	r.agent, r.token = r.registry.Add(t, r.publisher.URL).ID, r.registry.Token(t, "alice")
	r.assistant = connect(t, r.registry.URL, r.token)
	return r
}
