package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"a2aregistry/internal/period"
	"a2aregistry/internal/printable"
)

const (
	// maxProblems is more than anyone fixes in one go.
	maxProblems = 20
	// maxValues stops aliases from multiplying a small file into a huge policy.
	maxValues = 1_000_000
	// A shorter grace period would run out between two crawls.
	minGrace = 15 * time.Minute
)

// Problem is one mistake in a policy file.
type Problem struct {
	// Line is 0 for a mistake of the whole file.
	Line    int    `json:"line,omitzero"`
	Message string `json:"message"`
}

// Problems is the error for a policy file that cannot be used.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		if lines[i] = problem.Message; problem.Line > 0 {
			lines[i] = fmt.Sprintf("line %d: %s", problem.Line, problem.Message)
		}
	}
	return strings.Join(lines, "\n")
}

// readDocument returns the root of the file's one YAML document.
func readDocument(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			// A file that was cut short must not open the registry.
			return nil, Problems{{Message: `the file is empty; for the default policy, write "mode: open"`}}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, Problems{syntaxProblem(err, string(text))}
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, Problems{{document.Line, `a second document starts here; remove the "---" and keep one list of rules`}}
		default:
			root = document.Content[0]
		}
	}
}

// syntaxProblem adds the likely cause to what the YAML parser says.
func syntaxProblem(err error, text string) Problem {
	problem := Problem{Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	if _, err := fmt.Sscanf(problem.Message, "line %d:", &problem.Line); err == nil {
		_, problem.Message, _ = strings.Cut(problem.Message, ": ")
	}
	oddSpace := strings.IndexFunc(text, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsSpace(r) })
	switch {
	case strings.Contains(problem.Message, "UTF-8"):
		problem.Message += "; save the file as UTF-8"
	case strings.Contains(problem.Message, "alphabetic or numeric"):
		problem.Message += `; put a wildcard in quotes, as in "*.acme.com"`
	case strings.Contains(text, "```"):
		problem.Message += "; remove the ``` lines"
	case oddSpace >= 0:
		problem.Message += fmt.Sprintf("; line %d has a non-breaking or wide space, where YAML needs a plain one", 1+strings.Count(text[:oddSpace], "\n"))
	case strings.Contains(text, "\t"):
		problem.Message += "; indent with spaces, not tabs"
	}
	return problem
}

// reader walks YAML nodes and collects their mistakes.
type reader struct {
	problems Problems
	values   int
}

// fields maps each key that a mapping may have to the function that reads it.
type fields map[string]func(*yaml.Node)

func (r *reader) fail(n *yaml.Node, format string, args ...any) {
	if len(r.problems) < maxProblems {
		r.problems = append(r.problems, Problem{n.Line, fmt.Sprintf(format, args...)})
	}
}

// resolve follows an alias, and counts the node against the limit.
func (r *reader) resolve(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		n = n.Alias
	}
	if r.values += 1 + len(n.Content); r.values > maxValues {
		if len(r.problems) == 0 {
			r.fail(n, "the policy has more than %d values once its aliases are expanded", maxValues)
		}
		return &yaml.Node{Line: n.Line}
	}
	return n
}

func (r *reader) pairs(n *yaml.Node, what string, visit func(key, value *yaml.Node)) {
	if n = r.resolve(n); n.Kind != yaml.MappingNode {
		r.fail(n, "%s must be written as key: value lines", what)
		return
	}
	first := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		if line, seen := first[pair[0].Value]; seen {
			r.fail(pair[0], "%q is already given on line %d", pair[0].Value, line)
			continue
		}
		first[pair[0].Value] = pair[0].Line
		visit(pair[0], pair[1])
	}
}

func (r *reader) mapping(n *yaml.Node, what string, known fields) {
	r.pairs(n, what, func(key, value *yaml.Node) {
		if read, ok := known[key.Value]; ok {
			read(value)
			return
		}
		r.fail(key, "unknown key %q; %s takes %s", key.Value, what, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	})
}

// items visits a list. One value stands for a list of one. An empty list is
// refused, since leaving a condition out means the opposite: everything.
func (r *reader) items(n *yaml.Node, visit func(*yaml.Node)) {
	switch n = r.resolve(n); {
	case n.Kind != yaml.SequenceNode:
		visit(n)
	case len(n.Content) == 0:
		r.fail(n, "the list is empty; fill it or remove it")
	default:
		for _, item := range n.Content {
			visit(r.resolve(item))
		}
	}
}

// text returns a scalar as it is spelled, or "" after reporting a mistake.
func (r *reader) text(n *yaml.Node) string {
	n = r.resolve(n)
	text := strings.TrimSpace(n.Value)
	switch {
	case n.Kind != yaml.ScalarNode:
		r.fail(n, "expected one value here, not a list or key: value")
	case !strings.HasPrefix(n.Tag, "!!"):
		r.fail(n, "%q is a YAML tag; a policy has no negation with !", n.Tag)
	case text == "" || n.Tag == "!!null":
		r.fail(n, "a value is missing")
	default:
		return text
	}
	return ""
}

// name reads what must equal an identifier elsewhere. A slip here would make a
// rule match nothing, so whatever looks like one is refused.
func (r *reader) name(n *yaml.Node) string {
	name := r.text(n)
	switch {
	case strings.ContainsFunc(name, printable.Invisible):
		r.fail(n, "%+q has an invisible character", name)
	case strings.Contains(name, "*"):
		r.fail(n, "%q: only hosts take a wildcard; to match everything, leave the condition out", name)
	case n.Style == 0 && strings.ContainsFunc(name, func(r rune) bool { return strings.ContainsRune(", ;", r) || unicode.Is(unicode.Quotation_Mark, r) }):
		r.fail(n, `%q: write several values as [a, b], and one with a space, comma or quotation mark in straight "quotes"`, name)
	}
	return norm.NFC.String(name)
}

func (r *reader) names(n *yaml.Node) (names []string) {
	r.items(n, func(item *yaml.Node) { names = append(names, r.name(item)) })
	return names
}

func (r *reader) boolean(n *yaml.Node) (value bool) {
	if text := r.text(n); text != "" && n.Decode(&value) != nil {
		r.fail(n, "%q is neither true nor false", text)
	}
	return value
}

func (r *reader) period(n *yaml.Node) time.Duration {
	text := r.text(n)
	length, err := period.Parse(text)
	if text != "" && (err != nil || length < minGrace) {
		r.fail(n, "%q is no period of 15m or more; write one such as 72h or 7d", text)
	}
	return length
}

func oneOf[T ~string](r *reader, n *yaml.Node, choices ...T) T {
	text := r.text(n)
	names := make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); strings.EqualFold(text, names[i]) {
			return choice
		}
	}
	if text != "" {
		r.fail(n, "%q is not one of %s", text, strings.Join(names, ", "))
	}
	return ""
}

func someOf[T ~string](r *reader, n *yaml.Node, choices ...T) (chosen []T) {
	r.items(n, func(item *yaml.Node) { chosen = append(chosen, oneOf(r, item, choices...)) })
	return chosen
}
