package embed_test

import (
	"testing"

	"github.com/tphakala/simd/f32"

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

func TestRealModelsFindASkillByMeaning(t *testing.T) {
	skills := []string{
		"Gives the weather forecast for a city",
		"Books a table at a restaurant",
		"Converts an amount between currencies",
		"Tracks a parcel and estimates its delivery",
	}
	for spec, requests := range map[string][]string{
		embed.Default:      {"will it rain in Seoul tomorrow?", "dinner for four at 7pm", "how many yen is 100 dollars", "where is my package"},
		embed.Multilingual: {"내일 서울에 비가 오나요?", "오늘 저녁 식당 예약해 줘", "100달러를 원화로 환전해 줘", "내 택배 배송 조회해 줘"},
	} {
		t.Run(spec, func(t *testing.T) {
			model := embedtest.Real(t, spec)
			documents := vectors(t, model, embed.Document, skills...)
			scores := make([]float32, len(skills))
			for want, query := range vectors(t, model, embed.Query, requests...) {
				f32.DotProductBatch(scores, documents, query)
				if got := f32.MaxIdx(scores); got != want {
					t.Errorf("%q found %q, with scores %v", requests[want], skills[got], scores)
				}
			}
		})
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
