package index

import (
	"math"
	"slices"
)

const (
	// A hit's lead is over the mean score of this many rivals.
	rivals = 8
	// Its company is this many of the other best skills.
	companions = 3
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
	// A request says what it wants and then gives details, so a word that comes
	// after this many counts half.
	openingWords = 4
)

// evidence is what is known about a hit.
type evidence struct {
	// lead is over the skills that read the request differently.
	lead float64
	// similarity is what the vectors say alone, and margin is how far that is
	// above any other skill's.
	similarity, margin float64
	// company is high when the other best skills are on the same topic. Those
	// that match by chance have nothing in common.
	company float64
	// name is the square of the share of the skill's name that the request has.
	name float64
	// opening is BM25, with the first words of the request counting most.
	opening float64
	// stray is high when a small catalog's hit rests on one word in passing.
	stray float64
	// The logarithms of four counts. More words and more skills give more
	// matches by chance.
	phrases, needLength, requestLength, skills float64
}

func (s *search) evidence(n *need, doc uint32) (evidence, error) {
	length := func(words int) float64 { return math.Log(float64(1 + min(max(words, fewestWords), mostWords))) }
	found := s.view.skills[doc]
	name, err := s.nameAsked(found)
	e := evidence{
		lead:          s.lead(n, doc),
		name:          name * name,
		needLength:    length(int(n.keywords.Count())),
		requestLength: length(len(s.keywords)),
		skills:        math.Log(float64(min(max(s.scope.size, fewestSkills), mostSkills))),
	}
	var position, shared, total float64
	for i, k := range s.keywords {
		if isFiller(k.term) {
			continue
		}
		size := float64(wordShare(k.term))
		if s.wordsIn(doc).Test(uint(i)) {
			match := float64(k.weight * k.strengthIn(doc) * s.view.focus[doc])
			shared, total = shared+size, total+match
			e.opening += match / (1 + position/openingWords)
		}
		position += size
	}
	if shared < 2 && name == 0 && (shared > 0 || s.space == nil) {
		e.stray = max(0, 1-float64(s.scope.size)/smallCatalog)
	}
	if s.space != nil {
		e.similarity = s.similarity(n, doc)
		if found.vector.Load() == nil {
			e.similarity = min(2*keywordShare*total, maxGuess)
		}
		e.margin = e.similarity - s.nextSimilarity(n, doc)
		e.company = s.company(n, doc)
		e.phrases = math.Log1p(float64(s.sharedPhrases(found)))
	}
	return e, err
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
	if likeness, known := s.likeness(doc, other); known {
		return likeness < alike
	}
	return !s.wordsIn(doc).IsSuperSet(s.wordsIn(other))
}

// likeness compares two skills' vectors, if both take part in the search.
func (s *search) likeness(doc, other uint32) (likeness float64, known bool) {
	x, y := s.view.skills[doc].vector.Load(), s.view.skills[other].vector.Load()
	if s.space == nil || x == nil || y == nil {
		return 0, false
	}
	return float64(x.dot(y)), true
}

// nextSimilarity is the highest of the other best skills, or that of chance.
func (s *search) nextSimilarity(n *need, doc uint32) float64 {
	highest := s.scale()
	for _, other := range n.pool {
		if other.doc != doc {
			highest = max(highest, s.similarity(n, other.doc))
		}
	}
	return highest
}

// company is a skill's mean likeness to the other best ones. A copy counts no
// more than any other that does the same job.
func (s *search) company(n *need, doc uint32) float64 {
	sum, count := 0.0, 0
	for _, other := range n.pool {
		if count < companions && other.doc != doc {
			likeness, _ := s.likeness(doc, other.doc)
			sum, count = sum+min(max(likeness, 0), alike), count+1
		}
	}
	return sum / companions
}

// phrases returns each two whole words that follow one another in a text.
func phrases(text string) map[[2]string]bool {
	words, found := analyze(text), map[[2]string]bool{}
	for i := 1; i < len(words); i++ {
		if wordShare(words[i].term) == 1 {
			found[[2]string{words[i-1].term, words[i].term}] = true
		}
	}
	return found
}

func (s *search) sharedPhrases(found *skill) int {
	count := 0
	for phrase := range phrases(spellOut(clip(found.Name, passageLength)) + " " + clip(found.Description, passageLength)) {
		if s.phrases[phrase] {
			count++
		}
	}
	return count
}

// nameAsked is how much of a skill's name the request has, by rarity.
func (s *search) nameAsked(found *skill) (float64, error) {
	words := analyze(spellOut(clip(found.Name, passageLength)))
	words = first(slices.DeleteFunc(words, func(w word) bool { return isGeneric(w.term) }), nameWords)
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
