package schema

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema checks payloads. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	warnings []string

	mu    sync.Mutex // The compiled schema reports to one meter.
	meter meter
}

// Payload is a JSON value, decoded once to be checked against many schemas.
type Payload struct {
	value any
	size  int
}

// ParsePayload reads a JSON value.
func ParsePayload(raw []byte) (Payload, error) {
	value, err := decode(raw)
	if err != nil {
		return Payload{}, fmt.Errorf("the payload cannot be checked: %w", err)
	}
	return Payload{value, sizeOf(value)}, nil
}

// Compile prepares a schema of draft 4 to 2020-12 for checking payloads. It
// fails if the schema is invalid, is past a limit, or refers to a document that
// it does not contain.
func Compile(raw []byte) (*Schema, error) {
	doc, err := parse(raw, rootURL)
	if err != nil {
		return nil, fmt.Errorf("the schema is unusable: %w", err)
	}
	s, err := compile(doc, jsonschema.Draft2020)
	if err == nil {
		return s, nil
	}
	// Many schemas that name no dialect have the tuples of draft 7.
	if s, err := compile(doc, jsonschema.Draft7); err == nil {
		return s, nil
	}
	return nil, explain(err)
}

func compile(doc *document, dialect *jsonschema.Draft) (*Schema, error) {
	s := &Schema{}
	patterns := patternCompiler{meter: &s.meter, compiled: map[string]*pattern{}}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(dialect)
	c.UseLoader(jsonschema.SchemeURLLoader{}) // The default one reads files.
	c.UseRegexpEngine(patterns.compile)
	err := c.AddResource(rootURL, doc.root)
	if err != nil {
		return nil, err
	}
	if s.compiled, err = c.Compile(rootURL); err != nil {
		return nil, err
	}
	entries := []*jsonschema.Schema{s.compiled}
	for _, pointer := range doc.dynamicAnchors {
		entry, err := c.Compile(rootURL + "#" + pointer)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	s.meter.attach(entries)
	s.warnings = patterns.warnings()
	return s, nil
}

func explain(err error) error {
	if link, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("the schema refers to %s, which it does not contain", clip(strings.TrimPrefix(link.URL, rootURL)))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			return fmt.Errorf("the schema is invalid: %s", mismatchOf(cause, nil))
		}
	}
	return fmt.Errorf("the schema is invalid: %s", clip(strings.ReplaceAll(err.Error(), rootURL, "")))
}

// Check returns nil if the schema accepts the payload, and otherwise the field
// that is most to blame. Its work is at most proportional to the payload's size:
// a schema that needs more does not accept it.
func (s *Schema) Check(payload Payload) (mismatch *Mismatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case exhausted{}:
			mismatch = &Mismatch{Problem: "the schema takes too much work to check"}
		default:
			panic(cause)
		}
	}()
	s.meter.left = baseSteps + stepsPerValue*payload.size
	if failure, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(payload.value)); ok {
		return mismatchOf(failure, payload.value)
	}
	return nil
}
