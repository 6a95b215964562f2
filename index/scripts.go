package index

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/tphakala/simd/f32"

	"a2aregistry/internal/embed"
)

// maxLikeness is how alike, beyond unrelated English texts, a model may find
// unrelated texts in a script that it reads. The multilingual model stays below
// 0.1, and English ones are above 0.25.
const maxLikeness = 0.2

// probe has three unrelated requests in one script: for the weather, a
// translated contract, and a pizza.
type probe struct {
	scripts []*unicode.RangeTable
	texts   [3]string
}

func probes() []probe {
	in := func(scripts ...*unicode.RangeTable) []*unicode.RangeTable { return scripts }
	return []probe{
		{in(unicode.Hangul), [3]string{"내일 서울 날씨 예보", "법률 계약서 영어 번역", "치즈 피자 두 판 주문"}},
		{in(unicode.Han, unicode.Hiragana, unicode.Katakana), [3]string{"查询降雨预报", "翻译租赁协议", "订购芝士披萨"}},
		{in(unicode.Cyrillic), [3]string{"прогноз погоды на завтра", "перевести юридический договор", "заказать пиццу с сыром"}},
		{in(unicode.Greek), [3]string{"πρόγνωση καιρού για αύριο", "μετάφραση νομικού συμβολαίου", "παραγγελία πίτσας με τυρί"}},
		{in(unicode.Arabic), [3]string{"توقعات الطقس غدا", "ترجمة عقد قانوني", "طلب بيتزا بالجبن"}},
		{in(unicode.Hebrew), [3]string{"תחזית מזג האוויר למחר", "תרגום חוזה משפטי", "הזמנת פיצה עם גבינה"}},
		{in(unicode.Devanagari), [3]string{"कल के मौसम का पूर्वानुमान", "कानूनी अनुबंध का अनुवाद", "चीज़ पिज़्ज़ा मंगाना"}},
		{in(unicode.Thai), [3]string{"พยากรณ์อากาศพรุ่งนี้", "แปลสัญญาทางกฎหมาย", "สั่งพิซซ่าชีส"}},
	}
}

// findUnread lists the scripts that the model cannot read. To an English model
// all Korean looks alike, so it would match any Korean request with any Korean
// skill, and with confidence.
func (sp *space) findUnread(ctx context.Context) error {
	var texts []string
	for _, p := range probes() {
		texts = append(texts, p.texts[:]...)
	}
	vectors, err := sp.Embed(ctx, embed.Query, texts)
	if err != nil {
		return err
	}
	usual := f32.SumOfSquares(sp.centre)
	for i, p := range probes() {
		a, b, c := vectors[3*i], vectors[3*i+1], vectors[3*i+2]
		likeness := (f32.DotProduct(a, b) + f32.DotProduct(b, c) + f32.DotProduct(a, c)) / 3
		if (likeness-usual)/(1-usual) > maxLikeness {
			sp.unread = append(sp.unread, p.scripts...)
		}
	}
	return nil
}

// findKorean finds the direction in which Korean requests differ from their
// translations. The multilingual model puts every casual one near any skill that
// mentions Korea, whatever it asks for.
func (sp *space) findKorean(ctx context.Context) error {
	if slices.Contains(sp.unread, unicode.Hangul) {
		return nil
	}
	vectors, err := sp.Embed(ctx, embed.Query, []string{
		"불 좀 꺼줘", "turn off the light", "그림 그려줘", "draw a picture", "신발 골라줘", "choose shoes",
		"농담 하나 해줘", "tell a joke", "문 열어 주세요", "please open the door", "이거 뭐야", "what is this",
	})
	if err != nil {
		return err
	}
	sum := make([]float32, sp.dimensions())
	for pair := range slices.Chunk(vectors, 2) {
		f32.Add(sum, sum, pair[0])
		f32.Sub(sum, sum, pair[1])
	}
	if f32.SumOfSquares(sum) > leastSpread {
		normalize(sum)
		sp.korean = sum
	}
	return nil
}

// withoutLanguage takes out of a request's vector the mere fact of being Korean.
func (sp *space) withoutLanguage(text string, v []float32) []float32 {
	if sp.korean == nil || !strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Hangul, r) }) {
		return v
	}
	rest := slices.Clone(v)
	f32.AddScaled(rest, -f32.DotProduct(v, sp.korean), sp.korean)
	if f32.SumOfSquares(rest) > leastSpread {
		normalize(rest)
	}
	return rest
}

// reads reports whether the model can read most of a text.
func (sp *space) reads(text string) bool {
	// A letter of those scripts says about as much as two Latin ones.
	balance := 0
	for _, r := range text {
		if r > unicode.MaxLatin1 && unicode.In(r, sp.unread...) {
			balance -= 2
		} else if unicode.IsLetter(r) {
			balance++
		}
	}
	return balance >= 0
}
