package catalog_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

// The test keeps a plain model of admission and access beside a real registry.
// After each random step, every door must agree with the model.

type modelCard struct {
	revision          string
	skills            []string
	endpoint          *testkit.Publisher
	signed, forged    bool
	approved, spurned bool
}

type modelAgent struct {
	rest.Agent
	site            *testkit.Publisher
	served, live    *modelCard
	blocked, pinned bool
	fetches         int
}

// modelRule is written as JSON, which is YAML too.
type modelRule struct {
	Effect        string   `json:"effect,omitempty"`
	Domains       []string `json:"domains,omitempty"`
	Agents        []string `json:"agents,omitempty"`
	Skills        []string `json:"skills,omitempty"`
	Verdicts      []string `json:"verdicts,omitempty"`
	Thumbprints   []string `json:"thumbprints,omitempty"`
	EndpointHosts []string `json:"endpointHosts,omitempty"`
	Callers       []string `json:"callers,omitempty"`
	Groups        []string `json:"groups,omitempty"`
	AdmitUnsigned bool     `json:"admitUnsigned,omitempty"`
	AutoApprove   []string `json:"autoApprove,omitempty"`
}

type modelPolicy struct {
	Mode  string      `json:"mode"`
	Rules []modelRule `json:"rules"`
}

func shares(list []string, values ...string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return slices.Contains(list, value) })
}

func (r modelRule) matches(a *modelAgent, c *modelCard) bool {
	holds := func(condition []string, values ...string) bool {
		return condition == nil || shares(condition, values...)
	}
	verdict, key := "unsigned", ""
	if c.signed {
		verdict, key = "verified", a.site.Signer.KeySet()[0].Thumbprint
	}
	return holds(r.Domains, host(a.site)) && holds(r.Agents, a.ID) && holds(r.Skills, c.skills...) &&
		holds(r.Verdicts, verdict) && holds(r.Thumbprints, key) && holds(r.EndpointHosts, host(c.endpoint))
}

func (p modelPolicy) has(a *modelAgent, c *modelCard, test func(modelRule) bool) bool {
	return slices.ContainsFunc(p.Rules, func(r modelRule) bool { return test(r) && r.matches(a, c) })
}

func (p modelPolicy) trusts(a *modelAgent, c *modelCard) bool {
	return c.signed || p.has(a, c, func(r modelRule) bool { return r.AdmitUnsigned })
}

// settle lets the served card go live if it may do so without an admin.
func (p modelPolicy) settle(a *modelAgent) {
	next, live := a.served, a.live
	a.pinned = a.pinned || live != nil && live.signed
	if next == live || next.forged || next.spurned || a.blocked || !p.trusts(a, next) {
		return
	}
	auto := func(kind string) bool {
		return p.has(a, next, func(r modelRule) bool { return shares(r.AutoApprove, kind) })
	}
	review := func(r modelRule) bool { return r.Effect == "review" }
	if live == nil && (a.fetches == 1 || p.has(a, next, func(r modelRule) bool { return r.AdmitUnsigned })) ||
		live != nil && (next.signed && a.pinned || !next.signed && !live.signed) && !p.has(a, next, review) && !p.has(a, live, review) &&
			(slices.Equal(next.skills, live.skills) || auto("skills")) && (next.endpoint == live.endpoint || auto("endpoints")) {
		a.live, a.pinned = next, a.pinned || next.signed
	}
}

// access says whether the user may call the agent, and which skills it may see.
func (p modelPolicy) access(u user, a *modelAgent) (allowed bool, skills []string) {
	if a.live == nil || a.blocked || !a.live.approved && !p.trusts(a, a.live) {
		return false, nil
	}
	applies := func(test func(modelRule) bool) bool {
		return p.has(a, a.live, func(r modelRule) bool {
			return test(r) && (r.Callers == nil && r.Groups == nil || shares(r.Callers, u.id) || shares(r.Groups, u.groups...))
		})
	}
	withholds := func(r modelRule) bool { return r.Effect == "deny" || r.Effect == "review" && !a.live.approved }
	if applies(func(r modelRule) bool { return withholds(r) && r.Skills == nil }) ||
		p.Mode == "allow-list" && !applies(func(r modelRule) bool { return r.Effect == "allow" }) {
		return false, nil
	}
	for _, skill := range a.live.skills {
		if !applies(func(r modelRule) bool { return withholds(r) && shares(r.Skills, skill) }) &&
			(p.Mode == "open" || applies(func(r modelRule) bool { return r.Effect == "allow" && (r.Skills == nil || shares(r.Skills, skill)) })) {
			skills = append(skills, a.ID+"/"+skill)
		}
	}
	return true, skills
}

