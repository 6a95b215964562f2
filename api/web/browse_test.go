package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

// publishCatalog lists unsigned agents at a new domain, each with some skills.
func publishCatalog(t testing.TB, agents, skills int) *testkit.Publisher {
	p := testkit.NewPublisher(t, "Shelf", "")
	p.Serve(testkit.CardPath, nil)
	var entries []map[string]string
	for i := range agents {
		card := *p.Card
		card.Name, card.Skills = fmt.Sprintf("Agent %06d", i), nil
		for j := range skills {
			card.Skills = append(card.Skills, a2a.AgentSkill{
				ID: fmt.Sprint("s", j), Name: fmt.Sprintf("Skill %d of %d", j, i),
				Description: fmt.Sprintf("Handles topic%d for team%d", (i*skills+j)%5000, i%100), Tags: []string{fmt.Sprint("tag", j%3)},
			})
		}
		raw, err := json.Marshal(card)
		testkit.Must(t, err)
		path := fmt.Sprintf("/cards/%d.json", i)
		p.Serve(path, raw)
		entries = append(entries, map[string]string{"type": "application/a2a-agent-card+json", "url": p.URL + path})
	}
	raw, err := json.Marshal(map[string]any{"entries": entries})
	testkit.Must(t, err)
	p.Serve("/.well-known/ard.json", raw)
	return p
}

func addApproved(t testing.TB, r *testkit.Registry, domain string) {
	testkit.Must(t, r.Admin.Post(t.Context(), "/v1/domains?wait=true", map[string]any{"domain": domain, "approve": true}, nil))
}

const nextPage = `rel="next" href="([^"]*)"`

func TestASearchIsWhollyInItsAddress(t *testing.T) {
	r := testkit.Start(t)
	addApproved(t, r, publishCatalog(t, 1, 66).URL)
	p := signedIn(t, r, r.Token(t, "ada"))

	narrowed := p.get(p.get("/?q=handles&offset=20").want(http.StatusOK, "66 skills, by relevance").find(`href="([^"]*)"[^>]*title="tag1"`))
	narrowed.want(http.StatusOK, "22 skills, by relevance", "Tag: <bdi>tag1").without("Previous page")
	last := signedIn(t, r, r.Token(t, "bob")).get(narrowed.find(nextPage)).without("Next page")
	if rows := strings.Count(last.html, `<h3 class="heading">`); rows != 2 {
		t.Errorf("the last page has %d rows", rows)
	}
	p.get(last.find(`href="([^"]*)"><span class="unseen">Remove`)).want(http.StatusOK, "66 skills, by relevance")

	far := p.get("/?q=topic65").find(`<h3 class="heading"><a href="([^"]*)"`)
	_, anchor, _ := strings.Cut(far, "#")
	p.get(far).want(http.StatusOK, `id="`+anchor+`"`, "topic65").without("topic0 ")

	p.get("/?q=zebra").want(http.StatusOK, "No skill matches")
	p.get("/?q=handles&payload={").want(http.StatusUnprocessableEntity, `value="handles"`, "JSON")
	p.get("/?offset=-1").want(http.StatusBadRequest, "whole number")
}

func TestLongListsComeAPageAtATime(t *testing.T) {
	r := testkit.Start(t)
	publisher := publishCatalog(t, 55, 1)
	admin := signedIn(t, r, testkit.AdminToken)
	domain := admin.post("/admin/domains", "domains", publisher.URL).url.Path
	admin.await(domain, "Next crawl")
	for path, want := range map[string]struct {
		row   string
		pages int
	}{"/agents": {`class="heading"`, 2}, "/admin/review": {`class="heading"`, 3}, domain: {".json</code>", 2}, "/admin/audit?action=agent.discover": {"Subject\"", 2}} {
		rows, pages := 0, 0
		for next := path; next != ""; pages++ {
			page := admin.get(next).want(http.StatusOK)
			if rows, next = rows+strings.Count(page.html, want.row), ""; page.has("Next page") {
				next = page.find(nextPage)
			}
		}
		if pages != want.pages || rows < 55 || rows > 60 { // the crawl fetched a few other files too
			t.Errorf("%s has %d rows on %d pages", path, rows, pages)
		}
	}
	if checked := admin.post("/check", "address", publisher.URL).want(http.StatusOK, "more than these 20"); strings.Count(checked.html, "Signature:") != 20 {
		t.Error("the check does not show 20 cards")
	}
}

