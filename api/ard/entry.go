package ard

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/internal/printable"
	"a2aregistry/internal/problem"
)

const (
	cardType = "application/a2a-agent-card+json"

	// An entry is a summary, of a few kilobytes at most. The card has the rest.
	maxTextLength  = 500
	maxLabelLength = 100
	maxLabels      = 50
	// The specification asks for this many sample queries, or none.
	minQueries, maxQueries = 2, 5
)

var (
	identifierForm = regexp.MustCompile(`^urn:air:[a-zA-Z0-9.-]+(:[a-zA-Z0-9._-]+)+$`)
	notInPublisher = regexp.MustCompile(`[^a-zA-Z0-9.-]`)
)

type entry struct {
	Identifier   string    `json:"identifier"`
	DisplayName  string    `json:"displayName"`
	Type         string    `json:"type"`
	URL          string    `json:"url"`
	Description  string    `json:"description,omitempty"`
	Tags         []string  `json:"tags,omitempty"`
	Capabilities []string  `json:"capabilities,omitempty"`
	Queries      []string  `json:"representativeQueries,omitempty"`
	Version      string    `json:"version,omitempty"`
	UpdatedAt    time.Time `json:"updatedAt,omitzero"`
	Metadata     metadata  `json:"metadata,omitzero"`
}

type metadata struct {
	AgentID  string `json:"agentId"`
	Verdict  string `json:"verdict"`
	Provider string `json:"provider,omitempty"`
}

// entryOf points at the agent's proxy card, so that calls stay under the policy.
func (s *service) entryOf(a *catalog.Agent) entry {
	return entry{
		Identifier: identifierOf(a), DisplayName: printable.Clip(a.Card.Name, maxTextLength), Type: cardType,
		URL:         rest.ProxyURL(s.PublicURL, a.ID) + "/.well-known/agent-card.json",
		Description: printable.Clip(a.Card.Description, maxTextLength), Tags: labels(tagsOf(a)), Capabilities: labels(skillsOf(a)), Queries: queriesOf(a),
		Version: printable.Clip(a.Card.Version, maxLabelLength), UpdatedAt: a.UpdatedAt().UTC(),
		Metadata: metadata{a.ID, string(a.Verdict), printable.Clip(a.Card.Provider.Organization, maxLabelLength)},
	}
}

func (s *service) entriesOf(agents []*catalog.Agent) []entry {
	entries := make([]entry, len(agents))
	for i, a := range agents {
		entries[i] = s.entryOf(a)
	}
	return entries
}

func identifierOf(a *catalog.Agent) string {
	return "urn:air:" + publisher(a.Domain) + ":agent:" + a.ID
}

// publisher leaves out the port and the colons of an IPv6 address, which a URN
// would read as separators.
func publisher(host string) string {
	if !strings.Contains(host, ":") && !strings.Contains(host, "_") {
		return host
	}
	return notInPublisher.ReplaceAllString((&url.URL{Host: host}).Hostname(), "-")
}

// everyTagOf has a tag once for each skill that has it.
func everyTagOf(a *catalog.Agent) []string {
	count := 0
	for i := range a.Card.Skills {
		count += len(a.Card.Skills[i].Tags)
	}
	tags := make([]string, 0, count)
	for i := range a.Card.Skills {
		for _, tag := range a.Card.Skills[i].Tags {
			tags = append(tags, strings.ToLower(strings.TrimSpace(tag)))
		}
	}
	return tags
}

func tagsOf(a *catalog.Agent) []string {
	tags := everyTagOf(a)
	slices.Sort(tags)
	return slices.Compact(tags)
}

func skillsOf(a *catalog.Agent) []string {
	ids := make([]string, len(a.Card.Skills))
	for i := range ids {
		ids[i] = a.Card.Skills[i].ID
	}
	return ids
}

// queriesOf takes the skills' examples in turn, so that no one skill has them all.
func queriesOf(a *catalog.Agent) (queries []string) {
	for round := range maxQueries {
		for i := 0; i < len(a.Card.Skills) && len(queries) < maxQueries; i++ {
			if examples := a.Card.Skills[i].Examples; round < len(examples) {
				queries = append(queries, printable.Clip(examples[round], maxTextLength))
			}
		}
	}
	if len(queries) < minQueries {
		return nil
	}
	return queries
}

// labels drops what is too long, since part of a label would match no filter.
func labels(all []string) []string {
	all = slices.DeleteFunc(all, func(label string) bool { return label == "" || len(label) > maxLabelLength })
	return all[:min(len(all), maxLabels)]
}

func (s *service) lookup(r *http.Request, caller auth.Caller) (any, error) {
	escaped := path.Base(r.URL.EscapedPath())
	identifier, _ := url.PathUnescape(escaped) // the server has parsed it
	if identifier = current(identifier); !identifierForm.MatchString(identifier) {
		return nil, invalid("%.200q is no identifier; one looks like urn:air:acme.com:agent:acme.com", identifier)
	}
	a, err := s.Catalog.Agent(caller, identifier[strings.LastIndexByte(identifier, ':')+1:])
	if err != nil || identifierOf(a) != identifier {
		return nil, problem.New(http.StatusNotFound, "there is no entry %.200q", identifier)
	}
	return s.entryOf(a), nil
}

// current respells the prefix that early drafts gave an identifier.
func current(identifier string) string {
	if name, early := strings.CutPrefix(identifier, "urn:ai:"); early {
		return "urn:air:" + name
	}
	return identifier
}
