package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/index"
	"a2aregistry/policy"
)

// viewer is a caller under one policy.
type viewer struct {
	caller      auth.Caller
	policy      *policy.Policy
	audience    *policy.Audience
	credentials Credentials
}

func (c *Catalog) viewer(p *policy.Policy, caller auth.Caller) viewer {
	return viewer{caller, p, p.Audience(policy.Caller{ID: caller.ID, Groups: caller.Groups}), c.cfg.Credentials}
}

// mayUse keeps what was fetched behind a login from the public, even if its
// credential is for every caller.
func (v viewer) mayUse(credential string) bool {
	return credential == "" || v.credentials != nil && v.caller.ID != auth.Public && v.credentials.MayUse(withGroups(v.policy, v.caller), credential)
}

// WithGroups adds to a caller's own groups those that the policy puts it in.
func (c *Catalog) WithGroups(caller auth.Caller) auth.Caller {
	return withGroups(c.memory.loaded().Policy, caller)
}

func withGroups(p *policy.Policy, caller auth.Caller) auth.Caller {
	caller.Groups = p.GroupsOf(policy.Caller{ID: caller.ID, Groups: caller.Groups})
	return caller
}

// decide returns the decision that lets the viewer use the agent, or nil. The
// agent may be nil, and must otherwise have been judged by the viewer's policy.
func (v viewer) decide(a *Agent) *policy.Decision {
	if a == nil || a.State != policy.Active || !v.mayUse(a.login) {
		return nil
	}
	if decision := v.audience.Decide(a.standing.Match); decision.Allowed {
		return decision
	}
	return nil
}

// see returns the agent with only the skills that the viewer may see, or nil
// if it may not see the agent.
func (v viewer) see(a *Agent) *Agent {
	decision := v.decide(a)
	if decision == nil {
		return nil
	}
	skills := a.Card.Skills
	if !v.mayUse(a.credential) {
		skills = skills[:len(skills)-a.extended]
	}
	if decision.LimitsSkills() {
		skills = slices.DeleteFunc(slices.Clone(skills), func(s card.Skill) bool { return !decision.AllowsSkill(s.ID) })
	}
	if len(skills) == len(a.Card.Skills) {
		return a
	}
	seen, shown := *a, *a.Card
	shown.Skills = skills
	seen.Card, seen.Edition = &shown, digest(fmt.Appendf(nil, "%s %q", a.Edition, skillIDs(skills)))
	return &seen
}

func skillIDs(skills []card.Skill) []string {
	ids := make([]string, len(skills))
	for i := range skills {
		ids[i] = skills[i].ID
	}
	return ids
}

// granted is the credentials that one caller could use at one moment, in order.
type granted []string

func (g granted) MayUse(_ auth.Caller, key string) bool {
	_, found := slices.BinarySearch(g, key)
	return found
}

// sharedView names all that a caller's sight depends on, within one generation.
// Callers with equal keys share what they see, so the viewer keeps to the key's
// credentials even if its caller is given more. It needs the read lock.
func (c *Catalog) sharedView(caller auth.Caller) (key string, v viewer) {
	v = c.viewer(c.memory.policy.Policy, caller)
	var usable granted
	for credential := range c.memory.credentials {
		if v.mayUse(credential) {
			usable = append(usable, credential)
		}
	}
	slices.Sort(usable)
	v.credentials = usable
	return fmt.Sprintf("%d %d %s", c.memory.generation, v.audience.ID(), strings.Join(usable, "\x00")), v
}

// Agent returns an agent that the caller may see and call, or [ErrNotFound].
// An admin is a caller like any other here. It does no I/O.
func (c *Catalog) Agent(caller auth.Caller, id string) (*Agent, error) {
	a, p := c.memory.agent(id)
	if a = c.viewer(p.Policy, caller).see(a); a == nil {
		return nil, ErrNotFound
	}
	return a, nil
}

// Inspect is [Catalog.Agent] for showing and not for calling: an admin gets
// any agent, whatever its state.
func (c *Catalog) Inspect(caller auth.Caller, id string) (*Agent, error) {
	if !caller.IsAdmin() {
		return c.Agent(caller, id)
	}
	return c.known(id)
}

func (c *Catalog) known(id string) (*Agent, error) {
	a, _ := c.memory.agent(id)
	if a == nil {
		return nil, ErrNotFound
	}
	return a, nil
}

// Admitted returns an agent that has been live, even if it is now blocked or
// denied, with its last admitted revision. It is for following, reading and
// cancelling existing tasks, and never for a new message.
func (c *Catalog) Admitted(id string) (*Agent, error) {
	a, _ := c.memory.agent(id)
	if a == nil || !a.record.Admitted {
		return nil, ErrNotFound
	}
	return a, nil
}

// Narrowed returns a channel that is closed when some caller may have lost
// some agent. Take the next channel, and then ask [Catalog.Agent] again.
func (c *Catalog) Narrowed() <-chan struct{} {
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	return c.memory.narrowed
}

// Result is one page of a search.
type Result struct {
	index.Result
	// Hits stands in for the index's, and is never nil.
	Hits []Hit
}

// Hit is a skill that matched, and its agent as the caller sees it.
type Hit struct {
	index.Hit
	Agent *Agent
}

// Search finds skills among those that the caller may see. The others take no
// part in ranking, paging, counts or facets.
func (c *Catalog) Search(ctx context.Context, caller auth.Caller, query index.Query) (Result, error) {
	query.Audience = c.audience(caller)
	found, err := c.cfg.Index.Search(ctx, query)
	if err != nil {
		return Result{}, err
	}
	result := Result{Result: found, Hits: make([]Hit, 0, len(found.Hits))}
	result.Result.Hits = nil
	for _, hit := range found.Hits {
		// The index can be a moment behind, and its card has every skill.
		if a, skill := c.skill(caller, hit.AgentID, hit.Skill.ID); skill != nil {
			hit.Card, hit.Skill = a.Card, skill
			result.Hits = append(result.Hits, Hit{hit, a})
		}
	}
	return result, nil
}

func (c *Catalog) audience(caller auth.Caller) index.Audience {
	c.memory.mu.RLock()
	key, keyed := c.sharedView(caller)
	changed := c.memory.changed
	c.memory.mu.RUnlock()

	// The index asks about an agent's skills one after another.
	var last *Agent
	return index.Audience{Key: key, Changed: changed, Sees: func(agentID, skillID string) bool {
		if last == nil || last.ID != agentID {
			a, p := c.memory.agent(agentID)
			v := c.viewer(p.Policy, caller)
			v.credentials = keyed.credentials
			last = v.see(a)
		}
		return last != nil && last.Skill(skillID) != nil
	}}
}

func (c *Catalog) skill(caller auth.Caller, agentID, skillID string) (*Agent, *card.Skill) {
	a, err := c.Agent(caller, agentID)
	if err != nil {
		return nil, nil
	}
	return a, a.Skill(skillID)
}

// Skill returns the skill of Card that has the id, or nil.
func (a *Agent) Skill(id string) *card.Skill {
	for i := range a.Card.Skills {
		if a.Card.Skills[i].ID == id {
			return &a.Card.Skills[i]
		}
	}
	return nil
}
