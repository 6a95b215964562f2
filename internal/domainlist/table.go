package domainlist

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
)

const (
	// noSeparator makes each line one cell.
	noSeparator = '\x1f'
	// sampleBytes is enough of a file to tell its separator by.
	sampleBytes = 256 << 10
)

// record is a row of a table, with its cells trimmed.
type record struct {
	line  int
	cells []string
}

func (r record) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r record) hasAddress() bool { return slices.ContainsFunc(r.cells, address.MatchString) }

// readTable splits text at the separator that sets most addresses apart.
func readTable(text string) []record {
	sample := text[:min(len(text), sampleBytes)]
	separator, best := noSeparator, 0
	for _, candidate := range "\t;,|" {
		// A comma within one URL does not make a table of a plain list.
		score := 0
		for _, r := range split(sample, candidate) {
			switch {
			case !r.hasAddress():
			case len(r.cells) > 1:
				score += 2
			default:
				score--
			}
		}
		if score > best {
			separator, best = candidate, score
		}
	}
	return split(text, separator)
}

// split returns the records that are neither empty nor comments.
func split(text string, separator rune) []record {
	var records []record
	add := func(line int, cells []string) {
		for i, cell := range cells {
			cell, _, _ = strings.Cut(cell, " #")
			cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '"' || r == '\'' })
		}
		// A lone # heads a column of row numbers.
		comment := strings.HasPrefix(cells[0], "#") && (cells[0] != "#" || len(cells) == 1)
		if !comment && strings.Join(cells, "") != "" && !strings.HasPrefix(cells[0], "sep=") {
			records = append(records, record{line, cells})
		}
	}
	for skipped := 0; text != ""; {
		reader := newReader(text, separator)
		cells, err := reader.Read()
		for ; err == nil; cells, err = reader.Read() {
			line, _ := reader.FieldPos(0)
			add(skipped+line, cells)
		}
		broken, ok := errors.AsType[*csv.ParseError](err)
		if !ok {
			break
		}
		// A stray quote must not swallow the rows below it: read its line alone.
		var line string
		for range broken.StartLine {
			line, text, _ = strings.Cut(text, "\n")
		}
		skipped += broken.StartLine
		reader = newReader(line, separator)
		reader.LazyQuotes = true
		if cells, err := reader.Read(); !errors.Is(err, io.EOF) {
			add(skipped, cells)
		}
	}
	return records
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}
