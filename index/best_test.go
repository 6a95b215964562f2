package index

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"a2aregistry/card"
)

func TestRankingEqualsAFullSortWhateverTheTies(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	v := &view{}
	for _, id := range random.Perm(12_000) {
		v.skills = append(v.skills, &skill{Skill: &card.Skill{}, agent: &agent{Agent: Agent{ID: fmt.Sprint(id)}}})
	}
	for _, distinct := range []int{1, 2, 100, 1_000_000} {
		var scores []float32
		var want []scored
		for doc := range v.skills {
			if scores = append(scores, float32(random.IntN(distinct))); scores[doc] > 0 {
				want = append(want, scored{uint32(doc), scores[doc]})
			}
		}
		slices.SortFunc(want, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), v.compare(a.doc, b.doc)) })
		if got := slices.Collect(v.ranked(scores, nil)); !slices.Equal(got, want) {
			t.Errorf("with %d distinct scores the ranking starts %v, want %v", distinct, first(got, 5), first(want, 5))
		}
	}
}
