package index

import (
	"fmt"
	"strings"

	"github.com/bits-and-blooms/bitset"
)

// agentTerm is a kind of filter term, as each facet is.
const agentTerm = "agent"

func filterTerm(kind, value string) string { return kind + "=" + strings.ToLower(fold(value)) }

// labelTerms lists the exact terms under which filters find a skill.
func labelTerms(s *skill) []string {
	terms := []string{filterTerm(agentTerm, s.agent.ID)}
	for _, l := range labelsOf(s) {
		terms = append(terms, filterTerm(l.kind, l.value))
		if l.kind == FacetInputMode || l.kind == FacetOutputMode {
			family, _, _ := strings.Cut(l.value, "/")
			terms = append(terms, filterTerm(l.kind, family+"/"), filterTerm(l.kind, "*/"))
		}
	}
	return terms
}

// modeTerms lists the terms of the skills that overlap a media type or range.
func modeTerms(kind, mode string) []string {
	family, subtype, _ := strings.Cut(mode, "/")
	if subtype == "*" {
		mode = family + "/"
	}
	return []string{filterTerm(kind, mode), filterTerm(kind, family+"/*"), filterTerm(kind, "*/*")}
}

// clauses turns a filter into lists of terms. A skill needs one term of each.
func (f Filter) clauses() ([][]string, error) {
	var clauses [][]string
	values := 0
	anyOf := func(kind string, list ...string) {
		var terms []string
		for _, value := range list {
			if value = canonical(kind, value); value == "" {
				continue
			}
			values++
			if kind == FacetInputMode || kind == FacetOutputMode {
				terms = append(terms, modeTerms(kind, value)...)
			} else {
				terms = append(terms, filterTerm(kind, value))
			}
		}
		if terms != nil {
			clauses = append(clauses, terms)
		}
	}
	allOf := func(kind string, list []string) {
		for _, value := range list {
			anyOf(kind, value)
		}
	}
	allOf(FacetTag, f.Tags)
	allOf(FacetCapability, f.Capabilities)
	anyOf(FacetInputMode, f.InputModes...)
	anyOf(FacetOutputMode, f.OutputModes...)
	anyOf(FacetSecurity, f.SecuritySchemes...)
	anyOf(FacetProvider, f.Providers...)
	anyOf(FacetDomain, f.Domains...)
	anyOf(agentTerm, f.Agents...)
	for kind, fields := range map[string][]string{inputTerm: f.InputFields, outputTerm: f.OutputFields} {
		for _, field := range fields {
			if field = strings.TrimSpace(field); field == "" {
				continue
			}
			term, err := parseFieldFilter(kind, field)
			if err != nil {
				return nil, err
			}
			clauses = append(clauses, []string{term})
			values++
		}
	}
	if values > MaxFilterValues {
		return nil, fmt.Errorf("%w: the filters are over the limit of %d values", ErrQuery, MaxFilterValues)
	}
	return clauses, nil
}

// filter returns a new set of the visible documents that meet every clause,
// of the agents that keep allows.
func (v *view) filter(sc *scope, clauses [][]string, keep func(agentID string) bool) (*bitset.BitSet, error) {
	passed := sc.visible.Clone()
	for _, terms := range clauses {
		meeting := bitset.New(passed.Len())
		for _, term := range terms {
			docs, err := v.having(filterField, term)
			if err != nil {
				return nil, err
			}
			for _, p := range docs {
				meeting.Set(uint(p.doc()))
			}
		}
		passed.InPlaceIntersection(meeting)
	}
	if keep != nil {
		for _, m := range v.agents {
			if m.has(passed) && !keep(m.ID) {
				for doc := range m.among(passed) {
					passed.Clear(uint(doc))
				}
			}
		}
	}
	return passed, nil
}
