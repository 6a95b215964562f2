package index

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// maxNeeds bounds the passes over the skills that one request makes.
	maxNeeds = 8
	// A piece with fewer terms is not a need, as in "terms and conditions".
	minNeedTerms = 2
	// Commas around longer pieces more often set off an aside than a need.
	maxItemTerms = 4
)

var (
	sentenceEnd = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[.?!;]["']?\s+|[。？！；\n]\s*`)
	})
	conjunction = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\s(?:and also|and then|as well as|along with|and|then|plus|그리고)\s|(?:하고|주고),?\s|そして|それから|て、|然后|并且|以及|，[并再]`)
	})
)

// splitNeeds cuts a request into the things that it asks for. It returns nil
// for a request with only one.
func splitNeeds(text string) []string {
	var needs []string
	for _, sentence := range cut(text, sentenceEnd(), true) {
		for _, clause := range cut(sentence, conjunction(), false) {
			needs = append(needs, listItems(clause)...)
		}
	}
	// Joining the shortest neighbours leaves no part of a long request out.
	for len(needs) > maxNeeds {
		at := 0
		for i := range needs[1:] {
			if len(needs[i])+len(needs[i+1]) < len(needs[at])+len(needs[at+1]) {
				at = i
			}
		}
		needs = slices.Replace(needs, at, at+2, needs[at]+" "+needs[at+1])
	}
	if len(needs) < 2 {
		return nil
	}
	return needs
}

// listItems cuts "get the weather, book a table" at its commas, and leaves whole
// a clause that is not such a list.
func listItems(clause string) []string {
	items := strings.Split(clause, ", ")
	if len(items) == 1 {
		return items
	}
	for _, item := range items {
		if terms := len(analyze(item)); terms < minNeedTerms || terms > maxItemTerms {
			return []string{clause}
		}
	}
	return items
}

// cut splits text at each boundary that has enough terms on both sides.
func cut(text string, boundary *regexp.Regexp, keepBoundary bool) []string {
	var pieces []string
	start := 0
	found := boundary.FindAllStringIndex(text, -1)
	for i, at := range found {
		next := len(text)
		if i+1 < len(found) {
			next = found[i+1][0]
		}
		if len(analyze(text[at[1]:next])) < minNeedTerms || len(analyze(text[start:at[0]])) < minNeedTerms {
			continue
		}
		end := at[0]
		if keepBoundary {
			end = at[1]
		}
		pieces = append(pieces, strings.Trim(text[start:end], ", \t\r\n"))
		start = at[1]
	}
	return append(pieces, strings.TrimSpace(text[start:]))
}
