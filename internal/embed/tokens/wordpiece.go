package tokens

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/sugarme/tokenizer/model"
	"github.com/sugarme/tokenizer/model/wordpiece"
	"github.com/sugarme/tokenizer/normalizer"
	"golang.org/x/text/unicode/norm"
)

// wordPiece is BERT's tokenizer. The library's normalizer is left out, since it
// keeps accents and does not know that they go with lower case by default.
type wordPiece struct {
	pieces                  wordpiece.WordPiece
	lowercase, stripAccents bool
}

func newWordPiece(f file) (*wordPiece, error) {
	var vocab model.Vocab
	if err := json.Unmarshal(f.Model.Vocab, &vocab); err != nil {
		return nil, fmt.Errorf("read the vocabulary: %w", err)
	}
	var rules struct {
		Type         string
		Lowercase    bool
		StripAccents *bool `json:"strip_accents"`
	}
	if err := json.Unmarshal(f.Normalizer, &rules); err != nil || rules.Type != "BertNormalizer" {
		return nil, fmt.Errorf("the normalizer is %q; WordPiece is supported with BertNormalizer", rules.Type)
	}
	if rules.StripAccents == nil {
		rules.StripAccents = &rules.Lowercase
	}
	pieces := wordpiece.NewWordPieceBuilder().Vocab(&vocab).UnkToken(f.Model.UnknownToken).
		ContinuingSubwordPrefix(f.Model.Prefix).MaxInputCharsPerWord(f.Model.MaxWordRunes).Build()
	return &wordPiece{pieces: pieces, lowercase: rules.Lowercase, stripAccents: *rules.StripAccents}, nil
}

func (w *wordPiece) id(token string) (int, bool) { return w.pieces.TokenToId(token) }

func (w *wordPiece) words(text string) []string {
	if w.stripAccents {
		text = norm.NFD.String(text)
	}
	var spaced strings.Builder
	for _, r := range text {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			spaced.WriteByte(' ')
		case r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co):
		case w.stripAccents && unicode.Is(unicode.Mn, r):
		case normalizer.IsBertPunctuation(r) || isIdeograph(r):
			spaced.WriteString(" " + string(r) + " ")
		case w.lowercase:
			spaced.WriteRune(unicode.ToLower(r))
		default:
			spaced.WriteRune(r)
		}
	}
	return strings.Fields(spaced.String())
}

func isIdeograph(r rune) bool {
	const firstUnified = 0x3400 // Below it are radicals and marks such as 々.
	return r >= firstUnified && unicode.Is(unicode.Han, r)
}

func (w *wordPiece) appendIDs(ids []int, word string) ([]int, error) {
	pieces, err := w.pieces.Tokenize(word)
	for _, piece := range pieces {
		ids = append(ids, piece.Id)
	}
	return ids, err
}
