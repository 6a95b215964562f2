package ard

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"a2aregistry/auth"
)

// manifestSize keeps a document under a megabyte or so, and the 50,000 agents
// that a registry takes from one domain within the 100 catalogs that it follows.
const manifestSize = 1000

type manifest struct {
	SpecVersion string  `json:"specVersion"`
	Host        host    `json:"host"`
	Entries     []entry `json:"entries"`
}

type host struct {
	DisplayName string `json:"displayName"`
	Identifier  string `json:"identifier"`
}

// manifest lists the caller's agents. The format has no paging, so the first
// document names the others as nested catalogs.
func (s *service) manifest(r *http.Request, caller auth.Caller) (any, error) {
	page, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("page"), "1"), 10, 20)
	if err != nil || page == 0 {
		return nil, invalid("page must be a number from 1")
	}
	public, err := url.Parse(s.PublicURL)
	if err != nil {
		return nil, err
	}
	agents := s.Catalog.Select(caller, "", nil, nil)
	start := min(int(page-1)*manifestSize, len(agents))
	const name = "Agent registry"
	document := manifest{"1.0", host{name, public.Hostname()}, s.entriesOf(agents[start:min(start+manifestSize, len(agents))])}
	if page > 1 {
		return document, nil
	}
	own := "urn:air:" + publisher(public.Host)
	document.Entries = append(document.Entries, entry{
		Identifier: own + ":registry:search", DisplayName: name, Type: "application/ai-registry+json", URL: s.PublicURL + basePath,
	})
	for next := 2; (next-1)*manifestSize < len(agents); next++ {
		document.Entries = append(document.Entries, entry{
			Identifier: fmt.Sprintf("%s:catalog:page-%d", own, next), DisplayName: fmt.Sprintf("%s, page %d", name, next),
			Type: "application/ai-catalog+json", URL: fmt.Sprintf("%s%s?page=%d", s.PublicURL, manifestPath, next),
		})
	}
	return document, nil
}
