package policy

import (
	"slices"
	"strings"
	"testing"

	"a2aregistry/verify"
)

const keyPrint = "NzbLsXh8uDCcd-6MNwXF4W_7noWXFZAfHkxZsRGC9Xs"

func at(domain string) Source {
	return Source{AgentID: domain, Domain: domain, CardURL: "https://" + domain + "/.well-known/agent-card.json"}
}

// liveRecord is a verified agent with two skills and the given endpoints.
func liveRecord(endpoints ...string) *Record {
	rev := &Revision{ID: "1", Verdict: verify.Verified, Signers: []string{keyPrint}, Skills: []string{"read", "pay"}}
	for _, url := range endpoints {
		rev.Endpoints = append(rev.Endpoints, Endpoint{url, true})
	}
	return &Record{Current: rev, Admitted: true, Pins: rev.Signers}
}

func decide(p *Policy, caller Caller, source Source, r *Record) *Decision {
	return p.Audience(caller).Decide(p.Terms(source).Standing(r).Match)
}

func allowed(p *Policy, caller Caller, domain string) bool {
	return decide(p, caller, at(domain), liveRecord()).Allowed
}

func TestDomainsMatchOnLabelBoundariesInAnySpelling(t *testing.T) {
	for _, c := range []struct{ pattern, matches, misses string }{
		{"acme.com", "acme.com ACME.com acme.com. acme.com:8443", "a.acme.com notacme.com acme.com.evil.org acme.co"},
		{"*.acme.com", "a.acme.com a.b.acme.com _x.acme.com", "acme.com notacme.com a.acme.com.evil.org"},
		{"acme.com:8443", "acme.com:8443", "acme.com acme.com:443"},
		{"acme.com:443", "acme.com", "acme.com:8443"},
		{"Bücher.example", "xn--bcher-kva.example bücher.example", "bucher.example"},
		{"*.xn--3e0b707e", "회사.한국", "한국"},
		{"apple.com", "ａｐｐｌｅ。com", "аpple.com"},
		{"::1", "[::1]:80 [0:0::1]", "[::2]"},
		{"10.0.0.1", "10.0.0.1:80 [::ffff:10.0.0.1]", "10.0.0.10"},
	} {
		p := parse(t, withRule("effect: deny", `domains: "`+c.pattern+`"`))
		for domain := range strings.FieldsSeq(c.matches + " " + c.misses) {
			if want := slices.Contains(strings.Fields(c.misses), domain); allowed(p, Caller{}, domain) != want {
				t.Errorf("denying %s: %s allowed = %t", c.pattern, domain, !want)
			}
		}
	}
}

func TestDomainRuleMatchesTheRegisteredHostAndTheCardsHost(t *testing.T) {
	source := Source{AgentID: "x_1", Domain: "acme.com", CardURL: "https://bots.acme.com/x.json"}
	for _, domain := range []string{"acme.com", "bots.acme.com"} {
		if decide(parse(t, withRule("effect: deny", "domains: "+domain)), Caller{}, source, liveRecord()).Allowed {
			t.Errorf("denying %s missed the agent", domain)
		}
	}
}

func TestDecisions(t *testing.T) {
	const list, open = "mode: allow-list\nrules:\n", "mode: open\nrules:\n"
	ann := Caller{ID: "ann", Groups: []string{"finance"}}
	for _, c := range []struct {
		name, policy string
		approved     bool
		skills       string // "-" if the agent is hidden
		line         int
	}{
		{"open allows what no rule names", "mode: open", false, "read pay", 0},
		{"an allow-list does not", list + "- {effect: allow, domains: other.com}", false, "-", 0},
		{"listed for the caller", list + "- {effect: allow, domains: acme.com, callers: ann}", false, "read pay", 3},
		{"listed for another", list + "- {effect: allow, domains: acme.com, callers: bob}", false, "-", 0},
		{"listed for the group", list + "- {effect: allow, agents: acme.com, callers: bob, groups: finance}", false, "read pay", 3},
		{"group from the file", list + "- {effect: allow, groups: audit}\ngroups: {audit: [ann]}", false, "read pay", 3},
		{"deny wins when last", list + "- {effect: allow}\n- {effect: deny, groups: finance}", false, "-", 4},
		{"deny wins when first", list + "- {effect: deny, groups: finance}\n- {effect: allow, callers: ann}", true, "-", 3},
		{"all conditions must hold", open + "- {effect: deny, domains: acme.com, verdicts: unsigned}", false, "read pay", 0},
		{"verdict", open + "- {effect: deny, verdicts: [verified]}", false, "-", 3},
		{"thumbprint", open + "- {effect: deny, thumbprints: " + keyPrint + "}", false, "-", 3},
		{"one endpoint is enough to deny", open + "- {effect: deny, endpointHosts: cloud.net}", false, "-", 3},
		{"one endpoint is not enough to allow", list + `- {effect: allow, endpointHosts: "*.acme.com"}`, false, "-", 0},
		{"all endpoints allow", list + `- {effect: allow, endpointHosts: ["*.acme.com", cloud.net]}`, false, "read pay", 3},
		{"a denied skill", open + "- {effect: deny, skills: pay}", false, "read", 0},
		{"a listed skill", list + "- {effect: allow, skills: pay}", false, "pay", 3},
		{"a listed skill that the agent lacks", list + "- {effect: allow, skills: fly}", false, "-", 0},
		{"the whole agent outweighs one skill", list + "- {effect: allow, skills: pay}\n- {effect: allow}", false, "read pay", 4},
		{"review hides until approval", open + "- {effect: review, groups: finance}", false, "-", 3},
		{"review after approval", open + "- {effect: review, groups: finance}", true, "read pay", 0},
		{"review of a skill", open + "- {effect: review, skills: pay}", false, "read", 0},
		{"review grants nothing", list + "- {effect: review}", true, "-", 0},
		{"settings grant nothing", list + "- {domains: acme.com, admitUnsigned: true}", true, "-", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			record := liveRecord("https://api.acme.com/rpc", "cloud.net:443")
			if c.approved {
				record.Approver = "admin"
			}
			d, got := decide(parse(t, c.policy), ann, at("acme.com"), record), "-"
			if d.Allowed {
				got = strings.Join(slices.DeleteFunc([]string{"read", "pay"}, func(s string) bool { return !d.AllowsSkill(s) }), " ")
			}
			if got != c.skills || d.Rule != c.line {
				t.Errorf("got %q by line %d (%s), want %q by line %d", got, d.Rule, d.Reason, c.skills, c.line)
			}
		})
	}
}

func TestCachedClassFollowsTheCallersGroups(t *testing.T) {
	p := parse(t, withRule("effect: deny", "groups: interns"))
	for _, groups := range [][]string{nil, {"interns"}, {"staff"}, {"staff", "interns"}} {
		if allowed(p, Caller{ID: "ann", Groups: groups}, "acme.com") == slices.Contains(groups, "interns") {
			t.Errorf("wrong decision for groups %v", groups)
		}
	}
}

func TestARuleCanNameEveryHostThatCanBeRegistered(t *testing.T) {
	for _, host := range []string{"my_agent.corp", "r3---cdn.example"} {
		p := parse(t, withRule("effect: deny", "domains: "+host))
		if len(p.rulesAt(at(host))) != 1 {
			t.Errorf("the rule does not match %s", host)
		}
	}
}
