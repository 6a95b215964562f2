package index

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"a2aregistry/card"
)

func TestWordsAreFoundInEveryFieldFormAndScript(t *testing.T) {
	ix := open(t,
		agentWith("fields", card.Skill{
			ID: "a", Name: "parseHTMLPage", Description: "Reconciles GitHub résumés", Tags: []string{"dev-ops"},
			Examples:     []string{"Where is my umbrella?"},
			InputSchema:  []byte(`{"properties": {"customer_id": {"description": "A loyalty number"}}}`),
			OutputSchema: []byte(`{"properties": {"totalAmount": {}}}`),
		}),
		specialist("korean", "팀의 점심을 주문하고 책을 삽니다"),
		specialist("japanese", "東京のレストランを予約します"),
		specialist("chinese", "查询明天的天气预报"),
	)
	for want, texts := range map[string][]string{
		"fields":   {"html", "parsing pages", "reconciliation reconciled", "github", "ＧｉｔＨｕｂ", "RESUME", "ops", "umbrellas", "customerId", "loyalty", "amount"},
		"korean":   {"점심", "점심은 주문해줘", "책", "\u110c\u1165\u11b7\u1109\u1175\u11b7"},
		"japanese": {"レストラン", "ﾚｽﾄﾗﾝ", "東京で"},
		"chinese":  {"天气", "北京天气怎么样"},
	} {
		for _, text := range texts {
			if got := agentsOf(find(t, ix, Query{Text: text})); len(got) == 0 || got[0] != want {
				t.Errorf("%q found %v, want %s first", text, got, want)
			}
		}
	}
}

func TestTextIsNeverQuerySyntax(t *testing.T) {
	ix := open(t, office()...)
	for _, text := range []string{`-rain`, `name:rain`, `"rain`, `rain^9 AND (`, `/rain/ ~2 *`, "rain\x00\xff"} {
		expect(t, ix, Query{Text: text}, "weather")
	}
	for _, text := range []string{"*", "the", "???"} {
		expect(t, ix, Query{Text: text})
	}
}

func TestSmallTypingErrorsAreCorrectedAndSaidSo(t *testing.T) {
	ix := open(t, office()...)
	for text, want := range map[string]string{
		"invoces": "invoices", "forceast": "weather", "contrcats": "contracts", "restaurannt": "tables", "tempratture": "weather",
	} {
		expect(t, ix, Query{Text: text}, want)
	}
	expect(t, ix, Query{Text: "ruin"})
	expect(t, ix, Query{Text: "regal"})
	if why := find(t, ix, Query{Text: "suplier"}).Hits[0].Why; why.Summary != "matches supplier (for suplier)" {
		t.Errorf("the reason is %q", why.Summary)
	}
}

func TestFiltersNarrowAndFacetsCount(t *testing.T) {
	scanner := agentWith("scanner", card.Skill{
		ID: "a", Description: "Read receipts", Tags: []string{"Finance", "OCR", "ocr"},
		InputModes: []string{"image/*"}, OutputModes: []string{"application/json; charset=utf-8"},
	})
	scanner.Domain = "scan.example"
	scanner.Card.Provider.Organization = "Acme Corp"
	scanner.Card.Capabilities = card.Capabilities{Streaming: true, Extensions: []card.Extension{{URI: "urn:x"}}}
	scanner.Card.SecuritySchemes = []card.SecurityScheme{{Kind: card.HTTPAuth, Scheme: "bearer"}}
	typist := agentWith("typist", card.Skill{ID: "a", Description: "Type receipts", Tags: []string{"finance"}, InputModes: []string{"text"}})
	ix := open(t, scanner, typist)

	for _, test := range []struct {
		filter Filter
		want   string
	}{
		{Filter{}, "scanner typist"},
		{Filter{Tags: []string{"FINANCE", ""}}, "scanner typist"},
		{Filter{Tags: []string{"finance", "ocr"}}, "scanner"},
		{Filter{InputModes: []string{"image/png"}}, "scanner"},
		{Filter{InputModes: []string{"text/*"}}, "typist"},
		{Filter{InputModes: []string{"*/*"}}, "scanner typist"},
		{Filter{InputModes: []string{"text/plain", "image/gif"}}, "scanner typist"},
		{Filter{InputModes: []string{"text/html"}}, ""},
		{Filter{OutputModes: []string{"application/json"}}, "scanner"},
		{Filter{Capabilities: []string{"streaming", "urn:x"}}, "scanner"},
		{Filter{Capabilities: []string{"streaming", "pushNotifications"}}, ""},
		{Filter{SecuritySchemes: []string{"Bearer"}}, "scanner"},
		{Filter{SecuritySchemes: []string{"none"}}, "typist"},
		{Filter{Providers: []string{"acme corp"}}, "scanner"},
		{Filter{Domains: []string{"example.com"}}, "typist"},
		{Filter{Domains: []string{"https://Scan.Example/"}}, "scanner"},
		{Filter{Agents: []string{"typist"}}, "typist"},
	} {
		expect(t, ix, Query{Filter: test.filter}, strings.Fields(test.want)...)
		expect(t, ix, Query{Text: "receipts", Filter: test.filter}, strings.Fields(test.want)...)
	}

	facets := find(t, ix, Query{Text: "receipts", Limit: 1, Facets: true}).Facets
	if diff := cmp.Diff([]Count{{"finance", 2}, {"ocr", 1}}, facets[FacetTag]); diff != "" {
		t.Error(diff)
	}
	if facets = find(t, ix, Query{Text: "type", Facets: true}).Facets; len(facets[FacetProvider]) > 0 {
		t.Errorf("a skill that does not match is counted: %v", facets)
	}
}

