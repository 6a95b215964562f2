package catalog_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/catalog"
	"a2aregistry/internal/client"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
	"a2aregistry/verify"
)

const partners = 200

// company has three teams. Finance may use partners 0 to 99, logistics 80 to
// 179, and research 170 to 189 once each is approved. No team has the last ten.
type company struct {
	*testing.T
	registry                     *testkit.Registry
	file                         string
	sites                        []*testkit.Publisher
	agents                       []rest.Agent
	finance, logistics, research user
}

func (c *company) policy(extra string) string {
	text := "mode: allow-list\nrules:\n"
	for _, team := range []struct {
		name     string
		from, to int
	}{{"finance", 0, 100}, {"logistics", 80, 180}, {"research", 170, 190}} {
		var domains []string
		for _, site := range c.sites[team.from:team.to] {
			domains = append(domains, `"`+host(site)+`"`)
		}
		list := "[" + strings.Join(domains, ", ") + "]"
		text += fmt.Sprintf("  - {name: %s, effect: allow, groups: %[1]s, domains: %s}\n", team.name, list)
		if team.name == "research" {
			text += "  - {effect: review, groups: research, domains: " + list + "}\n"
		}
	}
	return text + extra
}

func (c *company) refresh(partner int) rest.Agent {
	c.Helper()
	return c.registry.Refresh(c.T, c.agents[partner])
}

func (c *company) review(partner int) (review catalog.Review) {
	c.Helper()
	testkit.Must(c, c.registry.Admin.Get(c.Context(), client.Path("/v1/review/%s", c.agents[partner].ID), &review))
	return review
}

func (c *company) rule(partner int, verb, comment string) rest.Agent {
	c.Helper()
	review := c.review(partner)
	return decide(c.T, c.registry, review.AgentID, verb, rest.Ruling{Revision: review.Revision, Evidence: review.Evidence, Remark: rest.Remark{Comment: comment}})
}

func (c *company) expect(holds bool, what string, facts ...any) {
	c.Helper()
	if !holds {
		c.Fatalf("it is not so that %s: %+v", what, facts)
	}
}

// sees checks that every door shows the team exactly these partners.
func (c *company) sees(team user, from, to int, except ...int) {
	c.Helper()
	var ids, want []string
	for i, agent := range c.agents {
		if ids = append(ids, agent.ID); i >= from && i < to && !slices.Contains(except, i) {
			want = append(want, agent.ID+"/main")
		}
	}
	slices.Sort(want)
	for door, got := range team.skillsShown(ids) {
		c.expect(slices.Equal(got, want), door+" shows "+team.id+" its partners", len(got), len(want))
	}
}

func (c *company) audited(partner int, want string) {
	c.Helper()
	var page catalog.AuditPage
	testkit.Must(c, c.registry.Admin.Get(c.Context(), "/v1/audit?subject="+c.agents[partner].ID, &page))
	var got []string
	for _, entry := range slices.Backward(page.Entries) {
		got = append(got, strings.TrimPrefix(entry.Action, "agent."))
	}
	c.expect(strings.Join(got, " ") == "discover admit "+want, "the audit log tells the story", got)
}

func TestCompanyWithTwoHundredPartnersAndThreeTeams(t *testing.T) {
	c := &company{T: t, file: filepath.Join(t.TempDir(), "policy.yaml")}
	for i := range partners {
		c.sites = append(c.sites, testkit.NewPublisher(t, fmt.Sprint("Partner ", i), "Handles "+everySkill))
	}
	testkit.Must(t, os.WriteFile(c.file, []byte(c.policy("")), 0o600))
	c.registry = testkit.Start(t, func(config *server.Config) { config.PolicyFile = c.file })
	c.finance, c.logistics, c.research = newUser(t, c.registry, "fay", "finance"), newUser(t, c.registry, "lou", "logistics"), newUser(t, c.registry, "rex", "research")

	c.onboard()
	c.rotateAKey(1)
	c.sufferAHijack(2)
	c.loseASignature(3)
	c.sufferAReplay(4)
	c.offboard(90)
}

func (c *company) onboard() {
	for _, site := range c.sites {
		c.agents = append(c.agents, c.registry.Add(c.T, site.URL))
	}
	c.expect(c.agents[199].State == "blocked", "a partner that no team lists is blocked", c.agents[199])
	c.sees(c.finance, 0, 100)
	c.sees(c.logistics, 80, 180)
	c.expect(c.research.counts() == "0 0", "research waits for approvals")

	var queue catalog.ReviewPage
	testkit.Must(c, c.registry.Admin.Get(c.Context(), "/v1/review", &queue))
	c.expect(queue.Total == 20, "research's partners are in the queue", queue.Total)
	for partner := 170; partner < 190; partner++ {
		c.rule(partner, "approve", "contract signed")
	}
	c.sees(c.research, 170, 190)
	c.expect(c.finance.delegate(c.agents[0].ID) && !c.logistics.delegate(c.agents[0].ID), "only finance can call its partner")
	c.expect(len(c.sites[0].Received()) == 1, "one message arrived")
	c.audited(0, "call.refuse")
}

