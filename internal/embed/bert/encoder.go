// Package bert runs a BERT encoder on one core. The vector kernels come from
// tphakala/simd, which picks AVX-512, AVX, SSE, NEON or plain Go at run time.
package bert

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/tphakala/simd/f32"
)

// Pooling is how the states of a text's tokens become one vector.
type Pooling int

// The supported kinds of pooling.
const (
	Mean Pooling = iota
	First
)

// lanes is the number of floats in the widest vector register. Rows padded to it
// spare the kernels their scalar tails.
const lanes = 16

// Encoder is safe for concurrent use.
type Encoder struct {
	config              Config
	words               table
	positions, segments []float32
	norm                layerNorm
	layers              []layer
	workspaces          sync.Pool
}

type layer struct {
	query, key, value, mix    linear
	expand, contract          linear
	attentionNorm, outputNorm layerNorm
}

// workspace holds the activations of one text. Each matrix has a row per token.
type workspace struct {
	state, query, key, value, mixed, inner []float32
	scratch, scores, columns               []float32
	keyRows, valueColumns                  [][]float32
}

// Encode returns the pooled vector of a text's token ids.
func (e *Encoder) Encode(ctx context.Context, ids []int, pooling Pooling) ([]float32, error) {
	if len(ids) == 0 || len(ids) > e.config.Positions || slices.Min(ids) < 0 || slices.Max(ids) >= e.config.Vocabulary {
		return nil, fmt.Errorf("the tokenizer does not fit a model of %d words and %d positions", e.config.Vocabulary, e.config.Positions)
	}
	w := e.workspace(len(ids))
	defer e.workspaces.Put(w)

	width := e.config.Width
	for i, id := range ids {
		row := w.state[i*width:][:width]
		e.words.lookup(row, id)
		f32.Add(row, row, e.positions[i*width:][:width])
		f32.Add(row, row, e.segments[:width])
	}
	e.norm.apply(w.state)
	for i := range e.layers {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		e.layers[i].apply(w, e.config)
	}

	pooled := slices.Clone(w.state[:width])
	if pooling == Mean {
		for row := range slices.Chunk(w.state[width:], width) {
			f32.Add(pooled, pooled, row)
		}
		f32.Scale(pooled, pooled, 1/float32(len(ids)))
	}
	return pooled, nil
}

func (e *Encoder) workspace(tokens int) *workspace {
	w, ok := e.workspaces.Get().(*workspace)
	if !ok {
		w = &workspace{}
	}
	for _, matrix := range []*[]float32{&w.state, &w.query, &w.key, &w.value, &w.mixed} {
		resize(matrix, tokens*e.config.Width)
	}
	resize(&w.inner, tokens*e.config.InnerWidth)
	resize(&w.scratch, 2*e.config.InnerWidth)

	padded, headWidth := (tokens+lanes-1)/lanes*lanes, e.config.Width/e.config.Heads
	resize(&w.scores, padded)
	resize(&w.columns, padded*headWidth)
	clear(w.scores)
	clear(w.columns)
	resize(&w.keyRows, tokens)
	w.valueColumns = slices.AppendSeq(w.valueColumns[:0], slices.Chunk(w.columns, padded))
	return w
}

func resize[T any](s *[]T, length int) { *s = slices.Grow((*s)[:0], length)[:length] }

func (l *layer) apply(w *workspace, config Config) {
	l.query.apply(w.query, w.state)
	l.key.apply(w.key, w.state)
	l.value.apply(w.value, w.state)
	headWidth := config.Width / config.Heads
	f32.Scale(w.query, w.query, float32(1/math.Sqrt(float64(headWidth))))
	for head := range config.Heads {
		w.attend(head*headWidth, headWidth, config.Width)
	}
	update := w.query // No longer needed as such.
	l.mix.apply(update, w.mixed)
	f32.Add(w.state, w.state, update)
	l.attentionNorm.apply(w.state)

	l.expand.apply(w.inner, w.state)
	for row := range slices.Chunk(w.inner, config.InnerWidth) {
		gelu(row, w.scratch)
	}
	l.contract.apply(update, w.inner)
	f32.Add(w.state, w.state, update)
	l.outputNorm.apply(w.state)
}

// attend fills the columns of w.mixed that belong to the head at offset.
func (w *workspace) attend(offset, headWidth, width int) {
	tokens := len(w.keyRows)
	for t := range tokens {
		start := t*width + offset
		w.keyRows[t] = w.key[start:][:headWidth]
		for c, v := range w.value[start:][:headWidth] {
			w.valueColumns[c][t] = v
		}
	}
	for t := range tokens {
		start := t*width + offset
		f32.DotProductBatch(w.scores, w.keyRows, w.query[start:][:headWidth])
		softmax(w.scores[:tokens])
		f32.DotProductBatch(w.mixed[start:][:headWidth], w.valueColumns, w.scores)
	}
}