type world struct {
	t        *testing.T
	random   *rand.Rand
	registry *testkit.Registry
	hosts    []*testkit.Publisher
	agents   []*modelAgent
	users    []user
	policy   modelPolicy
	// calls counts the calls that were refused, and that went through.
	calls map[bool]int
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// sometimes returns, once in so many times, a few of the choices.
func (w *world) sometimes(once int, choices ...string) []string {
	if w.random.IntN(once) > 0 {
		return nil
	}
	return slices.Compact([]string{pick(w, choices...), pick(w, choices...)})
}

func (w *world) newPolicy() {
	var domains, ids, keys []string
	for _, a := range w.agents {
		domains, ids, keys = append(domains, host(a.site)), append(ids, a.ID), append(keys, a.site.Signer.KeySet()[0].Thumbprint)
	}
	w.policy = modelPolicy{Mode: pick(w, "open", "allow-list")}
	for range 1 + w.random.IntN(6) {
		w.policy.Rules = append(w.policy.Rules, modelRule{
			Effect:  pick(w, "allow", "allow", "allow", "deny", "review"),
			Domains: w.sometimes(3, domains...), Agents: w.sometimes(6, ids...), Skills: w.sometimes(3, "a", "b", "c"),
			Verdicts: w.sometimes(5, "verified", "unsigned"), Thumbprints: w.sometimes(6, keys...), EndpointHosts: w.sometimes(5, host(w.hosts[0]), host(w.hosts[1])),
			Callers: w.sometimes(4, "ann", "bob", "eve"), Groups: w.sometimes(3, "red", "blue"),
		})
	}
	w.policy.Rules = append(w.policy.Rules,
		modelRule{Domains: w.sometimes(1, domains...), AdmitUnsigned: true},
		modelRule{Domains: w.sometimes(1, domains...), AutoApprove: w.sometimes(1, "skills", "endpoints")})
	text, err := json.Marshal(w.policy)
	testkit.Must(w.t, err)
	w.t.Logf("policy %s", text)
	testkit.Must(w.t, w.registry.Admin.Do(w.t.Context(), http.MethodPut, "/v1/policy", rest.PolicyText{Text: string(text)}, nil))
}

// publish serves a new card, which may be moved, reworded, stripped or forged.
func (w *world) publish(a *modelAgent) {
	next := &modelCard{skills: []string{"a", "b"}, endpoint: w.hosts[0], signed: w.random.IntN(4) > 0}
	if a.live != nil {
		next.skills, next.endpoint = a.live.skills, a.live.endpoint
	}
	switch w.random.IntN(5) {
	case 0:
		next.skills = pick(w, []string{"a"}, []string{"b", "c"}, []string{"a", "b", "c"})
	case 1:
		next.endpoint = pick(w, w.hosts...)
	case 2:
		next.forged = next.signed
	}
	a.fetches++
	card := a.site.Card
	card.Version, card.SupportedInterfaces, card.Skills = strconv.Itoa(a.fetches), endpointAt(next.endpoint), nil
	for _, id := range next.skills {
		card.Skills = append(card.Skills, a2a.AgentSkill{ID: id, Name: id, Description: everySkill, Tags: []string{id}})
	}
	raw := unsignedCard(w.t, a.site)
	if next.signed {
		var err error
		raw, err = a.site.Signer.Sign(raw, "")
		testkit.Must(w.t, err)
	}
	if next.forged {
		raw = bytes.Replace(raw, []byte("Courier"), []byte("Forger"), 1)
	}
	a.site.Serve(testkit.CardPath, raw)
	if a.fetches == 1 {
		a.Agent = w.registry.Add(w.t, a.site.URL)
	} else {
		a.Agent = w.registry.Refresh(w.t, a.Agent)
	}
	next.revision, a.served = cmp.Or(a.HeldRevision, a.Revision), next
	w.t.Logf("%s serves %+v", a.ID, *next)
}

func (w *world) step() {
	a, action := pick(w, w.agents...), pick(w, "publish", "publish", "publish", "policy", "policy", "approve", "approve", "reject", "block", "unblock", "unblock")
	w.t.Log(action, a.ID)
	ruling := rest.Ruling{Revision: a.served.revision}
	switch action {
	case "publish":
		w.publish(a)
	case "policy":
		w.newPolicy()
	case "approve":
		err := w.registry.Admin.Post(w.t.Context(), client.Path("/v1/agents/%s/approve", a.ID), ruling, nil)
		if (err != nil) != a.served.forged {
			w.t.Fatalf("approving %+v gave %v", *a.served, err)
		} else if err == nil {
			a.live, a.served.approved, a.served.spurned, a.blocked = a.served, true, false, false
		}
	case "reject":
		if a.served != a.live {
			decide(w.t, w.registry, a.ID, action, ruling)
			a.served.spurned = true
		}
	default:
		decide(w.t, w.registry, a.ID, action, nil)
		a.blocked = action == "block"
	}
}

func (w *world) check(u user) {
	var ids, want []string
	var usable int
	for _, a := range w.agents {
		w.policy.settle(a)
		allowed, skills := w.policy.access(u, a)
		ids, want = append(ids, a.ID), append(want, skills...)
		if allowed {
			usable++
		}
		if got := u.exists(u.Get(w.t.Context(), client.Path("/v1/agents/%s/card", a.ID), nil)); got != allowed {
			w.t.Fatalf("%s gets the card of %s: %t", u.id, a.ID, got)
		}
		w.checkCall(u, a, allowed)
	}
	slices.Sort(want)
	for door, got := range u.skillsShown(ids) {
		if !slices.Equal(got, want) {
			w.t.Fatalf("%s shows %s %v, want %v", door, u.id, got, want)
		}
	}
	if got := u.candidates(); slices.ContainsFunc(got, func(entry string) bool { return !slices.Contains(want, entry) }) {
		w.t.Fatalf("routing offers %s %v, but only %v are allowed", u.id, got, want)
	}
	if got := u.counts(); got != fmt.Sprint(usable, len(want)) {
		w.t.Fatalf("the status tells %s of %s agents and skills, want %d %d", u.id, got, usable, len(want))
	}
}

// checkCall sends a message, which must reach the live endpoint or nobody.
func (w *world) checkCall(u user, a *modelAgent, allowed bool) {
	var want []int
	for _, h := range w.hosts {
		if want = append(want, len(h.Received())); allowed && h == a.live.endpoint {
			want[len(want)-1]++
		}
	}
	sent := pick(w, u.delegate, u.sendOverA2A)(a.ID)
	if got := []int{len(w.hosts[0].Received()), len(w.hosts[1].Received())}; sent != allowed || !slices.Equal(got, want) {
		w.t.Fatalf("%s calling %s: sent %t, want %t; the hosts have %v messages, want %v", u.id, a.ID, sent, allowed, got, want)
	}
	w.calls[sent]++
}

func TestNoDoorShowsOrCallsWhatThePolicyForbids(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := testkit.Start(t)
			w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), registry: r, policy: modelPolicy{Mode: "open"}, calls: map[bool]int{}}
			w.hosts = []*testkit.Publisher{testkit.NewPublisher(t, "Host", "Runs agents"), testkit.NewPublisher(t, "Host", "Runs agents")}
			w.users = []user{newUser(t, r, "ann", "red"), newUser(t, r, "bob", "red", "blue"), newUser(t, r, "eve")}
			for range 4 {
				a := &modelAgent{site: testkit.NewPublisher(t, "Courier", everySkill)}
				w.agents = append(w.agents, a)
				w.publish(a)
				w.policy.settle(a)
			}
			for step := range 60 {
				w.step()
				if step == 40 {
					r.Restart(t)
				}
				w.check(pick(w, w.users...))
			}
			if w.calls[true] < 20 || w.calls[false] < 20 {
				t.Errorf("the history tests little: %d calls went through and %d were refused", w.calls[true], w.calls[false])
			}
		})
	}
}
