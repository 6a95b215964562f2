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
	// DomainID keeps the agents of one registration, of which a host may have several.
	DomainID string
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

// filter chooses agents for a list.
type filter struct {
	// key names pick, which returns an agent as it is to be listed, or nil.
	key  string
	pick func(*Agent) *Agent
	// order, if set, sorts the agents instead of their ids.
	order func(a, b *Agent) int
}

// selection is the agents that pass a filter, as they were when it was made,
// and how many skills they have.
type selection struct {
	agents []*Agent
	skills int
	// changes is how many of the generation's changes it takes in.
	changes int
}

// selections caches lists for one generation, so that a page costs the same
// however many agents it skips.
type selections struct {
	mu         sync.Mutex
	generation int64
	byKey      map[string]selection
}

// selection needs the read lock.
func (m *memory) selection(f filter) selection {
	cache := &m.selections
	cache.mu.Lock()
	defer cache.mu.Unlock()
	picked, ok := cache.byKey[f.key]
	if cache.byKey == nil || cache.generation != m.generation || !ok && len(cache.byKey) == maxSelections {
		cache.generation, cache.byKey, ok = m.generation, map[string]selection{}, false
	}
	switch {
	case ok && picked.changes == len(m.changed):
		return picked
	case ok && f.order == nil:
		picked.agents = slices.Clone(picked.agents)
		for _, id := range m.changed[picked.changes:] {
			at, found := slices.BinarySearchFunc(picked.agents, id, compareID)
			if found {
				picked.skills -= len(picked.agents[at].Card.Skills)
				picked.agents = slices.Delete(picked.agents, at, at+1)
			}
			picked.offer(f, m.byID[id], at)
		}
	default:
		picked = selection{}
		for _, a := range m.ordered {
			picked.offer(f, a, len(picked.agents))
		}
		if f.order != nil {
			slices.SortStableFunc(picked.agents, f.order)
		}
	}
	picked.changes = len(m.changed)
	cache.byKey[f.key] = picked
	return picked
}

// offer inserts an agent, which may be nil, if it passes the filter.
func (s *selection) offer(f filter, a *Agent, at int) {
	if a == nil {
		return
	}
	if a = f.pick(a); a != nil {
		s.agents = slices.Insert(s.agents, at, a)
		s.skills += len(a.Card.Skills)
	}
}

// page needs the read lock.
func (m *memory) page(f filter, after string, limit int) Page {
	all := m.selection(f).agents
	start, found := slices.BinarySearchFunc(all, after, compareID)
	if found {
		start++
	}
	end := min(start+pageSize(limit), len(all))
	page := Page{Agents: make([]*Agent, 0, end-start), Total: len(all)}
	for _, selected := range all[start:end] {
		if a := f.pick(m.byID[selected.ID]); a != nil {
			page.Agents = append(page.Agents, a)
		}
	}
	if end < len(all) {
		page.Next = all[end-1].ID
	}
	return page
}

func pageSize(limit int) int { return min(cmp.Or(max(limit, 0), DefaultPageSize), MaxPageSize) }

// filterFor needs the read lock.
func (c *Catalog) filterFor(caller auth.Caller, query ListQuery) filter {
	key, see := "all", func(a *Agent) *Agent { return a }
	if query.AsCaller || !caller.IsAdmin() {
		shared, v := c.sharedView(caller)
		key, see = shared, v.see
	}
	return filter{key: key + "\n" + string(query.State) + "\n" + query.DomainID + "\n" + query.Domain, pick: func(a *Agent) *Agent {
		if query.State != "" && a.State != query.State || query.Domain != "" && a.Domain != query.Domain ||
			query.DomainID != "" && a.DomainID != query.DomainID {
			return nil
		}
		return see(a)
	}}
}

// List returns the agents that the caller may see. An admin sees them all.
func (c *Catalog) List(caller auth.Caller, query ListQuery) Page {
	if query.Domain != "" {
		query.Domain = policy.CanonicalDomain(query.Domain)
	}
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	return c.memory.page(c.filterFor(caller, query), query.After, query.Limit)
}

// Select returns the agents that the caller may use and that keep accepts, by
// order and then by id. Either function may be nil, and neither may call the
// catalog. The list is cached under key, which must name both, until an agent's
// card, state or rules change. It is shared and must not be changed.
func (c *Catalog) Select(caller auth.Caller, key string, keep func(*Agent) bool, order func(a, b *Agent) int) []*Agent {
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	visible := c.filterFor(caller, ListQuery{AsCaller: true})
	return c.memory.selection(filter{visible.key + "\n" + key, func(a *Agent) *Agent {
		if a = visible.pick(a); a == nil || keep != nil && !keep(a) {
			return nil
		}
		return a
	}, order}).agents
}

// Count returns how many agents and skills the caller may use.
func (c *Catalog) Count(caller auth.Caller) (agents, skills int) {
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	visible := c.memory.selection(c.filterFor(caller, ListQuery{AsCaller: true}))
	return len(visible.agents), visible.skills
}

// Totals returns how many agents are active and how many skills they have.
// It follows no caller's policy, so it is for admins.
func (c *Catalog) Totals() (agents, skills int) {
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	return c.memory.activeAgents, c.memory.activeSkills
}

// AtURL returns the agent of a card URL, in any state, or nil.
func (c *Catalog) AtURL(cardURL string) *Agent {
	a, _ := c.memory.agent(AgentID(cardURL))
	return a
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
