package policy

import (
	"cmp"
	"slices"
	"time"

	"a2aregistry/verify"
)

// Terms are the rules that bear on one agent. They judge its [Record].
type Terms struct {
	policy *Policy
	rules  []*rule
}

// Terms returns the terms of the agent at source.
func (p *Policy) Terms(source Source) Terms { return Terms{p, p.rulesAt(source)} }

// Keys returns the keys that the policy lists for the agent's domain. If there
// are any, they stand in for the keys that the domain serves.
func (t Terms) Keys() verify.KeySet {
	var keys verify.KeySet
	for _, r := range t.rules {
		keys = append(keys, r.keys...)
	}
	return keys
}

// Grace returns how long the agent stays live without an authentic card.
// Where rules differ, the shortest period holds.
func (t Terms) Grace() time.Duration {
	var grace time.Duration
	for _, r := range t.rules {
		if r.grace > 0 && (grace == 0 || r.grace < grace) {
			grace = r.grace
		}
	}
	return cmp.Or(grace, t.policy.grace)
}

// find returns the first rule that fits the revision and passes the test.
func (t Terms) find(rev *Revision, test func(*rule) bool) *rule {
	for _, r := range t.rules {
		if test(r) && r.fits(rev) {
			return r
		}
	}
	return nil
}

func (t Terms) admitsUnsigned(rev *Revision) *rule {
	return t.find(rev, func(r *rule) bool { return r.admitUnsigned })
}

func (t Terms) autoApproves(rev *Revision, change Change) *rule {
	return t.find(rev, func(r *rule) bool { return slices.Contains(r.autoApprove, change) })
}

func (t Terms) reviews(rev *Revision) *rule {
	return t.find(rev, func(r *rule) bool { return r.effect == Review })
}

// pins returns the record's pins under the policy. Keys that it lists are an
// admin's choice, so each of them counts as pinned, and no other does.
func (t Terms) pins(r *Record) []string {
	if listed := t.Keys(); len(listed) > 0 {
		return thumbprints(listed)
	}
	return r.Pins
}

func thumbprints(keys verify.KeySet) []string {
	all := make([]string, len(keys))
	for i, key := range keys {
		all[i] = key.Thumbprint
	}
	return all
}

// keep returns, in a new slice, the values that are among the allowed.
func keep(values, allowed []string) []string {
	var kept []string
	for _, value := range values {
		if slices.Contains(allowed, value) {
			kept = append(kept, value)
		}
	}
	return kept
}

// without returns, in a new slice, the values that are not among the unwanted.
func without(values, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return slices.Contains(unwanted, value) })
}

// Unused names the rules with domains or agents that none of the sources has,
// which is how a misspelled name shows.
func (p *Policy) Unused(sources []Source) []string {
	used := make([]bool, len(p.rules))
	for _, source := range sources {
		for _, r := range p.rulesAt(source) {
			used[r.position] = true
		}
	}
	var unused []string
	for i, r := range p.rules {
		if !used[i] && len(r.domains)+len(r.agents) > 0 {
			unused = append(unused, r.String())
		}
	}
	return unused
}
