package embed

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/blevesearch/mmap-go"

	"a2aregistry/internal/embed/bert"
	"a2aregistry/internal/embed/hub"
	"a2aregistry/internal/embed/tokens"
)

// The files of a model, as sentence-transformers saves one.
const (
	weightsFile   = "model.safetensors"
	tokenizerFile = "tokenizer.json"
	configFile    = "config.json"
	modulesFile   = "modules.json"
	poolingFile   = "1_Pooling/config.json"
	sequenceFile  = "sentence_bert_config.json"
	promptsFile   = "config_sentence_transformers.json"
)

var e5Name = regexp.MustCompile(`(?i)\be5-`)

func modelFiles() []hub.File {
	return []hub.File{
		{Path: configFile}, {Path: tokenizerFile}, {Path: weightsFile},
		{Path: modulesFile, Optional: true}, {Path: poolingFile, Optional: true},
		{Path: sequenceFile, Optional: true}, {Path: promptsFile, Optional: true},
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

// settings gathers the keys of a model's small JSON files. All that can change
// a vector is here, or in the tokenizer, or in the weights.
type settings struct {
	bert.Config
	MaxTokens int  `json:"max_seq_length"`
	Lowercase bool `json:"do_lower_case"`
	PoolMean  bool `json:"pooling_mode_mean_tokens"`
	PoolFirst bool `json:"pooling_mode_cls_token"`
	// Pooling replaces the two flags in newer folders.
	Pooling string `json:"pooling_mode"`
	Prompts struct{ Query, Document, Passage string }
}

func readSettings(dir string) (settings, error) {
	s := settings{PoolMean: true}
	var modules []struct{ Type string }
	for name, into := range map[string]any{configFile: &s, poolingFile: &s, sequenceFile: &s, promptsFile: &s, modulesFile: &modules} {
		raw, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = json.Unmarshal(raw, into)
		}
		if err != nil {
			return s, fmt.Errorf("read %s: %w", name, err)
		}
	}
	for _, module := range modules {
		if kind := filepath.Ext(module.Type); kind != ".Transformer" && kind != ".Pooling" && kind != ".Normalize" {
			return s, fmt.Errorf("the module %s is not supported; serve this model behind a URL", module.Type)
		}
	}
	if s.Pooling != "" {
		s.PoolMean, s.PoolFirst, s.Pooling = s.Pooling == "mean", s.Pooling == "cls", ""
	}
	if s.PoolMean == s.PoolFirst {
		return s, errors.New("only mean and first-token pooling are supported; serve this model behind a URL")
	}
	if s.MaxTokens <= 0 || s.MaxTokens > s.Positions {
		s.MaxTokens = s.Positions
	}
	if s.Prompts.Document == "" {
		s.Prompts.Document = s.Prompts.Passage
	}
	// The E5 models need prompts, but say so only in their README.
	if s.Prompts.Query == "" && e5Name.MatchString(filepath.Base(dir)) {
		s.Prompts.Query, s.Prompts.Document = "query: ", "passage: "
	}
	return s, nil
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
	if l.encoder, err = loadEncoder(filepath.Join(dir, weightsFile), s.Config, identity); err != nil {
		return nil, err
	}
	return &Model{id: fmt.Sprintf("bert-%x", identity.Sum(nil)[:12]), dimensions: s.Width, encode: l.encode}, nil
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
	prompt, pooling := l.Prompts.Query, bert.Mean
	if role == Document {
		prompt = l.Prompts.Document
	}
	if l.PoolFirst {
		pooling = bert.First
	}
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		if text = prompt + text; l.Lowercase {
			text = strings.ToLower(text)
		}
		ids, err := l.tokenizer.Encode(text, l.MaxTokens)
		if err != nil {
			return nil, err
		}
		if vectors[i], err = l.encoder.Encode(ctx, ids, pooling); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}
