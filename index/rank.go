package index

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"
)

const (
	// keywordShare weighs BM25 against the similarity of vectors.
	keywordShare = 0.2
	// needShare weighs one need against the whole request, which gives it context.
	needShare = 0.35
	// minSimilarity is what a skill with none of the request's words must reach.
	minSimilarity = 0.12
	// maxGuess caps the similarity assumed for a skill that awaits its vector.
	maxGuess = 0.5
	// fitBoost is what a schema that suits the input perfectly adds to a score.
	fitBoost = 0.5
	// Each need's best skill is among the first podium hits.
	podium = 5
	// poolSize is how many of a need's best skills a hit is compared with.
	poolSize = 32
)

// need is one thing that a request asks for.
type need struct {
	text string
	// keywords is the set of the request's keywords that are in text.
	keywords *bitset.BitSet
	vector   *vector
	scores   []float32
	pool     []scored
}

// rankText scores the skills for each need of a text.
func (s *search) rankText(ctx context.Context, text string, m *semantic) (err error) {
	if s.keywords, err = s.view.keywords(s.scope, text); err != nil {
		return err
	}
	parts := splitNeeds(text)
	s.scoreKeywords(text, parts)
	var vectors [][]float32
	if s.space, vectors = m.embedQuery(ctx, append([]string{text}, parts...)); s.space == nil {
		return ctx.Err()
	}
	s.phrases = phrases(text)
	for i, n := range s.needs {
		// A request's only need is the whole of it.
		n.vector = s.space.needVector(vectors[0], vectors[min(i+1, len(parts))])
	}
	s.scoreVectors(s.view.vectors(m.epoch.Load(), s.space.dimensions()))
	return nil
}

// scoreKeywords makes the needs, with their BM25 scores.
func (s *search) scoreKeywords(text string, parts []string) {
	add := func(scores []float32, keywords *bitset.BitSet, share float32) {
		for i := range keywords.EachSet() {
			weight := share * s.keywords[i].weight
			for _, p := range s.keywords[i].postings {
				scores[p.doc()] += weight * p.strength()
			}
		}
	}
	whole := &need{text: text, keywords: bitset.New(uint(len(s.keywords))).SetAll(), scores: s.row()}
	add(whole.scores, whole.keywords, 1)
	if parts == nil {
		s.needs = []*need{whole}
		return
	}
	for _, part := range parts {
		n := &need{text: part, keywords: bitset.New(uint(len(s.keywords))), scores: s.scratch()}
		for _, w := range analyze(part) {
			if i := slices.IndexFunc(s.keywords, func(k keyword) bool { return k.term == w.term }); i >= 0 {
				n.keywords.Set(uint(i))
			}
		}
		f32.Scale(n.scores, whole.scores, 1-needShare)
		add(n.scores, n.keywords, needShare)
		s.needs = append(s.needs, n)
	}
}

// scoreVectors turns each BM25 score into a hybrid one.
func (s *search) scoreVectors(m *matrix) {
	var products [scanBlock]int32
	for start := 0; start < len(m.rows); start += scanBlock {
		rows := first(m.rows[start:], scanBlock)
		for _, n := range s.needs {
			i8.DotProductBatch(products[:len(rows)], rows, n.vector.values)
			scores := n.scores[start:]
			for i, scale := range m.scales[start:][:len(rows)] {
				words := keywordShare * scores[i]
				similarity := float32(products[i]) * scale * n.vector.scale
				if scale == 0 {
					similarity = min(2*words, maxGuess)
				}
				if words > 0 || similarity >= minSimilarity {
					scores[i] = words + max(similarity, 0)
				}
			}
		}
	}
}

// merge gives each allowed skill its score for the need that it answers best.
func (s *search) merge(allowed *bitset.BitSet, fit []float32) []float32 {
	excluded := allowed.Complement()
	var strongest scored
	for _, n := range s.needs {
		f32.Mul(n.scores, n.scores, s.view.focus)
		for doc := range excluded.EachSet() {
			n.scores[doc] = 0
		}
		for doc, suits := range fit {
			n.scores[doc] *= 1 + fitBoost*suits
		}
		if n.pool = s.view.best(n.scores, poolSize); len(n.pool) > 0 && n.pool[0].score > strongest.score {
			strongest = n.pool[0]
		}
	}
	if len(s.needs) == 1 || strongest.score == 0 {
		return s.needs[0].scores
	}
	merged := s.scratch()
	var leaders []uint32
	for _, n := range s.needs {
		if len(n.pool) == 0 {
			continue
		}
		// A weak need rises only half way to the strongest, as it may be an aside.
		lift := float32(math.Sqrt(float64(strongest.score / n.pool[0].score)))
		if leaders == nil {
			f32.Scale(merged, n.scores, lift)
		} else {
			raise(merged, n.scores, lift)
		}
		if leader := s.leader(n); !slices.Contains(leaders, leader) {
			leaders = append(leaders, leader)
		}
	}
	// However many skills answer one need, each other need keeps a place.
	ahead := s.view.best(merged, max(2, podium+1-len(leaders)))
	bar := above(ahead[len(ahead)-1].score)
	for _, doc := range leaders {
		merged[doc] = max(merged[doc], bar)
	}
	merged[strongest.doc] = max(merged[strongest.doc], above(bar))
	return merged
}

// raise sets each of merged to at least its score times lift.
func raise(merged, scores []float32, lift float32) {
	// Scores are never negative, so their bits are in the same order, and whole
	// numbers are compared without a branch.
	for doc, score := range scores[:len(merged)] {
		merged[doc] = math.Float32frombits(max(math.Float32bits(merged[doc]), math.Float32bits(lift*score)))
	}
}

// leader returns the skill that stands for a need. Every need's scores include
// the whole request's, so a weak need's best skill can be a strong need's, with
// none of the weak one's words. Then it is the best that clearly answers this need
// and no other, if there is one.
func (s *search) leader(n *need) uint32 {
	top := n.pool[0].doc
	if s.needOf(top) == n || s.wordsIn(top).IntersectionCardinality(n.keywords) > 0 {
		return top
	}
	margin := float32(needShare * s.scale())
	own := s.scratch()
	f32.AddScalar(own, n.scores, -margin)
	for doc, score := range own {
		for _, other := range s.needs {
			if other != n && score < other.scores[doc] {
				own[doc] = 0
			}
		}
	}
	if best := s.view.best(own, 1); len(best) > 0 {
		return best[0].doc
	}
	return top
}

// needOf returns the need that a skill answers best.
func (s *search) needOf(doc uint32) *need {
	return slices.MaxFunc(s.needs, func(a, b *need) int { return cmp.Compare(a.scores[doc], b.scores[doc]) })
}
