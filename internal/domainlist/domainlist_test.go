package domainlist

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// read words the rows as line:text, with ! for a problem and ^ for a skipped one.
func read(text, column string) (string, error) {
	rows, err := Read(strings.NewReader(text), column)
	var words []string
	for _, row := range rows {
		mark := ":"
		if row.Problem != "" {
			mark = "!"
		} else if row.Skipped {
			mark = "^"
		}
		words = append(words, fmt.Sprint(row.Line, mark, row.Text))
	}
	return strings.Join(words, " "), err
}

func TestListsAreReadAsPeopleAndSpreadsheetsSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("이름\tDomain\r\n가\t한국.example\r\n")
	for name, test := range map[string]struct{ text, column, want string }{
		"plain":                  {"a.example\nhttps://b.example/card.json\n127.0.0.1:81", "", "1:a.example 2:https://b.example/card.json 3:127.0.0.1:81"},
		"comments and blanks":    {"# partners, 2027\n\n a.example # ours\n#b.example\n\u00a0c.example\u200b", "", "3:a.example 5:c.example"},
		"mark and CRLF":          {"\ufeffdomain\r\na.example\r\n", "", "2:a.example"},
		"CR alone":               {"a.example\rb.example\r", "", "1:a.example 2:b.example"},
		"UTF-16 and tabs":        {utf16, "", "2:한국.example"},
		"Windows-1252 elsewhere": {"name;domain\nCaf\xe9;a.example", "", "2:a.example"},
		"title and semicolons":   {"sep=;\nPartners, 2027;;\n;;\nName;Domain;Mail\n\"A, Inc.\";a.example;x@a.example\n", "", "5:a.example"},
		"title with an address":  {"from crm.example,crm.example\nDomain,Name\na.example,A", "", "3:a.example"},
		"names that look alike":  {"Company,Domain,Website\nB.example,a.example,www.a.example", "", "2:a.example"},
		"no header":              {"A,a.example\nB,b.example", "", "1:a.example 2:b.example"},
		"unknown header":         {"회사,도메인\nA,a.example", "", "1^회사 도메인 2:a.example"},
		"row numbers":            {"#,Domain\n1,a.example", "", "2:a.example"},
		"lines within a cell":    {"domain,note\na.example,\"one\nb.example\"\nc.example,", "", "2:a.example 4:c.example"},
		"a quote left open":      {"domain,note\na.example,\"oops\nb.example,5\" disk\nc.example,\"x", "", "2:a.example 3:b.example 4:c.example"},
		"a comma in a URL":       {"a.example\nb.example\nhttps://c.example/x,y.json", "", "1:a.example 2:b.example 3:https://c.example/x,y.json"},
		"bad rows":               {"name,domain\nA,TBD\nB,\nC,c.example\nD,d.example e.example", "", "2!TBD 3^B 4:c.example 5!d.example e.example"},
		"a shifted row":          {"domain,name\na.example,A\n,b.example", "", "2:a.example 3!"},
		"a total":                {"domain,spend\na.example,1\nTotal,1", "", "2:a.example 3^Total 1"},
		"a NUL elsewhere":        {"domain,name\na.example,A\x00", "", "2:a.example"},
		"a repeated header":      {"domain\na.example\ndomain\nb.example", "", "2:a.example 4:b.example"},
		"a column by heading":    {"old,new\na.example,b.example", "NEW", "2:b.example"},
		"a column by number":     {"a.example,b.example", "2", "1:b.example"},
	} {
		if got, err := read(test.text, test.column); got != test.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
	}
}

func TestAFileThatCannotBeReadSaysWhy(t *testing.T) {
	for _, test := range []struct{ text, column, words string }{
		{"", "", "no domain in it"},
		{"PK\x03\x04\x14\x00\x06\x00\x08\x00\x00\x00", "", "save it as CSV"},
		{"old,new\na.example,b.example", "", "1 (a.example on line 2) and 2 (b.example on line 2)"},
		{"domain\na.example", "site", `headed "site"`},
		{"domain\na.example", "3", "column 3"},
	} {
		if got, err := read(test.text, test.column); err == nil || !strings.Contains(err.Error(), test.words) {
			t.Errorf("%q: got %q, %v; want an error with %q", test.text, got, err, test.words)
		}
	}
}

func FuzzRowsComeInOrderFromTheFile(f *testing.F) {
	f.Add("name;domain\n\"A\";a.example\n\"B;b.example", "")
	f.Fuzz(func(t *testing.T, text, column string) {
		rows, _ := Read(strings.NewReader(text), column)
		last := 0
		for _, row := range rows {
			if row.Line <= last || row.Line > len(text) {
				t.Fatalf("line %d follows line %d", row.Line, last)
			}
			last = row.Line
		}
	})
}
