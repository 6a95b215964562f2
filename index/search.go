package index

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// DefaultThreshold is the confidence below which delegation sends nothing.
const DefaultThreshold = 0.25

// Search returns one page of the skills that match, best first. Equal inputs
// give equal results, whatever the order in which agents were indexed.
func (ix *Index) Search(ctx context.Context, q Query) (Result, error) {
	if err := q.validate(); err != nil {
		return Result{}, err
	}
	clauses, err := q.Filter.clauses()
	if err != nil {
		return Result{}, err
	}
	ix.viewing.RLock()
	defer ix.viewing.RUnlock()
	v := ix.view
	if v == nil {
		return Result{}, errClosed
	}
	sc := v.scope(q.Audience)
	matches, err := v.filter(sc, clauses)
	if err != nil {
		return Result{}, err
	}
	keywords, err := v.keywords(sc, q.Text)
	if err != nil {
		return Result{}, err
	}
	scores := make([]float32, len(v.skills))
	var total float32
	for _, k := range keywords {
		total += k.weight
		for _, p := range k.postings {
			scores[p.doc] += k.weight * p.strength
		}
	}
	var docs []uint32
	for doc := range matches.EachSet() {
		if scores[doc] == 0 && strings.TrimSpace(q.Text) != "" {
			matches.Clear(doc)
		} else {
			docs = append(docs, uint32(doc))
		}
	}
	slices.SortFunc(docs, func(a, b uint32) int {
		x, y := v.skills[a], v.skills[b]
		return cmp.Or(cmp.Compare(scores[b], scores[a]), strings.Compare(x.agent.ID, y.agent.ID), strings.Compare(x.ID, y.ID))
	})
	if q.OnePerAgent {
		seen := map[*agent]bool{}
		docs = slices.DeleteFunc(docs, func(doc uint32) bool {
			again := seen[v.skills[doc].agent]
			seen[v.skills[doc].agent] = true
			return again
		})
	}
	result := Result{Hits: []Hit{}, Total: len(docs)}
	if q.Facets {
		result.Facets = v.facets(matches)
	}
	docs = docs[min(q.Offset, len(docs)):]
	for _, doc := range docs[:min(q.Limit, len(docs))] {
		s := v.skills[doc]
		hit := Hit{AgentID: s.agent.ID, Card: s.agent.Card, Skill: s.Skill}
		for _, k := range keywords {
			if k.strengthIn(doc) > 0 {
				hit.Why.Words = append(hit.Why.Words, k.text)
			}
		}
		if total > 0 {
			hit.Score = float64(scores[doc] / total)
			hit.Confidence = float64(len(hit.Why.Words)) / float64(len(keywords))
			hit.Why.Summary = "has the words " + strings.Join(hit.Why.Words, ", ")
		}
		result.Hits = append(result.Hits, hit)
	}
	return result, ctx.Err()
}
