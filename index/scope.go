package index

import "github.com/bits-and-blooms/bitset"

// scope is the part of a view that one audience sees. Every statistic comes
// from it, so a hidden skill changes no score.
type scope struct {
	visible *bitset.BitSet
	size    int
	// whole is true when nothing is hidden.
	whole bool
	// It holds for this version of the roster, and so many of [Audience.Changed].
	version, changes int
}

func (v *view) scope(audience Audience) *scope {
	if audience.Sees == nil {
		return &scope{visible: v.live, size: int(v.live.Count()), whole: true}
	}
	known, ok := v.scopes.lookUp(audience.Key)
	switch {
	case !ok || known.version > v.version:
		known = &scope{visible: bitset.New(0), changes: len(audience.Changed)}
	case known.version == v.version && known.changes >= len(audience.Changed):
		return known
	}
	sc := &scope{visible: bitset.New(v.live.Len()), version: v.version, changes: max(known.changes, len(audience.Changed))}
	known.visible.Copy(sc.visible)
	sc.visible.InPlaceIntersection(v.live)
	ask := func(first, end uint32) {
		for doc := first; doc < end; doc++ {
			s := v.skills[doc]
			sc.visible.SetTo(uint(doc), s != nil && audience.Sees(s.agent.ID, s.ID))
		}
	}
	ask(uint32(known.visible.Len()), uint32(len(v.skills)))
	for _, id := range audience.Changed[min(known.changes, len(audience.Changed)):] {
		m := v.member(id)
		ask(m.first, m.end)
	}
	sc.size = int(sc.visible.Count())
	sc.whole = sc.size == int(v.live.Count())
	if audience.Key != "" {
		v.scopes.put(audience.Key, sc, len(v.skills)+8*len(audience.Key))
	}
	return sc
}

// count returns how many of a term's documents are visible.
func (sc *scope) count(postings []posting) int {
	if sc.whole {
		return len(postings)
	}
	count := 0
	for _, p := range postings {
		if sc.visible.Test(uint(p.doc())) {
			count++
		}
	}
	return count
}
