package schema

import (
	"fmt"
	"regexp"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxPatternBytes and maxInstructions bound compiling one schema's
	// patterns: each a{1000} is a thousand instructions.
	maxPatternBytes = 1000
	maxInstructions = 50_000
)

// pattern is a regular expression that pays for each match. One that could not
// be compiled matches everything, so that a lookahead, which RE2 lacks, costs a
// schema one rule and leaves the others in force.
type pattern struct {
	source       string
	compiled     *regexp.Regexp
	instructions int
	meter        *meter
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(text string) bool {
	p.meter.spend(1 + len(text)*p.instructions/bytesPerStep)
	return p.compiled == nil || p.compiled.MatchString(text)
}

type patternCompiler struct {
	meter        *meter
	compiled     map[string]*pattern
	instructions int
}

func (c *patternCompiler) compile(source string) (jsonschema.Regexp, error) {
	if p, ok := c.compiled[source]; ok {
		return p, nil
	}
	p := &pattern{source: source, meter: c.meter}
	c.compiled[source] = p
	if len(source) > maxPatternBytes || c.instructions > maxInstructions {
		return p, nil
	}
	if tree, err := syntax.Parse(source, syntax.Perl); err == nil {
		if program, err := syntax.Compile(tree.Simplify()); err == nil {
			p.instructions = len(program.Inst)
			p.compiled, _ = regexp.Compile(source) // It has just been parsed.
		}
	}
	c.instructions += p.instructions
	return p, nil
}

func (c *patternCompiler) warnings() []string {
	for _, source := range sortedKeys(c.compiled) {
		if c.compiled[source].compiled == nil {
			return []string{fmt.Sprintf("patterns that are too large or not in RE2 syntax are not checked, such as %q", clip(source))}
		}
	}
	return nil
}
