// Package embed turns text into vectors that are close when meanings are. The
// model runs in the process, from a folder or a download, or behind an
// OpenAI-compatible URL.
package embed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"

	"github.com/tphakala/simd/f32"
)

// maxTextBytes is more text than fills the 512 tokens of a BERT model.
const maxTextBytes = 8000

// ErrOff is what Open returns for the spec "off".
var ErrOff = errors.New("embeddings are off")

// Role is what a text is for. Some models read the two differently.
type Role int

// A Query is compared with Documents.
const (
	Query Role = iota
	Document
)

// Options are the settings of Open. The zero value works.
type Options struct {
	// CacheDir holds downloaded models. The default is a2a-registry/models in
	// the user's cache folder.
	CacheDir string
	// APIKey is sent as a bearer token if the spec is a URL.
	APIKey string
	// Log receives the progress of a download.
	Log *slog.Logger
}

// Model embeds text. It is safe for concurrent use.
type Model struct {
	id         string
	dimensions int
	encode     func(ctx context.Context, role Role, texts []string) ([][]float32, error)
}

// Open loads the model that spec names, and downloads it first if need be. A
// spec is a built-in model's name, a Hugging Face repository as owner/name, a
// folder, or an OpenAI-compatible URL. The empty spec means Default.
func Open(ctx context.Context, spec string, options Options) (*Model, error) {
	s, err := parseSpec(spec)
	switch {
	case err != nil:
		return nil, err
	case s.endpoint != nil:
		return openRemote(ctx, s.endpoint, options.APIKey)
	case s.dir == "":
		if s.dir, err = download(ctx, s.repository, options); err != nil {
			return nil, fmt.Errorf("download the embedding model %s: %w", s.repository.Name, err)
		}
	}
	model, err := openFolder(s.dir)
	if err != nil {
		return nil, fmt.Errorf("load the embedding model in %s: %w", s.dir, err)
	}
	return model, nil
}

// ID names the space of the model's vectors. Vectors under different IDs must
// not be compared.
func (m *Model) ID() string { return m.id }

// Embed returns a vector of unit length for each text, of which it reads the
// start if it is long. A local model works on the calling goroutine alone and
// looks at ctx between layers.
func (m *Model) Embed(ctx context.Context, role Role, texts []string) ([][]float32, error) {
	clipped := make([]string, len(texts))
	for i, text := range texts {
		clipped[i] = clip(text, maxTextBytes)
	}
	vectors, err := m.encode(ctx, role, clipped)
	if err != nil {
		return nil, err
	}
	for _, vector := range vectors {
		if len(vector) != m.dimensions {
			return nil, fmt.Errorf("the model gave a vector of %d dimensions, not %d", len(vector), m.dimensions)
		}
		length := math.Sqrt(float64(f32.SumOfSquares(vector)))
		if length == 0 || math.IsNaN(length) || math.IsInf(length, 0) {
			return nil, fmt.Errorf("the model gave a vector of length %v", length)
		}
		f32.Scale(vector, vector, float32(1/length))
	}
	return vectors, nil
}

func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