func TestPagesShowOnlyWhatThePolicyAllows(t *testing.T) {
	r := testkit.Start(t, func(c *server.Config) { c.PublicPages = true })
	open := r.Add(t, testkit.NewPublisher(t, "Atlas", "Plans trips").URL)
	secret := r.Add(t, testkit.NewPublisher(t, "Payroll", "Plans salaries").URL)
	policy := fmt.Sprintf("mode: open\nrules:\n  - effect: deny\n    agents: [%q]\n    callers: [\"(public)\", ada]\n", secret.ID)
	testkit.Must(t, r.Admin.Do(t.Context(), http.MethodPut, "/v1/policy", map[string]string{"text": policy}, nil))

	signedIn(t, r, r.Token(t, "bob")).get("/?q=plans").want(http.StatusOK, "Payroll")
	for _, p := range []*person{visitor(t, r), signedIn(t, r, r.Token(t, "ada"))} {
		for _, path := range []string{"/", "/?q=plans", "/agents"} {
			p.get(path).want(http.StatusOK, "Atlas", "1 agent").without("Payroll", secret.Domain)
		}
		p.get("/agents/" + secret.ID + "/card").want(http.StatusNotFound)
		if hidden, unknown := p.get("/agents/"+secret.ID), p.get("/agents/unknown"); hidden.status != unknown.status || hidden.html != unknown.html {
			t.Errorf("a hidden agent can be told from an unknown one:\n%s", hidden.html)
		}
	}
	visitor(t, r).get("/agents/"+open.ID).want(http.StatusOK, "Sign in to try it").without("Health")
}

func TestAHostileCardStaysText(t *testing.T) {
	r := testkit.Start(t)
	publisher, agent := addHostile(t, r)
	admin := signedIn(t, r, testkit.AdminToken)
	task := admin.post("/try", "agent", agent.ID, "text", markup, "message", "1").url.Path
	admin.await(task, "Download")
	for _, path := range []string{"/", "/agents", "/agents/" + agent.ID, "/try?agent=" + agent.ID, "/tasks", task, "/admin/domains/" + agent.DomainID} {
		page := admin.get(path).want(http.StatusOK, "<img id=injected")
		for _, raw := range []string{"<img id=injected", "<script>", "\u202e", `="javascript:`, `="data:`, "ZgotmplZ", `src="` + publisher.URL} {
			if strings.Contains(page.html, raw) {
				t.Errorf("%s has %q", path, raw)
			}
		}
		if policy := page.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
}

func TestWhatASignatureLeavesOutIsMarked(t *testing.T) {
	r := testkit.Start(t)
	publisher := testkit.NewPublisher(t, "Ledger", "Reconciles invoices")
	agent := r.Add(t, publisher.URL)
	admin := signedIn(t, r, testkit.AdminToken)
	signed := admin.get("/agents/" + agent.ID + "/card").html
	admin.get("/agents/"+agent.ID).want(http.StatusOK, "Signature: verified", agent.Signers[0]).without("not signed")

	// A signature covers only the fields that A2A 1.0 defines.
	other := testkit.NewPublisher(t, "", "")
	other.Serve(testkit.KeysPath, publisher.Signer.KeySet().JSON())
	other.Serve(testkit.CardPath, []byte(strings.Replace(signed, `"tags"`, `"inputSchema": {"properties": {"iban": {"type": "string"}}}, "tags"`, 1)))
	page := admin.get("/agents/"+r.Add(t, other.URL).ID).want(http.StatusOK, "leaves out <code>/skills/0/inputSchema", "<code>iban</code>")
	if page.find(`(?s)<article.*?<h3>.*?(not signed)</span></h3>`); strings.Count(page.html, "not signed") != 1 {
		t.Errorf("more than the skill is marked:\n%s", page.html)
	}
}

func TestTheReferenceHasEveryOperationAndNoBrokenLink(t *testing.T) {
	r := testkit.Start(t)
	var description struct {
		Paths map[string]map[string]struct {
			ID string `json:"operationId"`
		} `json:"paths"`
	}
	testkit.Must(t, r.Admin.Get(t.Context(), "/openapi.json", &description))
	page := signedIn(t, r, testkit.AdminToken).get("/reference").want(http.StatusOK, "/v1/delegate", `href="#object-`)
	for _, operations := range description.Paths {
		for _, operation := range operations {
			page.want(http.StatusOK, `id="`+operation.ID+`"`)
		}
	}
	for _, link := range strings.Split(page.html, `href="#`)[1:] {
		anchor, _, _ := strings.Cut(link, `"`)
		if !strings.Contains(page.html, `id="`+anchor+`"`) {
			t.Errorf("nothing has the id %s", anchor)
		}
	}
}

func TestABrowserAtAnUnknownAddressGetsAPageAndAProgramGetsJSON(t *testing.T) {
	r := testkit.Start(t)
	p := signedIn(t, r, r.Token(t, "ada"))
	browse := func(path string) reply {
		request := p.request(http.MethodGet, path, nil)
		request.Header.Set("Accept", "text/html,application/xhtml+xml,*/*;q=0.8")
		return p.do(request)
	}
	if page := browse("/nowhere").want(http.StatusNotFound, "There is no page", "Sign out"); page.header.Get("Content-Security-Policy") == "" {
		t.Error("the page has no content security policy")
	}
	browse("/sign-out").want(http.StatusMethodNotAllowed, "There is no page", "Sign out")
	browse("/v1/nowhere").want(http.StatusNotFound, `"detail"`)
	p.get("/nowhere").want(http.StatusNotFound, `"detail"`)
}
