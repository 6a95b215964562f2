package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxDepth bounds recursion. An inline schema takes two levels for each
	// of its own, and real ones stay under twenty.
	MaxDepth = 64
	// MaxNameBytes bounds member names, which every pointer below them
	// repeats. The longest real ones are URLs used as OAuth scopes.
	MaxNameBytes = 1024
)

// Document is a parsed JSON text.
type Document struct {
	Root *Node
	// Duplicate points to the first member whose name occurs twice in one
	// object. The tree holds the last copy, as most decoders would.
	Duplicate string
	// Inexact lists the integers that change when read as a double.
	Inexact []*Node
}

// Parse reads one JSON value, with or without a byte order mark. Its errors
// say where the text goes wrong.
func Parse(raw []byte) (*Document, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("it is not UTF-8 text: %w", err)
	}
	doc, err := parse(text, false)
	syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
	if syntax != nil && errors.Is(err, jsontext.ErrDuplicateName) {
		if doc, err = parse(text, true); err == nil {
			doc.Duplicate = string(syntax.JSONPointer)
		}
	}
	if err != nil {
		return nil, explain(text, err)
	}
	return doc, nil
}

type parser struct {
	decoder    *jsontext.Decoder
	doc        Document
	duplicates bool
	// Nodes are allocated in blocks, and children wait on a stack until their
	// container closes and its size is known.
	block int
	nodes []Node
	stack []*Node
}

func parse(text []byte, duplicates bool) (*Document, error) {
	const bytesPerValue, maxBlock = 24, 1024
	p := parser{
		decoder:    jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(duplicates)),
		duplicates: duplicates,
		block:      min(len(text)/bytesPerValue+1, maxBlock),
	}
	root, err := p.value(nil)
	if err != nil {
		return nil, err
	}
	if rest := bytes.TrimLeft(text[p.decoder.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return nil, &jsontext.SyntacticError{ByteOffset: int64(len(text) - len(rest)), Err: errors.New("more text follows the JSON value")}
	}
	p.doc.Root = root
	return &p.doc, nil
}

func (p *parser) value(parent *Node) (*Node, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if len(p.nodes) == 0 {
		p.nodes = make([]Node, p.block)
	}
	n := &p.nodes[0]
	p.nodes, n.Parent = p.nodes[1:], parent

	switch token.Kind() {
	case 't', 'f':
		n.Kind, n.Text = Bool, token.String()
	case '"':
		n.Kind, n.Text = String, token.String()
	case '0':
		n.Kind, n.Text = Number, token.String()
		err = p.checkNumber(n)
	case '[':
		n.Kind = Array
		err = p.children(n, ']')
	case '{':
		n.Kind = Object
		err = p.children(n, '}')
	}
	return n, err
}

func (p *parser) checkNumber(n *Node) error {
	value, err := strconv.ParseFloat(n.Text, 64)
	if err != nil {
		return p.fail("a number is too large for a double; write it as a string")
	}
	if rounds(n.Text, value) {
		p.doc.Inexact = append(p.doc.Inexact, n)
	}
	return nil
}

// rounds reports whether token is an integer that is written differently once it is a double.
func rounds(token string, value float64) bool {
	return math.Abs(value) >= 1<<53 && !strings.ContainsAny(token, ".eE") && strconv.FormatFloat(value, 'f', -1, 64) != token
}

func (p *parser) children(n *Node, end jsontext.Kind) error {
	if p.decoder.StackDepth() > MaxDepth {
		return p.fail(fmt.Sprintf("values are nested deeper than the limit of %d levels", MaxDepth))
	}
	base := len(p.stack)
	for p.decoder.PeekKind() != end {
		var name string
		if n.Kind == Object {
			token, err := p.decoder.ReadToken()
			if err != nil {
				return err
			}
			if name = token.String(); len(name) > MaxNameBytes {
				return p.fail(fmt.Sprintf("a member's name is longer than the limit of %d bytes", MaxNameBytes))
			}
		}
		child, err := p.value(n)
		if err != nil {
			return err
		}
		child.Name, child.index = name, int32(len(p.stack)-base)
		p.stack = append(p.stack, child)
	}
	n.Children, p.stack = slices.Clip(slices.Clone(p.stack[base:])), p.stack[:base]
	if p.duplicates && n.Kind == Object {
		n.Children = lastCopies(n.Children)
	}
	_, err := p.decoder.ReadToken()
	return err
}

func lastCopies(members []*Node) []*Node {
	last := make(map[string]*Node, len(members))
	for _, member := range members {
		last[member.Name] = member
	}
	return slices.DeleteFunc(members, func(member *Node) bool { return last[member.Name] != member })
}

func (p *parser) fail(problem string) error {
	return &jsontext.SyntacticError{ByteOffset: p.decoder.InputOffset(), Err: errors.New(problem)}
}

// explain words a decoder's error for whoever must repair the file.
func explain(text []byte, err error) error {
	syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
	start := bytes.TrimSpace(text)
	switch {
	case len(start) == 0:
		return errors.New("it is empty")
	case start[0] == '<':
		return errors.New("it is an HTML or XML page, not JSON")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON ends too early; the file may be cut short")
	case syntax == nil:
		return err
	}
	before := text[:min(int(syntax.ByteOffset), len(text))]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	if !utf8.Valid(text) {
		return fmt.Errorf("it is not UTF-8 text (line %d, column %d); save it as UTF-8", line, column)
	}
	return fmt.Errorf("bad JSON at line %d, column %d: %w", line, column, syntax.Err)
}
