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
		"mix the drum track louder in this song":  "",
	}
}

func testThreshold(t *testing.T, model Model) {
	for _, copies := range []int{1, 3, 300} {
		ix := openEmbedded(t, Config{}, model, trades(copies)...)
		for text, want := range shortRequests() {
			got, hits := "", find(t, ix, Query{Text: text, Limit: 1}).Hits
			if len(hits) > 0 && hits[0].Confidence >= DefaultThreshold {
				got = hits[0].Skill.ID
			}
			if got != want {
				t.Errorf("with %d of each trade, %q goes to %q, want %q; confidence %v", copies, text, got, want, hits[0].Confidence)
			}
		}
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
