// Package tokens splits text into the ids that a model reads, as its
// tokenizer.json describes: WordPiece for BERT, Unigram for the multilingual
// models. Text that spells a special token, such as [SEP], stays text.
package tokens

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Tokenizer is safe for concurrent use.
type Tokenizer struct {
	scheme      scheme
	first, last int
}

// scheme splits a text into words, and a word into tokens.
type scheme interface {
	words(text string) []string
	appendIDs(ids []int, word string) ([]int, error)
	id(token string) (int, bool)
}

// file is the part of tokenizer.json that matters here.
type file struct {
	Normalizer json.RawMessage
	Model      struct {
		Type         string
		Vocab        json.RawMessage
		UnknownToken string `json:"unk_token"`
		UnknownID    int    `json:"unk_id"`
		Prefix       string `json:"continuing_subword_prefix"`
		MaxWordRunes int    `json:"max_input_chars_per_word"`
	}
}

// Load reads the content of a tokenizer.json.
func Load(raw []byte) (*Tokenizer, error) {
	var f file
	err := json.Unmarshal(raw, &f)
	if err != nil {
		return nil, err
	}
	var t Tokenizer
	var first, last string
	switch f.Model.Type {
	case "WordPiece":
		t.scheme, err = newWordPiece(f)
		first, last = "[CLS]", "[SEP]"
	case "Unigram":
		t.scheme, err = newUnigram(f)
		first, last = "<s>", "</s>"
	default:
		err = fmt.Errorf("the tokenizer is %q; only WordPiece and Unigram are supported", f.Model.Type)
	}
	if err != nil {
		return nil, err
	}
	var hasFirst, hasLast bool
	t.first, hasFirst = t.scheme.id(first)
	t.last, hasLast = t.scheme.id(last)
	if !hasFirst || !hasLast {
		return nil, errors.New("the vocabulary lacks " + first + " or " + last)
	}
	return &t, nil
}

// Encode returns at most limit ids, counting the two that mark the ends.
func (t *Tokenizer) Encode(text string, limit int) ([]int, error) {
	room := max(limit-1, 1)
	ids := []int{t.first}
	for _, word := range t.scheme.words(text) {
		if len(ids) >= room {
			break
		}
		var err error
		if ids, err = t.scheme.appendIDs(ids, word); err != nil {
			return nil, err
		}
	}
	return append(ids[:min(len(ids), room)], t.last), nil
}
