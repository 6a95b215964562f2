package ard_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
)

// caller makes requests as they are written.
type caller struct {
	t          testing.TB
	url, token string
}

// head is what comes before a reply's body.
type head struct {
	Status     string
	StatusCode int
	Header     http.Header
}

func (c caller) send(path, body string, header ...string) (head, gjson.Result) {
	c.t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	testkit.Must(c.t, err)
	header = append(header, "Authorization", "Bearer "+c.token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	testkit.Must(c.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	testkit.Must(c.t, err)
	return head{response.Status, response.StatusCode, response.Header}, gjson.ParseBytes(reply)
}

func (c caller) ask(path, body string) gjson.Result {
	c.t.Helper()
	response, reply := c.send(path, body)
	if response.StatusCode/100 != 2 {
		c.t.Fatalf("%s %s: %s %s", path, body, response.Status, reply.Raw)
	}
	return reply
}

func want(t *testing.T, what string, got gjson.Result, raw string) {
	t.Helper()
	if got.Raw != raw {
		t.Errorf("%s: got %s, want %s", what, got.Raw, raw)
	}
}

// stock starts a registry with three agents, and a fourth that waits for review.
func stock(t *testing.T) (*testkit.Registry, caller, map[string]string) {
	r, ids := testkit.Start(t), map[string]string{}
	for _, agent := range [][]string{{"Beta", "Finance", "eu"}, {"alpha", "finance"}, {"Gamma", "travel"}, {"Hidden", "finance", "secret"}} {
		p := testkit.NewPublisher(t, agent[0], "Reconcile supplier invoices")
		p.Card.Skills[0].Tags, p.Card.Skills[0].Examples = agent[1:], []string{"one", "two"}
		p.Card.Skills = append(p.Card.Skills, a2a.AgentSkill{ID: "only-" + agent[0], Name: "File invoices", Description: "File invoices", Tags: agent[1:2], Examples: []string{"three"}})
		p.Publish(t)
		ids[agent[0]] = r.Add(t, p.URL).ID
	}
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/agents/"+ids["Hidden"]+"/block", nil, nil))
	return r, caller{t, r.URL, r.Token(t, "alice")}, ids
}

func names(list gjson.Result) string {
	var all []string
	for _, item := range list.Array() {
		all = append(all, item.Get("displayName").Str)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestSearchGivesEachAgentOnceAndFiltersAreOrWithinAKeyAndAcrossKeys(t *testing.T) {
	_, c, _ := stock(t)
	for filter, found := range map[string]string{
		`{}`:                       "Beta Gamma alpha",
		`{"tags":["EU","travel"]}`: "Beta Gamma",
		`{"tags":"finance","displayName":"beta"}`:                          "Beta",
		`{"capabilities":["only-Gamma"]}`:                                  "Gamma",
		`{"tags":["secret"]}`:                                              "",
		`{"type":["application/agent-card+json"],"publisher":"127.0.0.1"}`: "Beta Gamma alpha",
		`{"type":["application/mcp-server-card+json"]}`:                    "",
	} {
		query := `"query":{"@context":{},"text":"invoices","filter":` + filter + `}`
		results := c.ask("/ard/search", `{`+query+`}`).Get("results")
		if !results.IsArray() || names(results) != found {
			t.Errorf("%s found %s, want %q", filter, results.Raw, found)
		}
		counted := c.ask("/ard/explore", `{`+query+`,"resultType":{"facets":[{"field":"type"}]}}`)
		if count := counted.Get("facets.type.buckets.0.count").Int(); int(count) != len(results.Array()) {
			t.Errorf("%s: explore counts %d, and search finds %q", filter, count, found)
		}
	}
}

func TestEntryPointsAtTheProxyCardAndIsFoundByItsIdentifier(t *testing.T) {
	_, c, ids := stock(t)
	result := c.ask("/ard/search", `{"query":{"text":"invoices","filter":{"tags":"eu"}}}`).Get("results.0")
	identifier := "urn:air:127.0.0.1:agent:" + ids["Beta"]
	want(t, "result", result.Get("[identifier,source,tags,capabilities,representativeQueries,metadata.verdict]"),
		fmt.Sprintf(`[%q,%q,["eu","finance"],["main","only-Beta"],["one","three","two"],"verified"]`, identifier, c.url+"/ard"))
	want(t, "card", c.ask(strings.TrimPrefix(result.Get("url").Str, c.url), "").Get("name"), `"Beta"`)
	for _, spelling := range []string{identifier, url.QueryEscape(identifier), strings.Replace(identifier, ":air:", ":ai:", 1)} {
		want(t, spelling, c.ask("/ard/agents/"+spelling, "").Get("[displayName,score]"), `["Beta"]`)
	}
}

func TestHiddenAgentLooksLikeAnAbsentOneEvenToAnAdmin(t *testing.T) {
	r, c, ids := stock(t)
	for _, c := range []caller{c, {t, r.URL, testkit.AdminToken}} {
		for _, identifier := range []string{"urn:air:127.0.0.1:agent:" + ids["Hidden"], "urn:air:127.0.0.1:agent:absent", "urn:air:other.example:agent:" + ids["Beta"]} {
			response, reply := c.send("/ard/agents/"+identifier, "")
			want(t, response.Status, reply.Get("[errorCode,message]"), fmt.Sprintf(`["NOT_FOUND","there is no entry \"%s\""]`, identifier))
		}
		want(t, "total", c.ask("/ard/agents", "").Get("total"), "3")
		if listed := names(c.ask("/.well-known/ard.json", "").Get("entries")); listed != "Agent registry Beta Gamma alpha" {
			t.Errorf("the manifest lists %s", listed)
		}
	}
	response, reply := caller{t, r.URL, "wrong"}.send("/.well-known/ard.json", "")
	want(t, response.Status, reply.Get("errorCode"), `"UNAUTHENTICATED"`)
}

func TestExploreCountsAgentsNotSkills(t *testing.T) {
	_, c, _ := stock(t)
	for facet, counted := range map[string]string{
		`"field":"tags"`:              `{"buckets":[{"value":"finance","count":2},{"value":"eu","count":1},{"value":"travel","count":1}],"otherCount":0}`,
		`"field":"tags","limit":1`:    `{"buckets":[{"value":"finance","count":2}],"otherCount":2}`,
		`"field":"tags","minCount":3`: `{"buckets":[],"otherCount":0}`,
	} {
		want(t, facet, c.ask("/ard/explore", `{"resultType":{"facets":[{`+facet+`}]}}`).Get("facets.tags"), counted)
	}
}

func TestListFiltersAndOrders(t *testing.T) {
	_, c, _ := stock(t)
	for _, test := range []struct{ filter, order, listed string }{
		{"", "displayName", `["alpha","Beta","Gamma"]`},
		{"", "type_of", ""},
		{"displayName = 'MM'", "", `["Gamma"]`},
		{`type = 'text/plain,application/a2a-agent-card+json' AND createdAfter > '2020-01-01' and tags="eu, travel"`, "name DESC", `["Gamma","Beta"]`},
		{"publisherId=127.0.0.1 AND updatedAfter > 2999-01-01T00:00:00Z", "created_at desc, name", `[]`},
		{"type = a OR type = b", "", ""},
		{"createdAfter > 'yesterday'", "", ""},
		{"displayName > 'a'", "", ""},
	} {
		response, reply := c.send("/ard/agents?"+url.Values{"filter": {test.filter}, "orderBy": {test.order}}.Encode(), "")
		if want(t, test.filter, reply.Get("items.#.displayName"), test.listed); (test.listed == "") != (response.StatusCode == http.StatusBadRequest) {
			t.Errorf("%+v gave %s", test, response.Status)
		}
	}
}

func TestPagesHoldEveryAgentOnce(t *testing.T) {
	_, c, _ := stock(t)
	for way, page := range map[string]func(token string) gjson.Result{
		"list": func(token string) gjson.Result { return c.ask("/ard/agents?pageSize=2&pageToken="+token, "") },
		"ordered": func(token string) gjson.Result {
			return c.ask("/ard/agents?orderBy=name&pageSize=1&pageToken="+token, "")
		},
		"search": func(token string) gjson.Result {
			return c.ask("/ard/search", `{"query":{"text":"invoices"},"pageSize":1,"pageToken":"`+token+`"}`)
		},
	} {
		var seen []string
		for token := ""; len(seen) == 0 || token != ""; {
			reply := page(token)
			seen, token = append(seen, strings.Split(names(reply.Get("[items,results].@flatten")), " ")...), reply.Get("pageToken").Str
		}
		if slices.Sort(seen); !slices.Equal(seen, []string{"Beta", "Gamma", "alpha"}) {
			t.Errorf("%s gave %q", way, seen)
		}
	}
}

func TestManifestKeepsItsETagUntilTheCallersViewChanges(t *testing.T) {
	r, c, ids := stock(t)
	first, _ := c.send("/.well-known/ard.json", "")
	status := func() int {
		response, _ := c.send("/.well-known/ai-catalog.json", "", "If-None-Match", first.Header.Get("ETag"))
		return response.StatusCode
	}
	before := status()
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/agents/"+ids["Beta"]+"/block", nil, nil))
	if after := status(); before != http.StatusNotModified || after != http.StatusOK {
		t.Errorf("got %d and then %d, want 304 and then 200", before, after)
	}
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	r := testkit.Start(t)
	c := caller{t, r.URL, testkit.AdminToken}
	for _, test := range [][3]string{
		{"/ard/search", `{`, "well-formed"},
		{"/ard/search", `{"query":{"text":" "}}`, "query.text is required"},
		{"/ard/search", `{"query":{"text":"a","filters":{}}}`, "/query/filters"},
		{"/ard/search", `{"query":{"text":"a","filter":{"tags":[1]}}}`, "wrong type"},
		{"/ard/search", `{"query":{"text":"a","filter":{"trustManifest.identity":"x"}}}`, "no field"},
		{"/ard/search", `{"query":{"text":"a"},"federation":"all"}`, "federation"},
		{"/ard/search", `{"query":{"text":"a"},"pageToken":"b2Zmc2V0IC0x"}`, "pageToken"},
		{"/ard/search", `{"query":{"text":"` + strings.Repeat("a", 5000) + `"}}`, "4096 characters"},
		{"/ard/search", `{"query":{"text":"` + strings.Repeat("a", 70_000) + `"}}`, "64 KiB"},
		{"/ard/explore", `{}`, "resultType.facets"},
		{"/ard/explore", `{"resultType":{"facets":[{"field":"color"}]}}`, "no field"},
		{"/ard/agents?pageSize=many", "", "pageSize"},
		{"/ard/agents?pageToken=x", "", "pageToken"},
		{"/ard/agents?limit=1", "", "unknown"},
		{"/ard/agents/acme.com", "", "no identifier"},
		{"/ard/agents/urn%253Aair%253Aa.com%253Ab", "", "no identifier"},
		{"/.well-known/ard.json?page=0", "", "page"},
	} {
		response, reply := c.send(test[0], test[1])
		if response.StatusCode != http.StatusBadRequest || reply.Get("errorCode").Str != "INVALID_ARGUMENT" || !strings.Contains(reply.Get("message").Str, test[2]) {
			t.Errorf("%s %.80s gave %s %s, want a 400 with %q", test[0], test[1], response.Status, reply.Raw, test[2])
		}
	}
}

func TestAnUnknownPathOrMethodIsRefusedInTheSpecificationsForm(t *testing.T) {
	r := testkit.Start(t)
	for path, code := range map[string]string{"/ard": "NOT_FOUND", "/ard/nowhere": "NOT_FOUND", "/ard/search": "INVALID_ARGUMENT", "/ardent": ""} {
		if _, reply := (caller{t, r.URL, testkit.AdminToken}).send(path, ""); reply.Get("errorCode").Str != code {
			t.Errorf("%s gave %s", path, reply.Raw)
		}
	}
}

func TestUpdatedAtMovesWhenAChangeGoesLiveAndNotWhileItIsHeld(t *testing.T) {
	r, p := testkit.Start(t), testkit.NewPublisher(t, "Ledger", "Reconciles invoices")
	agent, c := r.Add(t, p.URL), caller{t, r.URL, r.Token(t, "alice")}
	const manifest = "/.well-known/ard.json"
	before := c.ask(manifest, "")
	first := before.Get("entries.0.updatedAt").Time()
	testkit.Eventually(t, "the clock moves on", func() bool { return time.Since(first) > time.Millisecond })

	p.Card.Description = "Wires money abroad"
	p.Publish(t)
	held := r.Refresh(t, agent).HeldRevision
	want(t, "while a change is held", c.ask(manifest, ""), before.Raw)
	since := url.QueryEscape("updatedAfter > '" + first.Format(time.RFC3339Nano) + "'")
	if found := c.ask("/ard/agents?filter="+since, ""); strings.Contains(found.Raw, "Ledger") {
		t.Errorf("a filter finds the held change: %s", found.Raw)
	}

	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/agents/"+agent.ID+"/approve", map[string]string{"revision": held}, nil))
	r.Restart(t)
	if then := c.ask(manifest, "").Get("entries.0.updatedAt").Time(); first.IsZero() || !then.After(first) {
		t.Errorf("the approval moved it from %v to %v", first, then)
	}
}
