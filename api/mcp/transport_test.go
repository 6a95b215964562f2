package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"a2aregistry/api/mcp"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

const (
	acceptBoth = "application/json, text/event-stream"
	introduced = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`
	client     = `,"io.modelcontextprotocol/clientInfo":`
)

func toolCall(name, arguments, meta string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{%s}}}`, name, arguments, meta)
}

// post returns a reply's status and its messages, whether it is JSON or a stream.
func (r *rig) post(body string, header ...string) (int, []string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.registry.URL+mcp.Path, strings.NewReader(body))
	testkit.Must(r.t, err)
	for pair := range slices.Chunk(append([]string{"Authorization", "Bearer " + r.token, "Content-Type", "application/json", "Accept", acceptBoth}, header...), 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	testkit.Must(r.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	testkit.Must(r.t, err)
	if response.Header.Get("Content-Type") != "text/event-stream" {
		return response.StatusCode, []string{string(reply)}
	}
	var messages []string
	for line := range strings.Lines(string(reply)) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			messages = append(messages, data)
		}
	}
	return response.StatusCode, messages
}

// An Accept header of */* takes a call past the direct path, to the SDK.
func TestDirectPathAnswersAsTheSDKDoes(t *testing.T) {
	r := newRig(t)
	task := r.call("delegate", args{"agent": r.agent, "data": args{"id": 1}}).Get("taskId").Str
	for _, call := range [][2]string{
		{"get_task", `{"taskId":"` + task + `"}`}, {"search_agents", `{"query":"invoices"}`}, {"search_agents", `null`},
		{"get_agent", `{"agent":"absent"}`}, {"get_agent", `[]`}, {"no_such_tool", `{}`},
	} {
		for _, version := range [][3]string{
			{"", "", ""}, {"2025-06-18", "", ""}, {"2026-07-28", introduced, call[0]},
			{"2026-07-28", introduced, "other"}, {"2026-07-28", "", call[0]}, {"2025-06-18", introduced, call[0]}, {"1999-01-01", "", ""},
			{"2026-07-28", introduced + client + `{"name":"a","version":"1"}`, call[0]},
			{"2026-07-28", introduced + client + `{"name":7}`, call[0]}, {"2026-07-28", introduced + client + "null", call[0]},
			{"2026-07-28", strings.Replace(introduced, "{}", `{"roots":3}`, 1), call[0]},
		} {
			answer := func(accept string) (answer [2]any) {
				status, messages := r.post(toolCall(call[0], call[1], version[1]),
					"Accept", accept, "Mcp-Protocol-Version", version[0], "Mcp-Method", "tools/call", "Mcp-Name", version[2])
				return [2]any{status, gjson.Parse(messages[0]).Value()}
			}
			if diff := cmp.Diff(answer("*/*"), answer(acceptBoth)); diff != "" {
				t.Errorf("%v under %v (-SDK +direct):\n%s", call, version, diff)
			}
		}
	}
}

func TestProgressComesBeforeTheResultOnEitherPath(t *testing.T) {
	r := newRig(t)
	for _, accept := range []string{acceptBoth, "*/*"} {
		_, messages := r.post(toolCall("delegate", `{"agent":"`+r.agent+`","text":"slow","waitSeconds":0}`, `"progressToken":7`), "Accept", accept)
		want(t, gjson.Parse(messages[0]), "method", "notifications/progress", "params.progressToken", "7", "params.progress", "1")
		want(t, gjson.Parse(messages[len(messages)-1]), "id", "a", "result.structuredContent.agent", r.agent)
	}
}

func TestRequestsAreRefusedWithoutATokenFromOtherSitesAndPastTheLimit(t *testing.T) {
	r := newRig(t)
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for _, test := range []struct {
		body   string
		header []string
		status int
	}{
		{list, []string{"Host", "registry.example.com"}, http.StatusOK}, // behind a reverse proxy
		{list, []string{"Authorization", ""}, http.StatusUnauthorized},
		{list, []string{"Origin", "https://other.example"}, http.StatusForbidden},
		{toolCall("search_agents", "{}", ""), []string{"Last-Event-ID", "3"}, http.StatusBadRequest},
		{"{", nil, http.StatusBadRequest},
		{list + strings.Repeat(" ", 4<<20-len(list)), nil, http.StatusOK},
		{list + strings.Repeat(" ", 4<<20), nil, http.StatusRequestEntityTooLarge},
	} {
		if status, messages := r.post(test.body, test.header...); status != test.status {
			t.Errorf("%v gave %d %.200s, want %d", test.header, status, messages, test.status)
		}
	}
}

func TestConversationGoesOnWhereverEachRequestLands(t *testing.T) {
	r := newRig(t)
	hosts := []string{r.registry.URL}
	if database := r.registry.Config.Database; database != "" {
		replica := testkit.Start(t, func(c *server.Config) { c.Database = database })
		hosts = append(hosts, replica.URL)
	}
	var turn atomic.Int64
	a := connectThrough(t, r.registry.URL, r.token, roundTripper(func(request *http.Request) (*http.Response, error) {
		request.URL.Host, request.Close = strings.TrimPrefix(hosts[int(turn.Add(1))%len(hosts)], "http://"), true
		return http.DefaultTransport.RoundTrip(request)
	}))
	id := a.call("delegate", args{"text": "ask", "query": invoices}).Get("taskId").Str
	r.registry.Restart(t)
	want(t, a.call("delegate", args{"taskId": id, "text": "March"}), "state", "completed")
	want(t, a.call("get_task", args{"taskId": id}), "untrusted.output.0.text", "March")
}
