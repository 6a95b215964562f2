package verify_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"a2aregistry/card"
	"a2aregistry/verify"
)

// vector is a card that an SDK signed, perhaps altered afterwards.
type vector struct {
	File, Form, Why, Kind string
	Verdict               verify.Verdict
	Uncovered             []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readVector(name string) []byte {
	return must(os.ReadFile(filepath.Join("testdata", "vectors", name)))
}

func loadVectors(t testing.TB) ([]vector, verify.KeySet) {
	t.Helper()
	var vectors []vector
	if err := json.Unmarshal(readVector("expected.json"), &vectors); err != nil {
		t.Fatal(err)
	}
	return vectors, must(verify.ParseKeySet(readVector("jwks.json")))
}

func TestEveryVectorGetsItsVerdictFormAndUncoveredList(t *testing.T) {
	vectors, keys := loadVectors(t)
	for _, v := range vectors {
		t.Run(v.File, func(t *testing.T) {
			raw := readVector(v.File)
			got := verify.Card(raw, keys)
			if got.Verdict != v.Verdict || got.Form != v.Form || !slices.Equal(got.Uncovered, v.Uncovered) {
				t.Errorf("%s\n got %s %s %q (%s)\nwant %s %s %q", v.Why, got.Verdict, got.Form, got.Uncovered, got.Reason, v.Verdict, v.Form, v.Uncovered)
			}
			c, _, err := card.Parse(raw)
			if err != nil {
				t.Fatal(err)
			}
			callable := slices.ContainsFunc(c.Endpoints, func(e card.Endpoint) bool { return got.Covers(e.Pointer) })
			if callable != (v.Verdict == verify.Verified) {
				t.Errorf("a covered endpoint: %t, with the verdict %s", callable, v.Verdict)
			}
		})
	}
}
