package index

import (
	"cmp"
	"math"
	"slices"

	bleveapi "github.com/blevesearch/bleve_index_api"
)

// textField says how much one occurrence of a term in a field counts.
type textField struct {
	name   string
	weight float64
	// usual is the length, in terms, at which the weight applies in full. It is
	// fixed, not an average, so that no skill's text changes another's score.
	usual float64
}

func textFields() []textField {
	return []textField{
		{nameField, 1.5, 4},
		{descriptionField, 1, 14},
		{tagsField, 0.5, 6},
		{examplesField, 0.5, 20},
		{schemaField, 0.5, 30},
		{agentField, 0.1, 16},
	}
}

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

// posting is how strongly one skill has a term, from 0 to 1.
type posting struct {
	doc      uint32
	strength float32
}

// postingsOf merges a term's postings in all fields as BM25F does.
func (v *view) postingsOf(term string) ([]posting, error) {
	return v.postings.get(term, func() ([]posting, int, error) {
		var merged []posting
		for _, field := range textFields() {
			earlier := merged
			merged = make([]posting, 0, len(earlier))
			err := v.read(field.name, term, true, func(doc uint32, found *bleveapi.TermFieldDoc) {
				length := math.Round(1 / (found.Norm * found.Norm))
				count := field.weight * float64(min(found.Freq, maxRepeats)) / (1 - lengthEffect + lengthEffect*length/field.usual)
				for len(earlier) > 0 && earlier[0].doc < doc {
					merged, earlier = append(merged, earlier[0]), earlier[1:]
				}
				p := posting{doc, float32(count)}
				if len(earlier) > 0 && earlier[0].doc == doc {
					p.strength, earlier = p.strength+earlier[0].strength, earlier[1:]
				}
				merged = append(merged, p)
			})
			if err != nil {
				return nil, 0, err
			}
			merged = append(merged, earlier...)
		}
		for i, p := range merged {
			count := min(p.strength, maxCount)
			merged[i].strength = count / (count + saturation)
		}
		return slices.Clone(merged), len(merged), nil
	})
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
	postings, err := v.postingsOf(w.term)
	frequency := sc.frequency(w.term, postings)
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
	at, ok := slices.BinarySearchFunc(k.postings, doc, func(p posting, doc uint32) int { return cmp.Compare(p.doc, doc) })
	if !ok {
		return 0
	}
	return k.postings[at].strength
}
