package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/index"
	"a2aregistry/verify"
	"a2aregistry/wire"
)

// SearchRequest is a search with any of its options.
type SearchRequest struct {
	Text        string          `json:"q,omitempty" doc:"What you need, in your own words."`
	Filter      index.Filter    `json:"filter,omitzero"`
	Payload     json.RawMessage `json:"payload,omitempty" doc:"Keep the skills whose input schema accepts this JSON value."`
	Artifact    json.RawMessage `json:"artifact,omitempty" doc:"Keep the skills that can take this A2A 1.0 artifact: its first data part, or else one of its media types."`
	After       string          `json:"after,omitempty" doc:"Keep the skills that can take the output of this one, given as AGENT/SKILL."`
	OnePerAgent bool            `json:"onePerAgent,omitempty" doc:"Keep only the best skill of each agent."`
	Facets      bool            `json:"facets,omitempty" doc:"Count the commonest filter values among all matches."`
	Limit       int             `json:"limit,omitempty" minimum:"0" maximum:"200" doc:"The page size; 10 by default."`
	Offset      int             `json:"offset,omitempty" minimum:"0"`
}

// SearchResults is a page of skills, best first.
type SearchResults struct {
	Results   []SearchResult           `json:"results"`
	Total     int                      `json:"total" doc:"The matches on all pages."`
	Partial   bool                     `json:"partial,omitempty" doc:"Schema checks stopped early, so there may be more than total."`
	Semantic  bool                     `json:"semantic" doc:"Whether meaning took part in the ranking, besides keywords."`
	Threshold float64                  `json:"threshold" doc:"The confidence that delegation needs by default."`
	Facets    map[string][]index.Count `json:"facets,omitempty"`
	Refusals  []index.Refusal          `json:"refusals,omitempty" doc:"The closest skills whose schema refused the input."`
}

// SearchResult is one skill that matched.
type SearchResult struct {
	Agent      FoundAgent  `json:"agent"`
	Skill      *card.Skill `json:"skill"`
	Score      float64     `json:"score" doc:"From 0 to 1. It orders the results of one search."`
	Confidence float64     `json:"confidence" doc:"The estimated chance that the skill is right for the request."`
	Why        index.Why   `json:"why"`
}

// FoundAgent is an [Agent] in brief, without its other skills.
type FoundAgent struct {
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Domain      string         `json:"domain"`
	Provider    card.Provider  `json:"provider,omitzero"`
	ProxyURL    string         `json:"proxyUrl" doc:"Where to call the agent over A2A."`
	Verdict     verify.Verdict `json:"verdict" enum:"verified,partial,unsigned,unverifiable,invalid"`
}

type searchParameters struct {
	Text            string   `query:"q" doc:"What you need, in your own words. Without it, the skills that pass the filters are listed."`
	Tags            []string `query:"tag,explode" doc:"A skill must have all of these."`
	InputModes      []string `query:"inputMode,explode" doc:"Media types or ranges, one of which a skill must take."`
	OutputModes     []string `query:"outputMode,explode" doc:"Media types or ranges, one of which a skill must produce."`
	Capabilities    []string `query:"capability,explode" doc:"streaming, pushNotifications, extendedAgentCard or extension URIs; all must be offered."`
	SecuritySchemes []string `query:"securityScheme,explode" doc:"Any of apiKey, http, bearer, basic, oauth2, openIdConnect, mutualTLS and none."`
	Providers       []string `query:"provider,explode" doc:"Any of these organisations."`
	Domains         []string `query:"domain,explode" doc:"Any of these domains."`
	Agents          []string `query:"agent,explode" doc:"Any of these agent ids."`
	InputFields     []string `query:"inputField,explode" doc:"Fields that the input schema must all have, as name, dotted.path or path:type."`
	OutputFields    []string `query:"outputField,explode" doc:"Fields that the output schema must all have."`
	After           string   `query:"after" doc:"Keep the skills that can take the output of this one, given as AGENT/SKILL."`
	OnePerAgent     bool     `query:"onePerAgent" doc:"Keep only the best skill of each agent."`
	Facets          bool     `query:"facets" doc:"Count the commonest filter values among all matches."`
	Limit           int      `query:"limit" minimum:"1" maximum:"200" default:"10"`
	Offset          int      `query:"offset" minimum:"0"`
}

