package embed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"a2aregistry/internal/embed/bert"
)

var e5Name = regexp.MustCompile(`(?i)\be5-`)

// settings is all that shapes a vector, besides the tokenizer and the weights.
type settings struct {
	config    bert.Config
	pooling   bert.Pooling
	maxTokens int
	lowercase bool
	prompts   map[Role]string
}

// readSettings reads a model's small JSON files, in the layouts of
// sentence-transformers 2 to 6.
func readSettings(dir string) (settings, error) {
	var (
		s        settings
		modules  []struct{ Type string }
		prompts  struct{ Prompts map[string]string }
		pooling  = poolingConfig{Mean: true, IncludePrompt: true}
		sequence struct {
			MaxTokens float64 `json:"max_seq_length"`
			Lowercase bool    `json:"do_lower_case"`
		}
		tokenizer struct {
			MaxTokens float64 `json:"model_max_length"` // 1e30 stands for no limit.
		}
	)
	read := func(name string, into any) error { return readOptional(filepath.Join(dir, name), into) }
	err := errors.Join(read(configFile, &s.config), read(modulesFile, &modules), read(promptsFile, &prompts),
		read(poolingFile, &pooling), read(sequenceFile, &sequence), read(tokenizerConfigFile, &tokenizer))
	if err != nil {
		return s, err
	}
	for _, module := range modules {
		if kind := filepath.Ext(module.Type); kind != ".Transformer" && kind != ".Pooling" && kind != ".Normalize" {
			return s, fmt.Errorf("the module %s is not supported; serve this model behind a URL", module.Type)
		}
	}
	positions := float64(s.config.Positions)
	s.maxTokens = int(min(positions, cmp.Or(sequence.MaxTokens, tokenizer.MaxTokens, positions)))
	s.lowercase = sequence.Lowercase
	named := prompts.Prompts
	s.prompts = map[Role]string{Query: named["query"], Document: cmp.Or(named["document"], named["passage"])}
	// The E5 models need prompts, but say so only in their README.
	if s.prompts[Query] == "" && e5Name.MatchString(filepath.Base(dir)) {
		s.prompts = map[Role]string{Query: "query: ", Document: "passage: "}
	}
	s.pooling, err = pooling.kind()
	return s, err
}

type poolingConfig struct {
	Mean          bool `json:"pooling_mode_mean_tokens"`
	First         bool `json:"pooling_mode_cls_token"`
	Max           bool `json:"pooling_mode_max_tokens"`
	IncludePrompt bool `json:"include_prompt"`
	// Mode replaces the flags in newer folders.
	Mode string `json:"pooling_mode"`
}

func (p poolingConfig) kind() (bert.Pooling, error) {
	if p.Mode != "" {
		p.Mean, p.First = p.Mode == "mean", p.Mode == "cls"
	}
	switch {
	case p.Mean == p.First || p.Max || !p.IncludePrompt:
		return 0, errors.New("only plain mean and first-token pooling are supported; serve this model behind a URL")
	case p.First:
		return bert.First, nil
	default:
		return bert.Mean, nil
	}
}

func readOptional(path string, into any) error {
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(raw, into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", filepath.Base(path), err)
	}
	return nil
}
