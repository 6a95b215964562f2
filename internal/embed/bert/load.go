package bert

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"
	"github.com/tphakala/simd/f16"
	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"
)

// Config is the part of a model's config.json that the encoder needs.
type Config struct {
	Type         string  `json:"model_type"`
	Activation   string  `json:"hidden_act"`
	PositionType string  `json:"position_embedding_type"`
	Vocabulary   int     `json:"vocab_size"`
	Positions    int     `json:"max_position_embeddings"`
	Segments     int     `json:"type_vocab_size"`
	Width        int     `json:"hidden_size"`
	InnerWidth   int     `json:"intermediate_size"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Epsilon      float32 `json:"layer_norm_eps"`
}

func (c Config) check() error {
	if c.Type != "bert" || c.Activation != "gelu" || c.PositionType != "" && c.PositionType != "absolute" {
		return fmt.Errorf("its type is %q, and only plain BERT models run in the process; serve this model behind a URL", c.Type)
	}
	if min(c.Vocabulary, c.Positions, c.Segments, c.Width, c.InnerWidth, c.Layers, c.Heads) <= 0 || c.Width%c.Heads != 0 {
		return errors.New("config.json lacks a size, or its heads do not divide its width")
	}
	return nil
}

// Load builds an encoder from the content of a safetensors file, to which it
// keeps no reference.
func Load(config Config, weights []byte) (*Encoder, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	tensors, err := safetensors.Deserialize(weights)
	if err != nil {
		return nil, fmt.Errorf("the weights are not a whole safetensors file (a clone made without Git LFS holds only a pointer): %w", err)
	}
	r := reader{tensors: tensors, config: config}
	width := config.Width
	e := &Encoder{
		config:    config,
		words:     r.table("embeddings.word_embeddings.weight"),
		positions: r.floats("embeddings.position_embeddings.weight", config.Positions, width),
		segments:  r.floats("embeddings.token_type_embeddings.weight", config.Segments, width),
		norm:      r.norm("embeddings.LayerNorm"),
	}
	for i := 0; i < config.Layers && r.err == nil; i++ {
		prefix := fmt.Sprintf("encoder.layer.%d.", i)
		e.layers = append(e.layers, layer{
			query:         r.linear(prefix+"attention.self.query", width, width),
			key:           r.linear(prefix+"attention.self.key", width, width),
			value:         r.linear(prefix+"attention.self.value", width, width),
			mix:           r.linear(prefix+"attention.output.dense", width, width),
			attentionNorm: r.norm(prefix + "attention.output.LayerNorm"),
			expand:        r.linear(prefix+"intermediate.dense", config.InnerWidth, width),
			contract:      r.linear(prefix+"output.dense", width, config.InnerWidth),
			outputNorm:    r.norm(prefix + "output.LayerNorm"),
		})
	}
	if r.err != nil {
		return nil, r.err
	}
	return e, nil
}

// reader copies tensors out of a file. After an error it returns empty ones.
type reader struct {
	tensors safetensors.SafeTensors
	config  Config
	err     error
}

func (r *reader) view(name string, shape ...int) (safetensors.TensorView, bool) {
	view, ok := r.tensors.Tensor(name)
	if !ok {
		view, ok = r.tensors.Tensor("bert." + name)
	}
	switch {
	case r.err != nil:
	case !ok:
		r.err = fmt.Errorf("the weights lack %s", name)
	case view.DType() != safetensors.F32 && view.DType() != safetensors.F16:
		r.err = fmt.Errorf("%s is %v; only F32 and F16 are supported", name, view.DType())
	case !slices.EqualFunc(view.Shape(), shape, func(got uint64, want int) bool { return got == uint64(want) }):
		r.err = fmt.Errorf("%s has the shape %v, but config.json says %v", name, view.Shape(), shape)
	}
	return view, r.err == nil
}

// read fills dst from the tensor, starting at its element offset.
func read(dst []float32, view safetensors.TensorView, offset int) {
	data := view.Data()
	if view.DType() == safetensors.F16 {
		for i := range dst {
			dst[i] = f16.ToFloat32(binary.LittleEndian.Uint16(data[2*(offset+i):]))
		}
		return
	}
	for i := range dst {
		dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*(offset+i):]))
	}
}

func (r *reader) floats(name string, shape ...int) []float32 {
	view, ok := r.view(name, shape...)
	if !ok {
		return nil
	}
	values := make([]float32, view.DataLen()/view.DType().Size())
	read(values, view, 0)
	return values
}

func (r *reader) linear(name string, outputs, inputs int) linear {
	weights := r.floats(name+".weight", outputs, inputs)
	return linear{rows: slices.Collect(slices.Chunk(weights, inputs)), bias: r.floats(name+".bias", outputs)}
}

func (r *reader) norm(name string) layerNorm {
	width := r.config.Width
	return layerNorm{gain: r.floats(name+".weight", width), bias: r.floats(name+".bias", width), epsilon: r.config.Epsilon}
}

func (r *reader) table(name string) table {
	count, width := r.config.Vocabulary, r.config.Width
	view, ok := r.view(name, count, width)
	if !ok {
		return table{}
	}
	t := table{values: make([]int8, count*width), scales: make([]float32, count)}
	row := make([]float32, width)
	for id := range count {
		read(row, view, id*width)
		if t.scales[id] = f32.MaxAbs(row) / math.MaxInt8; t.scales[id] > 0 {
			i8.Quantize(t.values[id*width:][:width], row, t.scales[id], 0)
		}
	}
	return t
}