// Search registers the routes that find skills.
func Search(api *API, cat *catalog.Catalog, publicURL string) {
	const tag, path = "Search", "/v1/search"
	refused := statuses{{index.ErrQuery, http.StatusUnprocessableEntity}}
	search := func(ctx context.Context, caller auth.Caller, request SearchRequest) (SearchResults, error) {
		query, err := request.query()
		if err != nil {
			return SearchResults{}, err
		}
		found, err := cat.Search(ctx, caller, query)
		results := SearchResults{
			Total: found.Total, Partial: found.Partial, Semantic: found.Semantic,
			Threshold: index.DefaultThreshold, Facets: found.Facets, Refusals: found.Refusals,
		}
		for _, hit := range found.Hits {
			results.Results = append(results.Results, SearchResultOf(hit, publicURL))
		}
		return results, err
	}

	handle(api, route{
		ID: "search", Method: http.MethodGet, Path: path, Tag: tag, Errors: refused,
		Summary: "Find skills", Description: "One result for each skill that the caller may use. The text is never query syntax.",
	}, func(ctx context.Context, caller auth.Caller, in *searchParameters) (SearchResults, error) {
		return search(ctx, caller, SearchRequest{
			Text: in.Text, After: in.After, OnePerAgent: in.OnePerAgent, Facets: in.Facets, Limit: in.Limit, Offset: in.Offset,
			Filter: index.Filter{
				Tags: in.Tags, InputModes: in.InputModes, OutputModes: in.OutputModes, Capabilities: in.Capabilities,
				SecuritySchemes: in.SecuritySchemes, Providers: in.Providers, Domains: in.Domains, Agents: in.Agents,
				InputFields: in.InputFields, OutputFields: in.OutputFields,
			},
		})
	})

	handle(api, route{
		ID: "searchWithInput", Method: http.MethodPost, Path: path, Tag: tag, Errors: refused,
		Summary: "Find skills that take a payload or an artifact", Description: "It also does all that GET does.",
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body SearchRequest }) (SearchResults, error) {
		return search(ctx, caller, in.Body)
	})
}

// SearchResultOf describes a hit.
func SearchResultOf(hit catalog.Hit, publicURL string) SearchResult {
	a := agentForCaller(hit.Agent, publicURL)
	return SearchResult{
		Agent: FoundAgent{a.ID, a.Name, a.Description, a.Domain, a.Provider, a.ProxyURL, a.Verdict},
		Skill: hit.Skill, Score: hit.Score, Confidence: hit.Confidence, Why: hit.Why,
	}
}

func (r SearchRequest) query() (index.Query, error) {
	query := index.Query{
		Text: r.Text, Filter: r.Filter, Payload: r.Payload,
		OnePerAgent: r.OnePerAgent, Facets: r.Facets, Limit: r.Limit, Offset: r.Offset,
	}
	if r.After != "" {
		var whole bool
		if query.After.AgentID, query.After.SkillID, whole = strings.Cut(r.After, "/"); !whole || query.After.AgentID == "" {
			return query, fmt.Errorf("%w: after must be an agent's id, a slash and a skill's id", index.ErrQuery)
		}
	}
	if len(r.Artifact) == 0 {
		return query, nil
	}
	if len(r.Payload) > 0 || r.After != "" || len(r.Filter.InputModes) > 0 {
		return query, fmt.Errorf("%w: an artifact takes the place of payload, after and inputModes", index.ErrQuery)
	}
	var artifact wire.Artifact
	if err := wire.Unmarshal(r.Artifact, &artifact); err != nil || len(artifact.Parts) == 0 {
		return query, fmt.Errorf("%w: the artifact must be an A2A 1.0 artifact with at least one part", index.ErrQuery)
	}
	var modes []string
	for _, part := range artifact.Parts {
		switch part.Kind {
		case wire.KindData:
			query.Payload = part.Content
			return query, nil
		case wire.KindText:
			modes = append(modes, "text/plain", part.MediaType)
		default:
			modes = append(modes, cmp.Or(part.MediaType, "application/octet-stream"))
		}
	}
	slices.Sort(modes)
	query.Filter.InputModes = slices.Compact(modes)
	return query, nil
}
