package tokens

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	wordStart = "▁"
	// unknownPenalty puts an unknown character below every piece, as SentencePiece does.
	unknownPenalty = 10
)

// unigram is SentencePiece's tokenizer. It is written here because the one in
// sugarme/tokenizer adds a bonus for length to each score and skips pieces over
// 20 bytes, which gives other tokens than the model was trained on.
type unigram struct {
	pieces   map[string]piece
	unknown  piece
	maxBytes int
}

type piece struct {
	id    int
	score float64
}

func newUnigram(f file) (*unigram, error) {
	var vocab [][2]any
	if err := json.Unmarshal(f.Model.Vocab, &vocab); err != nil {
		return nil, fmt.Errorf("read the vocabulary: %w", err)
	}
	u := &unigram{pieces: make(map[string]piece, len(vocab)), unknown: piece{id: f.Model.UnknownID}}
	for id, entry := range vocab {
		text, isText := entry[0].(string)
		score, isScore := entry[1].(float64)
		if !isText || !isScore {
			return nil, errors.New("the vocabulary is not a list of pieces with scores")
		}
		u.pieces[text] = piece{id, score}
		u.maxBytes = max(u.maxBytes, len(text))
		u.unknown.score = min(u.unknown.score, score-unknownPenalty)
	}
	return u, nil
}

func (u *unigram) id(token string) (int, bool) {
	p, ok := u.pieces[token]
	return p.id, ok
}

// words applies SentencePiece's default normalization, nmt_nfkc.
func (u *unigram) words(text string) []string {
	return strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune("\t\n\f\r\u200b\u200c\u200d\u200e\u200f\ufeff\ufffd"+wordStart, r):
			return ' '
		case unicode.IsControl(r):
			return -1
		default:
			return r
		}
	}, norm.NFKC.String(text)))
}

// appendIDs finds the likeliest split of the word, by Viterbi's algorithm.
func (u *unigram) appendIDs(ids []int, word string) ([]int, error) {
	word = wordStart + word
	// best[i] is the last piece of the best split of word[:i], with that split's score.
	type step struct {
		piece
		start int
	}
	best := make([]step, len(word)+1)
	for i := 1; i < len(best); i++ {
		best[i].score = math.Inf(-1)
	}
	for start, r := range word {
		for end := start + 1; end <= min(start+u.maxBytes, len(word)); end++ {
			if end < len(word) && !utf8.RuneStart(word[end]) {
				continue
			}
			p, ok := u.pieces[word[start:end]]
			// Special tokens are the ones with a score of zero.
			if !ok || p.score == 0 {
				if end != start+utf8.RuneLen(r) {
					continue
				}
				p = u.unknown
			}
			if p.score += best[start].score; p.score > best[end].score {
				best[end] = step{p, start}
			}
		}
	}
	from := len(ids)
	for end := len(word); end > 0; end = best[end].start {
		// A run of unknown characters is one token.
		if id := best[end].id; id != u.unknown.id || len(ids) == from || ids[len(ids)-1] != id {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[from:])
	return ids, nil
}
