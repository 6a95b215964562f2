package schema

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const missing = "required, but missing"

// Mismatch is why a payload or an output does not fit an input schema.
type Mismatch struct {
	// Field is a path such as items[2].sku, or empty for the value as a whole.
	Field   string `json:"field,omitempty"`
	Problem string `json:"problem"`
}

func (m *Mismatch) String() string {
	if m.Field == "" {
		return m.Problem
	}
	return m.Field + ": " + m.Problem
}

// mismatchOf picks one fault out of a tree of them. Equal inputs give the same one.
func mismatchOf(failure *jsonschema.ValidationError, payload any) *Mismatch {
	leaf, _ := blame(failure)
	path, value := "", payload
	for _, token := range leaf.InstanceLocation {
		if items, ok := value.([]any); ok {
			i, _ := strconv.Atoi(token)
			path, value = path+"["+token+"]", items[i]
			continue
		}
		members, _ := value.(map[string]any)
		path, value = join(path, token), members[token]
	}
	switch fault := leaf.ErrorKind.(type) {
	case *kind.Required:
		return &Mismatch{clip(join(path, fault.Missing[0])), missing}
	case *kind.AdditionalProperties:
		return &Mismatch{clip(join(path, slices.Min(fault.Properties))), "not allowed"}
	case *kind.FalseSchema:
		return &Mismatch{clip(path), "not allowed"}
	case *kind.PropertyNames:
		return &Mismatch{Problem: clip("no field may be named " + fault.Property)}
	case *kind.RefCycle:
		return &Mismatch{clip(path), "the schema refers to itself without end"}
	// The validator's own words for these two quote the payload.
	case *kind.Pattern:
		return &Mismatch{clip(path), clip("does not match the pattern " + fault.Want)}
	case *kind.Format:
		return &Mismatch{clip(path), "not a valid " + fault.Want}
	default:
		return &Mismatch{clip(path), clip(fault.LocalizedString(message.NewPrinter(language.English)))}
	}
}

// blame returns the fault to report and how far the value is from fitting. Of
// a choice, it follows the alternative that came closest.
func blame(failure *jsonschema.ValidationError) (leaf *jsonschema.ValidationError, distance int) {
	// A wrong constant is most often a tag that selects another alternative.
	const wrongAlternative = 100
	choice := false
	switch fault := failure.ErrorKind.(type) {
	case *kind.Required:
		return failure, len(fault.Missing)
	case *kind.Const:
		return failure, wrongAlternative
	case *kind.PropertyNames:
		// The validator goes on to overwrite this one's location.
		failure.InstanceLocation = nil
		return failure, 1
	case *kind.AnyOf, *kind.OneOf:
		choice = true
	}
	if len(failure.Causes) == 0 {
		return failure, 1
	}
	for _, cause := range failure.Causes {
		candidate, d := blame(cause)
		if !choice {
			distance += d
			if leaf == nil || compareFaults(candidate, leaf) < 0 {
				leaf = candidate
			}
			continue
		}
		if _, ok := candidate.ErrorKind.(*kind.Type); ok && len(candidate.InstanceLocation) == len(failure.InstanceLocation) {
			d += wrongAlternative
		}
		if leaf == nil || d < distance {
			leaf, distance = candidate, d
		}
	}
	return leaf, distance
}

func compareFaults(a, b *jsonschema.ValidationError) int {
	name := func(e *jsonschema.ValidationError) string {
		if fault, ok := e.ErrorKind.(*kind.PropertyNames); ok {
			return fault.Property
		}
		return ""
	}
	return cmp.Or(slices.Compare(a.InstanceLocation, b.InstanceLocation), cmp.Compare(a.SchemaURL, b.SchemaURL), cmp.Compare(name(a), name(b)))
}
