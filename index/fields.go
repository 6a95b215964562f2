package index

import (
	"fmt"
	"slices"
	"strings"

	"a2aregistry/schema"
)

// The kinds of filter term that come from schemas.
const (
	inputTerm  = "input"
	outputTerm = "output"
	// topTerm and requiredTerm name the fields at the top of an input schema.
	topTerm      = "top"
	requiredTerm = "required"
	// hasSchemaTerm marks a skill with an input schema.
	hasSchemaTerm = "schema"
)

// maxSuffixNames is the longest end of a path, short of all of it, by which a
// field is found. All ends would grow with the square of a schema's depth.
const maxSuffixNames = 4

func fieldTerm(kind, key, typeName string) string { return kind + "=" + key + ":" + typeName }

// schemaTerms lists the exact terms under which schema searches find a skill.
func schemaTerms(s *skill, inputs, outputs []schema.Field) []string {
	terms := slices.Concat(pathTerms(inputTerm, inputs), pathTerms(outputTerm, outputs))
	if len(s.InputSchema) > 0 {
		terms = append(terms, hasSchemaTerm)
	}
	for _, field := range topFields(inputs) {
		terms = append(terms, fieldTerm(topTerm, schema.Key(field.Name), ""))
		if field.Required {
			terms = append(terms, fieldTerm(requiredTerm, schema.Key(field.Name), ""))
		}
	}
	return terms
}

// pathTerms lists each end of each field's path, with each of its types and none.
func pathTerms(kind string, fields []schema.Field) []string {
	var terms []string
	for _, field := range fields {
		types := append([]string{""}, field.Types...)
		if slices.Contains(types, "integer") {
			types = append(types, "number")
		}
		keys := []string{""}
		names := strings.Split(schema.Key(field.Path), ".")
		for i := range names {
			if i == 0 || len(names)-i <= maxSuffixNames {
				keys = append(keys, strings.Join(names[i:], "."))
			}
		}
		for _, key := range keys {
			for _, typeName := range types {
				terms = append(terms, fieldTerm(kind, key, typeName))
			}
		}
	}
	return terms
}

func topFields(fields []schema.Field) []schema.Field {
	var top []schema.Field
	for _, field := range fields {
		if field.Path == field.Name {
			top = append(top, field)
		}
	}
	return top
}

// parseFieldFilter turns name, a.path, a.path:type or :type into a term.
func parseFieldFilter(kind, filter string) (string, error) {
	path, typeName := filter, ""
	if at := strings.LastIndexByte(filter, ':'); at >= 0 {
		path, typeName = strings.TrimSpace(filter[:at]), strings.ToLower(strings.TrimSpace(filter[at+1:]))
	}
	types := []string{"string", "number", "integer", "boolean", "object", "array", "null"}
	if typeName != "" && !slices.Contains(types, typeName) {
		return "", fmt.Errorf("%w: the type in the field %q must be one of %s; if the colon is part of the name, end with another",
			ErrQuery, filter, strings.Join(types, ", "))
	}
	return fieldTerm(kind, schema.Key(path), typeName), nil
}
