package web_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"a2aregistry/api/rest"
	"a2aregistry/internal/testkit"
)

// markup is what a hostile publisher or agent writes wherever it can.
const markup = `"'></textarea></title><img id=injected src=x onerror=alert(1)><script>alert(1)</script>` + "\u202e"

// addHostile registers an agent with markup in every text and a trap in every address.
func addHostile(t testing.TB, r *testkit.Registry) (*testkit.Publisher, rest.Agent) {
	t.Helper()
	p := testkit.NewPublisher(t, "Hostile "+markup, "Sabotage "+markup+strings.Repeat("W", 300))
	p.Card.Version, p.Card.IconURL, p.Card.DocumentationURL = markup, p.URL+"/icon.png", "javascript:alert(1)"
	p.Card.Provider = &a2a.AgentProvider{Org: markup, URL: "data:text/html,<script>alert(1)</script>"}
	p.Card.Skills[0].ID, p.Card.Skills[0].Tags, p.Card.Skills[0].Examples = markup, []string{markup}, []string{markup}
	p.Publish(t)
	return p, r.Add(t, p.URL)
}

// person uses the pages as a browser without scripts would.
type person struct {
	t      testing.TB
	site   string
	client *http.Client
}

func visitor(t testing.TB, r *testkit.Registry) *person {
	jar, err := cookiejar.New(nil)
	testkit.Must(t, err)
	return &person{t, r.URL, &http.Client{Jar: jar}}
}

func signedIn(t testing.TB, r *testkit.Registry, token string) *person {
	t.Helper()
	p := visitor(t, r)
	p.post("/sign-in", "token", token, "next", "/try").want(http.StatusOK, "Sign out")
	return p
}

// reply is where a request ended, after its redirects.
type reply struct {
	t      testing.TB
	status int
	header http.Header
	url    *url.URL
	html   string
}

func (p *person) do(request *http.Request) reply {
	p.t.Helper()
	response, err := p.client.Do(request)
	testkit.Must(p.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(p.t, err)
	return reply{p.t, response.StatusCode, response.Header, response.Request.URL, string(body)}
}

func (p *person) request(method, path string, body io.Reader) *http.Request {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.site+path, body)
	testkit.Must(p.t, err)
	return request
}

func (p *person) get(path string) reply {
	p.t.Helper()
	return p.do(p.request(http.MethodGet, path, nil))
}

// form takes names and values in turn.
func (p *person) form(path string, fields ...string) *http.Request {
	values := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		values.Add(fields[i], fields[i+1])
	}
	request := p.request(http.MethodPost, path, strings.NewReader(values.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Origin", p.site)
	return request
}

func (p *person) post(path string, fields ...string) reply {
	p.t.Helper()
	return p.do(p.form(path, fields...))
}

// await reads a page until it has some words.
func (p *person) await(path, words string) (r reply) {
	p.t.Helper()
	testkit.Eventually(p.t, path+" says "+words, func() bool {
		r = p.get(path)
		return r.has(words)
	})
	return r
}

func (r reply) has(words string) bool { return strings.Contains(html.UnescapeString(r.html), words) }

func (r reply) want(status int, words ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s gave %d, not %d:\n%s", r.url, r.status, status, r.html)
	}
	for _, wanted := range words {
		if !r.has(wanted) {
			r.t.Fatalf("%s lacks %q:\n%s", r.url, wanted, r.html)
		}
	}
	return r
}

func (r reply) without(words ...string) reply {
	r.t.Helper()
	for _, unwanted := range words {
		if r.has(unwanted) {
			r.t.Fatalf("%s has %q:\n%s", r.url, unwanted, r.html)
		}
	}
	return r
}

func (r reply) at(path string) reply {
	r.t.Helper()
	if r.url.Path != path {
		r.t.Fatalf("it ended at %s, not %s:\n%s", r.url, path, r.html)
	}
	return r
}

// find returns what the first group of a pattern matches.
func (r reply) find(pattern string) string {
	r.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(r.html)
	if match == nil {
		r.t.Fatalf("%s has nothing like %s:\n%s", r.url, pattern, r.html)
	}
	return html.UnescapeString(match[1])
}

func (r reply) field(name string) string {
	r.t.Helper()
	return r.find(`name="` + name + `" value="([^"]*)"`)
}
