package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"a2aregistry/auth"
	"a2aregistry/policy"
)

// maxListed is how many agents one list of an impact names. Totals are exact.
const maxListed = 200

// Impact is what would change if a policy replaced the one in force.
type Impact struct {
	Agents      []AgentChange  `json:"agents" doc:"Agents whose state or live revision would change."`
	AgentsTotal int            `json:"agentsTotal"`
	Access      []AccessChange `json:"access" doc:"Who would gain or lose what."`
	Warnings    []string       `json:"warnings"`
}

// AgentChange is an agent whose standing would change.
type AgentChange struct {
	AgentID string       `json:"agent"`
	From    policy.State `json:"from" enum:"active,pending,blocked"`
	To      policy.State `json:"to" enum:"active,pending,blocked"`
	Admits  string       `json:"admits,omitempty" doc:"A held revision that would go live."`
	Reason  string       `json:"reason"`
}

// AccessChange is what callers who are treated alike would gain and lose.
type AccessChange struct {
	Who   []string   `json:"who" doc:"Callers, groups, or anyone else."`
	Gains AccessList `json:"gains"`
	Loses AccessList `json:"loses"`
}

// AccessList names some of Total agents.
type AccessList struct {
	Total  int      `json:"total"`
	Agents []Access `json:"agents"`
}

// Access is an agent, or some of its skills.
type Access struct {
	AgentID string   `json:"agent"`
	Skills  []string `json:"skills,omitempty" doc:"Set if only these skills are gained or lost."`
}

func (l *AccessList) add(id string, skills []string) {
	if l.Total++; len(l.Agents) < maxListed {
		l.Agents = append(l.Agents, Access{id, skills})
	}
}

// outlook is an agent now and under the proposed policy.
type outlook struct{ now, then *Agent }

// WhatIf works out the impact of a policy and changes nothing. It reports on
// the given callers, on those and the groups that either policy names, and on
// anyone else. A policy with mistakes gives [policy.Problems].
func (c *Catalog) WhatIf(ctx context.Context, text []byte, callers []auth.Caller) (Impact, error) {
	proposed, err := policy.Parse(text)
	if err != nil {
		return Impact{}, err
	}
	all, loaded := c.memory.all()
	impact := Impact{Warnings: proposed.Warnings()}
	sources := make([]policy.Source, len(all))
	for i, a := range all {
		sources[i] = a.source()
	}
	for _, rule := range proposed.Unused(sources) {
		impact.Warnings = append(impact.Warnings, rule+" matches no registered agent")
	}
	if strangers := unknownNames(proposed, callers); len(strangers) > 0 {
		impact.Warnings = append(impact.Warnings, "no token has these names, so check their spelling unless they come from the identity provider: "+strings.Join(strangers, ", "))
	}
	cohorts := c.forecast(all, proposed, &impact)

	type class struct{ now, then *policy.Audience }
	listedAt := map[class]int{}
	for _, who := range subjects(callers, loaded.Policy, proposed) {
		if err := ctx.Err(); err != nil {
			return Impact{}, err
		}
		key := class{loaded.Audience(who.Caller), proposed.Audience(who.Caller)}
		at, known := listedAt[key]
		if !known {
			at, listedAt[key] = len(impact.Access), len(impact.Access)
			impact.Access = append(impact.Access, accessChange(cohorts, key.now, key.then))
		}
		if !slices.Contains(impact.Access[at].Who, who.label) {
			impact.Access[at].Who = append(impact.Access[at].Who, who.label)
		}
	}
	impact.Access = slices.DeleteFunc(impact.Access, func(a AccessChange) bool { return a.Gains.Total+a.Loses.Total == 0 })
	return impact, nil
}

