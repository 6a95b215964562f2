package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"a2aregistry/internal/apijson"
	"a2aregistry/internal/printable"
)

// prose marks an argument of printf or notef that keeps its line breaks.
type prose string

// print shows a command's result: as JSON with --json, and else by calling human.
func (a *app) print(result any, human func()) error {
	if a.json {
		return a.printJSON(result)
	}
	human()
	return nil
}

// printJSON writes one indented document, in which no list is null.
func (a *app) printJSON(value any) error {
	document, err := json.Marshal(value, apijson.Options(), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(a.stdout, printable.JSON(document))
	return err
}

// printf writes results to standard output. Every argument that is text is made
// safe for the terminal, so it may come from a card or an agent.
func (a *app) printf(format string, args ...any) { fmt.Fprintf(a.stdout, format, safe(args)...) }

// notef is printf for remarks and advice, which go to standard error.
func (a *app) notef(format string, args ...any) { fmt.Fprintf(a.stderr, format, safe(args)...) }

func safe(args []any) []any {
	cleaned := make([]any, len(args))
	for i, arg := range args {
		switch text := arg.(type) {
		case prose:
			arg = printable.Text(string(text))
		case error, fmt.Stringer, []string:
			arg = printable.Line(fmt.Sprint(text))
		default:
			if value := reflect.ValueOf(arg); value.Kind() == reflect.String {
				arg = printable.Line(value.String())
			}
		}
		cleaned[i] = arg
	}
	return cleaned
}

// table prints rows in aligned columns under a header, which may be nil. On a
// terminal the last column is cut to fit.
func (a *app) table(header []string, rows [][]string) {
	const gap, leastLastColumn = 2, 24
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], printable.Width(printable.Line(cell)))
		}
	}
	screen := terminalWidth(a.stdout)
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = printable.Line(cell)
			if i == len(row)-1 && screen > 0 {
				cell = printable.Truncate(cell, max(screen-printable.Width(line.String()), leastLastColumn))
			}
			line.WriteString(cell + strings.Repeat(" ", widths[i]+gap-printable.Width(cell)))
		}
		fmt.Fprintln(a.stdout, strings.TrimRight(line.String(), " "))
	}
}

// when shows a moment in local time, or otherwise if it is zero.
func when(moment time.Time, otherwise string) string {
	if moment.IsZero() {
		return otherwise
	}
	return moment.Local().Format("2006-01-02 15:04")
}

// count words a number of things, as in "1 agent" and "2 agents".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// terminalWidth returns the columns of a terminal, or 0 for a file or a pipe.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return width
}

func withReason(fact, reason string) string {
	if reason == "" {
		return fact
	}
	return fact + ": " + reason
}

// shortRevision is enough of an id to tell one agent's revisions apart by eye.
func shortRevision(id string) string { return id[:min(len(id), 12)] }

// tally words counts, as in "2 active, 1 pending".
func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
	}
	return strings.Join(parts, ", ")
}
