// Package policy decides which revision of an agent is live and who may use
// it. Facts go in, and a decision with its reason comes out. It does no I/O.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"a2aregistry/verify"
)

// DefaultGrace outlasts a publisher's outage over a weekend.
const DefaultGrace = 72 * time.Hour

// Mode says what becomes of an agent that no rule mentions.
type Mode string

// The modes.
const (
	// Open lets every caller use every admitted agent that no rule withholds.
	Open Mode = "open"
	// AllowList lets a caller use only what an allow rule lists for it.
	AllowList Mode = "allow-list"
)

// Effect is what a rule does to the callers and agents that it matches.
type Effect string

// The effects. Deny wins, and Review never grants anything.
const (
	Allow  Effect = "allow"
	Deny   Effect = "deny"
	Review Effect = "review"
)

// Policy is a parsed policy file. It is safe for concurrent use.
type Policy struct {
	mode  Mode
	grace time.Duration
	rules []*rule
	// memberships lists, by caller, the groups that the file puts it in.
	memberships map[string][]string

	// Rules are indexed by domain, so that an agent is tried against a few.
	byHost    map[string][]*rule
	anyDomain []*rule

	matches   sync.Map // by the rules that matched: *Match
	audiences sync.Map // by the rules that apply: *Audience
	decisions sync.Map // by what they say: *Decision
	callers   callerCache

	slots, lastAudience atomic.Int64
}

// rule holds when all of its conditions do. An empty condition always holds.
type rule struct {
	position, line int
	name, reason   string
	effect         Effect

	domains, endpointHosts      []hostPattern
	agents, skills, thumbprints []string
	verdicts                    []verify.Verdict
	callers, groups             []string

	keys          verify.KeySet
	admitUnsigned bool
	autoApprove   []Change
	grace         time.Duration
}

// Default returns the policy of a registry that was given none.
func Default() *Policy { return &Policy{mode: Open, grace: DefaultGrace} }

// Mode returns the policy's mode.
func (p *Policy) Mode() Mode { return p.mode }

// Rules returns the number of rules.
func (p *Policy) Rules() int { return len(p.rules) }

func (p *Policy) add(r *rule) {
	r.position = len(p.rules)
	p.rules = append(p.rules, r)
	if len(r.domains) == 0 {
		p.anyDomain = append(p.anyDomain, r)
	}
	for _, pattern := range r.domains {
		p.byHost[pattern.name] = append(p.byHost[pattern.name], r)
	}
}

// Source is where an agent's card comes from.
type Source struct {
	AgentID string
	// Domain is the registered host, with its port if it has one.
	Domain  string
	CardURL string
}

// rulesAt returns, in the file's order, the rules whose domains and agents
// take in the source. A domain matches the registered host or the card's.
func (p *Policy) rulesAt(source Source) []*rule {
	if len(p.rules) == 0 {
		return nil
	}
	found := slices.Clone(p.anyDomain)
	for _, h := range []host{hostOf("https://" + source.Domain), hostOf(source.CardURL)} {
		for name := range h.suffixes {
			for _, r := range p.byHost[name] {
				if h.matchesAny(r.domains) {
					found = append(found, r)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b *rule) int { return cmp.Compare(a.position, b.position) })
	return slices.DeleteFunc(slices.Compact(found), func(r *rule) bool {
		return len(r.agents) > 0 && !slices.Contains(r.agents, source.AgentID)
	})
}

// fits reports whether the rule's conditions on a card hold for the revision.
func (r *rule) fits(rev *Revision) bool {
	return (len(r.verdicts) == 0 || slices.Contains(r.verdicts, rev.Verdict)) &&
		(len(r.thumbprints) == 0 || overlap(r.thumbprints, rev.Signers)) &&
		(len(r.skills) == 0 || overlap(r.skills, rev.Skills)) &&
		(len(r.endpointHosts) == 0 || r.fitsEndpoints(rev.Endpoints))
}

// readsCard reports whether the rule has any of the conditions that fits checks.
func (r *rule) readsCard() bool {
	return len(r.verdicts)+len(r.thumbprints)+len(r.skills)+len(r.endpointHosts) > 0
}

// One endpoint is enough to withhold an agent, but it takes all to grant one.
func (r *rule) fitsEndpoints(endpoints []Endpoint) bool {
	matched := 0
	for _, endpoint := range endpoints {
		if hostOf(endpoint.URL).matchesAny(r.endpointHosts) {
			matched++
		}
	}
	return matched > 0 && (matched == len(endpoints) || r.effect == Deny || r.effect == Review)
}

func (r *rule) forEveryone() bool { return len(r.callers) == 0 && len(r.groups) == 0 }

func (r *rule) hasTerms() bool {
	return len(r.keys) > 0 || r.admitUnsigned || len(r.autoApprove) > 0 || r.grace > 0
}

// String names the rule so that its author can find it.
func (r *rule) String() string {
	if r.name == "" {
		return fmt.Sprintf("the rule on line %d", r.line)
	}
	return fmt.Sprintf("rule %q (line %d)", r.name, r.line)
}

// says completes a sentence about the rule, and adds its author's reason.
func (r *rule) says(what string) string {
	if r.reason == "" {
		return r.String() + " " + what
	}
	return r.String() + " " + what + ": " + r.reason
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(value string) bool { return slices.Contains(b, value) })
}