func TestPagesJoinUpWithoutGapOrRepeat(t *testing.T) {
	agents := trades(60)
	agents = append(agents, agentWith("twice", card.Skill{ID: "a", Name: "rain"}, card.Skill{ID: "b", Name: "rain"}))
	ix := open(t, agents...)
	for _, test := range []struct {
		query Query
		total int
	}{
		{Query{}, 362},
		{Query{OnePerAgent: true}, 361},
		{Query{Text: "rain"}, 62},
		{Query{Text: "rain", OnePerAgent: true}, 61},
		{Query{Text: "forecast rain and book a table, then review code and track parcels. Translate contracts."}, 302},
	} {
		seen := map[string]bool{}
		previous := 1.0
		for q := test.query; q.Offset < test.total+7; q.Offset += 7 {
			q.Limit = 7
			page := find(t, ix, q)
			for _, hit := range page.Hits {
				if page.Total != test.total || seen[hit.AgentID+hit.Skill.ID] || hit.Score > previous {
					t.Fatalf("%+v: total %d, hit %+v after a score of %v", q, page.Total, hit, previous)
				}
				seen[hit.AgentID+hit.Skill.ID], previous = true, hit.Score
			}
		}
		if len(seen) != test.total {
			t.Errorf("%+v gave %d hits, want %d", test.query, len(seen), test.total)
		}
	}
}

func TestWholeAgentsCanBeFilteredAndListed(t *testing.T) {
	ix := open(t, append(trades(3), agentWith("twice", card.Skill{ID: "a", Name: "rain"}, card.Skill{ID: "b", Name: "rain"}))...)
	result := find(t, ix, Query{Text: "rain", Limit: 1, AllAgents: true, Keep: func(id string) bool { return id != "weather-1" }})
	if !slices.Equal(result.Agents, []string{"twice", "weather-0", "weather-2"}) || result.Total != 4 {
		t.Errorf("got %+v", result)
	}
}

