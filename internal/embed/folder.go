package embed

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"strings"

	"github.com/blevesearch/mmap-go"

	"a2aregistry/internal/embed/bert"
	"a2aregistry/internal/embed/hub"
	"a2aregistry/internal/embed/tokens"
)

// The files of a model, as sentence-transformers saves one.
const (
	weightsFile         = "model.safetensors"
	tokenizerFile       = "tokenizer.json"
	configFile          = "config.json"
	modulesFile         = "modules.json"
	poolingFile         = "1_Pooling/config.json"
	sequenceFile        = "sentence_bert_config.json"
	tokenizerConfigFile = "tokenizer_config.json"
	promptsFile         = "config_sentence_transformers.json"
)

func modelFiles() []hub.File {
	return []hub.File{
		{Path: configFile}, {Path: tokenizerFile}, {Path: weightsFile},
		{Path: modulesFile, Optional: true}, {Path: poolingFile, Optional: true},
		{Path: sequenceFile, Optional: true}, {Path: promptsFile, Optional: true},
		{Path: tokenizerConfigFile, Optional: true},
	}
}

func checkFolder(dir string) error {
	for _, file := range modelFiles() {
		if _, err := os.Stat(filepath.Join(dir, file.Path)); err != nil && !file.Optional {
			return fmt.Errorf("%s is not a sentence-transformers model: %w", dir, err)
		}
	}
	return nil
}

// local is a model that runs in this process.
type local struct {
	settings
	tokenizer *tokens.Tokenizer
	encoder   *bert.Encoder
}

func openFolder(dir string) (*Model, error) {
	s, err := readSettings(dir)
	if err != nil {
		return nil, err
	}
	raw, err := os.ReadFile(filepath.Join(dir, tokenizerFile))
	if err != nil {
		return nil, err
	}
	l := &local{settings: s}
	if l.tokenizer, err = tokens.Load(raw); err != nil {
		return nil, fmt.Errorf("read %s: %w", tokenizerFile, err)
	}
	identity := sha256.New()
	fmt.Fprintf(identity, "%v\n%s", s, raw)
	if l.encoder, err = loadEncoder(filepath.Join(dir, weightsFile), s.config, identity); err != nil {
		return nil, err
	}
	return &Model{id: fmt.Sprintf("bert-%x", identity.Sum(nil)[:12]), dimensions: s.config.Width, encode: l.encode}, nil
}

// loadEncoder maps the weights instead of reading them, because most of the
// file is a table of which the encoder keeps a copy a quarter the size.
func loadEncoder(path string, config bert.Config, identity hash.Hash) (*bert.Encoder, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	weights, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("%s is empty or unreadable: %w", weightsFile, err)
	}
	defer weights.Unmap() //nolint:errcheck // Nothing was written.
	identity.Write(weights)
	return bert.Load(config, weights)
}

func (l *local) encode(ctx context.Context, role Role, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		if text = l.prompts[role] + text; l.lowercase {
			text = strings.ToLower(text)
		}
		ids, err := l.tokenizer.Encode(text, l.maxTokens)
		if err != nil {
			return nil, err
		}
		if vectors[i], err = l.encoder.Encode(ctx, ids, l.pooling); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}
