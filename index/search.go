package index

import (
	"context"
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// search is the state of one query.
type search struct {
	view  *view
	scope *scope
	// input is nil unless schemas are to be checked.
	input    *input
	keywords []keyword
	// needs is empty for a query without text.
	needs []*need
	// space is nil unless embeddings take part.
	space *space
	// phrases are those of the text, if embeddings take part.
	phrases map[[2]string]bool
	// words remembers which keywords each document has.
	words map[uint32]*bitset.BitSet
	// refused is the best match so far whose schema did not take the input.
	refused *scored
	rows    []*[]float32
}

// Search returns one page of the skills that match, best first. Equal inputs
// give equal results, whatever the order in which agents were indexed.
func (ix *Index) Search(ctx context.Context, q Query) (Result, error) {
	if err := q.prepare(); err != nil {
		return Result{}, err
	}
	clauses, err := q.Filter.clauses()
	if err != nil {
		return Result{}, err
	}
	v, err := ix.acquire()
	if err != nil {
		return Result{}, err
	}
	s := &search{view: v, scope: v.scope(q.Audience), words: map[uint32]*bitset.BitSet{}}
	defer s.finish()
	if s.input, err = ix.input(v, s.scope, q); err != nil {
		return Result{}, err
	}
	if s.input != nil && (!q.AllowNoSchema || q.Text == "") {
		clauses = append(clauses, []string{hasSchemaTerm})
	}
	matches, err := v.filter(s.scope, clauses, q.Keep)
	if err != nil {
		return Result{}, err
	}
	if q.Text != "" {
		if err := s.rankText(ctx, q.Text, ix.semantic); err != nil {
			return Result{}, err
		}
	}
	order, err := s.order(matches)
	if err != nil {
		return Result{}, err
	}
	return s.page(ctx, q, matches, order)
}

// order narrows the matches to those with a score, and ranks them.
func (s *search) order(matches *bitset.BitSet) (iter.Seq[scored], error) {
	var scores []float32
	var known []scored
	if s.input != nil {
		var err error
		if scores, err = s.fit(s.input); err != nil {
			return nil, err
		}
	}
	switch {
	case s.needs != nil:
		if scores = s.merge(matches, scores); len(s.needs) == 1 {
			known = s.needs[0].pool
		}
	case s.input != nil:
		for doc := range matches.Complement().EachSet() {
			scores[doc] = 0
		}
	default:
		return func(yield func(scored) bool) {
			for _, m := range s.view.agents {
				for doc := range m.among(matches) {
					if !yield(scored{doc: doc}) {
						return
					}
				}
			}
		}, nil
	}
	markScored(matches.Words(), scores)
	return s.view.ranked(scores, known), nil
}

// page walks down the ranking until it has the hits that were asked for.
func (s *search) page(ctx context.Context, q Query, matches *bitset.BitSet, order iter.Seq[scored]) (Result, error) {
	result := Result{Hits: []Hit{}, Semantic: s.space != nil}
	if s.input != nil {
		// Only the skills that have been checked can be counted.
		matches = bitset.New(matches.Len())
	}
	seen := map[*agent]bool{}
	position, checks := 0, 0
	for next := range order {
		full := len(result.Hits) == q.Limit
		if s.input == nil && full {
			break
		}
		candidate := s.view.skills[next.doc]
		if q.OnePerAgent && seen[candidate.agent] {
			continue
		}
		var fields []string
		if s.input != nil {
			if result.Partial = checks == s.input.budget || full && checks >= leastChecks && !q.Facets; result.Partial {
				break
			}
			checks++
			if err := ctx.Err(); err != nil {
				return Result{}, err
			}
			var takes bool
			if fields, takes = s.input.offer(candidate, &result); !takes {
				if s.refused == nil && candidate != s.input.source {
					s.refused = new(next)
				}
				continue
			}
			matches.Set(uint(next.doc))
		}
		if q.OnePerAgent {
			seen[candidate.agent] = true
		}
		if position++; position > q.Offset && !full {
			hit, err := s.hit(next, fields)
			if err != nil {
				return Result{}, err
			}
			result.Hits = append(result.Hits, hit)
		}
	}
	result.Total = int(matches.Count())
	if q.OnePerAgent || q.AllAgents {
		agents := s.view.agentsOf(matches)
		if q.OnePerAgent {
			result.Total = len(agents)
		}
		if q.AllAgents {
			result.Agents = agents
		}
	}
	if q.Facets {
		result.Facets = s.view.facets(matches)
	}
	return result, nil
}

// agentsOf lists the ids of the agents that have a match, in order.
func (v *view) agentsOf(matches *bitset.BitSet) []string {
	var ids []string
	for _, m := range v.agents {
		if m.has(matches) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// row returns a zero score for each document, to be used until finish.
func (s *search) row() []float32 {
	row := s.scratch()
	clear(row)
	return row
}

// scratch is a row that its user overwrites in full.
func (s *search) scratch() []float32 {
	row, ok := s.view.rows.Get().(*[]float32)
	if !ok {
		row = new([]float32)
	}
	*row = slices.Grow((*row)[:0], len(s.view.skills))[:len(s.view.skills)]
	s.rows = append(s.rows, row)
	return *row
}

func (s *search) finish() {
	for _, row := range s.rows {
		s.view.rows.Put(row)
	}
	s.view.release()
}
