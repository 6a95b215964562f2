package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxComparisons bounds Feeds, which tries each alternative of one schema
// against each alternative of the other, at every level.
const maxComparisons = 20_000

// Feeds reports whether a value described by the output schema can be the input
// of a skill with the input schema: it has every required field, the fields
// that both know agree in type, and there is at least one of those. Names are
// compared by Key, and one fitting alternative of a oneOf or anyOf is enough.
// It returns the paths of the input fields that the output fills.
// The output schema is read once, however many inputs are tried.
func Feeds(output []byte) func(input []byte) ([]string, *Mismatch) {
	out, _, err := outline(output)
	return func(input []byte) ([]string, *Mismatch) {
		if err != nil {
			return nil, &Mismatch{Problem: "the output schema is unusable: " + err.Error()}
		}
		return feed(out, input)
	}
}

func feed(out *shape, input []byte) ([]string, *Mismatch) {
	in, _, err := outline(input)
	if err != nil {
		return nil, &Mismatch{Problem: "the input schema is unusable: " + err.Error()}
	}
	var c comparison
	filled, mismatch := c.fill("", out, in)
	switch {
	case c.steps > maxComparisons:
		return nil, &Mismatch{Problem: "the schemas have too many alternatives to compare"}
	case mismatch != nil:
		return nil, mismatch
	case len(filled) == 0:
		return nil, &Mismatch{Problem: "the output has none of the input's fields"}
	}
	return filled, nil
}

type comparison struct{ steps int }

func (c *comparison) spend(steps int) bool {
	c.steps += steps
	return c.steps <= maxComparisons
}

// fill returns the outcome of the pair of alternatives that fills most fields.
func (c *comparison) fill(path string, out, in *shape) (best []string, failure *Mismatch) {
	fits := false
	outs, ins := c.variants(out), c.variants(in)
	for _, out := range outs {
		// That a value can be null does not make it fit an input that can be null.
		if len(outs) > 1 && slices.Equal(out.types, []string{"null"}) {
			continue
		}
		for _, in := range ins {
			if !c.spend(1 + len(out.properties) + len(in.properties) + len(path)/bytesPerStep) {
				return nil, nil
			}
			filled, mismatch := c.fillVariant(path, out, in)
			if mismatch == nil && (!fits || len(filled) > len(best)) {
				best, fits = filled, true
			}
			if failure == nil {
				failure = mismatch
			}
		}
	}
	if fits {
		return best, nil
	}
	return nil, failure
}

func (c *comparison) fillVariant(path string, out, in *shape) ([]string, *Mismatch) {
	fits := func(name string) bool { return permits(in.types, name) && (name != "null" || len(out.types) == 1) }
	if len(out.types) > 0 && !slices.ContainsFunc(out.types, fits) {
		return nil, &Mismatch{path, fmt.Sprintf("got %s, want %s", strings.Join(out.types, " or "), strings.Join(in.types, " or "))}
	}
	if in.items != nil && (out.items != nil || len(out.properties) == 0) {
		return c.fill(path+"[]", cmp.Or(out.items, &shape{}), in.items)
	}
	byKey := map[string]*shape{}
	for _, name := range sortedKeys(out.properties) {
		byKey[Key(name)] = out.properties[name]
	}
	var filled []string
	for _, name := range sortedKeys(in.properties) {
		source, ok := out.properties[name]
		if !ok {
			source, ok = byKey[Key(name)]
		}
		if !ok && in.required[name] {
			return nil, &Mismatch{join(path, name), missing}
		}
		if !ok {
			continue
		}
		below, mismatch := c.fill(join(path, name), source, in.properties[name])
		if mismatch != nil {
			return nil, mismatch
		}
		filled = append(append(filled, join(path, name)), below...)
	}
	return filled, nil
}

// variants multiplies out the choices at the top of a shape.
func (c *comparison) variants(s *shape) []*shape {
	base := *s
	base.choices = nil
	variants := []*shape{&base}
	for _, choice := range s.choices {
		var next []*shape
		for _, alternative := range choice {
			for _, picked := range c.variants(alternative) {
				for _, variant := range variants {
					if !c.spend(1 + len(variant.properties) + len(picked.properties)) {
						return nil
					}
					next = append(next, both(variant, picked))
				}
			}
		}
		variants = next
	}
	return variants
}

// both is the shape of the values that have shape a and shape b. It changes neither.
func both(a, b *shape) *shape {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	s := &shape{
		types:      commonTypes(a.types, b.types),
		properties: map[string]*shape{},
		required:   map[string]bool{},
		items:      both(a.items, b.items),
		choices:    slices.Concat(a.choices, b.choices),
	}
	for _, part := range []*shape{a, b} {
		maps.Copy(s.required, part.required)
		for name, member := range part.properties {
			s.properties[name] = both(s.properties[name], member)
		}
	}
	return s
}
