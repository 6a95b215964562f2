package index

import "github.com/bits-and-blooms/bitset"

// frequenciesCapacity keeps a scope's counts to a few thousand terms.
const frequenciesCapacity = 2048 * entryCost

// scope is the part of a view that one audience sees. Every statistic comes
// from it, so a hidden skill changes no score.
type scope struct {
	visible *bitset.BitSet
	size    int
	// whole is true when nothing is hidden.
	whole       bool
	frequencies cache[int]
}

func (v *view) scope(audience Audience) *scope {
	load := func() (*scope, int, error) {
		sc := &scope{visible: bitset.New(uint(len(v.skills)))}
		sc.frequencies.capacity = frequenciesCapacity
		for doc, s := range v.skills {
			if s != nil && (audience.Sees == nil || audience.Sees(s.agent.ID, s.ID)) {
				sc.visible.Set(uint(doc))
				sc.size++
			}
		}
		sc.whole = sc.size == v.live
		// The counts may grow to the size of half a million skills' bits.
		return sc, len(v.skills) + 512<<10, nil
	}
	var sc *scope
	switch {
	case audience.Sees == nil:
		sc, _ = v.scopes.get("", load)
	case audience.Key == "":
		sc, _, _ = load()
	default:
		sc, _ = v.scopes.get(audience.Key, load)
	}
	return sc
}

// frequency counts the visible skills among a term's postings.
func (sc *scope) frequency(term string, postings []posting) int {
	if sc.whole || len(postings) == 0 {
		return len(postings)
	}
	count, _ := sc.frequencies.get(term, func() (count, _ int, _ error) {
		for _, p := range postings {
			if sc.visible.Test(uint(p.doc)) {
				count++
			}
		}
		return count, 0, nil
	})
	return count
}

// count returns how many of the documents are visible.
func (sc *scope) count(docs []uint32) int {
	count := 0
	for _, doc := range docs {
		if sc.visible.Test(uint(doc)) {
			count++
		}
	}
	return count
}
