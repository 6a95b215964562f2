package index

import (
	"context"
	"errors"
	"math"
	"slices"
	"unicode"

	"github.com/tphakala/simd/f32"

	"a2aregistry/internal/embed"
)

const (
	// nameShare is how much the name's own vector adds to the passage's.
	nameShare = 0.4
	// recipe names the way in which a passage becomes a stored vector. Change it
	// with nameShare or the landmarks, and layout with it.
	recipe = "1"
	// leastSpread is far below that of any model that tells texts apart.
	leastSpread = 1e-3
)

// space is a loaded model, with its vectors put on a common scale. Some models
// use the whole range of cosines, and some score unrelated texts above 0.7.
type space struct {
	Model
	// centre is what all skills have in common, as far as the model can tell.
	centre []float32
	// gain makes up for the share of a request's vector that the centre takes.
	gain float32
	// unread are the scripts in which the model cannot tell texts apart.
	unread []*unicode.RangeTable
	// korean is a unit vector, or nil if the model does not read Korean.
	korean []float32
}

// landmarks are unrelated skills. Their mean stands in for a catalog's, which
// would change with every agent and reveal the hidden ones.
func landmarks() []string {
	return []string{
		"Payroll: Calculate wages and taxes", "Dentist: Book an appointment",
		"Freight: Track shipping containers", "Poetry: Write a sonnet",
		"Search: Find information and answer questions", "Assistant: Get help with everyday tasks",
		"Reports: Analyze data and summarize documents", "Shop: Compare products and get recommendations",
		"Creator: Generate content with AI", "Lookup: Retrieve the latest details from a service",
		"Planner: Create and manage projects", "Tutor: Learn about any topic",
	}
}

func newSpace(ctx context.Context, model Model) (*space, error) {
	vectors, err := model.Embed(ctx, embed.Document, landmarks())
	if err != nil {
		return nil, err
	}
	centre := make([]float32, len(vectors[0]))
	for _, v := range vectors {
		f32.AddScaled(centre, 1/float32(len(vectors)), v)
	}
	spread := 1 - float64(f32.SumOfSquares(centre))
	if spread < leastSpread {
		return nil, errors.New("the model gives every text the same vector")
	}
	sp := &space{Model: model, centre: centre, gain: float32(1 / math.Sqrt(spread))}
	if err := sp.findUnread(ctx); err != nil {
		return nil, err
	}
	return sp, sp.findKorean(ctx)
}

func (sp *space) dimensions() int { return len(sp.centre) }

// skillVector makes a unit vector from those of a passage's text and name.
func (sp *space) skillVector(text, name []float32) *vector {
	sum := slices.Clone(text)
	f32.AddScaled(sum, nameShare, name)
	normalize(sum)
	f32.Sub(sum, sum, sp.centre)
	normalize(sum)
	return quantize(sum)
}

// needVector mixes a need's vector with that of the whole request.
func (sp *space) needVector(whole, part []float32) *vector {
	mixed := make([]float32, len(whole))
	f32.AddScaled(mixed, sp.gain*(1-needShare), whole)
	f32.AddScaled(mixed, sp.gain*needShare, part)
	return quantize(mixed)
}

func normalize(v []float32) { f32.Scale(v, v, float32(1/math.Sqrt(float64(f32.SumOfSquares(v))))) }
