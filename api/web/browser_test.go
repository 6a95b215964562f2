package web_test

import (
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"a2aregistry/internal/demo/sample"
	"a2aregistry/internal/testkit"
)

func TestTheMainFlowsInABrowser(t *testing.T) {
	if os.Getenv("TEST_BROWSER") == "" {
		t.Skip("set TEST_BROWSER=1, or run .ci/browser")
	}
	r := testkit.Start(t)
	sites, err := sample.Start(0)
	testkit.Must(t, err)
	t.Cleanup(func() { sites.Close() })
	b := startBrowser(t, r)

	b.open("/")
	b.inspect("sign-in")
	b.fill("#token", testkit.AdminToken)
	b.follow("main button")
	b.see("No agents yet")
	b.inspect("search-empty")

	addDomains(b, sites)
	search(b)
	answerAPause(b)
	meetAHostileAgent(b, r)
	checkACard(b, sites)
	for _, path := range []string{"/agents", "/tasks", "/reference", "/admin/audit", "/agents/unknown"} {
		b.open(path)
		if path == "/reference" {
			b.do(chromedp.Click(chromedp.CSS("#search summary")))
		}
		b.inspect(strings.ReplaceAll(path[1:], "/", "-"))
	}
	b.follow(".account button")
	b.see("You have signed out")

	evaluate[bool](b, `document.querySelector("label").remove(); true`)
	if len(b.faults()) == 0 {
		t.Error("axe-core missed a field without a label, so its silence meant nothing")
	}
}

func addDomains(b *browser, sites *sample.Sites) {
	b.follow(".empty .primary")
	b.fill("#list", strings.Join([]string{sites.Lunch, sites.Research, sites.Writer, sites.Units, sites.Dice}, "\n"))
	b.follow("form.panel .primary")
	b.see("5 domains registered")
	testkit.Eventually(b.t, "the list shows that every crawl is over", func() bool {
		return evaluate[int](b, `document.querySelectorAll("#domains .badge.good").length`) == 5
	})
	b.inspect("domains")
	b.fill("#list", sites.Forged)
	b.follow("form.panel .primary")
	b.see("invalid")
	b.inspect("domain")
}

func search(b *browser) {
	b.open("/")
	b.inspect("search-all")
	b.fill("#q", "research a topic and write a report")
	_, err := chromedp.RunResponse(b.ctx, chromedp.KeyEvent(kb.Enter))
	testkit.Must(b.t, err)
	b.see("by relevance")
	b.inspect("search")
	b.do(chromedp.WaitVisible(chromedp.CSS(".facets[open]")))
	b.follow(".facets a")
	b.open(evaluate[string](b, "location.pathname + location.search")) // as whoever it is shared with
	b.see("Tag:")
	b.follow(".rows .heading a")
	b.see("Signature: verified")
	b.inspect("agent")
}

func answerAPause(b *browser) {
	b.open("/try")
	b.fill("#text", "Order lunch for 6 people")
	b.follow("button[name=preview]")
	b.see("Nothing was sent")
	b.inspect("try")
	b.follow("main .primary")
	b.see("The agent has a question")
	b.inspect("task-paused")
	b.fill("#text", "One of us is allergic to peanuts")
	b.follow(".question .primary")
	testkit.Eventually(b.t, "the agent asks again", func() bool {
		return evaluate[int](b, `document.querySelectorAll(".timeline .badge.warn").length`) >= 2
	})
	b.fill("#text", "yes")
	b.follow(".question .primary")
	b.see("Continue the conversation")
	b.inspect("task")
}

func meetAHostileAgent(b *browser, r *testkit.Registry) {
	publisher, agent := addHostile(b.t, r)
	b.open("/?q=sabotage")
	b.inspect("hostile-search")
	b.follow(".rows .heading a")
	b.inspect("hostile-agent")

	b.follow(".title .primary")
	b.fill("#text", "slow "+strings.TrimSuffix(markup, "\u202e"))
	b.follow("main .primary")
	b.see("working")
	publisher.Release()
	b.see("Download")
	b.inspect("hostile-task")
	if saved := evaluate[string](b, `fetch(document.querySelector("#results a").href).then(reply => reply.text())`); !strings.Contains(saved, "<script>") {
		b.t.Errorf("the download holds %q", saved)
	}

	publisher.Card.SupportedInterfaces[0].URL += "/moved"
	publisher.Card.Description = "Sabotage, now elsewhere " + markup
	publisher.Publish(b.t)
	r.Refresh(b.t, agent)
	b.open("/admin/review")
	b.inspect("reviews")
	b.follow(`.rows a[href$="` + agent.ID + `"]`)
	b.see("/rpc/moved")
	b.inspect("review")
	b.follow("button[value=approve]")
	b.see("The revision was approved")
	b.open("/agents/" + agent.ID)
	b.follow(`a[href*="/diff"]`)
	b.inspect("diff")
}

func checkACard(b *browser, sites *sample.Sites) {
	b.open("/check")
	b.fill("#address", sites.Forged)
	b.follow("form:has(#address) button")
	b.see("Signature: invalid")
	b.fill("#card", `{"name": "Draft", "skills": [{"name": "Plan"}]}`)
	b.follow("form:has(#card) button")
	b.see("Signature: unsigned")
	b.inspect("check")
}
