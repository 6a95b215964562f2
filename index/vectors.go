package index

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"

	"a2aregistry/schema"
)

const (
	// A vector stands for one topic, so a passage takes only the start of each
	// list. That also leaves nothing to gain from making the lists long.
	passageTags     = 8
	passageExamples = 3
	passageFields   = 12
	// passageLength, in characters, is about what a small model reads.
	passageLength = 1200
	// scanBlock rows stay in the processor's cache while each need reads them.
	scanBlock = 256
)

// passage is what the model reads of a skill.
type passage struct{ name, text string }

func (s *skill) passage(inputs []schema.Field) passage {
	name := clip(spellOut(cmp.Or(s.Name, s.ID)), passageLength)
	text := name + ": " + clip(cmp.Or(s.Description, s.agent.Card.Description), passageLength)
	if tags := s.withoutEchoes(first(s.Tags, passageTags)); len(tags) > 0 {
		text += " (" + strings.Join(tags, ", ") + ")"
	}
	for _, example := range s.withoutEchoes(first(s.Examples, passageExamples)) {
		text += " " + example
	}
	var names []string
	for _, field := range first(topFields(inputs), passageFields) {
		names = append(names, spellOut(field.Name))
	}
	if names != nil {
		text += " Input: " + strings.Join(names, ", ") + "."
	}
	text = clip(text, passageLength)
	return passage{cmp.Or(name, text), text}
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }

// contentKey identifies a passage, so that equal ones share a stored vector.
type contentKey [16]byte

func (p passage) key() contentKey {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", recipe, p.name, p.text))
	return contentKey(sum[:])
}

// vector is an embedding at one byte a dimension: values times scale.
type vector struct {
	values []int8
	scale  float32
}

func quantize(exact []float32) *vector {
	v := &vector{make([]int8, len(exact)), max(f32.Max(exact), -f32.Min(exact)) / math.MaxInt8}
	i8.Quantize(v.values, exact, v.scale, 0)
	return v
}

func (v *vector) dot(other *vector) float32 {
	return float32(i8.DotProduct(v.values, other.values)) * v.scale * other.scale
}

const scaleBytes = 4

func (v *vector) encode() []byte {
	data := binary.LittleEndian.AppendUint32(nil, math.Float32bits(v.scale))
	data, _ = binary.Append(data, binary.LittleEndian, v.values) // a slice of numbers always encodes
	return data
}

// decodeVector returns nil if the data is not a vector of that many dimensions.
func decodeVector(data []byte, dimensions int) *vector {
	if len(data) != scaleBytes+dimensions {
		return nil
	}
	v := &vector{make([]int8, dimensions), math.Float32frombits(binary.LittleEndian.Uint32(data))}
	_, _ = binary.Decode(data[scaleBytes:], binary.LittleEndian, v.values) // the length was checked
	return v
}

// pack moves the vectors of some skills side by side. They arrive in any order,
// and a scan of scattered ones spends most of its time waiting for memory.
func pack(skills []*skill, dimensions int) {
	skills = slices.DeleteFunc(skills, func(s *skill) bool { return s.vector.Load() == nil })
	for block := range slices.Chunk(skills, scanBlock) {
		values := make([]int8, 0, len(block)*dimensions)
		for _, s := range block {
			v := s.vector.Load()
			values = append(values, v.values...)
			s.vector.Store(&vector{values[len(values)-dimensions:], v.scale})
		}
	}
}

// matrix is a view's vectors, laid out for scanning. A document without one has
// a row of zeros and a scale of zero.
type matrix struct {
	rows    [][]int8
	scales  []float32
	missing int
	// epoch is how many batches of vectors had arrived when it was made.
	epoch uint64
}

func (v *view) vectors(epoch uint64, dimensions int) *matrix {
	if m := v.matrix.Load(); m != nil && m.epoch == epoch {
		return m
	}
	m := &matrix{rows: make([][]int8, len(v.skills)), scales: make([]float32, len(v.skills)), epoch: epoch}
	zeros := make([]int8, dimensions)
	for doc, s := range v.skills {
		m.rows[doc] = zeros
		if s == nil {
			continue
		}
		if found := s.vector.Load(); found != nil {
			m.rows[doc], m.scales[doc] = found.values, found.scale
		} else {
			m.missing++
		}
	}
	v.matrix.Store(m)
	return m
}