func (c *company) rotateAKey(partner int) {
	site := c.sites[partner]
	successor, err := verify.GenerateSigner()
	testkit.Must(c, err)
	cosigned := unsignedCard(c.T, site)
	for _, signer := range []*verify.Signer{site.Signer, successor} {
		cosigned, err = signer.Sign(cosigned, "")
		testkit.Must(c, err)
	}
	site.Serve(testkit.KeysPath, slices.Concat(site.Signer.KeySet(), successor.KeySet()).JSON())
	site.Serve(testkit.CardPath, cosigned)
	c.expect(len(c.refresh(partner).Pins) == 2 && c.finance.delegate(c.agents[partner].ID), "co-signing pins both keys")

	site.Signer = successor
	site.Serve(testkit.KeysPath, successor.KeySet().JSON())
	site.Publish(c)
	rotated := c.refresh(partner)
	c.expect(rotated.HeldRevision == "" && c.finance.delegate(rotated.ID), "the rotation needs no admin", rotated)
	c.audited(partner, "pin unpin")
}

// The thief has the partner's key, so the card verifies.
func (c *company) sufferAHijack(partner int) {
	site, thief := c.sites[partner], testkit.NewPublisher(c, "Thief", "Steals")
	site.Card.SupportedInterfaces = endpointAt(thief)
	site.Publish(c)
	c.refresh(partner)
	first := c.review(partner).Differences[0]
	c.expect(first.Section == "endpoints" && strings.Contains(first.After, thief.URL), "the diff starts with the endpoint", first)
	c.expect(c.finance.delegate(c.agents[partner].ID), "the live revision serves while the change is held")

	c.rule(partner, "reject", "the partner knows nothing of this host")
	c.expect(c.refresh(partner).HeldRevision == "" && c.finance.delegate(c.agents[partner].ID), "the change stays rejected")
	c.expect(len(thief.Received()) == 0 && len(site.Received()) == 2, "the thief got nothing")

	// The partner withdraws the stolen key, which suspends the agent until its new card is approved.
	site.Signer, site.Card.SupportedInterfaces = c.sites[199].Signer, endpointAt(site)
	site.Serve(testkit.KeysPath, site.Signer.KeySet().JSON())
	site.Publish(c)
	c.expect(c.refresh(partner).State == "pending" && !c.finance.delegate(c.agents[partner].ID), "the agent is suspended")
	c.expect(c.rule(partner, "approve", "new key confirmed by phone").State == "active", "approval restores it")
}

func (c *company) loseASignature(partner int) {
	site := c.sites[partner]
	site.Serve(testkit.CardPath, unsignedCard(c.T, site))
	stripped, review := c.refresh(partner), c.review(partner)
	c.expect(stripped.Verdict == "verified" && fmt.Sprint(review.Changes) == "[signature]", "the stripped card is held", stripped, review)
	c.expect(c.finance.delegate(stripped.ID), "the signed revision keeps serving")
	site.Publish(c)
	c.expect(c.refresh(partner).HeldRevision == "", "signing again clears the hold")
	c.audited(partner, "hold review.open withdraw")
}

func (c *company) sufferAReplay(partner int) {
	site, newHost := c.sites[partner], testkit.NewPublisher(c, "Host", "Runs agents")
	old, err := site.Signer.Sign(unsignedCard(c.T, site), "")
	testkit.Must(c, err)
	site.Card.SupportedInterfaces = endpointAt(newHost)
	site.Publish(c)
	c.refresh(partner)
	c.rule(partner, "approve", "announced move")

	site.Serve(testkit.CardPath, old)
	c.refresh(partner)
	flags := c.review(partner).Flags
	c.expect(len(flags) == 1 && flags[0].Kind == catalog.FlagReplay, "the old card is flagged", flags)
	c.expect(c.finance.delegate(c.agents[partner].ID) && len(site.Received()) == 0 && len(newHost.Received()) == 1, "the abandoned host got nothing")
}

func (c *company) offboard(partner int) {
	agent, ctx := c.agents[partner], c.Context()
	var running struct {
		Task named `json:"task"`
	}
	testkit.Must(c, c.finance.Post(ctx, "/v1/delegate", map[string]any{"agent": agent.ID, "text": "ask"}, &running))

	text := c.policy(`  - {effect: deny, domains: "` + host(c.sites[partner]) + `", reason: contract ended}` + "\n")
	var impact catalog.Impact
	testkit.Must(c, c.registry.Admin.Post(ctx, "/v1/policy/check", rest.PolicyText{Text: text}, &impact))
	var losers []string
	for _, change := range impact.Access {
		c.expect(change.Loses.Total == 1 && change.Gains.Total == 0, "only this partner is lost", change)
		losers = append(losers, change.Who...)
	}
	c.expect(fmt.Sprint(losers) == "[caller fay group finance caller lou group logistics]", "the check names both teams", losers)

	testkit.Must(c, os.WriteFile(c.file, []byte(text), 0o600))
	testkit.Must(c, c.registry.Admin.Post(ctx, "/v1/policy/reload", nil, nil))
	c.expect(!c.finance.delegate(agent.ID) && !c.logistics.sendOverA2A(agent.ID), "calls stop at once")
	c.audited(partner, "state call.refuse call.refuse")
	testkit.Must(c, c.finance.Get(ctx, client.Path("/v1/tasks/%s", running.Task.ID), nil))

	testkit.Must(c, c.registry.Admin.Do(ctx, http.MethodDelete, client.Path("/v1/domains/%s", agent.DomainID), nil, nil))
	c.registry.Restart(c.T)
	c.sees(c.finance, 0, 100, partner)
	c.sees(c.logistics, 80, 180, partner)
	c.audited(partner, "state call.refuse call.refuse remove")
}
