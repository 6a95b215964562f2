package index

import (
	"math"
	"slices"

	"a2aregistry/schema"
)

// DefaultThreshold is the confidence below which delegation sends nothing.
// It is the highest at which nine in ten right delegations still go ahead.
const DefaultThreshold = 0.16

const (
	// A hit's lead is over the mean score of this many rivals.
	rivals = 8
	// Skills whose vectors are this similar do the same job.
	alike = 0.55
	// The weights were fitted between these sizes of catalog and request, and
	// are not stretched beyond them.
	fewestSkills, mostSkills = 200, 4000
	fewestWords, mostWords   = 6, 60
	// Below this many skills, a word that only one has need not be rare.
	smallCatalog = 100
	// nameWords of a name are enough to say what a skill is.
	nameWords = 6
	// fitOdds is what a schema with all of a payload's fields adds to the log odds.
	fitOdds = 2
)

// evidence is what is known about a hit.
type evidence struct {
	// lead is over the skills that read the request differently.
	lead float64
	// similarity and strength are what the vectors and BM25 say alone.
	similarity, strength float64
	// request is the share of the need that the skill has, and name the share of
	// the skill's name that the request has.
	request, name float64
	// stray is high when a small catalog's hit rests on one word in passing.
	stray float64
	// The logarithms of three counts. More words and more skills give more
	// matches by chance.
	needLength, requestLength, skills float64
}

// hybridOdds and keywordOdds are logistic models of the hit being right.
// docs/search.md says how they were fitted.
func (e evidence) hybridOdds() float64 {
	return -3.5 + 3.31*e.lead + 5.07*e.similarity + 0.98*e.request + 0.5*e.name - 3.07*e.stray +
		0.8*e.needLength - 0.32*e.requestLength - 0.48*e.skills
}

func (e evidence) keywordOdds() float64 {
	return -2 + 1.88*e.lead + 0.66*e.strength + 1.64*e.name - 3.71*e.stray +
		1.59*e.needLength - 1.67*e.requestLength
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

func (s *search) evidence(n *need, doc uint32) (evidence, error) {
	length := func(words int) float64 { return math.Log(float64(1 + min(max(words, fewestWords), mostWords))) }
	e := evidence{
		lead:          s.lead(n, doc),
		similarity:    s.similarity(n, doc),
		needLength:    length(int(n.keywords.Count())),
		requestLength: length(len(s.keywords)),
		skills:        math.Log(float64(min(max(s.scope.size, fewestSkills), mostSkills))),
	}
	var asked, found, strength float64
	shared := 0
	for i, k := range s.keywords {
		if isFiller(k.term) {
			continue
		}
		inNeed := n.keywords.Test(uint(i))
		if inNeed {
			asked += float64(k.rarity)
		}
		if s.wordsIn(doc).Test(uint(i)) {
			shared++
			strength += float64(k.weight * k.strengthIn(doc))
			if inNeed {
				found += float64(k.weight)
			}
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
	e.name, err = s.nameAsked(s.view.skills[doc])
	if shared == 1 && e.name == 0 {
		e.stray = (1 - e.request) * max(0, 1-float64(s.scope.size)/smallCatalog)
	}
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
		return x.dot(y) < alike
	}
	return !s.wordsIn(doc).IsSuperSet(s.wordsIn(other))
}

// nameAsked is how much of a skill's name the request has, by rarity.
func (s *search) nameAsked(found *skill) (float64, error) {
	words := first(analyze(spellOut(clip(found.Name, passageLength))), nameWords)
	isAsked := func(w word) bool {
		return slices.ContainsFunc(s.keywords, func(k keyword) bool { return k.term == w.term || k.meant.term == w.term })
	}
	if !slices.ContainsFunc(words, isAsked) {
		return 0, nil
	}
	var all, asked float32
	for _, w := range words {
		k, _, err := s.view.lookUp(s.scope, w)
		if err != nil {
			return 0, err
		}
		if all += k.rarity; isAsked(w) {
			asked += k.rarity
		}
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
