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
func Line(text string) string { return replace(text, asEmoji, escape) }

// Text is [Line] for prose. It keeps line breaks, tabs, and the spaces and
// joiners that languages are written with.
func Text(text string) string {
	return replace(strings.ReplaceAll(text, "\r\n", "\n"), inProse, escape)
}

// JSON returns a JSON document of the same value with the same characters
// escaped, in JSON's own notation.
func JSON(document []byte) string {
	layout := func(_, r rune) bool { return r == '\n' || r == '\r' || r == '\t' }
	return replace(strings.ToValidUTF8(string(document), "\ufffd"), layout, func(r rune) string {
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

// Clip shortens text to a number of bytes, between characters, and adds an
// ellipsis if anything was cut.
func Clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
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

func replace(text string, keep func(previous, r rune) bool, escape func(rune) string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	var previous rune
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case Invisible(r) && !keep(previous, r):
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

func inProse(previous, r rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d'
	if r == nonJoiner || r == joiner { // as in Persian, Hindi and emoji
		return previous >= utf8.RuneSelf && unicode.IsPrint(previous)
	}
	return r == '\n' || r == '\t' || unicode.Is(unicode.Zs, r) || asEmoji(previous, r)
}

func escape(r rune) string {
	return strings.Trim(fmt.Sprintf("%+q", r), "'")
}
