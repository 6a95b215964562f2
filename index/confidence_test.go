package index

import (
	"fmt"
	"testing"

	"a2aregistry/card"
	"a2aregistry/internal/embed"
	"a2aregistry/internal/embed/embedtest"
)

// trades returns copies of each of a few specialists.
func trades(copies int) []Agent {
	var agents []Agent
	for _, trade := range [][3]string{
		{"invoices", "Invoice Reconciler", "Reconcile supplier invoices against purchase orders"},
		{"weather", "Weather Forecaster", "Forecast rain and temperature for a city"},
		{"contracts", "Contract Translator", "Translate legal contracts into Korean"},
		{"tables", "Restaurant Booking", "Book a table at a restaurant for a date and party size"},
		{"parcels", "Parcel Tracker", "Track a parcel and estimate its delivery time"},
		{"code", "Code Reviewer", "Review a pull request and report bugs and security problems"},
	} {
		for i := range copies {
			a := agentWith(fmt.Sprint(trade[0], "-", i), card.Skill{ID: trade[0], Name: trade[1], Description: trade[2]})
			a.Card.Name = fmt.Sprint("Company ", i)
			agents = append(agents, a)
		}
	}
	return agents
}

// shortRequests are model-labelled with the trade that they ask for, if any.
// Those with none share a word with some skill.
func shortRequests() map[string]string {
	return map[string]string{
		"weather":                    "weather",
		"weather in Seoul":           "weather",
		"forecast rain for the city": "weather",
		"What is the weather like in Lisbon tomorrow?":    "weather",
		"supplier invoices":                               "invoices",
		"reconcile these supplier invoices and ask me":    "invoices",
		"check last month's invoices":                     "invoices",
		"translate this contract":                         "contracts",
		"Please translate the attached lease into Korean": "contracts",
		"book a table for four":                           "tables",
		"find me a restaurant for Friday":                 "tables",
		"where is my parcel":                              "parcels",
		"review my pull request":                          "code",

		"bake a cake for the city council":        "",
		"order three large pizzas with mushrooms": "",
		"write a poem about autumn rain on roofs": "",
		"what time does the sun rise on Mars":     "",
		"plan a birthday party for my daughter":   "",
		"convert this image to a smaller size":    "",
		"file my quarterly tax report":            "",
		"what time is it":                         "",
		"what is the date":                        "",
		"mix the drum track louder in this song":  "",
	}
}

// checkDelegations takes the skill that each request should go to, if any.
func checkDelegations(t *testing.T, ix *Index, requests map[string]string) {
	t.Helper()
	for text, want := range requests {
		var got string
		var confidence float64
		if hits := find(t, ix, Query{Text: text, Limit: 1}).Hits; len(hits) > 0 {
			if confidence = hits[0].Confidence; confidence >= DefaultThreshold {
				got = hits[0].Skill.ID
			}
		}
		if got != want {
			t.Errorf("among %d skills, %q goes to %q, want %q; confidence %v", ix.Status().Skills, text, got, want, confidence)
		}
	}
}

func testThreshold(t *testing.T, model Model) {
	for _, copies := range []int{1, 3, 300} {
		checkDelegations(t, openEmbedded(t, Config{}, model, trades(copies)...), shortRequests())
	}
}

func TestThresholdSeparatesShortRequestsByKeywordInTinyAndCrowdedCatalogs(t *testing.T) {
	testThreshold(t, nil)
}

func TestThresholdSeparatesShortRequestsWithTheDefaultModel(t *testing.T) {
	testThreshold(t, embedtest.Real(t, embed.Default))
}

func TestTheOnlyAgentIsNotTrustedWithEverything(t *testing.T) {
	ix := open(t, trades(1)[1])
	for text, trusted := range map[string]bool{"forecast rain for the city": true, "bake a cake for the city council": false} {
		if confidence := find(t, ix, Query{Text: text}).Hits[0].Confidence; confidence >= DefaultThreshold != trusted {
			t.Errorf("%q has confidence %v", text, confidence)
		}
	}
}

func TestSharedGrammarSendsNothingInKoreanJapaneseOrChinese(t *testing.T) {
	var agents []Agent
	for id, text := range map[string][2]string{
		"ko weather": {"날씨 예보", "도시의 날씨와 기온을 알려 드립니다"},
		"ko tables":  {"식당 예약", "원하는 날짜에 식당을 예약해 드립니다"},
		"ja weather": {"天気予報", "都市の天気と気温を調べてお知らせします。お気軽に聞いてください"},
		"ja bills":   {"請求書処理", "請求書を確認して支払いを行います"},
		"zh texts":   {"翻译助手", "可以帮你把一个合同翻译成英文"},
		"zh parcels": {"快递查询", "查询我的快递的配送时间"},
	} {
		agents = append(agents, agentWith(id, card.Skill{ID: id, Name: text[0], Description: text[1]}))
	}
	for _, others := range []int{0, 300} {
		ix := open(t, append(madeUpAgents(others), agents...)...)
		checkDelegations(t, ix, map[string]string{
			"서울 날씨 알려줘": "ko weather", "내일 저녁 식당을 예약해 주세요": "ko tables",
			"東京の天気を教えてください": "ja weather", "この請求書を確認してください": "ja bills",
			"帮我翻译合同": "zh texts", "我的快递到哪里了": "zh parcels",
			"피자 가격을 알려 주세요": "", "노래를 불러 드립니다": "",
			"ケーキを焼いてください": "", "詩を書いて保存してください": "", "歌を歌います": "",
			"可以帮我写一首诗吗": "", "我的猫很可爱": "",
		})
	}
}
