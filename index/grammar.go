package index

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// What a term of an unspaced script counts, so that a word, which is cut into
// several of them, counts about as much as an English one.
const (
	pairShare      = 0.5
	characterShare = 0.3
	// grammarShare is not zero because a word in hiragana must still be found.
	grammarShare = 0.03
)

// wordShare is how much of a word a term is.
func wordShare(term string) float32 {
	lead, size := utf8.DecodeRuneInString(term)
	switch {
	case scriptOf(lead) != unspaced:
		return 1
	case isGrammar(term):
		return grammarShare
	case size == len(term):
		return characterShare
	}
	return pairShare
}

// isFiller reports whether a term only makes a request polite or grammatical. A
// small catalog cannot tell such words from rare ones.
func isFiller(term string) bool {
	switch term {
	case "help", "need", "want", "like", "know", "find", "provid", "give", "get", "tell", "look", "also", "use",
		"hi", "hey", "hello", "thank", "assist", "abl", "possibl", "inform", "specif", "addit", "final", "first",
		"next", "let", "us", "make", "sure", "realli", "interest", "wonder", "may", "might", "must", "show", "new":
		return true
	}
	return !isASCII(term) && isGrammar(term)
}

// isGeneric reports whether a term of a name says nothing of what a skill does.
func isGeneric(term string) bool {
	return term == "tool" || term == "agent" || term == "bot" || isFiller(term)
}

// isGrammar stands in for stop words in Japanese, Chinese and Korean, where any
// two polite sentences have pairs of characters in common.
func isGrammar(term string) bool {
	const (
		chinese = "的了着是在有和与或把被给为对从我你您他她它们这那个一些吗呢吧啊请帮助想要能可以会很也都就不什么怎如何下"
		korean  = " 니다 합니 습니 립니 입니 됩니 드 드립 드려 주 주세 세요 줘 해 해줘 해주 해요 알 알려 려줘 려주 " +
			"하는 하고 하여 주고 에서 으로 까요 나요 어요 싶 싶어 싶습 있 있는 있습 있어 수 좀 그 그리 리고 "
	)
	return strings.ContainsFunc(term, func(r rune) bool { return unicode.Is(unicode.Hiragana, r) }) ||
		strings.Trim(term, chinese) == "" ||
		strings.Contains(korean, " "+term+" ")
}
