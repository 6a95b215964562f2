package ard

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"

	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/index"
)

const (
	// The defaults are the specification's.
	defaultSearchSize = 10
	defaultBuckets    = 20
	// maxBuckets and maxFacets keep a reply to a few megabytes.
	maxBuckets, maxFacets = 1000, 20
)

type searchRequest struct {
	Query      query  `json:"query"`
	Federation string `json:"federation"`
	PageSize   int    `json:"pageSize"`
	PageToken  string `json:"pageToken"`
}

type searchReply struct {
	Results   []result `json:"results"`
	PageToken string   `json:"pageToken,omitempty"`
}

type result struct {
	entry
	Score  int    `json:"score"`
	Source string `json:"source"`
}

func (s *service) search(r *http.Request, caller auth.Caller) (any, error) {
	var request searchRequest
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	if strings.TrimSpace(request.Query.Text) == "" {
		return nil, invalid("query.text is required; to browse, use GET %s/agents", basePath)
	}
	// Other registries' agents are here once crawled, so every mode gives the same.
	if !slices.Contains([]string{"", "auto", "referrals", "none"}, request.Federation) {
		return nil, invalid("federation must be auto, referrals or none")
	}
	size, err := pageSize(request.PageSize, defaultSearchSize)
	if err != nil {
		return nil, err
	}
	offset, err := offsetIn(request.PageToken)
	if err != nil {
		return nil, err
	}
	found, err := s.find(r.Context(), caller, &request.Query, index.Query{Limit: size, Offset: offset})
	if err != nil {
		return nil, err
	}
	var reply searchReply
	for _, hit := range found.Hits {
		reply.Results = append(reply.Results, result{s.entryOf(hit.Agent), int(math.Round(100 * hit.Score)), s.PublicURL + basePath})
	}
	if offset < found.Total-size {
		reply.PageToken = offsetToken(offset + size)
	}
	return reply, nil
}

// find ranks agents by their best skill.
func (s *service) find(ctx context.Context, caller auth.Caller, q *query, search index.Query) (catalog.Result, error) {
	conditions, err := q.conditions()
	if err != nil {
		return catalog.Result{}, err
	}
	search.Text, search.OnePerAgent = q.Text, true
	if len(conditions) > 0 {
		search.Keep = func(id string) bool {
			a, err := s.Catalog.Agent(caller, id)
			return err == nil && conditions.hold(a)
		}
	}
	return s.Catalog.Search(ctx, caller, search)
}

type exploreRequest struct {
	Query      query `json:"query"`
	ResultType struct {
		Facets []facetRequest `json:"facets"`
	} `json:"resultType"`
}

type facetRequest struct {
	Field    string `json:"field"`
	Limit    int    `json:"limit"`
	MinCount int    `json:"minCount"`
}

type exploreReply struct {
	ResultType string           `json:"resultType"`
	Facets     map[string]facet `json:"facets"`
}

type facet struct {
	Buckets    []index.Count `json:"buckets"`
	OtherCount int           `json:"otherCount"`
}

func (s *service) explore(r *http.Request, caller auth.Caller) (any, error) {
	var request exploreRequest
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	asked := request.ResultType.Facets
	if asked == nil || len(asked) > maxFacets {
		return nil, invalid(`resultType.facets must list up to %d facets, such as {"field": "tags"}`, maxFacets)
	}
	agents, err := s.matching(r.Context(), caller, &request.Query)
	if err != nil {
		return nil, err
	}
	reply := exploreReply{"facets", map[string]facet{}}
	for _, f := range asked {
		if reply.Facets[f.Field], err = f.count(agents); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// matching returns the agents on all pages of a search or, with no text, all that pass the filter.
func (s *service) matching(ctx context.Context, caller auth.Caller, q *query) (agents []*catalog.Agent, err error) {
	if strings.TrimSpace(q.Text) == "" {
		conditions, err := q.conditions()
		all := slices.Clone(s.Catalog.Select(caller, "", nil, nil))
		return slices.DeleteFunc(all, func(a *catalog.Agent) bool { return !conditions.hold(a) }), err
	}
	found, err := s.find(ctx, caller, q, index.Query{Limit: 1, AllAgents: true})
	for _, id := range found.Agents {
		if a, err := s.Catalog.Agent(caller, id); err == nil {
			agents = append(agents, a)
		}
	}
	return agents, err
}

func (f facetRequest) count(agents []*catalog.Agent) (facet, error) {
	valuesOf, err := fieldAt(f.Field)
	if err != nil {
		return facet{}, err
	}
	if f.Limit < 0 {
		return facet{}, invalid("a facet's limit cannot be negative")
	}
	type tally struct{ count, lastAgent int }
	tallies := make(map[string]tally, len(agents))
	for i, a := range agents {
		for _, value := range valuesOf(a) {
			if t, seen := tallies[value]; !seen || t.lastAgent != i {
				tallies[value] = tally{t.count + 1, i}
			}
		}
	}
	limit := min(cmp.Or(f.Limit, defaultBuckets), maxBuckets)
	var counted facet
	for value, t := range tallies {
		if value == "" || len(value) > maxTextLength || t.count < f.MinCount {
			continue
		}
		counted.Buckets = index.KeepCommonest(counted.Buckets, index.Count{Value: value, Count: t.count}, limit)
		counted.OtherCount += t.count
	}
	for _, bucket := range counted.Buckets {
		counted.OtherCount -= bucket.Count
	}
	return counted, nil
}
