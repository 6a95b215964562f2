package catalog

import (
	"cmp"
	"slices"
	"sync"

	"a2aregistry/auth"
	"a2aregistry/policy"
)

const (
	// DefaultPageSize is for a query that gives no limit.
	DefaultPageSize = 50
	// MaxPageSize bounds one reply, since each agent comes with its skills.
	MaxPageSize = 1000
	// maxSelections bounds the cache of lists at 25 MB for 100,000 agents.
	maxSelections = 32
)

// ListQuery asks for a page of agents, in the order of their ids.
type ListQuery struct {
	// After is the Next of the page before.
	After string
	Limit int
	// State and Domain, a registered host, narrow the list if they are set.
	State  policy.State
	Domain string
	// AsCaller lists for an admin only what the policy lets that admin call.
	AsCaller bool
}

// Page is part of a list of agents.
type Page struct {
	Agents []*Agent
	// Total counts the agents on all pages.
	Total int
	// Next is empty on the last page.
	Next string
}

// selection is the agents that pass a test, by id, and how many skills they have.
type selection struct {
	agents []*Agent
	skills int
}

// selections caches lists until the next change, so that a page costs the same
// however many agents it skips.
type selections struct {
	mu         sync.Mutex
	generation int64
	byKey      map[string]selection
}

// selection returns what pick makes of each agent, leaving out nil. The key
// names pick. It needs the read lock.
func (m *memory) selection(key string, pick func(*Agent) *Agent) selection {
	cache := &m.selections
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cached, ok := cache.byKey[key]; ok && cache.generation == m.generation {
		return cached
	}
	if cache.byKey == nil || cache.generation != m.generation || len(cache.byKey) == maxSelections {
		cache.generation, cache.byKey = m.generation, map[string]selection{}
	}
	var picked selection
	for _, a := range m.ordered {
		if a = pick(a); a != nil {
			picked.agents = append(picked.agents, a)
			picked.skills += len(a.Card.Skills)
		}
	}
	cache.byKey[key] = picked
	return picked
}

func (s selection) page(after string, limit int) Page {
	start, found := slices.BinarySearchFunc(s.agents, after, compareID)
	if found {
		start++
	}
	end := min(start+pageSize(limit), len(s.agents))
	page := Page{Agents: slices.Clone(s.agents[start:end]), Total: len(s.agents)}
	if end < len(s.agents) {
		page.Next = s.agents[end-1].ID
	}
	return page
}

func pageSize(limit int) int { return min(cmp.Or(max(limit, 0), DefaultPageSize), MaxPageSize) }

func (c *Catalog) selectFor(caller auth.Caller, query ListQuery) selection {
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	key, see := "all", func(a *Agent) *Agent { return a }
	if query.AsCaller || !caller.IsAdmin() {
		v := c.viewer(c.memory.policy.Policy, caller)
		key, see = c.memory.viewKey(v), v.see
	}
	return c.memory.selection(key+"\n"+string(query.State)+"\n"+query.Domain, func(a *Agent) *Agent {
		if query.State != "" && a.State != query.State || query.Domain != "" && a.Domain != query.Domain {
			return nil
		}
		return see(a)
	})
}

// List returns the agents that the caller may see. An admin sees them all.
func (c *Catalog) List(caller auth.Caller, query ListQuery) Page {
	if query.Domain != "" {
		query.Domain = policy.CanonicalDomain(query.Domain)
	}
	return c.selectFor(caller, query).page(query.After, query.Limit)
}

// Count returns how many agents and skills the caller may use.
func (c *Catalog) Count(caller auth.Caller) (agents, skills int) {
	visible := c.selectFor(caller, ListQuery{AsCaller: true})
	return len(visible.agents), visible.skills
}

// Totals returns how many agents are active and how many skills they have.
// It follows no caller's policy, so it is for admins.
func (c *Catalog) Totals() (agents, skills int) {
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	return c.memory.activeAgents, c.memory.activeSkills
}

// InDomain returns a registered domain's agents, in any state, by id.
func (c *Catalog) InDomain(domainID string) []*Agent {
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	agents := make([]*Agent, 0, len(c.memory.inDomain[domainID]))
	for id := range c.memory.inDomain[domainID] {
		agents = append(agents, c.memory.byID[id])
	}
	slices.SortFunc(agents, byID)
	return agents
}
