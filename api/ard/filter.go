package ard

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/index"
)

// field gives the values that an agent's entry has at one path. They may repeat.
type field func(*catalog.Agent) []string

func fields() map[string]field {
	one := func(value func(*catalog.Agent) string) field {
		return func(a *catalog.Agent) []string { return []string{value(a)} }
	}
	return map[string]field{
		"identifier":        one(identifierOf),
		"displayName":       one(func(a *catalog.Agent) string { return a.Card.Name }),
		"type":              one(func(*catalog.Agent) string { return cardType }),
		"publisher":         one(func(a *catalog.Agent) string { return publisher(a.Domain) }),
		"tags":              everyTagOf,
		"capabilities":      skillsOf,
		"version":           one(func(a *catalog.Agent) string { return a.Card.Version }),
		"metadata.agentId":  one(func(a *catalog.Agent) string { return a.ID }),
		"metadata.verdict":  one(func(a *catalog.Agent) string { return string(a.Verdict) }),
		"metadata.provider": one(func(a *catalog.Agent) string { return a.Card.Provider.Organization }),
	}
}

func fieldAt(path string) (field, error) {
	known := fields()
	if path == "publisherId" { // its name in a list's filter
		path = "publisher"
	}
	if values, ok := known[path]; ok {
		return values, nil
	}
	return nil, invalid("entries here have no field %.100q; they have %s", path, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
}

// conditions are tests that an agent must all pass.
type conditions []func(*catalog.Agent) bool

func (c conditions) hold(a *catalog.Agent) bool {
	for _, holds := range c {
		if !holds(a) {
			return false
		}
	}
	return true
}

// anyOf adds that the field has one of the values, in any case.
func (c *conditions) anyOf(path string, values []string) error {
	valuesOf, err := fieldAt(path)
	switch {
	case err != nil:
		return err
	case len(values) > index.MaxFilterValues:
		return invalid("the filter on %s is over the limit of %d values", path, index.MaxFilterValues)
	case len(values) == 0, path == "type" && slices.ContainsFunc(values, crawler.IsCardType):
		return nil
	}
	wanted := map[string]bool{}
	for _, value := range values {
		wanted[strings.ToLower(current(strings.TrimSpace(value)))] = true
	}
	*c = append(*c, func(a *catalog.Agent) bool {
		return slices.ContainsFunc(valuesOf(a), func(value string) bool { return wanted[strings.ToLower(value)] })
	})
	return nil
}

// query is what search and explore share.
type query struct {
	// Context binds prefixes, which no field here has.
	Context jsontext.Value       `json:"@context"`
	Text    string               `json:"text"`
	Filter  map[string]oneOrMore `json:"filter"`
}

func (q *query) conditions() (c conditions, err error) {
	for _, path := range slices.Sorted(maps.Keys(q.Filter)) {
		if err := c.anyOf(path, q.Filter[path]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// oneOrMore is a list of strings, or a bare one.
type oneOrMore []string

func (list *oneOrMore) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		*list = make([]string, 1)
		return json.UnmarshalDecode(decoder, &(*list)[0])
	}
	return json.UnmarshalDecode(decoder, (*[]string)(list))
}
