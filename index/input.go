package index

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"a2aregistry/schema"
)

const (
	// maxChecks keeps a search for an input that nothing takes under a second.
	maxChecks = 2000
	// leastChecks are made even when the page is full, so that the total is
	// exact for most searches.
	leastChecks = 50
	// checkedBytes lowers maxChecks for a large payload, which each check reads.
	checkedBytes = 128 << 20
	// maxInputNames bounds the posting lists that one input makes a query read.
	maxInputNames = 256
	// maxRefusals is enough to show what the closest skills wanted.
	maxRefusals = 5
	// schemasCapacity is in bytes of schema. Compiled, they take about twenty
	// times as much.
	schemasCapacity = 2 << 20
	// lastResort ranks a skill below any that shares a field with the input.
	lastResort = 1e-4
)

// input is what a skill must be able to take: a payload, or another's output.
type input struct {
	// names are the fields at its top.
	names []string
	// check returns the fields that a skill would get, or why it refuses.
	check  func(*skill) (fields []string, refusal string)
	budget int
	// source is the skill whose output this is, if any.
	source *skill
}

type compiled struct {
	schema *schema.Schema
	err    error
}

// input returns what the query wants skills to take, or nil.
func (ix *Index) input(v *view, sc *scope, q Query) (*input, error) {
	switch {
	case len(q.Payload) > 0:
		return ix.payloadInput(q.Payload, q.Text != "")
	case q.After != SkillRef{}:
		return v.outputOf(sc, q.After)
	}
	return nil, nil
}

// payloadInput accepts what a schema does. Without a text to go by, a schema
// must also know one of the fields, since most accept any that they do not.
func (ix *Index) payloadInput(raw []byte, hasText bool) (*input, error) {
	payload, err := schema.ParsePayload(raw)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrQuery, err)
	}
	in := &input{budget: min(maxChecks, maxRefusals+checkedBytes/len(raw))}
	if value := gjson.ParseBytes(raw); value.IsObject() {
		value.ForEach(func(name, _ gjson.Result) bool {
			in.names = append(in.names, name.Str)
			return len(in.names) < maxInputNames
		})
	}
	in.check = func(s *skill) ([]string, string) {
		c, _ := ix.schemas.get(string(s.InputSchema), func() (compiled, int, error) {
			parsed, err := schema.Compile(s.InputSchema)
			return compiled{parsed, err}, len(s.InputSchema), nil
		})
		if c.err != nil {
			return nil, "its input schema cannot be used: " + c.err.Error()
		}
		if mismatch := c.schema.Check(payload); mismatch != nil {
			return nil, mismatch.String()
		}
		var fields []string
		for _, field := range topFields(schema.Fields(s.InputSchema)) {
			if slices.Contains(in.names, field.Name) {
				fields = append(fields, field.Name)
			}
		}
		if !hasText && len(fields) == 0 && len(in.names) > 0 {
			return nil, "its input schema spells the payload's fields differently"
		}
		return fields, ""
	}
	return in, nil
}

func (v *view) outputOf(sc *scope, ref SkillRef) (*input, error) {
	var source *skill
	for doc := range v.member(ref.AgentID).among(sc.visible) {
		if source == nil && v.skills[doc].ID == ref.SkillID {
			source = v.skills[doc]
		}
	}
	if source == nil {
		return nil, fmt.Errorf("%w: there is no skill %q of an agent %q", ErrQuery, ref.SkillID, ref.AgentID)
	}
	if len(source.OutputSchema) == 0 {
		return nil, fmt.Errorf("%w: the skill %q has no output schema; search with a payload that it produced", ErrQuery, ref.SkillID)
	}
	in := &input{budget: maxChecks, source: source}
	for _, field := range topFields(schema.Fields(source.OutputSchema)) {
		in.names = append(in.names, field.Name)
	}
	feeds := schema.Feeds(source.OutputSchema)
	in.check = func(s *skill) ([]string, string) {
		fields, mismatch := feeds(s.InputSchema)
		if mismatch != nil {
			return nil, mismatch.String()
		}
		return fields, ""
	}
	return in, nil
}

// fit estimates from postings alone, from 0 to 1, how well each skill's schema
// suits the input. It decides which schemas are checked first.
func (s *search) fit(in *input) ([]float32, error) {
	fit, required := s.row(), s.row()
	var keys []string
	for _, name := range in.names {
		keys = append(keys, schema.Key(name))
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	for _, key := range keys {
		if err := s.add(fit, fieldTerm(topTerm, key, ""), 1); err != nil {
			return nil, err
		}
		if err := s.add(required, fieldTerm(requiredTerm, key, ""), 1); err != nil {
			return nil, err
		}
	}
	for doc, shared := range fit {
		if shared > 0 {
			t := s.view.skills[doc].traits
			fit[doc] = (2*shared/float32(len(keys)) + shared/float32(t.Inputs)) / 3
			if required[doc] < float32(t.Required) {
				fit[doc] /= 100
			}
		}
	}
	if len(keys) == 0 {
		// A list or a single value has no names to go by.
		if err := s.add(fit, hasSchemaTerm, lastResort); err != nil {
			return nil, err
		}
		for doc := range fit {
			if fit[doc] > 0 && s.view.skills[doc].traits.Inputs == 0 {
				fit[doc] *= 2
			}
		}
	}
	return fit, nil
}

// add raises the score of each skill with a filter term.
func (s *search) add(row []float32, term string, amount float32) error {
	docs, err := s.view.having(filterField, term)
	for _, p := range docs {
		row[p.doc()] += amount
	}
	return err
}

// offer reports whether a skill takes the input, and notes a refusal.
func (in *input) offer(s *skill, result *Result) (fields []string, takes bool) {
	if s == in.source || len(s.InputSchema) == 0 {
		return nil, s != in.source
	}
	fields, refusal := in.check(s)
	if refusal != "" && len(result.Refusals) < maxRefusals {
		result.Refusals = append(result.Refusals, Refusal{s.agent.ID, s.ID, refusal})
	}
	return fields, refusal == ""
}
