package index

import (
	"iter"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/analysis/char/asciifolding"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// A run of letters longer than this, in bytes, is a key or a hash.
const maxWordLength = 48

// word is a unit of text as typed, in lower case, and the term that the index
// holds for it.
type word struct{ text, term string }

var stopWords = sync.OnceValue(func() analysis.TokenMap {
	stop := analysis.NewTokenMap()
	_ = stop.LoadBytes(en.EnglishStopWords) // reading from memory cannot fail
	// What is left of "I'm" and "don't" once they are cut at the apostrophe.
	stop.LoadLine("s t m d ll re ve don doesn didn isn aren can will please")
	return stop
})

// analyze cuts text into stemmed words. Cards and requests go through the same
// steps. Bleve's stock analyzers serve one language each and keep identifiers
// whole, while a card mixes languages and is full of identifiers.
func analyze(text string) []word {
	var words []word
	stemmer := snowballstem.NewEnv("")
	add := func(text string) {
		text = strings.ToLower(text)
		if len(text) > maxWordLength || stopWords()[text] {
			return
		}
		stemmer.SetCurrent(text)
		english.Stem(stemmer)
		words = append(words, word{text, stemmer.Current()})
	}
	for run, script := range runs(fold(text)) {
		if script == unspaced {
			words = appendGrams(words, run)
			continue
		}
		// GitHub is found as github, and getWeather as weather.
		add(run)
		if parts := camelParts(run); len(parts) > 1 {
			for _, part := range parts {
				add(part)
			}
		}
	}
	return words
}

// fold removes differences of width, composition and Latin accents.
func fold(text string) string {
	if isASCII(text) {
		return text
	}
	return string(asciifolding.New().Filter([]byte(norm.NFKC.String(text))))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

type script int

const (
	separator script = iota
	spaced
	// unspaced scripts do not mark where words end, or join particles to them.
	unspaced
)

func scriptOf(r rune) script {
	switch {
	case r >= utf8.RuneSelf && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana, unicode.Thai)):
		return unspaced
	case unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Mc, unicode.Mn):
		return spaced
	}
	return separator
}

// runs yields each stretch of letters and digits in one kind of script.
func runs(text string) iter.Seq2[string, script] {
	return func(yield func(string, script) bool) {
		start, current := 0, separator
		for at, r := range text {
			next := scriptOf(r)
			if next == current {
				continue
			}
			if current != separator && !yield(text[start:at], current) {
				return
			}
			start, current = at, next
		}
		if current != separator {
			yield(text[start:], current)
		}
	}
}

// appendGrams adds each pair of neighbouring characters, and the characters
// that can be words alone: any ideograph, and a Korean syllable that starts a
// word, since a particle may follow it.
func appendGrams(words []word, run string) []word {
	previous := -1
	for at, r := range run {
		end := at + utf8.RuneLen(r)
		if unicode.Is(unicode.Han, r) || at == 0 && (end == len(run) || unicode.Is(unicode.Hangul, r)) {
			words = append(words, word{run[at:end], run[at:end]})
		}
		if previous >= 0 {
			words = append(words, word{run[previous:end], run[previous:end]})
		}
		previous = at
	}
	return words
}

// camelParts cuts parseHTMLPage into parse, HTML and Page. It leaves PDFs whole,
// and returns nil when there is nothing to cut.
func camelParts(run string) []string {
	var parts []string
	start, previous := 0, rune(0)
	for at, r := range run {
		if unicode.IsUpper(r) && at > 0 {
			rest := run[at+utf8.RuneLen(r):]
			next, _ := utf8.DecodeRuneInString(rest)
			if unicode.IsLower(previous) || unicode.IsLower(next) && rest != "s" {
				parts = append(parts, run[start:at])
				start = at
			}
		}
		previous = r
	}
	if start == 0 {
		return nil
	}
	return append(parts, run[start:])
}

// spellOut turns an identifier into the words that it is made of.
func spellOut(name string) string {
	var words []string
	for part := range strings.FieldsSeq(strings.ReplaceAll(name, "_", " ")) {
		if parts := camelParts(part); parts != nil {
			words = append(words, parts...)
		} else {
			words = append(words, part)
		}
	}
	return strings.Join(words, " ")
}
