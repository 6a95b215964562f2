package catalog_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"a2aregistry/internal/testkit"
)

var skillHeading = regexp.MustCompile(`(?s)<article class="panel".*?<code>(.*?)</code>`)

// skillsOnPages signs in as a browser does, and reads each agent's page.
func (u user) skillsOnPages(agentIDs []string) (entries []string) {
	u.t.Helper()
	jar, err := cookiejar.New(nil)
	testkit.Must(u.t, err)
	visit := func(method, path string, form url.Values) string {
		request, err := http.NewRequestWithContext(u.t.Context(), method, u.Server+path, strings.NewReader(form.Encode()))
		testkit.Must(u.t, err)
		request.Header = http.Header{"Origin": {u.Server}, "Content-Type": {"application/x-www-form-urlencoded"}}
		response, err := (&http.Client{Jar: jar}).Do(request)
		testkit.Must(u.t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		testkit.Must(u.t, err)
		if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
			u.t.Fatalf("%s gave %s", path, response.Status)
		}
		return string(page)
	}
	visit(http.MethodPost, "/sign-in", url.Values{"token": {u.Token}})
	for _, id := range agentIDs {
		for _, heading := range skillHeading.FindAllStringSubmatch(visit(http.MethodGet, "/agents/"+id, nil), -1) {
			entries = append(entries, id+"/"+heading[1])
		}
	}
	return entries
}
