package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"a2aregistry/catalog"
	"a2aregistry/index"
)

const (
	// resultsPerPage is more than anyone reads before they search again.
	resultsPerPage = 20
	// valuesPerFacet keeps all the facets on one screen.
	valuesPerFacet = 6
)

type searchPage struct {
	catalog.Result
	// Agents and Skills count all that the caller may use.
	Agents, Skills int
	Groups         []facetGroup
	// Applied are the filters in force, each with the address that lifts it.
	Applied        []filterLink
	Offset         int
	Previous, Next string
	// Ranked says that there are words to rank by, and so a confidence to show.
	Ranked bool
}

// OutOfOrder reports whether the confidence shown rises anywhere down the page.
// Results are ranked by score, as at every door.
func (p searchPage) OutOfOrder() bool {
	return p.Ranked && !slices.IsSortedFunc(p.Hits, func(a, b catalog.Hit) int { return cmp.Compare(b.Confidence, a.Confidence) })
}

type facetGroup struct {
	Label  string
	Values []filterLink
}

type filterLink struct {
	Field, Label, Value, Address string
	Count                        int
	Applied                      bool
}

// filterField ties a parameter, named as in the REST API, to a part of a filter.
type filterField struct {
	name, label string
	values      *[]string
}

func filterFields(f *index.Filter) []filterField {
	return []filterField{
		{index.FacetTag, "Tag", &f.Tags},
		{index.FacetProvider, "Provider", &f.Providers},
		{index.FacetInputMode, "Takes", &f.InputModes},
		{index.FacetOutputMode, "Produces", &f.OutputModes},
		{index.FacetCapability, "Capability", &f.Capabilities},
		{index.FacetSecurity, "Authentication", &f.SecuritySchemes},
		{index.FacetDomain, "Domain", &f.Domains},
		{"agent", "Agent", &f.Agents},
		{"inputField", "Input field", &f.InputFields},
		{"outputField", "Output field", &f.OutputFields},
	}
}

func (s *Site) search(v *visit) (err error) {
	query := index.Query{Text: v.Get("q"), Payload: json.RawMessage(v.Get("payload")), Facets: true, Limit: resultsPerPage}
	if query.Offset, err = v.number("offset"); err != nil {
		return err
	}
	query.After.AgentID, query.After.SkillID, _ = strings.Cut(v.Get("after"), "/")
	fields := filterFields(&query.Filter)
	for _, field := range fields {
		*field.values = slices.DeleteFunc(slices.Clone(v.Form[field.name]), func(value string) bool { return strings.TrimSpace(value) == "" })
	}

	p := searchPage{Offset: query.Offset, Ranked: query.Text != ""}
	p.Result, err = s.config.Catalog.Search(v.r.Context(), v.Caller, query)
	if err := v.explain(err); err != nil {
		return err
	}
	p.Agents, p.Skills = s.config.Catalog.Count(v.Caller)
	for _, field := range fields {
		p.addFilters(v.r.URL.Query(), field)
	}
	if after := v.Get("after"); after != "" {
		p.Applied = append(p.Applied, toggle(v.r.URL.Query(), filterField{name: "after", label: "Takes the output of"}, after))
	}
	if query.Offset > 0 {
		p.Previous = v.With("offset", max(query.Offset-resultsPerPage, 0))
	}
	if query.Offset+resultsPerPage < p.Total {
		p.Next = v.With("offset", query.Offset+resultsPerPage)
	}
	return s.render(v, "search", p)
}

func (p *searchPage) addFilters(query url.Values, field filterField) {
	for _, value := range (*field.values)[:min(len(*field.values), index.MaxFilterValues)] {
		p.Applied = append(p.Applied, toggle(query, field, value))
	}
	counts := p.Facets[field.name]
	group := facetGroup{Label: field.label}
	for _, facet := range counts[:min(len(counts), valuesPerFacet)] {
		link := toggle(query, field, facet.Value)
		link.Count = facet.Count
		group.Values = append(group.Values, link)
	}
	if len(group.Values) > 0 {
		p.Groups = append(p.Groups, group)
	}
}

// toggle links to the first page of the search with one filter applied or lifted.
func toggle(query url.Values, field filterField, value string) filterLink {
	values := slices.DeleteFunc(slices.Clone(query[field.name]), func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), strings.TrimSpace(value)) })
	applied := len(values) < len(query[field.name])
	if !applied {
		values = append(values, value)
	}
	changed := maps.Clone(query)
	changed[field.name] = values
	changed.Del("offset")
	return filterLink{Field: field.name, Label: field.label, Value: value, Address: address("/", changed), Applied: applied}
}
