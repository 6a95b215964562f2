package embed_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tphakala/simd/f32"

	"a2aregistry/internal/embed"
	"a2aregistry/internal/embed/embedtest"
)

// nearest returns the index of the skill that is closest to each request.
func nearest(t *testing.T, spec string, skills, requests []string) []int {
	model := embedtest.Real(t, spec)
	documents := vectors(t, model, embed.Document, skills...)
	scores := make([]float32, len(skills))
	var found []int
	for _, query := range vectors(t, model, embed.Query, requests...) {
		f32.DotProductBatch(scores, documents, query)
		found = append(found, f32.MaxIdx(scores))
	}
	return found
}

func TestTheDefaultModelFindsASkillThatSharesNoWordWithTheRequest(t *testing.T) {
	got := nearest(t, embed.Default,
		[]string{"Gives the weather forecast", "Books a restaurant table", "Converts between currencies", "Tracks a parcel"},
		[]string{"will it rain in Seoul tomorrow?", "dinner for four at 7pm", "how many yen is 100 dollars", "where is my package"})
	if !slices.Equal(got, []int{0, 1, 2, 3}) {
		t.Errorf("the requests found the skills %v", got)
	}
}

func TestTheMultilingualModelFindsEnglishSkillsForKoreanRequests(t *testing.T) {
	column := func(file, path string) (values []string) {
		lines, err := os.ReadFile(filepath.Join("testdata", "korean", file))
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(lines) {
			values = append(values, gjson.GetBytes(line, path).String())
		}
		return values
	}
	names, skills := column("cards.jsonl", "name"), column("cards.jsonl", "skills.0.description")
	for i := range skills {
		skills[i] = names[i] + ": " + skills[i]
	}
	requests, wanted := column("queries.jsonl", "query"), column("queries.jsonl", "relevant.0.agent")
	right := 0
	for i, skill := range nearest(t, embed.Multilingual, skills, requests) {
		if names[skill] == wanted[i] {
			right++
		} else {
			t.Logf("%s found %s, not %s", requests[i], names[skill], wanted[i])
		}
	}
	// sentence-transformers gets the same 22 right. Chance gets 2.
	if right < 22 {
		t.Errorf("%d of %d requests found their skill", right, len(requests))
	}
}

func BenchmarkQuery(b *testing.B) {
	for _, spec := range []string{embed.Default, embed.Multilingual} {
		b.Run(spec, func(b *testing.B) {
			model := embedtest.Real(b, spec)
			for b.Loop() {
				vectors(b, model, embed.Query, "I am flying to Seoul on Friday, so what will the weather be like over the weekend?")
			}
		})
	}
}
