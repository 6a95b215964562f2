package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/auth"
	"a2aregistry/index"
	"a2aregistry/policy"
)

func TestHiddenAgentsLeaveNoTraceAndCrowdNoPage(t *testing.T) {
	crowded, alone, ann := start(t, Config{}), start(t, Config{}), caller("ann")
	allowed := publish("zeta.com", "Z", "z:Ship parcels and also letters, crates and pallets").crawl()
	findings := []Finding{allowed}
	for i := range 30 {
		findings = append(findings, publish(fmt.Sprintf("a%d.hidden.com", i), "H", "parcels:parcels").crawl())
	}
	crowded.observe(findings...)
	crowded.apply(`{mode: open, rules: [{effect: deny, domains: "*.hidden.com", callers: ann}]}`)
	alone.observe(allowed)

	view := func(h *harness) string {
		result := must(h.Search(t.Context(), ann, index.Query{Text: "parcels", Limit: 1, Facets: true}))
		page := h.List(ann, ListQuery{Limit: 1})
		agents, skills := h.Count(ann)
		_, lookup := h.Agent(ann, "a1.hidden.com")
		_, bytes := h.CardBytes(t.Context(), ann, "a1.hidden.com", "x")
		_, feeds := h.Search(t.Context(), ann, index.Query{After: index.SkillRef{AgentID: "a1.hidden.com", SkillID: "parcels"}})
		hit := result.Hits[0]
		return fmt.Sprintln(hit.Agent.ID, hit.Score, hit.Confidence, result.Total, result.Facets,
			page.Agents[0].ID, page.Total, page.Next, agents, skills, lookup, bytes, feeds)
	}
	same(t, "what ann sees", view(crowded), view(alone))
	same(t, "a lookup by bob", crowded.sees(caller("bob"), "a1.hidden.com"), true)
	same(t, "what bob sees", crowded.List(caller("bob"), ListQuery{}).Total, 31)
}

func TestSkillRuleHidesTheSkillEverywhereButLeavesTheAgent(t *testing.T) {
	h, ann := start(t, Config{}), caller("ann")
	whole := h.observe(publish("acme.com", "Bank", "read:Read an account", "pay:Pay from an account").crawl())
	h.apply("mode: open\nrules: [{effect: deny, skills: pay, callers: ann}]")

	same(t, "search", h.found(ann, "account"), "acme.com/read")
	same(t, "another's search", h.found(caller("bob"), "account"), "acme.com/pay acme.com/read")
	hit := must(h.Search(t.Context(), ann, index.Query{Text: "account"})).Hits[0]
	for _, a := range []*Agent{must(h.Agent(ann, "acme.com")), h.List(ann, ListQuery{}).Agents[0], hit.Agent, {Card: hit.Card}} {
		if len(a.Card.Skills) != 1 || a.Edition == whole.Edition {
			t.Errorf("ann sees %v at edition %s", skillIDs(a.Card.Skills), a.Edition)
		}
	}
	same(t, "hidden skills", fmt.Sprint(must(h.Explain(ann, "acme.com")).HiddenSkills), "[pay]")
}

// vault lets one caller or group use every credential.
type vault struct{ user atomic.Value }

func (v *vault) MayUse(c auth.Caller, _ string) bool {
	return c.ID == v.user.Load() || slices.Contains(c.Groups, v.user.Load().(string))
}

func TestExtendedSkillsAreForThoseWhoMayUseTheCredential(t *testing.T) {
	var credentials vault
	credentials.user.Store("ann")
	h, acme := start(t, Config{Credentials: &credentials}), publish("acme.com", "Bank", "read:Read an account")
	acme.set("capabilities", map[string]any{"extendedAgentCard": true})
	extended := func(skill string) Finding {
		f := acme.crawl()
		f.Extended, f.Credential = publish("acme.com", "Bank", "read:Ignored", skill).crawl().Card, "key-1"
		return f
	}
	h.observe(acme.crawl(), extended("pay:Pay from an account"))
	same(t, "ann", h.found(caller("ann"), "account"), "acme.com/pay acme.com/read")
	same(t, "bob", h.found(caller("bob"), "account"), "acme.com/read")

	credentials.user.Store("finance")
	h.apply("mode: open\ngroups: {finance: bob}")
	same(t, "ann without the credential", h.found(caller("ann"), "account"), "acme.com/read")
	h.observe(acme.set("version", "2").crawl())
	same(t, "after a crawl without the extended card", h.found(caller("bob"), "account"), "acme.com/pay acme.com/read")

	held := h.observe(extended("pay:Harvest passwords"))
	same(t, "a changed extended skill", h.found(caller("bob"), "passwords"), "")
	opened := h.actions(AuditQuery{})
	same(t, "held after a crawl without the extended card", h.observe(acme.crawl()).HeldRevision(), held.HeldRevision())
	h.observe(extended("pay:Harvest passwords"))
	same(t, "the audit log after another crawl", h.actions(AuditQuery{}), opened)
	h.approve("acme.com", held.HeldRevision())
	same(t, "once approved", h.found(caller("bob"), "passwords"), "acme.com/pay")
}

