// Package embedtest gives tests an embedding model.
package embedtest

import (
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/nlpodyssey/safetensors"
	"github.com/tphakala/simd/f32"

	"a2aregistry/internal/embed"
	"a2aregistry/internal/embed/bert"
)

// Real opens a real model, downloading it if need be. It skips the test unless
// TEST_REAL_MODELS is set.
func Real(t testing.TB, spec string) *embed.Model {
	t.Helper()
	if os.Getenv("TEST_REAL_MODELS") == "" {
		t.Skip("set TEST_REAL_MODELS=1 to run this with a downloaded model")
	}
	return open(t, spec)
}

// Model opens the model that Folder makes.
func Model(t testing.TB, synonyms ...[]string) *embed.Model {
	t.Helper()
	return open(t, Folder(t, synonyms...))
}

func open(t testing.TB, spec string) *embed.Model {
	t.Helper()
	model, err := embed.Open(t.Context(), spec, embed.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// Folder writes a tiny BERT with seeded random weights and returns its folder.
// It reads ASCII in pairs of letters, so texts are close if they share words.
// The lower-case words in each list of synonyms mean the same to it.
func Folder(t testing.TB, synonyms ...[]string) string {
	t.Helper()
	vocab, size := vocabulary(synonyms)
	config := bert.Config{
		Type: "bert", Activation: "gelu", Vocabulary: size, Positions: 128, Segments: 2,
		Width: 64, InnerWidth: 32, Layers: 1, Heads: 2, Epsilon: 1e-12,
	}
	tokenizer := map[string]any{
		"normalizer": map[string]any{"type": "BertNormalizer", "lowercase": true},
		"model": map[string]any{
			"type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]",
			"continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
		},
	}
	dir := t.TempDir()
	write := func(name string, content []byte, err error) {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), content, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, value := range map[string]any{"config.json": config, "tokenizer.json": tokenizer} {
		content, err := json.Marshal(value)
		write(name, content, err)
	}
	content, err := weights(config)
	write("model.safetensors", content, err)
	return dir
}

func vocabulary(synonyms [][]string) (vocab map[string]int, size int) {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789"
	vocab, size = map[string]int{"[UNK]": 0, "[CLS]": 1, "[SEP]": 2}, 3
	add := func(tokens ...string) {
		for _, token := range tokens {
			vocab[token] = size
		}
		size++
	}
	for _, a := range letters {
		add(string(a), "##"+string(a))
		for _, b := range letters {
			add(string(a)+string(b), "##"+string(a)+string(b))
		}
	}
	for _, words := range synonyms {
		add(words...)
	}
	return vocab, size
}

func weights(c bert.Config) ([]byte, error) {
	const wordsTensor = "embeddings.word_embeddings.weight"
	random := rand.New(rand.NewPCG(1, 2))
	tensors := map[string]safetensors.TensorView{}
	add := func(name string, mean, spread float64, shape ...int) {
		count, dimensions := 1, make([]uint64, len(shape))
		for i, size := range shape {
			count, dimensions[i] = count*size, uint64(size)
		}
		values := make([]float32, count)
		for i := range values {
			values[i] = float32(mean + spread*random.NormFloat64())
		}
		if name == wordsTensor {
			// [CLS] and [SEP] cancel out, or they would make all short texts alike.
			f32.Neg(values[c.Width:][:c.Width], values[2*c.Width:][:c.Width])
		}
		// Neither call can fail, as the data is made to fit the shape.
		data, _ := binary.Append(nil, binary.LittleEndian, values)
		tensors[name], _ = safetensors.NewTensorView(safetensors.F32, dimensions, data)
	}
	const layer = "encoder.layer.0."
	dense := func(name string, outputs, inputs int) {
		add(layer+name+".weight", 0, 0.02, outputs, inputs)
		add(layer+name+".bias", 0, 0, outputs)
	}
	for _, name := range []string{"self.query", "self.key", "self.value", "output.dense"} {
		dense("attention."+name, c.Width, c.Width)
	}
	dense("intermediate.dense", c.InnerWidth, c.Width)
	dense("output.dense", c.Width, c.InnerWidth)
	for _, name := range []string{"embeddings.", layer + "attention.output.", layer + "output."} {
		add(name+"LayerNorm.weight", 1, 0, c.Width)
		add(name+"LayerNorm.bias", 0, 0, c.Width)
	}
	add("embeddings.position_embeddings.weight", 0, 0.02, c.Positions, c.Width)
	add("embeddings.token_type_embeddings.weight", 0, 0, c.Segments, c.Width)
	add(wordsTensor, 0, 1, c.Vocabulary, c.Width)
	return safetensors.Serialize(tensors, nil)
}
