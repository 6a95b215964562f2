package embed_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tphakala/simd/f32"
	"pgregory.net/rapid"

	"a2aregistry/internal/embed"
	"a2aregistry/internal/embed/embedtest"
)

func vectors(t testing.TB, model *embed.Model, role embed.Role, texts ...string) [][]float32 {
	t.Helper()
	out, err := model.Embed(t.Context(), role, texts)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// folderWith is the tiny model's folder with one file added or replaced.
func folderWith(t *testing.T, name, content string) string {
	t.Helper()
	dir := embedtest.Folder(t)
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheTinyModelPutsSynonymsTogether(t *testing.T) {
	v := vectors(t, embedtest.Model(t, []string{"rain", "weather"}), embed.Query, "Rain", "weather", "invoice")
	if near, far := f32.DotProduct(v[0], v[1]), f32.DotProduct(v[0], v[2]); near < 0.9 || far > 0.4 {
		t.Errorf("synonyms score %v and strangers %v", near, far)
	}
}

func TestAnyTextHasOneUnitVectorWhateverRanBefore(t *testing.T) {
	model := embedtest.Model(t)
	texts := []string{"", " ", "\x00\xff\xfe", strings.Repeat("long ", 100_000), strings.Repeat("é", 100_000)}
	for seed := range 50 {
		texts = append(texts, rapid.String().Example(seed))
	}
	want := vectors(t, model, embed.Query, texts...)
	var group sync.WaitGroup
	for i, text := range texts {
		group.Go(func() {
			got, err := model.Embed(t.Context(), embed.Query, []string{text})
			if err != nil || !slices.Equal(got[0], want[i]) || math.Abs(float64(f32.SumOfSquares(got[0]))-1) > 1e-5 {
				t.Errorf("%.20q gave %v, %v", text, got, err)
			}
		})
	}
	group.Wait()
}

func TestEmbedStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := embedtest.Model(t).Embed(ctx, embed.Document, []string{"a"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheIDChangesExactlyWhenTheVectorsDo(t *testing.T) {
	const text = "rain in seoul this week"
	base := embedtest.Model(t)
	if embedtest.Model(t).ID() != base.ID() {
		t.Error("a copy in another folder has another ID")
	}
	for name, dir := range map[string]string{
		"weights": embedtest.Folder(t, []string{"rain"}),
		"pooling": folderWith(t, "1_Pooling/config.json", `{"pooling_mode": "cls"}`),
		"length":  folderWith(t, "sentence_bert_config.json", `{"max_seq_length": 4}`),
		"prompts": folderWith(t, "config_sentence_transformers.json", `{"prompts": {"passage": "skill: "}}`),
	} {
		model := open(t, dir)
		if model.ID() == base.ID() || slices.Equal(vectors(t, model, embed.Document, text)[0], vectors(t, base, embed.Document, text)[0]) {
			t.Errorf("other %s left the ID or the vector as it was", name)
		}
	}
}

func TestAnE5ModelGetsItsPrompts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "intfloat--e5-small-v2")
	if err := os.Rename(embedtest.Folder(t), dir); err != nil {
		t.Fatal(err)
	}
	for role, prompted := range map[embed.Role]string{embed.Query: "query: rain", embed.Document: "passage: rain"} {
		if !slices.Equal(vectors(t, open(t, dir), role, "rain")[0], vectors(t, embedtest.Model(t), role, prompted)[0]) {
			t.Errorf("the model did not read %q", prompted)
		}
	}
}

func TestAFolderThatCannotRunSaysWhy(t *testing.T) {
	config, err := os.ReadFile(filepath.Join(embedtest.Folder(t), "config.json"))
	if err != nil {
		t.Fatal(err)
	}
	edit := func(from, to string) string { return strings.Replace(string(config), from, to, 1) }
	for _, c := range []struct{ file, content, want string }{
		{"model.safetensors", "version https://git-lfs.github.com/spec/v1", "Git LFS"},
		{"model.safetensors", "", "empty"},
		{"config.json", "{", "read config.json"},
		{"config.json", edit(`"bert"`, `"mpnet"`), "serve this model behind a URL"},
		{"config.json", edit(`"hidden_size":64`, `"hidden_size":32`), "config.json says"},
		{"config.json", edit(`"num_attention_heads":2`, `"num_attention_heads":0`), "lacks a size"},
		{"config.json", edit(`"num_hidden_layers":1`, `"num_hidden_layers":2`), "lack encoder.layer.1"},
		{"tokenizer.json", `{"model": {"type": "BPE"}}`, "only WordPiece and Unigram"},
		{"modules.json", `[{"type": "sentence_transformers.models.Dense"}]`, "Dense is not supported"},
		{"1_Pooling/config.json", `{"pooling_mode_mean_tokens": false, "pooling_mode_max_tokens": true}`, "pooling"},
	} {
		_, err := embed.Open(t.Context(), folderWith(t, c.file, c.content), embed.Options{})
		wantError(t, err, c.want)
	}
}

func TestCheckSpecRefusesWhatCouldNeverLoad(t *testing.T) {
	for _, spec := range []string{"", "off", "OFF", embed.Default, embed.Multilingual, "acme/tiny", "https://acme.example/v1", embedtest.Folder(t)} {
		if err := embed.CheckSpec(spec); err != nil {
			t.Errorf("%q: %v", spec, err)
		}
	}
	for spec, want := range map[string]string{
		"minilm": "use all-MiniLM-L6-v2", "./absent": "no embedding model or folder", "../absent": "no embedding model or folder",
		"ftp://acme.example": "must look like", t.TempDir(): "config.json",
	} {
		wantError(t, embed.CheckSpec(spec), want)
	}
	if _, err := embed.Open(t.Context(), "off", embed.Options{}); !errors.Is(err, embed.ErrOff) {
		t.Errorf("got %v", err)
	}
}

func TestAMirrorCanServeAnyModelButCannotSwapABuiltInOne(t *testing.T) {
	dir := embedtest.Folder(t)
	t.Setenv("HF_ENDPOINT", serve(t, func(w http.ResponseWriter, r *http.Request) {
		path := filepath.Join(dir, strings.SplitN(r.URL.Path, "/", 6)[5])
		content, _ := os.ReadFile(path)
		w.Header().Set("X-Repo-Commit", "abc")
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		http.ServeFile(w, r, path)
	}))
	options := embed.Options{CacheDir: t.TempDir()}
	model, err := embed.Open(t.Context(), "acme/tiny", options)
	if err != nil || model.ID() != open(t, dir).ID() {
		t.Errorf("got %v, %v", model, err)
	}
	_, err = embed.Open(t.Context(), embed.Default, options)
	wantError(t, err, "does not match its digest")
}
