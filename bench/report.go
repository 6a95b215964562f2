//go:build linux

package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// noTarget marks a row that is only reported.
const noTarget = 0

// row is one line of the table of comparisons.
type row struct {
	work, ours, ourP99       string
	beside, theirs, theirP99 string
	ratio, target, result    string
}

func (r row) cells() []string {
	return []string{r.work, r.ours, r.ourP99, r.beside, r.theirs, r.theirP99, r.ratio, r.target, r.result}
}

// report is what a run prints.
type report struct {
	rows  []row
	sweep [][]string
	notes []string
}

func (r *report) add(line row) {
	log.Print(strings.Join(line.cells(), " | "))
	r.rows = append(r.rows, line)
}

// note says what was not measured, or how something was.
func (r *report) note(format string, args ...any) {
	log.Printf(format, args...)
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// judge adds a row whose ratio should be at most target.
func (r *report) judge(line row, ratio, target float64) {
	line.ratio = rounded(ratio)
	if target != noTarget {
		line.target, line.result = "≤ "+rounded(target), verdict(ratio <= target)
	}
	r.add(line)
}

// limit adds a row that has a bound of its own, and nothing beside it.
func (r *report) limit(work string, value, bound float64, unit func(float64) string) {
	r.add(row{work: work, ours: unit(value), target: "≤ " + unit(bound), result: verdict(value <= bound)})
}

// compareCPU adds a row of CPU time per operation.
func (r *report) compareCPU(work string, ours, theirs *contender, target float64) {
	r.compare(work, ours, theirs, (*contender).cpuEach, target)
}

// compareTime adds a row of elapsed time per operation.
func (r *report) compareTime(work string, ours, theirs *contender, target float64) {
	r.compare(work+": elapsed", ours, theirs, (*contender).timeEach, target)
}

func (r *report) compare(work string, ours, theirs *contender, cost func(*contender) time.Duration, target float64) {
	line := row{work, duration(cost(ours)), p99(ours), theirs.name, duration(cost(theirs)), p99(theirs), "", "", ""}
	r.judge(line, float64(cost(ours))/float64(cost(theirs)), target)
}

// p99 is empty when there were too few operations to have one.
func p99(c *contender) string {
	if len(c.times) < 100 {
		return ""
	}
	return duration(c.percentile(99))
}

// rounded keeps three significant digits.
func rounded(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64) // it reads what strconv wrote
	return strconv.FormatFloat(x, 'f', -1, 64)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return rounded(float64(d)/1e3) + " µs"
	case d < time.Second:
		return rounded(float64(d)/1e6) + " ms"
	}
	return rounded(d.Seconds()) + " s"
}

func megabytes(bytes float64) string { return count(int(math.Round(bytes/1e6))) + " MB" }

func count(n int) string { return message.NewPrinter(language.English).Sprint(n) }

func (r *report) print(w io.Writer) {
	var rows [][]string
	for _, line := range r.rows {
		rows = append(rows, line.cells())
	}
	printTable(w, []string{"Work", "Registry", "p99", "Beside", "Its figure", "p99", "Ratio", "Target", "Result"}, rows)
	printTable(w, []string{"Command, endpoint, tool or page", "Small", "Large", "Its slowest", "Ratio", "Result"}, r.sweep)
	for _, note := range r.notes {
		fmt.Fprintln(w, "-", note)
	}
}

func printTable(w io.Writer, heading []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "| %s |\n%s|\n", strings.Join(heading, " | "), strings.Repeat("|---", len(heading)))
	for _, cells := range rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
	fmt.Fprintln(w)
}
