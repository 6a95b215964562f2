package index

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/tphakala/simd/f32"
)

// A block of scores is skipped when its highest is too low. There are several
// blocks for each score that is wanted, within sizes at which that pays.
const blocksEach, leastBlock, mostBlock = 4, 8, 256

type scored struct {
	doc   uint32
	score float32
}

// above returns the next score up.
func above(score float32) float32 { return math.Nextafter32(score, math.MaxFloat32) }

// best returns, in order, up to n of the documents with the highest scores
// above zero.
func (v *view) best(scores []float32, n int) []scored {
	order := func(a, b scored) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return cmp.Compare(v.ties[a.doc], v.ties[b.doc])
	}
	// n blocks reach the nth highest peak, so no lower score can be among the best.
	size := min(max(len(scores)/(blocksEach*n), leastBlock), mostBlock)
	peaks := make([]float32, 0, len(scores)/size+1)
	highest := make([]float32, min(n, cap(peaks)+1))
	for block := range slices.Chunk(scores, size) {
		peak := f32.Max(block)
		if peaks = append(peaks, peak); peak > highest[0] {
			at, _ := slices.BinarySearch(highest, peak)
			copy(highest, highest[1:at])
			highest[at-1] = peak
		}
	}
	last := scored{score: max(above(0), highest[0])}
	kept := make([]scored, 0, min(2*n, len(scores)))
	full := false
	for block, peak := range peaks {
		if peak < last.score {
			continue
		}
		for i, score := range first(scores[block*size:], size) {
			next := scored{uint32(block*size + i), score}
			if score < last.score || full && order(next, last) > 0 {
				continue
			}
			if kept = append(kept, next); len(kept) == 2*n {
				slices.SortFunc(kept, order)
				kept, last, full = kept[:n], kept[n-1], true
			}
		}
	}
	slices.SortFunc(kept, order)
	return first(kept, n)
}

// ranked yields every document with a score, best first. It sorts only a few
// times as many as are taken, starting with those already known to be best.
func (v *view) ranked(scores []float32, known []scored) iter.Seq[scored] {
	return func(yield func(scored) bool) {
		batch, done := known, 0
		for size := poolSize; ; size *= 8 {
			if size > poolSize || known == nil {
				batch = v.best(scores, size)
			}
			for _, next := range batch[done:] {
				if !yield(next) {
					return
				}
			}
			if done = len(batch); done < size {
				return
			}
		}
	}
}

// markScored sets the bit of each score above zero, and clears the others.
func markScored(words []uint64, scores []float32) {
	for i := range words {
		var word uint64
		for _, score := range slices.Backward(first(scores[64*i:], 64)) {
			// A branch here would be mispredicted half of the time.
			word = 2*word + uint64(-math.Float32bits(score)>>31)
		}
		words[i] = word
	}
}
