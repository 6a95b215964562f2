// Package printable makes text from cards, agents and callers safe to show.
// Whatever could drive a terminal, reorder what is read, or hide in plain
// sight is replaced by a visible escape such as \u202e.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Line returns text as one line: line breaks and tabs are escaped too.
func Line(text string) string { return replace(text, "", escape) }

// Text is [Line] for prose, which keeps its line breaks and tabs.
func Text(text string) string {
	return replace(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t", escape)
}

// JSON returns a JSON document of the same value with the same characters
// escaped, in JSON's own notation.
func JSON(document []byte) string {
	return replace(strings.ToValidUTF8(string(document), "\ufffd"), "\n\r\t", func(r rune) string {
		var escaped strings.Builder
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return escaped.String()
	})
}

// Width returns the number of terminal columns that a printable line takes.
func Width(line string) int { return uniseg.StringWidth(line) }

// Truncate shortens a printable line to at most width columns, ending it with
// an ellipsis if anything was cut.
func Truncate(line string, width int) string {
	if Width(line) <= width {
		return line
	}
	used := 0
	for clusters := uniseg.NewGraphemes(line); clusters.Next(); {
		if used += clusters.Width(); used >= width {
			start, _ := clusters.Positions()
			return line[:start] + "…"
		}
	}
	return line
}

// Invisible reports whether a character leaves no mark of its own or controls
// how others are shown. The plain space is not counted.
func Invisible(r rune) bool {
	const brailleBlank = '\u2800'
	if r < utf8.RuneSelf {
		return !unicode.IsPrint(r)
	}
	return !unicode.IsPrint(r) || r == brailleBlank ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func replace(text, keep string, escape func(rune) string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	var previous rune
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case Invisible(r) && !strings.ContainsRune(keep, r) && !asEmoji(previous, r):
			safe.WriteString(escape(r))
		default:
			safe.WriteRune(r)
		}
		previous, text = r, text[size:]
	}
	return safe.String()
}

// asEmoji reports whether r only asks for the symbol before it to be in colour.
func asEmoji(previous, r rune) bool {
	return r == '\ufe0f' && unicode.Is(unicode.So, previous)
}

func escape(r rune) string {
	return strings.Trim(fmt.Sprintf("%+q", r), "'")
}
