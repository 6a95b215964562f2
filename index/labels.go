package index

import (
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"a2aregistry/card"
)

// facetSize is how many values of each facet are returned: a sidebar's worth.
const facetSize = 20

// label is a fact about a skill that can be filtered on and counted.
type label struct{ kind, value string }

// labelsOf lists a skill's labels.
func labelsOf(s *skill) []label {
	c := s.agent.Card
	labels := make([]label, 0, 16)
	add := func(kind string, values ...string) {
		for _, value := range values {
			if value = canonical(kind, value); value != "" {
				labels = append(labels, label{kind, value})
			}
		}
	}
	add(FacetTag, s.Tags...)
	add(FacetInputMode, s.InputModes...)
	add(FacetOutputMode, s.OutputModes...)
	add(FacetProvider, c.Provider.Organization)
	add(FacetDomain, s.agent.Domain)
	if c.Capabilities.Streaming {
		add(FacetCapability, "streaming")
	}
	if c.Capabilities.PushNotifications {
		add(FacetCapability, "pushNotifications")
	}
	if c.Capabilities.ExtendedCard {
		add(FacetCapability, "extendedAgentCard")
	}
	for _, extension := range c.Capabilities.Extensions {
		add(FacetCapability, extension.URI)
	}
	for _, scheme := range c.SecuritySchemes {
		add(FacetSecurity, string(scheme.Kind), scheme.Scheme)
	}
	if takesAnonymousCalls(c, s.Skill) {
		add(FacetSecurity, "none")
	}
	return labels
}

func takesAnonymousCalls(c *card.Card, s *card.Skill) bool {
	needs := c.Security
	if len(s.Security) > 0 {
		needs = s.Security
	}
	return len(needs) == 0 && len(c.SecuritySchemes) == 0 ||
		slices.ContainsFunc(needs, func(need card.Requirement) bool { return len(need) == 0 })
}

// canonical gives the spellings of one value a single form, fit to be shown.
func canonical(kind, value string) string {
	value = strings.TrimSpace(value)
	switch kind {
	case FacetTag:
		return strings.ToLower(value)
	case FacetDomain:
		// People type a domain as they registered it, often as a URL.
		if _, host, ok := strings.Cut(value, "://"); ok {
			value = host
		}
		return strings.TrimSuffix(value, "/")
	case FacetInputMode, FacetOutputMode:
		value, _, _ = strings.Cut(strings.ToLower(value), ";")
		switch value = strings.TrimSpace(value); value {
		case "text":
			return "text/plain"
		case "json", "data":
			return "application/json"
		case "image", "audio", "video":
			return value + "/*"
		}
	}
	return value
}

// labelTable numbers labels, so that counting them is indexing an array.
type labelTable struct {
	numbers map[label]uint32
	// all only grows, so a view can keep a slice of it.
	all []label
}

func (t *labelTable) intern(labels []label) []uint32 {
	if t.numbers == nil {
		t.numbers = map[label]uint32{}
	}
	numbers := make([]uint32, len(labels))
	for i, l := range labels {
		number, ok := t.numbers[l]
		if !ok {
			number = uint32(len(t.all))
			t.numbers[l] = number
			t.all = append(t.all, l)
		}
		numbers[i] = number
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// facets counts the labels of the matches.
func (v *view) facets(matches *bitset.BitSet) map[string][]Count {
	counts := make([]int32, len(v.labels))
	for doc := range matches.EachSet() {
		for _, number := range v.skills[doc].labels {
			counts[number]++
		}
	}
	facets := map[string][]Count{}
	for number, count := range counts {
		if count > 0 {
			l := v.labels[number]
			facets[l.kind] = KeepCommonest(facets[l.kind], Count{l.value, int(count)}, facetSize)
		}
	}
	return facets
}

// KeepCommonest offers a value to a list of at most limit, the commonest first.
func KeepCommonest(best []Count, next Count, limit int) []Count {
	order := func(a, b Count) int {
		if a.Count != b.Count {
			return b.Count - a.Count
		}
		return strings.Compare(a.Value, b.Value)
	}
	if len(best) == limit && order(next, best[limit-1]) >= 0 {
		return best
	}
	at, _ := slices.BinarySearchFunc(best, next, order)
	return first(slices.Insert(best, at, next), limit)
}
