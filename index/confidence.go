package index

import (
	"math"

	"a2aregistry/schema"
)

// DefaultThreshold is the confidence below which delegation sends nothing.
// Nine in ten right delegations reach it, and fewer than half of the wrong ones.
const DefaultThreshold = 0.17

// fitOdds is what a schema with all of a payload's fields adds to the log odds.
const fitOdds = 2

// hybridOdds and keywordOdds are logistic models of the hit being right.
// docs/search.md says how they were fitted.
func (e evidence) hybridOdds() float64 {
	return -1.98 + 1.98*e.lead + 0.36*e.similarity + 5.17*e.margin + 2.97*e.company +
		1.1*e.name + 0.87*e.opening + 0.65*e.phrases - 1.39*e.stray +
		1.07*e.needLength - 0.47*e.requestLength - 0.59*e.skills
}

func (e evidence) keywordOdds() float64 {
	return -3.43 + 2.22*e.lead + 1.63*e.name + 1.01*e.opening - 0.64*e.stray +
		1.39*e.needLength - 1.21*e.requestLength
}

// scale is about what the best of some unrelated skills scores by chance.
func (s *search) scale() float64 {
	if s.space != nil {
		return 0.15
	}
	return 0.3
}

func (s *search) textConfidence(n *need, doc uint32, fields []string) (float64, error) {
	e, err := s.evidence(n, doc)
	odds := e.keywordOdds()
	if s.space != nil {
		odds = e.hybridOdds()
	}
	if len(fields) > 0 {
		odds += fitOdds * s.input.share(fields)
	}
	return 1 / (1 + math.Exp(-odds)), err
}

// share is how much of the input the fields are.
func (in *input) share(fields []string) float64 {
	return min(1, float64(len(fields))/float64(max(1, len(in.names))))
}

// inputConfidence judges a match by schema alone. It is high when the skill
// takes all of the input's fields and few other skills have them.
func (s *search) inputConfidence(fields []string) (float64, error) {
	var rarity float64
	for _, field := range fields {
		docs, err := s.view.having(filterField, fieldTerm(topTerm, schema.Key(field), ""))
		if err != nil {
			return 0, err
		}
		rarity += float64(s.scope.rarity(s.scope.count(docs)))
	}
	return s.input.share(fields) * rarity / (rarity + 1), nil
}
