package schema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// baseSteps, a few milliseconds, lets a small payload meet every subschema
	// of the largest schema several times.
	baseSteps = 10 * maxSubschemas
	// stepsPerValue lets each value of a large payload meet a wide choice.
	stepsPerValue = 200
)

// meter bounds validation, which a few lines of nested anyOf make exponential
// and which the validator offers no way to cancel.
type meter struct{ left int }

// exhausted is the panic with which a meter unwinds the validator.
type exhausted struct{}

func (m *meter) spend(steps int) {
	if m.left -= steps; m.left < 0 {
		panic(exhausted{})
	}
}

// attach makes every subschema that the entries lead to pay before it works.
// It uses the format check, which is the one callback that precedes descent.
func (m *meter) attach(entries []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for i := 0; i < len(entries); i++ {
		if s := entries[i]; !seen[s] {
			seen[s] = true
			entries = append(entries, subschemas(s)...)
			m.attachTo(s)
		}
	}
}

func (m *meter) attachTo(s *jsonschema.Schema) {
	fixed := 1 + len(s.AllOf) + len(s.AnyOf) + len(s.OneOf) + len(s.Required) +
		len(s.Dependencies) + len(s.DependentSchemas) + len(s.DependentRequired)
	if s.Enum != nil {
		const comparisonsPerStep = 8
		fixed += sizeOf(s.Enum.Values) / comparisonsPerStep
	}
	if s.Const != nil {
		fixed += sizeOf(*s.Const)
	}
	// These two would run before the callback, so they move behind it.
	if s.Enum != nil || s.Const != nil {
		s.AllOf = append(s.AllOf, &jsonschema.Schema{DraftVersion: s.DraftVersion, Location: s.Location, Enum: s.Enum, Const: s.Const})
		s.Enum, s.Const = nil, nil
	}
	format := s.Format
	s.Format = &jsonschema.Format{Validate: func(v any) error {
		m.spend(fixed + breadth(v))
		if s.UniqueItems {
			m.spend(sizeOf(v))
		}
		if format == nil || format.Name == "regex" {
			return nil
		}
		return format.Validate(v)
	}}
	if format != nil {
		s.Format.Name = format.Name
	}
}

// breadth is the work of looking at v without descending into it.
func breadth(v any) int {
	switch v := v.(type) {
	case string:
		return len(v) / bytesPerStep
	case []any:
		return len(v)
	case map[string]any:
		return len(v)
	default:
		return 0
	}
}

// subschemas lists all that s can apply. Some of the entries are nil.
func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, []*jsonschema.Schema{
		s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.PropertyNames,
		s.UnevaluatedProperties, s.Contains, s.Items2020, s.UnevaluatedItems, s.ContentSchema,
	})
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	all = slices.AppendSeq(all, maps.Values(s.Properties))
	all = slices.AppendSeq(all, maps.Values(s.PatternProperties))
	all = slices.AppendSeq(all, maps.Values(s.DependentSchemas))
	for _, v := range slices.AppendSeq([]any{s.AdditionalProperties, s.Items, s.AdditionalItems}, maps.Values(s.Dependencies)) {
		switch v := v.(type) {
		case *jsonschema.Schema:
			all = append(all, v)
		case []*jsonschema.Schema:
			all = append(all, v...)
		}
	}
	return all
}
