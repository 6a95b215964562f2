package index

import (
	"math"
	"slices"
)

const (
	// saturation and lengthEffect are BM25's k1 and b.
	saturation   = 1.2
	lengthEffect = 0.5
	// Saying a word more often than this in one field adds only length.
	maxRepeats = 2
	// maxCount is what a word in the name and the description nearly reaches,
	// so putting it in every other field too gains little.
	maxCount = 4
	// unrelatedSkills are imagined into every catalog. Without them a word that
	// three agents out of three have would tell nothing.
	unrelatedSkills = 50
)

// counts is how often a skill has each term, with its texts merged as BM25F does.
type counts map[string]float64

// add counts the terms of one text. usual is the length, in terms, at which its
// weight applies in full. It is fixed, not an average, so that no skill's text
// changes another's score, and a strength can be worked out when it is indexed.
func (c counts) add(terms []string, weight, usual float64) {
	each := weight / (1 - lengthEffect + lengthEffect*float64(len(terms))/usual)
	repeats := make(map[string]int, len(terms))
	for _, term := range terms {
		if repeats[term]++; repeats[term] <= maxRepeats {
			c[term] += each
		}
	}
}

// strength turns a count into how strongly a skill has a term, from 0 to 1.
func strength(count float64) float64 {
	count = min(count, maxCount)
	return count / (count + saturation)
}

// keyword is a distinct term of a request.
type keyword struct {
	word
	// meant is the word that text is taken to be a misspelling of, if any.
	meant    word
	postings []posting
	// rarity is among the visible skills, and weight is what a match counts.
	rarity, weight float32
}

// keywords looks up the distinct terms of a text.
func (v *view) keywords(sc *scope, text string) ([]keyword, error) {
	var keywords []keyword
	words := analyze(text)
	seen := make(map[string]bool, len(words))
	var unknown []int
	for _, w := range words {
		if seen[w.term] {
			continue
		}
		seen[w.term] = true
		k, known, err := v.lookUp(sc, w)
		if err != nil {
			return nil, err
		}
		if !known && correctable(w.text) && len(unknown) < maxCorrections {
			unknown = append(unknown, len(keywords))
		}
		keywords = append(keywords, k)
	}
	for _, i := range unknown {
		if err := v.correct(sc, &keywords[i], seen); err != nil {
			return nil, err
		}
	}
	return keywords, nil
}

// lookUp finds a word's postings, and whether any of them is visible.
func (v *view) lookUp(sc *scope, w word) (k keyword, known bool, err error) {
	postings, err := v.having(textField, w.term)
	frequency := sc.count(postings)
	r := wordShare(w.term) * sc.rarity(frequency)
	return keyword{word: w, postings: postings, rarity: r, weight: r}, frequency > 0, err
}

// rarity is BM25's inverse document frequency, scaled so that a term of one
// skill has 1 in a catalog of any size.
func (sc *scope) rarity(frequency int) float32 {
	inverse := func(frequency int) float64 {
		return math.Log(float64(sc.size+unrelatedSkills+1) / (float64(frequency) + 0.5))
	}
	return float32(inverse(max(frequency, 1)) / inverse(1))
}

// strengthIn returns how strongly a document has the keyword, or 0.
func (k *keyword) strengthIn(doc uint32) float32 {
	at, _ := slices.BinarySearch(k.postings, newPosting(doc, 0))
	if at == len(k.postings) || k.postings[at].doc() != doc {
		return 0
	}
	return k.postings[at].strength()
}
