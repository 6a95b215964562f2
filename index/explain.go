package index

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"
)

// maxReasons keeps a list in an explanation short enough to read.
const maxReasons = 6

// hit describes one match. fields are those that the input gives it.
func (s *search) hit(match scored, fields []string) (Hit, error) {
	found := s.view.skills[match.doc]
	hit := Hit{AgentID: found.agent.ID, Card: found.agent.Card, Skill: found.Skill, Why: Why{Fields: fields}}
	var err error
	switch {
	case s.needs != nil:
		n := s.needOf(match.doc)
		if len(s.needs) > 1 {
			hit.Why.Need = n.text
		}
		hit.Why.Words = s.tellingWords(match.doc)
		hit.Why.Similarity = round(s.similarity(n, match.doc))
		// Evidence adds up without bound; this keeps its order below 1.
		hit.Score = float64(match.score) / (float64(match.score) + s.scale())
		hit.Confidence, err = s.textConfidence(n, match.doc, fields)
	case s.input != nil:
		hit.Score = float64(match.score)
		hit.Confidence, err = s.inputConfidence(fields)
	}
	hit.Confidence = round(hit.Confidence)
	hit.Why.Summary = s.summary(hit.Why, found)
	// A mistake in the data must not send it to whoever checks nothing.
	if s.needs != nil && s.refused != nil && len(fields) == 0 && s.rival(match.doc, s.refused.doc) {
		hit.Confidence = 0
		hit.Why.Summary += "; but a better match, which does another job, refuses the input"
	}
	return hit, err
}

func round(x float64) float64 { return math.Round(x*1000) / 1000 }

// similarity is 0 without both vectors.
func (s *search) similarity(n *need, doc uint32) float64 {
	own := s.view.skills[doc].vector.Load()
	if s.space == nil || own == nil {
		return 0
	}
	return float64(min(max(own.dot(n.vector), 0), 1))
}

// wordsIn returns the set of the request's keywords that a document has.
func (s *search) wordsIn(doc uint32) *bitset.BitSet {
	has, ok := s.words[doc]
	if !ok {
		has = bitset.New(uint(len(s.keywords)))
		for i := range s.keywords {
			has.SetTo(uint(i), s.keywords[i].strengthIn(doc) > 0)
		}
		s.words[doc] = has
	}
	return has
}

func (s *search) tellingWords(doc uint32) []string {
	type reason struct {
		text   string
		weight float32
	}
	var reasons []reason
	for i := range s.wordsIn(doc).EachSet() {
		k := &s.keywords[i]
		text := k.text
		if k.meant.text != "" {
			text = k.meant.text + " (for " + k.text + ")"
		}
		reasons = append(reasons, reason{text, k.weight * k.strengthIn(doc)})
	}
	slices.SortStableFunc(reasons, func(a, b reason) int { return cmp.Compare(b.weight, a.weight) })
	var words []string
	for _, r := range first(reasons, maxReasons) {
		words = append(words, r.text)
	}
	return words
}

func (s *search) summary(why Why, found *skill) string {
	var parts []string
	if len(why.Words) > 0 {
		parts = append(parts, "matches "+strings.Join(why.Words, ", "))
	}
	if why.Similarity >= minSimilarity {
		parts = append(parts, fmt.Sprintf("is related in meaning (%.2f)", why.Similarity))
	}
	switch {
	case len(why.Fields) > 0:
		parts = append(parts, "takes "+strings.Join(first(why.Fields, maxReasons), ", "))
	case s.input != nil && len(found.InputSchema) > 0:
		parts = append(parts, "accepts the input")
	case len(parts) == 0:
		return "passes the filters"
	}
	return strings.Join(parts, "; ")
}
