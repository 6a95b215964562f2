package index

import "strings"

const (
	// Most short words are one edit away from another word.
	minCorrectedLength = 5
	// A word this long may have two errors.
	twoErrorsLength = 11
	// maxCorrections bounds the walks of the dictionary for one request.
	maxCorrections = 4
	// correctionWeight is low because a word that no skill has is more often
	// spelt correctly than not.
	correctionWeight = 0.6
)

func correctable(text string) bool {
	return len(text) >= minCorrectedLength && !strings.ContainsFunc(text, func(r rune) bool { return r < 'a' || r > 'z' })
}

// correct points an unknown keyword at the commonest visible word that is close
// to it in spelling, unless the request has that word too.
func (v *view) correct(sc *scope, k *keyword, taken map[string]bool) error {
	candidates, err := v.neighbours(k.text)
	if err != nil {
		return err
	}
	best, most := "", 0
	for _, candidate := range candidates {
		docs, err := v.having(spellingField, candidate)
		if err != nil {
			return err
		}
		if count := sc.count(docs); count > most {
			best, most = candidate, count
		}
	}
	words := analyze(best)
	if len(words) == 0 || taken[words[0].term] {
		return nil
	}
	taken[words[0].term] = true
	meant, _, err := v.lookUp(sc, words[0])
	k.meant, k.postings, k.rarity, k.weight = meant.word, meant.postings, meant.rarity, correctionWeight*meant.rarity
	return err
}

// neighbours lists, in order, the indexed words that start like text and are
// within its allowance of edits. Swapping two letters is one edit.
func (v *view) neighbours(text string) ([]string, error) {
	return v.spellings.get(text, func() (words []string, cost int, err error) {
		edits := 1
		if len(text) >= twoErrorsLength {
			edits = 2
		}
		dictionary, err := v.snapshot.FieldDictFuzzy(spellingField, text, edits, text[:1])
		if err != nil {
			return nil, 0, err
		}
		defer dictionary.Close()
		for {
			entry, err := dictionary.Next()
			if entry == nil || err != nil {
				return words, len(words), err
			}
			words = append(words, entry.Term)
		}
	})
}
