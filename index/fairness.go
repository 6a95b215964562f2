package index

import (
	"math"
	"slices"
)

const (
	// An honest skill can use a word this often in one field, or once in every
	// repeatSpacing words if that is more.
	honestRepeats = 3
	repeatSpacing = 8
	// honestTags and honestSkills are more than most cards have.
	honestTags   = 16
	honestSkills = 16
)

// padding is the share of a field's terms that are needless repeats.
func padding(terms []string, allowed int) float64 {
	allowed = max(allowed, len(terms)/repeatSpacing)
	if len(terms) <= allowed {
		return 0
	}
	counts := make(map[string]int, len(terms))
	excess := 0
	for _, term := range terms {
		if counts[term]++; counts[term] > allowed {
			excess++
		}
	}
	return float64(excess) / float64(len(terms))
}

// withoutEchoes returns the tags or examples that count. On a card with many
// skills, those that mostly repeat the name and description do not: it could
// otherwise copy each specialist, and win by tagging the copy with its own words.
func (s *skill) withoutEchoes(texts []string) []string {
	if len(s.agent.skills) <= honestSkills || len(texts) == 0 {
		return texts
	}
	said := map[string]bool{}
	for _, w := range analyze(clip(s.Name+"\n"+s.Description, maxFieldLength)) {
		said[w.term] = true
	}
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		words := analyze(clip(text, maxFieldLength))
		all := len(words)
		return 2*len(slices.DeleteFunc(words, func(w word) bool { return said[w.term] })) < all
	})
}

// focus scales a skill's score down for claiming too much. BM25 discounts long
// fields, but a vector rewards repetition, and nothing else tells a specialist
// from a card that copies its skill among hundreds of others.
func focus(padding float64, tags, siblings int) float32 {
	doublings := func(count, honest int) float64 { return math.Log2(max(1, float64(count)/float64(honest))) }
	return float32(1 / (1 +
		2*padding +
		0.15*doublings(tags, honestTags) +
		0.04*doublings(siblings, honestSkills) +
		// Enough to break a tie with a copy, and too little to do more.
		0.004*doublings(siblings, 1)))
}
