package sample

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const (
	orderType   = "application/vnd.example.lunch-order+json"
	defaultTeam = 4
)

var (
	headcount = regexp.MustCompile(`(?i)\b(?:for|add|of) (\d{1,3})\b|\b(\d{1,3}) ?(?:명|인분|people|more)`)
	refusal   = regexp.MustCompile(`(?i)^\s*(no\b|cancel|아니|취소)`)
	approval  = regexp.MustCompile(`(?i)^\s*(y\b|yes|ok|approve|go ahead|네|예|응|좋아|승인)`)
)

func lunchAgent() agent {
	desk := &lunchDesk{drafts: map[a2a.TaskID]order{}, placed: map[string]order{}}
	return agent{work: desk.work, card: a2a.AgentCard{
		Name:              "Team Lunch",
		Description:       "Orders lunch for a team, in Korean or English. 팀 점심을 주문합니다. A sample: no food arrives.",
		Provider:          &a2a.AgentProvider{Org: "Sample Kitchen"},
		DefaultInputModes: []string{textType}, DefaultOutputModes: []string{textType, orderType},
		Capabilities: a2a.AgentCapabilities{Streaming: true, Extensions: withSchemas(schema{orderType, []byte(`{
			"type": "object", "required": ["dish", "people", "totalWon"],
			"properties": {
				"dish": {"type": "string"},
				"people": {"type": "integer", "description": "How many portions"},
				"allergies": {"type": "array", "items": {"type": "string"}},
				"totalWon": {"type": "integer", "description": "The price of the whole order"}}}`)})},
		Skills: []a2a.AgentSkill{{
			ID: "order-lunch", Name: "Order team lunch (팀 점심 주문)",
			Description: "Orders a meal for a group of people. Asks about food allergies, drafts the order and waits for approval. 알레르기를 확인하고 승인을 받아 팀 점심 식사를 주문합니다.",
			Tags:        []string{"lunch", "food", "catering", "점심", "주문"},
			Examples:    []string{"Order lunch for 6 people", "팀 점심 5명 주문해 주세요"},
		}},
	}}
}

// order is a lunch order, from its first draft until it is placed.
type order struct {
	Dish      string   `json:"dish"`
	People    int      `json:"people"`
	Allergies []string `json:"allergies,omitempty"`
	TotalWon  int      `json:"totalWon"`
	korean    bool
}

// lunchDesk remembers drafts by task, and placed orders by context.
type lunchDesk struct {
	mu     sync.Mutex
	drafts map[a2a.TaskID]order
	placed map[string]order
}

func (d *lunchDesk) work(t *turn) {
	text := t.text()
	d.mu.Lock()
	draft, resumed := d.drafts[t.TaskID]
	earlier, followUp := d.placed[t.ContextID]
	d.mu.Unlock()
	korean := strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Hangul, r) })

	switch {
	case !resumed && followUp:
		earlier.korean = korean
		d.amend(t, earlier, text)
	case !resumed:
		draft = order{People: cmp.Or(peopleIn(text), defaultTeam), Allergies: allergensIn(text), korean: korean}
		d.ask(t, draft, draft.say("Lunch for %d. Does anyone have a food allergy?", "%d명 점심이군요. 음식 알레르기가 있는 분이 계신가요?", draft.People))
	case draft.Dish == "" || len(allergensIn(text)) > 0:
		d.propose(t, draft, text)
	case refusal.MatchString(text):
		t.status(a2a.TaskStateCanceled, draft.say("Nothing was ordered.", "주문하지 않았습니다."))
	case approval.MatchString(text):
		d.place(t, draft, draft.say("The order is placed.", "주문을 완료했습니다."))
	default:
		d.ask(t, draft, draft.say("Please answer yes or no, or name another allergy.", "네 또는 아니요로 답하거나 다른 알레르기를 알려 주세요."))
	}
}

func (d *lunchDesk) ask(t *turn, draft order, question string) {
	d.mu.Lock()
	d.drafts[t.TaskID] = draft
	d.mu.Unlock()
	t.status(a2a.TaskStateInputRequired, question)
}

// propose sends the draft as a partial artifact, and waits for approval.
func (d *lunchDesk) propose(t *turn, draft order, text string) {
	draft.Allergies = slices.Compact(slices.Sorted(slices.Values(slices.Concat(draft.Allergies, allergensIn(text)))))
	t.status(a2a.TaskStateWorking, draft.say("Checking the menu.", "메뉴를 확인하고 있습니다."))
	draft.choose()
	avoided := cmp.Or(strings.Join(allergenNames(draft.Allergies, draft.korean), ", "), draft.say("nothing", "없음"))
	t.artifact("order", a2a.NewTextPart(draft.summary()), a2a.NewTextPart(draft.say("Left out: %s\n", "제외한 재료: %s\n", avoided)))
	d.ask(t, draft, draft.say("Shall I place this order?", "이대로 주문할까요?"))
}

// amend takes a follow-up to the order that was placed in the same context.
func (d *lunchDesk) amend(t *turn, placed order, text string) {
	extra := peopleIn(text)
	placed.People += extra
	placed.choose()
	switch {
	case len(allergensIn(text)) > 0:
		d.propose(t, placed, text)
	case extra > 0:
		d.place(t, placed, placed.say("Added %d to the order.", "%d인분을 추가했습니다.", extra))
	default:
		t.reply(a2a.NewTextPart(placed.summary() + placed.say(`To change it, say "add 2 more".`, `바꾸려면 "2명 추가"라고 말씀해 주세요.`)))
	}
}

func (d *lunchDesk) place(t *turn, final order, confirmation string) {
	d.mu.Lock()
	delete(d.drafts, t.TaskID)
	d.placed[t.ContextID] = final
	d.mu.Unlock()
	t.artifact("order", a2a.NewTextPart(final.summary()), dataPart(orderType, final))
	t.status(a2a.TaskStateCompleted, confirmation)
}

// choose picks the first dish that everyone can eat, and prices the order.
func (o *order) choose() {
	choice := safeDish(o.Allergies)
	o.Dish, o.TotalWon = choice.name.in(o.korean), choice.won*o.People
}

func (o order) summary() string {
	return o.say("%d × %s, %d won\n", "%[2]s %[1]d인분, %[3]d원\n", o.People, o.Dish, o.TotalWon)
}

func (o order) say(english, korean string, args ...any) string {
	return fmt.Sprintf(phrase{english, korean}.in(o.korean), args...)
}

func peopleIn(text string) int {
	match := headcount.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	people, _ := strconv.Atoi(match[1] + match[2]) // one of the two holds digits
	return people
}