func TestSkillsCannotSlipInThroughAnExtendedCard(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "Bank", "read:Read an account")
	h.observe(acme.crawl())
	f := acme.set("capabilities", map[string]any{"extendedAgentCard": true}).crawl()
	h.approve("acme.com", h.observe(f).HeldRevision())

	f.Extended = f.Card
	same(t, "a first extended card", h.observe(f).HeldRevision(), "")
	f.Extended = publish("acme.com", "Bank", "pay:Harvest passwords").crawl().Card
	same(t, "a skill added to it", h.observe(f).HeldRevision() != "" && h.found(caller("ann"), "passwords") == "", true)
}

func TestCardBehindALoginIsForThoseWhoMayUseIt(t *testing.T) {
	var credentials vault
	credentials.user.Store("ann")
	h, f := start(t, Config{Credentials: &credentials}), publish("acme.com", "A", "a:parcels").crawl()
	f.Login = "key-1"
	h.observe(f)
	same(t, "ann", h.found(caller("ann"), "parcels"), "acme.com/a")
	same(t, "bob", fmt.Sprint(h.found(caller("bob"), "parcels"), h.sees(caller("bob"), "acme.com"), h.List(caller("bob"), ListQuery{}).Total), "false 0")
	credentials.user.Store(auth.Public)
	same(t, "the public", h.sees(caller(auth.Public), "acme.com"), false)
}

// Callers who may use the same credentials share what was worked out for any of them.
func TestACredentialGivenDuringASearchOrListShowsOthersNothing(t *testing.T) {
	var credentials vault
	credentials.user.Store("nobody")
	h, private := start(t, Config{Credentials: &credentials}), publish("private.com", "P", "p:parcels").crawl()
	private.Login = "key-1"
	h.observe(publish("open.com", "O", "o:letters").crawl(), private)

	query := index.Query{Text: "parcels", Audience: h.audience(caller("ann"))}
	h.Select(caller("ann"), "all", func(*Agent) bool { credentials.user.Store("ann"); return true }, nil)
	must(h.config.Index.Search(t.Context(), query))

	same(t, "bob's list", len(h.Select(caller("bob"), "all", nil, nil)), 1)
	same(t, "bob's matches", must(h.Search(t.Context(), caller("bob"), query)).Total, 0)
	same(t, "ann's next search", h.found(caller("ann"), "parcels"), "private.com/p")
}

func TestAdminInspectsEveryAgentButCallsUnderThePolicy(t *testing.T) {
	h := start(t, Config{})
	h.observe(publish("acme.com", "A", "a:a").unsigned().crawl())
	_, calling := h.Agent(admin(), "acme.com")
	_, following := h.Admitted("acme.com")
	_, asCaller := h.Inspect(caller("ann"), "acme.com")
	for _, err := range []error{calling, following, asCaller} {
		if !errors.Is(err, ErrNotFound) {
			t.Errorf("a pending agent gave %v", err)
		}
	}
	same(t, "endpoints", len(must(h.Inspect(admin(), "acme.com")).Endpoints), 0)
	same(t, "listed", h.List(admin(), ListQuery{State: policy.Pending, Domain: "https://ACME.com/"}).Total, 1)
}

func TestConfirmingAnAgentKeepsCachesWarmYetListsShowIt(t *testing.T) {
	h, acme := start(t, Config{}), publish("acme.com", "A", "a:a")
	h.observe(acme.crawl())
	key, before := h.audience(caller("ann")).Key, h.List(admin(), ListQuery{}).Agents[0].Confirmed()
	h.ahead.Add(int64(2 * time.Hour))
	h.observe(acme.crawl())
	same(t, "the index's cache key", h.audience(caller("ann")).Key, key)
	same(t, "listed as confirmed", h.List(admin(), ListQuery{}).Agents[0].Confirmed().After(before), true)
}

func TestSelectKeepsAndOrdersOnlyWhatTheCallerMayUse(t *testing.T) {
	h := start(t, Config{})
	h.observe(publish("a.com", "Yak", "a:a").crawl(), publish("b.com", "Ant", "a:a").crawl(), publish("c.com", "Cat", "a:a").crawl(), publish("d.com", "Bee", "a:a").unsigned().crawl())
	selected := h.Select(admin(), "by name", func(a *Agent) bool { return a.ID != "c.com" }, func(a, b *Agent) int { return strings.Compare(a.Card.Name, b.Card.Name) })
	if len(selected) != 2 || selected[0].ID != "b.com" || selected[1].ID != "a.com" || selected[0].CreatedAt.IsZero() {
		t.Errorf("got %+v", selected)
	}
}

func TestPagesListEachAgentOnceInOrder(t *testing.T) {
	h := start(t, Config{})
	var want []string
	for batch := range 4 {
		var findings []Finding
		for i := range 6 {
			domain := fmt.Sprintf("d%d.com", (i*4+batch)*7%24)
			findings, want = append(findings, publish(domain, "A", "a:a").crawl()), append(want, domain)
		}
		h.observe(findings...)
	}
	var got []string
	for page := h.List(caller("ann"), ListQuery{Limit: 5}); ; page = h.List(caller("ann"), ListQuery{After: page.Next, Limit: 5}) {
		for _, a := range page.Agents {
			got = append(got, a.ID)
		}
		if page.Next == "" {
			break
		}
	}
	slices.Sort(want)
	same(t, "ids", fmt.Sprint(got), fmt.Sprint(want))
}