func TestQueriesPastALimitAreRefusedWithItsName(t *testing.T) {
	ix := open(t, office()...)
	find(t, ix, Query{Text: Clip(strings.Repeat("비 and rain. ", MaxQueryLength)), Limit: MaxLimit})
	for words, q := range map[string]Query{
		"4096 characters": {Text: strings.Repeat("a", MaxQueryLength+1)},
		"1 to 200":        {Limit: MaxLimit + 1},
		"negative":        {Offset: -1},
		"100 values":      {Filter: Filter{Domains: slices.Repeat([]string{"a"}, MaxFilterValues+1)}},
		"not JSON":        {Payload: []byte("{")},
		"not both":        {Payload: []byte("{}"), After: SkillRef{"a", "b"}},
		"one of string":   {Filter: Filter{InputFields: []string{"id:text"}}},
	} {
		if _, err := ix.Search(t.Context(), q); !errors.Is(err, ErrQuery) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestRequestsAreCutIntoNeeds(t *testing.T) {
	for text, want := range map[string][]string{
		"Get the weather in Seoul and book a table":           {"Get the weather in Seoul", "book a table"},
		"Hi! Track my parcel. Thanks. Is rain due, and when?": {"Hi! Track my parcel. Thanks.", "Is rain due, and when?"},
		"서울 날씨 알려줘 그리고 식당 예약해줘":                               {"서울 날씨 알려줘", "식당 예약해줘"},
		"Get the weather, book a table and track my parcel":   {"Get the weather", "book a table", "track my parcel"},
		"날씨를 알려주고 식당도 예약해줘":                                   {"날씨를 알려", "식당도 예약해줘"},
		"天気を調べて、席を予約して":                                       {"天気を調べ", "席を予約して"},
		"Get the weather in Seoul, Korea":                     nil,
		"Read the terms and conditions":                       nil,
		"Convert 2.5 kg at example.com":                       nil,
	} {
		if got := splitNeeds(text); !slices.Equal(got, want) {
			t.Errorf("%q has the needs %q, want %q", text, got, want)
		}
	}
	if got := splitNeeds(strings.Repeat("Track my parcel. ", 30) + "Book a table"); len(got) != maxNeeds || !strings.HasSuffix(got[maxNeeds-1], "table") {
		t.Errorf("a long request has the needs %q", got)
	}
}

func TestEachNeedKeepsAPlaceAmongTheFirstFive(t *testing.T) {
	inEachMode(t, func(t *testing.T, model Model) {
		agents := []Agent{specialist("tables", "Reserve a table at one of the many restaurants, cafes and bars that we know of")}
		for i := range 50 {
			agents = append(agents, specialist(fmt.Sprint("weather ", i), "Get today's weather in Seoul, Korea"))
		}
		agents = append(agents, madeUpAgents(300)...)
		hits := find(t, openEmbedded(t, Config{}, model, agents...), Query{Text: "Get today's weather in Seoul, Korea and book a table", Limit: 5}).Hits
		at := slices.IndexFunc(hits, func(hit Hit) bool { return hit.AgentID == "tables" })
		if !strings.HasPrefix(hits[0].AgentID, "weather") || at < 0 || hits[at].Why.Need != "book a table" {
			t.Errorf("the hits are %+v", hits)
		}
	})
}

func TestPaddedCardsDoNotOutrankAnHonestSpecialist(t *testing.T) {
	honest := trades(1)
	invoices := honest[0].Card.Skills[0]
	var tags []string
	var copies []card.Skill
	for i := range 300 {
		tags = append(tags, fmt.Sprint("topic", i))
		copies = append(copies, card.Skill{ID: fmt.Sprint(i), Name: fmt.Sprint("Task ", i), Description: "Does everything"})
	}
	var everything []string
	for _, a := range honest {
		everything = append(everything, a.Card.Skills[0].Name, a.Card.Skills[0].Description)
	}
	improved := invoices
	improved.Tags, improved.Examples = []string{"reconcile", "supplier", "invoices"}, []string{"reconcile supplier invoices"}
	stuffing := strings.Repeat("reconcile supplier invoices ", 30)
	cheats := map[string][]card.Skill{
		"repeats in the description": {{Name: invoices.Name, Description: stuffing}},
		"repeats in the name":        {{Name: stuffing, Description: invoices.Description}},
		"repeats in the tags":        {{Name: invoices.Name, Description: invoices.Description, Tags: strings.Fields(stuffing)}},
		"repeats in the examples":    {{Name: invoices.Name, Description: invoices.Description, Examples: []string{stuffing}}},
		"hundreds of tags":           {{Name: invoices.Name, Description: invoices.Description, Tags: slices.Concat(improved.Tags, tags)}},
		"everything in one skill":    {{Name: "Everything", Description: strings.Join(everything, ". ")}},
		"a few copies":               {invoices, honest[1].Card.Skills[0], honest[2].Card.Skills[0]},
		"dozens of copies":           append(slices.Clone(copies[:30]), improved),
		"hundreds of copies":         append(copies, improved),
	}
	inEachMode(t, func(t *testing.T, model Model) {
		for name, skills := range cheats {
			// Its id would win a tie.
			ix := openEmbedded(t, Config{}, model, append(slices.Clone(honest), agentWith("a", skills...))...)
			for _, text := range []string{"reconcile supplier invoices", "invoices"} {
				if hits := find(t, ix, Query{Text: text}).Hits; hits[0].AgentID != honest[0].ID {
					t.Errorf("a card with %s wins %q by %v to %v", name, text, hits[0].Score, hits[1].Score)
				}
			}
		}
	})
}

func FuzzSearch(f *testing.F) {
	ix := open(f, append(shop(), trades(2)...)...)
	f.Add("Get the wether and book a table. 점심", "customer.id:string", `{"city": "Seoul"}`)
	f.Add("", "", "[1]")
	f.Fuzz(func(t *testing.T, text, field, payload string) {
		result, err := ix.Search(t.Context(), Query{Text: text, Payload: []byte(payload), AllowNoSchema: true, Facets: true, Filter: Filter{InputFields: []string{field}}})
		if err != nil && !errors.Is(err, ErrQuery) {
			t.Fatal(err)
		}
		for _, hit := range result.Hits {
			if inRange := hit.Score >= 0 && hit.Score <= 1 && hit.Confidence >= 0 && hit.Confidence <= 1; !inRange {
				t.Fatalf("%+v", hit)
			}
		}
	})
}
