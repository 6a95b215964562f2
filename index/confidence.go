package index

import (
	"math"
	"slices"

	"a2aregistry/schema"
)

// DefaultThreshold is the confidence below which delegation sends nothing.
const DefaultThreshold = 0.2

const (
	// A hit's lead is over the mean score of this many rivals.
	rivals = 8
	// Skills whose vectors are this similar do the same job.
	alike = 0.6
	// The weights were fitted between these sizes of catalog and request, and
	// are not stretched beyond them.
	fewestSkills, mostSkills = 10, 4000
	mostWords                = 60
	// fitOdds is what a schema with all of a payload's fields adds to the log odds.
	fitOdds = 2
)

// evidence is what is known about a hit. docs/search.md explains each part.
type evidence struct {
	lead, similarity, strength, request, name float64
	needLength, requestLength, skills, one    float64
}

// The weights of a logistic model for each way of ranking.
func hybridWeights() evidence {
	return evidence{lead: 4.58, similarity: 3, request: 0.64, name: 0.72, needLength: 0.56, requestLength: -0.66, skills: -0.29, one: -2.4}
}

func keywordWeights() evidence {
	return evidence{lead: 2.05, strength: 1, request: 1.51, name: 1.41, needLength: 0.9, requestLength: -1.42, skills: -0.29, one: 0.4}
}

func (e evidence) odds(w evidence) float64 {
	return e.lead*w.lead + e.similarity*w.similarity + e.strength*w.strength + e.request*w.request + e.name*w.name +
		e.needLength*w.needLength + e.requestLength*w.requestLength + e.skills*w.skills + e.one*w.one
}

// scale is about what the best of some unrelated skills scores by chance.
func (s *search) scale() float64 {
	if s.space != nil {
		return 0.2
	}
	return 0.3
}

func (s *search) textConfidence(n *need, doc uint32, fields []string) (float64, error) {
	e, err := s.evidence(n, doc)
	weights := keywordWeights()
	if s.space != nil {
		weights = hybridWeights()
	}
	odds := e.odds(weights)
	if len(fields) > 0 {
		odds += fitOdds * s.input.share(fields)
	}
	return 1 / (1 + math.Exp(-odds)), err
}

func (s *search) evidence(n *need, doc uint32) (evidence, error) {
	length := func(words int) float64 { return math.Log(float64(1 + min(words, mostWords))) }
	e := evidence{
		lead:          s.lead(n, doc),
		similarity:    s.similarity(n, doc),
		needLength:    length(int(n.keywords.Count())),
		requestLength: length(len(s.keywords)),
		skills:        math.Log(float64(min(max(s.scope.size, fewestSkills), mostSkills))),
		one:           1,
	}
	var asked, found, strength float64
	for i := range s.keywords {
		k := &s.keywords[i]
		weight := float64(k.weight)
		if isFiller(k.term) {
			continue
		}
		if !s.wordsIn(doc).Test(uint(i)) {
			weight = 0
		}
		if weight > 0 {
			strength += weight * float64(k.strengthIn(doc))
		}
		if n.keywords.Test(uint(i)) {
			asked, found = asked+float64(k.rarity), found+weight
		}
	}
	e.strength = math.Log(0.1 + strength*float64(s.view.focus[doc]))
	if asked > 0 {
		e.request = found / asked
	}
	if s.space != nil && s.view.skills[doc].vector.Load() == nil {
		e.similarity = min(2*keywordShare*strength, maxGuess)
	}
	var err error
	e.name, err = s.nameShare(s.view.skills[doc])
	return e, err
}

// isFiller reports whether a term only makes a request polite. A small catalog
// cannot tell such words from rare ones.
func isFiller(term string) bool {
	switch term {
	case "help", "need", "want", "like", "know", "find", "provid", "give", "get", "tell", "look", "also", "use",
		"hi", "hey", "hello", "thank", "assist", "abl", "possibl", "inform", "specif", "addit", "final", "first",
		"next", "let", "us", "make", "sure", "realli", "interest", "wonder", "may", "might", "must", "show", "new":
		return true
	}
	return false
}

// lead is the logarithm of how many times its rivals' score a skill has.
func (s *search) lead(n *need, doc uint32) float64 {
	const damping = 0.05
	own, chance := float64(n.scores[doc]), s.scale()
	sum, count := 0.0, 0
	for _, other := range n.pool {
		if count < rivals && other.doc != doc && s.rival(doc, other.doc) {
			sum, count = sum+max(float64(other.score), chance), count+1
		}
	}
	if len(n.pool) == poolSize && own >= float64(n.pool[poolSize-1].score) {
		// Many skills do this job, which makes its words common but not wrong.
		chance = min(chance, own/2)
	}
	sum += float64(rivals-count) * chance
	return math.Log((own + damping) / (sum/rivals + damping))
}

// rival reports whether another skill reads the request differently. Ten agents
// that all forecast the weather do not make one another less likely to be right.
func (s *search) rival(doc, other uint32) bool {
	x, y := s.view.skills[doc].vector.Load(), s.view.skills[other].vector.Load()
	if s.space != nil && x != nil && y != nil {
		return s.space.similarity(x.dot(y)) < alike
	}
	return !s.wordsIn(doc).IsSuperSet(s.wordsIn(other))
}

// nameShare is how much of a skill's name the request has, by rarity.
func (s *search) nameShare(found *skill) (float64, error) {
	var all, asked float32
	for _, w := range first(analyze(spellOut(clip(found.Name, passageLength))), maxReasons) {
		k, _, err := s.view.lookUp(s.scope, w)
		if err != nil {
			return 0, err
		}
		all += k.rarity
		if slices.ContainsFunc(s.keywords, func(k keyword) bool { return k.term == w.term || k.meant.term == w.term }) {
			asked += k.rarity
		}
	}
	if all == 0 {
		return 0, nil
	}
	return float64(asked / all), nil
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
