package mcp

import (
	"bytes"
	"encoding/json"
	"math"
	"unicode/utf8"

	"a2aregistry/internal/printable"
	"a2aregistry/wire"
)

// value is any JSON value, kept as it was written.
type value []byte

func (v value) MarshalJSON() ([]byte, error) { return v, nil }

// given returns an argument, or nil for the null that some clients send for "unset".
func given(argument object) wire.Raw {
	if argument.Kind() == 'n' {
		return nil
	}
	return wire.Raw(argument)
}

func compacted(raw wire.Raw) []byte {
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil {
		return nil
	}
	return compact.Bytes()
}

// visible spells out a schema's invisible characters, as [brief] does for prose.
func visible(schema []byte) value {
	if schema == nil {
		return nil
	}
	return value(printable.JSON(schema))
}

// boundary returns the nearest place at or before at where text can be cut.
func boundary(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for back := 0; at > 0 && back < utf8.UTFMax-1 && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}

// brief shortens others' prose. Characters that a model would read and its user
// would not see are spelled out.
func brief(text string, size int) string {
	return printable.Clip(printable.Text(printable.Clip(text, size)), size)
}

func name(text string) string { return brief(text, maxNameBytes) }

func few(texts []string, size int) (shown []string) {
	for _, text := range texts[:min(len(texts), maxListed)] {
		shown = append(shown, brief(text, size))
	}
	return shown
}

func hundredths(number float64) float64 { return math.Round(number*100) / 100 }
