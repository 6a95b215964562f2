package index

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRankingEqualsAFullSortWhateverTheTies(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	v := &view{}
	for _, place := range random.Perm(12_000) {
		v.ties = append(v.ties, int32(place))
	}
	for _, distinct := range []int{1, 2, 100, 1_000_000} {
		var scores []float32
		var want []scored
		for doc := range v.ties {
			if scores = append(scores, float32(random.IntN(distinct))); scores[doc] > 0 {
				want = append(want, scored{uint32(doc), scores[doc]})
			}
		}
		slices.SortFunc(want, func(a, b scored) int {
			return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(v.ties[a.doc], v.ties[b.doc]))
		})
		if got := slices.Collect(v.ranked(scores, nil)); !slices.Equal(got, want) {
			t.Errorf("with %d distinct scores the ranking starts %v, want %v", distinct, first(got, 5), first(want, 5))
		}
	}
}
