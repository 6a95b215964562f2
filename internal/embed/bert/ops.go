package bert

import (
	"math"
	"slices"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"
)

const (
	// blockFloats is 24 KiB of weights, which stay in the first-level cache
	// while every token passes over them.
	blockFloats = 6144
	// kernelRows is how many rows f32.DotProductBatch takes at a time.
	kernelRows = 4
)

// table holds the word embeddings at eight bits with a scale per word. They are
// four fifths of a multilingual model.
type table struct {
	values []int8
	scales []float32
}

func (t table) lookup(dst []float32, id int) {
	i8.Dequantize(dst, t.values[id*len(dst):][:len(dst)], t.scales[id], 0)
}

// linear is a dense layer, with a row of weights for each output.
type linear struct {
	rows [][]float32
	bias []float32
}

func (l *linear) apply(dst, src []float32) {
	inputs, outputs := len(l.rows[0]), len(l.rows)
	tokens := len(src) / inputs
	block := max(1, blockFloats/inputs/kernelRows) * kernelRows
	for first := 0; first < outputs; first += block {
		rows := l.rows[first:min(first+block, outputs)]
		for t := range tokens {
			f32.DotProductBatch(dst[t*outputs+first:], rows, src[t*inputs:][:inputs])
		}
	}
	for row := range slices.Chunk(dst, outputs) {
		f32.Add(row, row, l.bias)
	}
}

type layerNorm struct {
	gain, bias []float32
	epsilon    float32
}

func (n *layerNorm) apply(matrix []float32) {
	for row := range slices.Chunk(matrix, len(n.gain)) {
		f32.AddScalar(row, row, -f32.Mean(row))
		variance := f32.SumOfSquares(row) / float32(len(row))
		f32.Scale(row, row, float32(1/math.Sqrt(float64(variance+n.epsilon))))
		f32.FMA(row, row, n.gain, n.bias)
	}
}

func softmax(scores []float32) {
	// Below this floor a weight is too small to count, and far below it, it
	// would be a denormal number, which some processors take 100 times as long on.
	const floor = -30
	f32.AddScalar(scores, scores, -f32.Max(scores))
	f32.Clamp(scores, scores, floor, 0)
	f32.ExpInPlace(scores)
	f32.Scale(scores, scores, 1/f32.Sum(scores))
}

// gelu replaces each x with x·Φ(x). There is no vector erf, so Φ is the sigmoid
// of an odd polynomial, which is within 0.0001 of the exact result.
func gelu(xs, scratch []float32) {
	const (
		c1, c3, c5 = 1.5950158, 0.0740113, -0.000703
		saturated  = 7 // Φ is 0 or 1 from here on; later the polynomial turns back.
	)
	x, p := scratch[:len(xs)], scratch[len(xs):][:len(xs)]
	f32.Clamp(x, xs, -saturated, saturated)
	f32.Mul(p, x, x)
	f32.Affine(p, p, c5, c3)
	f32.Mul(p, p, x)
	f32.Mul(p, p, x)
	f32.AddScalar(p, p, c1)
	f32.Mul(p, p, x)
	f32.SigmoidInPlace(p)
	f32.Mul(xs, xs, p)
}
