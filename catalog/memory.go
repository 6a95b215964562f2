package catalog

import (
	"slices"
	"strings"
	"sync"

	"a2aregistry/policy"
	"a2aregistry/verify"
)

// maxChanged is about where patching a list costs as much as making it again.
const maxChanged = 512

// memory is this replica's copy of the agents and the policy.
type memory struct {
	mu sync.RWMutex
	// Every agent in byID was judged under policy.
	policy *loadedPolicy
	byID   map[string]*Agent
	// ordered holds the same agents by id, and inDomain their ids by domain id.
	ordered  []*Agent
	inDomain map[string]map[string]bool
	// credentials counts the agents whose card or extended card each one fetched.
	credentials map[string]int
	// activeAgents and activeSkills are what the status reports.
	activeAgents, activeSkills int

	// version is the last that was read from the database.
	version int64
	// changed lists the agents for which a list or search could answer differently,
	// so that what was worked out before is patched. One that is merely confirmed,
	// as crawls do many times a second, is left out. The list starts again, in a new
	// generation, with each policy and when it is full.
	changed    []string
	generation int64
	selections selections
	narrowed   chan struct{}

	unindexed       map[string]bool
	unindexedSignal chan struct{}
}

func (m *memory) init() {
	m.policy = &loadedPolicy{Policy: policy.Default()}
	m.byID, m.inDomain = map[string]*Agent{}, map[string]map[string]bool{}
	m.credentials, m.unindexed = map[string]int{}, map[string]bool{}
	m.narrowed, m.unindexedSignal = make(chan struct{}), make(chan struct{}, 1)
}

func (m *memory) loaded() *loadedPolicy {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.policy
}

// agent returns an agent, or nil, with the policy that judged it.
func (m *memory) agent(id string) (*Agent, *loadedPolicy) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.byID[id], m.policy
}

// all returns every agent by id, with the policy that judged them.
func (m *memory) all() ([]*Agent, *loadedPolicy) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.ordered), m.policy
}

// replace applies changes in one step. A nil agent is a removal. With a new
// policy, the changes must take in every agent.
func (m *memory) replace(p *loadedPolicy, changes map[string]*Agent, version int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	narrowed, newPolicy := p != m.policy, p != m.policy
	if len(m.byID) == 0 {
		m.byID = make(map[string]*Agent, len(changes))
	}
	var added []*Agent
	var removed bool
	for id, next := range changes {
		old := m.byID[id]
		if old != nil {
			m.forget(old)
			narrowed = narrowed || old.State == policy.Active &&
				(next == nil || next.State != policy.Active || next.standing.Match != old.standing.Match || next.login != old.login)
		}
		if shapeOf(old) != shapeOf(next) {
			m.changed = append(m.changed, id)
		}
		if indexedAs(old) != indexedAs(next) {
			m.unindexed[id] = true
		}
		switch {
		case next == nil:
			removed = removed || old != nil
			continue
		case old == nil:
			added = append(added, next)
		default:
			at, _ := slices.BinarySearchFunc(m.ordered, id, compareID)
			m.ordered[at] = next
		}
		m.remember(next)
	}
	if removed {
		m.ordered = slices.DeleteFunc(m.ordered, func(a *Agent) bool { return m.byID[a.ID] == nil })
	}
	m.ordered = merge(m.ordered, added)
	m.policy, m.version = p, version
	if newPolicy || len(m.changed) > maxChanged {
		m.changed, m.generation = nil, m.generation+1
	}
	if narrowed {
		close(m.narrowed)
		m.narrowed = make(chan struct{})
	}
	select {
	case m.unindexedSignal <- struct{}{}:
	default:
	}
}

// shape is all that lists and searches choose, order or describe an agent by.
type shape struct {
	state                                        policy.State
	match                                        *policy.Match
	verdict                                      verify.Verdict
	domain, domainID, edition, credential, login string
	updated                                      int64
	awaits                                       bool
}

func shapeOf(a *Agent) shape {
	if a == nil {
		return shape{}
	}
	return shape{
		a.State, a.standing.Match, a.Verdict, a.Domain, a.DomainID, a.Edition,
		a.credential, a.login, a.UpdatedAt().UnixMilli(), a.standing.Awaits != nil,
	}
}

func (m *memory) remember(a *Agent) {
	m.byID[a.ID] = a
	if m.inDomain[a.DomainID] == nil {
		m.inDomain[a.DomainID] = map[string]bool{}
	}
	m.inDomain[a.DomainID][a.ID] = true
	m.tally(a, 1)
}

func (m *memory) forget(a *Agent) {
	delete(m.byID, a.ID)
	if delete(m.inDomain[a.DomainID], a.ID); len(m.inDomain[a.DomainID]) == 0 {
		delete(m.inDomain, a.DomainID)
	}
	m.tally(a, -1)
}

func (m *memory) tally(a *Agent, sign int) {
	if a.State == policy.Active {
		m.activeAgents += sign
		m.activeSkills += sign * len(a.Card.Skills)
	}
	for _, credential := range []string{a.credential, a.login} {
		if credential == "" {
			continue
		}
		if m.credentials[credential] += sign; m.credentials[credential] == 0 {
			delete(m.credentials, credential)
		}
	}
}

func compareID(a *Agent, id string) int { return strings.Compare(a.ID, id) }

func byID(a, b *Agent) int { return strings.Compare(a.ID, b.ID) }

// merge inserts agents into an ordered list, moving each old one at most once.
func merge(ordered, added []*Agent) []*Agent {
	slices.SortFunc(added, byID)
	end := len(ordered)
	ordered = append(ordered, added...)
	for i, a := range slices.Backward(added) {
		at, _ := slices.BinarySearchFunc(ordered[:end], a.ID, compareID)
		copy(ordered[at+i+1:], ordered[at:end])
		ordered[at+i], end = a, at
	}
	return ordered
}
