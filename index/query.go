package index

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"a2aregistry/card"
)

const (
	// MaxQueryLength is in characters. It is a page of text, several times
	// what the embedding model reads.
	MaxQueryLength = 4096
	// DefaultLimit is the page size of a query that gives none.
	DefaultLimit = 10
	// MaxLimit bounds the work of explaining one page of hits.
	MaxLimit = 200
	// MaxFilterValues bounds the posting lists that filters make one query read.
	MaxFilterValues = 100
)

// ErrQuery marks a query that cannot be run. The message tells its author why.
var ErrQuery = errors.New("invalid search")

// Query asks for skills. With no text, payload or source it lists the skills
// that pass the filter, ordered by agent.
type Query struct {
	// Text is a request in the user's words. It is never query syntax.
	Text   string
	Filter Filter
	// Payload keeps the skills whose input schema accepts this JSON value.
	Payload json.RawMessage
	// AllowNoSchema also keeps the skills that declare no input schema, as
	// delegation does. It needs Text to rank them by.
	AllowNoSchema bool
	// After keeps the skills that can take the output of this one.
	After SkillRef
	// Keep, if set, filters whole agents by anything that Filter cannot say. It
	// is asked once about each, and must not call the index.
	Keep func(agentID string) bool
	// OnePerAgent keeps only the best skill of each agent.
	OnePerAgent   bool
	Limit, Offset int
	// Facets asks for counts over all matches.
	Facets bool
	// AllAgents asks for [Result.Agents].
	AllAgents bool
	Audience  Audience
}

// SkillRef names one skill of one agent.
type SkillRef struct {
	AgentID string
	SkillID string
}

// Audience is what the caller may see. Hits, scores, counts and confidence are
// those of an index without the hidden agents. The zero value sees everything.
type Audience struct {
	// Sees is called once for every skill, and must not call the index.
	Sees func(agentID, skillID string) bool
	// Key lets the index remember what Sees answered. Audiences with the same
	// key must give the same answers, so the key has to change with the policy.
	// With no key, Sees is asked at every search.
	Key string
	// Changed lists the agents about which Sees has changed its answers, and
	// must be asked again. Under one key it only grows.
	Changed []string
}

// Filter narrows a search, ignoring case. A skill must have all of the tags,
// capabilities and fields, and any one value of each other list.
type Filter struct {
	Tags []string `json:"tags,omitempty" doc:"Tags that a skill must all have."`
	// Modes are media types, and either side may be a range such as image/*.
	InputModes      []string `json:"inputModes,omitempty" doc:"Media types, one of which a skill must take."`
	OutputModes     []string `json:"outputModes,omitempty" doc:"Media types, one of which a skill must produce."`
	Capabilities    []string `json:"capabilities,omitempty" doc:"streaming, pushNotifications, extendedAgentCard or extension URIs; all must be offered."`
	SecuritySchemes []string `json:"securitySchemes,omitempty" doc:"Any of apiKey, http, bearer, basic, oauth2, openIdConnect, mutualTLS and none."`
	Providers       []string `json:"providers,omitempty" doc:"Any of these organisations."`
	Domains         []string `json:"domains,omitempty" doc:"Any of these domains."`
	Agents          []string `json:"agents,omitempty" doc:"Any of these agent ids."`
	// A field is a name or a dotted path, with an optional type: customer.id:string.
	InputFields  []string `json:"inputFields,omitempty" doc:"Fields that the input schema must all have, as name, dotted.path or path:type."`
	OutputFields []string `json:"outputFields,omitempty" doc:"Fields that the output schema must all have."`
}

// Result is one page of a search.
type Result struct {
	// Hits is never nil.
	Hits []Hit
	// Total counts the matches on all pages.
	Total int
	// Partial says that schema checks stopped early, so Total and Facets count
	// only the matches found until then.
	Partial bool
	// Facets holds the commonest values of each kind, by the Facet constants.
	Facets map[string][]Count
	// Agents are the ids of those with a match on any page, in order.
	Agents []string
	// Refusals are the best candidates whose schema did not accept the input.
	Refusals []Refusal
	// Semantic says whether embeddings took part in the ranking.
	Semantic bool
}

// Hit is one skill that matched.
type Hit struct {
	AgentID string
	// Card and Skill are the ones given to the index, and must not be changed.
	Card  *card.Card
	Skill *card.Skill
	// Score, from 0 to 1, orders the hits of one search.
	Score float64
	// Confidence estimates the chance that the skill is right for the request.
	// Compare it with [DefaultThreshold].
	Confidence float64
	Why        Why
}

// Why explains a hit.
type Why struct {
	Summary    string   `json:"summary" doc:"The reason in one sentence."`
	Need       string   `json:"need,omitempty" doc:"The part of the request that the skill answers, if it has several."`
	Words      []string `json:"words,omitempty" doc:"Words of the request that the skill has, the most telling first."`
	Similarity float64  `json:"similarity,omitempty" doc:"How close the request and the skill are in meaning, from 0 to 1."`
	Fields     []string `json:"fields,omitempty" doc:"Input fields that the payload or the earlier skill supplies."`
}

// Count is how many matches have one value of a facet.
type Count struct {
	Value string `json:"value"`
	Count int    `json:"count"`
}

// Refusal says why a skill cannot take an input.
type Refusal struct {
	AgentID string `json:"agent"`
	SkillID string `json:"skill"`
	// Reason names the field that failed.
	Reason string `json:"reason"`
}

// The kinds of facet. Each value can be given back in the matching [Filter] list.
const (
	FacetTag        = "tag"
	FacetInputMode  = "inputMode"
	FacetOutputMode = "outputMode"
	FacetCapability = "capability"
	FacetSecurity   = "securityScheme"
	FacetProvider   = "provider"
	FacetDomain     = "domain"
)

// Clip shortens a message to the length that a query may have.
func Clip(text string) string { return clip(text, MaxQueryLength) }

func clip(text string, characters int) string {
	for at := range text {
		if characters == 0 {
			return text[:at]
		}
		characters--
	}
	return text
}

// prepare checks the limits and fills in the defaults.
func (q *Query) prepare() error {
	switch {
	case utf8.RuneCountInString(q.Text) > MaxQueryLength:
		return fmt.Errorf("%w: the text is over the limit of %d characters", ErrQuery, MaxQueryLength)
	case q.Limit < 0 || q.Limit > MaxLimit:
		return fmt.Errorf("%w: the limit must be from 1 to %d; use the offset to page", ErrQuery, MaxLimit)
	case q.Offset < 0:
		return fmt.Errorf("%w: the offset cannot be negative", ErrQuery)
	case len(q.Payload) > 0 && q.After != SkillRef{}:
		return fmt.Errorf("%w: give a payload or an earlier skill, not both", ErrQuery)
	}
	q.Text = strings.TrimSpace(q.Text)
	if q.Limit == 0 {
		q.Limit = DefaultLimit
	}
	return nil
}
