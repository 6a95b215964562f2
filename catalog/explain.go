package catalog

import (
	"slices"

	"a2aregistry/auth"
	"a2aregistry/policy"
)

// Explanation says why a caller may or may not use an agent.
type Explanation struct {
	Caller       string             `json:"caller"`
	Groups       []string           `json:"groups"`
	AgentID      string             `json:"agent"`
	Allowed      bool               `json:"allowed"`
	Reason       string             `json:"reason"`
	Rule         int                `json:"rule,omitzero" doc:"The line of the rule that decided for this caller."`
	State        policy.State       `json:"state" enum:"active,pending,blocked"`
	StateReason  string             `json:"stateReason"`
	Skills       []string           `json:"skills" doc:"The skills that the caller can find and be routed to."`
	HiddenSkills []string           `json:"hiddenSkills"`
	Rules        []policy.RuleTrace `json:"rules" doc:"Every rule with an effect that matches the agent."`
}

// Explain tells an admin what the gate does for a caller and an agent.
func (c *Catalog) Explain(caller auth.Caller, id string) (Explanation, error) {
	a, loaded := c.memory.agent(id)
	if a == nil {
		return Explanation{}, ErrNotFound
	}
	v := c.viewer(loaded.Policy, caller)
	decision, seen := v.audience.Decide(a.standing.Match), v.see(a)
	e := Explanation{
		Caller: caller.ID, Groups: loaded.GroupsOf(policy.Caller{ID: caller.ID, Groups: caller.Groups}), AgentID: id,
		Allowed: seen != nil, Reason: decision.Reason, Rule: decision.Rule,
		State: a.State, StateReason: a.Reason, Rules: v.audience.Trace(a.standing.Match),
	}
	switch {
	case seen != nil:
		e.Skills = skillIDs(seen.Card.Skills)
		e.HiddenSkills = slices.DeleteFunc(skillIDs(a.Card.Skills), func(id string) bool { return slices.Contains(e.Skills, id) })
	case !decision.Allowed:
	case a.State != policy.Active:
		e.Reason, e.Rule = "the agent is "+string(a.State)+": "+a.Reason, 0
	default:
		e.Reason, e.Rule = "its card is behind a login that this caller may not use", 0
	}
	return e, nil
}