// forecast notes the agents whose standing would change, and groups all agents
// into cohorts that every caller is given or denied together.
func (c *Catalog) forecast(all []*Agent, proposed *policy.Policy, impact *Impact) [][]outlook {
	type likeness struct {
		now, then           *policy.Match
		nowState, thenState policy.State
	}
	var cohorts [][]outlook
	cohortAt, now := map[likeness]int{}, c.now()
	for _, a := range all {
		terms, then := proposed.Terms(a.source()), &Agent{record: a.record}
		terms.Settle(&then.record, now)
		then.standing = terms.Standing(&then.record)
		then.State = then.standing.State
		change := AgentChange{AgentID: a.ID, From: a.State, To: then.State, Reason: then.standing.Reason}
		if a.record.Held != nil && then.record.Held == nil {
			change.Admits = then.record.Current.ID
		}
		if change.From != change.To || change.Admits != "" {
			if impact.AgentsTotal++; len(impact.Agents) < maxListed {
				impact.Agents = append(impact.Agents, change)
			}
		}
		key := likeness{a.standing.Match, then.standing.Match, a.State, then.State}
		if _, known := cohortAt[key]; !known {
			cohortAt[key], cohorts = len(cohorts), append(cohorts, nil)
		}
		cohorts[cohortAt[key]] = append(cohorts[cohortAt[key]], outlook{a, then})
	}
	return cohorts
}

func accessChange(cohorts [][]outlook, now, then *policy.Audience) AccessChange {
	var change AccessChange
	for _, cohort := range cohorts {
		first := cohort[0]
		before, after := now.Weigh(first.now.standing.Match), then.Weigh(first.then.standing.Match)
		had, has := before.Allowed && first.now.State == policy.Active, after.Allowed && first.then.State == policy.Active
		if had == has && (!had || !before.LimitsSkills() && !after.LimitsSkills()) {
			continue
		}
		for _, o := range cohort {
			switch {
			case !had:
				change.Gains.add(o.now.ID, nil)
			case !has:
				change.Loses.add(o.now.ID, nil)
			default:
				if gained := onlyUnder(after, before, o.then.record.Current.Skills); gained != nil {
					change.Gains.add(o.now.ID, gained)
				}
				if lost := onlyUnder(before, after, o.now.record.Current.Skills); lost != nil {
					change.Loses.add(o.now.ID, lost)
				}
			}
		}
	}
	return change
}

// onlyUnder returns the skills that one decision allows and the other does not.
func onlyUnder(one, other *policy.Decision, skills []string) (only []string) {
	for _, id := range skills {
		if one.AllowsSkill(id) && !other.AllowsSkill(id) {
			only = append(only, id)
		}
	}
	return only
}

// unknownNames returns the callers and groups that the policy names and that
// none of the callers has.
func unknownNames(p *policy.Policy, callers []auth.Caller) []string {
	knownIDs, knownGroups := map[string]bool{}, map[string]bool{}
	for _, caller := range callers {
		knownIDs[caller.ID] = true
		for _, group := range p.GroupsOf(policy.Caller{ID: caller.ID, Groups: caller.Groups}) {
			knownGroups[group] = true
		}
	}
	ids, groups := p.Named()
	return slices.Concat(
		slices.DeleteFunc(ids, func(id string) bool { return knownIDs[id] }),
		slices.DeleteFunc(groups, func(group string) bool { return knownGroups[group] }),
	)
}

type subject struct {
	policy.Caller
	label string
}

func subjects(callers []auth.Caller, policies ...*policy.Policy) []subject {
	var found []subject
	known := map[string]bool{}
	for _, caller := range callers {
		known[caller.ID] = true
		found = append(found, subject{policy.Caller{ID: caller.ID, Groups: caller.Groups}, "caller " + caller.ID})
	}
	for _, p := range policies {
		named, groups := p.Named()
		for _, id := range named {
			if !known[id] {
				found = append(found, subject{policy.Caller{ID: id}, "caller " + id})
			}
		}
		for _, group := range groups {
			found = append(found, subject{policy.Caller{Groups: []string{group}}, "group " + group})
		}
	}
	slices.SortStableFunc(found, func(a, b subject) int { return cmp.Compare(a.label, b.label) })
	return append(found, subject{label: "anyone else"})
}
