package embed_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tphakala/simd/f32"

	"a2aregistry/internal/embed"
	"a2aregistry/internal/embed/embedtest"
)

// minCosine leaves room for the word embeddings, which are kept at eight bits.
const minCosine = 0.9998

// matchReference compares with the vectors that bench/embed/golden.py recorded.
func matchReference(t *testing.T, model *embed.Model, name string) {
	t.Helper()
	lines, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	if err != nil || len(lines) == 0 {
		t.Fatalf("no vectors for %s: %v", name, err)
	}
	for line := range bytes.Lines(lines) {
		var want struct {
			Text   string
			Vector []float32
		}
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		f32.Normalize(want.Vector, want.Vector)
		if cosine := f32.DotProduct(vectors(t, model, embed.Query, want.Text)[0], want.Vector); cosine < minCosine {
			t.Errorf("%s: %.40q has a cosine of %v with the reference", name, want.Text, cosine)
		}
	}
}

func TestTinyModelsMatchSentenceTransformers(t *testing.T) {
	for _, name := range []string{"wordpiece", "unigram"} {
		matchReference(t, open(t, filepath.Join("testdata", name)), name)
	}
}

func TestRealModelsMatchSentenceTransformers(t *testing.T) {
	for _, name := range []string{"all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"} {
		matchReference(t, embedtest.Real(t, name), name)
	}
}

// The kernels are chosen as a process starts, so each choice needs its own.
func TestOlderProcessorsGiveTheSameVectors(t *testing.T) {
	for _, without := range []string{"avx512", "avx2", "avx", "all"} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=MatchSentenceTransformers")
		child.Env = append(os.Environ(), "SIMD_DISABLE="+without)
		if output, err := child.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS")) {
			t.Errorf("without %s: %v\n%s", without, err, output)
		}
	}
}
