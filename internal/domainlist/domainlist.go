// Package domainlist reads a list of domains: one to a line, or a column of a
// table as a spreadsheet saves it.
package domainlist

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes holds 100,000 rows of a wide table.
const MaxBytes = 64 << 20

var (
	// address is the look of a domain or URL, as against a name, number or e-mail
	// address. Whether it is a valid one is for the registry to say.
	address = regexp.MustCompile(`(?i)^(https?://\S+|([\pL\pN\pM_-]+\.)+(\pL[\pL\pM]+|xn--[\w-]+)\.?(:\d+)?([/?#]\S*)?|(\d{1,3}(\.\d{1,3}){3}|localhost|\[[\da-f:]+\])(:\d+)?(/\S*)?|[a-z][\w-]*:\d+(/\S*)?)$`)
	total   = regexp.MustCompile(`(?i)^(grand |sub)?total:?$`)
	// The headings of a column of domains, the surest first.
	headings = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^domains?([ _-]?names?)?$`),
		regexp.MustCompile(`(?i)^([\pL]+[ _-]){0,2}(domains?|(card)?urls?|hosts?|hostnames?|origins?|sites?|websites?|address)$`),
	}
)

// Row is one row of a list that is neither empty nor a comment.
type Row struct {
	// Line is where the row starts in the file, from 1.
	Line int
	Text string
	// Problem, if not empty, says why Text is not a domain.
	Problem string
	// Skipped marks a row that is not meant to hold a domain, such as a title or a
	// total. It is still reported, in case it was.
	Skipped bool
}

// Read returns the rows of a list. column names the table's column of domains,
// by heading or by number from 1; it is needed only if that is not plain.
func Read(r io.Reader, column string) ([]Row, error) {
	raw, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(raw) > MaxBytes:
		return nil, fmt.Errorf("it is over the limit of %d MiB; split it", MaxBytes>>20)
	case bytes.Count(raw[:min(len(raw), 64)], []byte{0}) > 3: // A workbook, or UTF-16 without its mark.
		return nil, errors.New("it is not UTF-8 text; in a spreadsheet, save it as CSV UTF-8")
	}
	records := readTable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw)))
	first := slices.IndexFunc(records, record.hasAddress)
	if first < 0 {
		return nil, errors.New("it has no domain in it; list one to a line, such as acme.com, or save a table as CSV")
	}
	header, index, err := chooseColumn(records, first, column)
	if err != nil {
		return nil, err
	}
	var rows []Row
	for i := header + 1; i < len(records); i++ {
		if header >= 0 && slices.Equal(records[i].cells, records[header].cells) {
			continue // Files that were joined repeat their header.
		}
		row := Row{Line: records[i].line, Text: records[i].cell(index)}
		switch {
		case header < 0 && i < first, !records[i].hasAddress() && (row.Text == "" || total.MatchString(records[i].cell(0))):
			row.Skipped, row.Text = true, strings.TrimSpace(strings.Join(records[i].cells, " "))
		case row.Text == "":
			row.Problem = fmt.Sprintf("column %d is empty", index+1)
		case !address.MatchString(row.Text) || strings.ContainsRune(row.Text, 0):
			row.Problem = "it is not one domain, such as acme.com, or one URL"
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// chooseColumn returns the header's record, or -1, and the column of domains.
// first is the first record with an address in it.
func chooseColumn(records []record, first int, wanted string) (header, column int, err error) {
	var filled []int
	for _, r := range records[first:] {
		for i, cell := range r.cells {
			if !slices.Contains(filled, i) && address.MatchString(cell) {
				filled = append(filled, i)
			}
		}
	}
	slices.Sort(filled)
	if number, err := strconv.Atoi(wanted); err == nil {
		if !slices.Contains(filled, number-1) {
			return 0, 0, fmt.Errorf("column %d has no domain in it", number)
		}
		filled, wanted = []int{number - 1}, ""
	}
	patterns := headings
	if wanted != "" {
		patterns = []*regexp.Regexp{regexp.MustCompile("(?i)^" + regexp.QuoteMeta(strings.ToValidUTF8(wanted, "")) + "$")}
	}
	header, named := findHeader(records, patterns, filled)
	switch {
	case header >= 0:
		filled = named
	case wanted != "":
		return 0, 0, fmt.Errorf("no column of domains is headed %q", wanted)
	}
	if len(filled) == 1 {
		return header, filled[0], nil
	}
	var choices []string
	for _, i := range filled {
		example := records[slices.IndexFunc(records, func(r record) bool { return address.MatchString(r.cell(i)) })]
		choices = append(choices, fmt.Sprintf("%d (%.60s on line %d)", i+1, example.cell(i), example.line))
	}
	return 0, 0, fmt.Errorf("columns %s could each hold the domains; choose with --column", strings.Join(choices, " and "))
}

// findHeader returns the record that heads some of the columns with one of the
// patterns, and those columns. A heading is above its column's first address.
func findHeader(records []record, patterns []*regexp.Regexp, columns []int) (header int, named []int) {
	for _, pattern := range patterns {
		for _, column := range columns {
			top := slices.IndexFunc(records, func(r record) bool { return address.MatchString(r.cell(column)) })
			for i, r := range slices.Backward(records[:top]) {
				if pattern.MatchString(r.cell(column)) {
					header, named = max(header, i), append(named, column)
					break
				}
			}
		}
		if named != nil {
			return header, named
		}
	}
	return -1, nil
}
