package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"a2aregistry/internal/printable"
)

const (
	// maxDepth bounds the nesting of schemas and payloads. An error carries its
	// whole path, so validating costs the square of the depth.
	maxDepth = 64
	// maxDigits bounds a number's length and its exponent, well past float64.
	// Numbers are compared exactly, and 1e999999 has a million digits.
	maxDigits = 400
	// bytesPerStep is how much text takes about as long to read as one
	// subschema takes to apply.
	bytesPerStep = 64
)

// decode reads one JSON value, keeping numbers exact.
func decode(raw []byte) (any, error) {
	raw = bytes.TrimPrefix(raw, []byte("\ufeff"))
	v, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return v, checkLimits(v, 0)
}

func checkLimits(v any, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
	}
	switch v := v.(type) {
	case json.Number:
		_, text, _ := strings.Cut(strings.ToLower(string(v)), "e")
		exponent, _ := strconv.Atoi(text) // Saturates, and is 0 without one.
		if len(v) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
			return fmt.Errorf("it has a number beyond the limit of %d digits", maxDigits)
		}
	case []any:
		for _, item := range v {
			if err := checkLimits(item, depth+1); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, item := range v {
			if err := checkLimits(item, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// sizeOf is the number of steps that reading all of v takes.
func sizeOf(v any) int {
	size := 1
	switch v := v.(type) {
	case string:
		size += len(v) / bytesPerStep
	case []any:
		for _, item := range v {
			size += sizeOf(item)
		}
	case map[string]any:
		for name, item := range v {
			size += len(name)/bytesPerStep + sizeOf(item)
		}
	}
	return size
}

// typeOf names the JSON Schema type of a decoded value.
func typeOf(v any) string {
	switch v := v.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			return "number"
		}
		return "integer"
	default:
		return "null"
	}
}

// clip shortens a stranger's text for use in a message.
func clip(text string) string {
	const limit = 200
	return printable.Clip(text, limit)
}
