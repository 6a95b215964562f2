package embed

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"a2aregistry/internal/embed/hub"
)

// The built-in models, both under the Apache 2.0 licence. docs/embeddings.md has
// the measurements behind the choice.
const (
	// Default reads English.
	Default = "all-MiniLM-L6-v2"
	// Multilingual reads about 50 languages and matches across them.
	Multilingual = "multilingual"
)

// builtIn returns the pinned files of a built-in model, so that neither the hub
// nor a mirror can change what runs.
func builtIn(spec string) (hub.Repository, bool) {
	switch strings.TrimPrefix(strings.ToLower(spec), "sentence-transformers/") {
	case "", strings.ToLower(Default):
		return hub.Repository{
			Name:     "sentence-transformers/all-MiniLM-L6-v2",
			Revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
			Files: []hub.File{
				{Path: weightsFile, Digest: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"},
				{Path: tokenizerFile, Digest: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"},
				{Path: configFile, Digest: "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"},
				{Path: modulesFile, Digest: "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf"},
				{Path: poolingFile, Digest: "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"},
				{Path: sequenceFile, Digest: "fc1993fde0a95c24ec6c022539d41cf6e2f7c9721e5415d6fb6897472a9cd4b7"},
			},
		}, true
	case Multilingual, "paraphrase-multilingual-minilm-l12-v2":
		return hub.Repository{
			Name:     "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
			Revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
			Files: []hub.File{
				{Path: weightsFile, Digest: "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"},
				{Path: tokenizerFile, Digest: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"},
				{Path: configFile, Digest: "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"},
				{Path: modulesFile, Digest: "8f4b264b80206c830bebbdcae377e137925650a433b689343a63bdc9b3145460"},
				{Path: poolingFile, Digest: "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23"},
				{Path: sequenceFile, Digest: "70f4448f31320443fe3557cacea5abf2dcc4915dda8c80646bec9f3bb0aa5a1f"},
			},
		}, true
	default:
		return hub.Repository{}, false
	}
}

// download returns the folder that holds the repository's files.
func download(ctx context.Context, repository hub.Repository, options Options) (string, error) {
	cache := hub.Cache{Dir: options.CacheDir, Endpoint: os.Getenv("HF_ENDPOINT"), Token: strings.TrimSpace(os.Getenv("HF_TOKEN")), Log: options.Log}
	if cache.Dir == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("find a cache folder: %w", err)
		}
		cache.Dir = filepath.Join(dir, "a2a-registry", "models")
	}
	if cache.Log == nil {
		cache.Log = slog.New(slog.DiscardHandler)
	}
	return cache.Fetch(ctx, repository)
}
