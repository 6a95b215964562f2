package jsontree

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Style is a way to write a tree as compact JSON.
type Style uint8

const (
	// Verbatim keeps the order of members and the spelling of numbers.
	Verbatim Style = iota
	// Doubles keeps the order of members, and writes each number as the double
	// that a JCS signature covers.
	Doubles
	// JCS is RFC 8785.
	JCS
	// Lossless is JCS, except that an integer which JCS would round keeps its digits.
	Lossless
	// Python is Python's json.dumps with sorted keys: names in code point
	// order, only ASCII, and numbers as they were spelled.
	Python
)

// Append appends the value's JSON text to dst.
func (n *Node) Append(dst []byte, style Style) []byte {
	switch n.Kind {
	case Null:
		return append(dst, "null"...)
	case Bool:
		return append(dst, n.Text...)
	case Number:
		return style.appendNumber(dst, n.Text)
	case String:
		return style.appendString(dst, n.Text)
	}

	var room [16]*Node // keeps the sorting of most objects off the heap
	children, brackets := n.Children, "[]"
	if n.Kind == Object {
		children, brackets = append(room[:0], children...), "{}"
		style.sort(children)
	}
	dst = append(dst, brackets[0])
	for i, child := range children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.Kind == Object {
			dst = append(style.appendString(dst, child.Name), ':')
		}
		dst = child.Append(dst, style)
	}
	return append(dst, brackets[1])
}

func (s Style) sort(members []*Node) {
	switch s {
	case JCS, Lossless:
		slices.SortFunc(members, func(a, b *Node) int { return compareUTF16(a.Name, b.Name) })
	case Python:
		slices.SortFunc(members, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	}
}

// compareUTF16 orders UTF-8 strings by their UTF-16 code units. That is byte
// order, except that U+E000 to U+FFFF (lead bytes EE and EF) come last.
func compareUTF16(a, b string) int {
	rank := func(c byte) int {
		if c == 0xEE || c == 0xEF {
			return int(c) + 0x100
		}
		return int(c)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(rank(a[i]), rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

func (s Style) appendNumber(dst []byte, token string) []byte {
	if s == Verbatim || s == Python {
		return append(dst, token...)
	}
	value, _ := strconv.ParseFloat(token, 64) // Parse has checked the range
	if s == Lossless && rounds(token, value) {
		return append(dst, token...)
	}
	if value == 0 {
		return append(dst, '0') // JavaScript prints -0 without its sign
	}
	return jsontext.AppendFloat(dst, value, 64)
}

func (s Style) appendString(dst []byte, text string) []byte {
	start := len(dst)
	dst, _ = jsontext.AppendQuote(dst, text) // fails only for invalid UTF-8, which it replaces
	if s != Python {
		return dst
	}
	quoted := string(dst[start:])
	dst = dst[:start]
	for _, r := range quoted {
		if r < utf8.RuneSelf-1 {
			dst = append(dst, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}
