package policy

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// maxCachedCallers bounds the memory that an identity provider's users take.
// Past it the cache starts again, which costs each caller one pass over the rules.
const maxCachedCallers = 100_000

// Caller is who asks.
type Caller struct {
	ID     string
	Groups []string
}

// Match is all that access to an agent depends on: the rules that match it,
// and whether an admin approved its live revision. Agents that are alike in
// this share one Match.
type Match struct {
	rules    []*rule
	approved bool
	// slot is its place in every audience's table of decisions.
	slot int64
}

// Audience is a class of callers to whom the same rules apply.
type Audience struct {
	policy  *Policy
	id      int64
	applies []bool // by the rule's position
	// decided holds, by slot, decisions that audiences share, so that 1,000
	// audiences of 1,000 matches take 8 MB.
	decided atomic.Pointer[[]atomic.Pointer[Decision]]
}

// Decision says whether a caller may use an active agent.
type Decision struct {
	Allowed bool
	Reason  string
	// Rule is the line of the rule that decided, or 0 if the mode did.
	Rule int
	// only, unless nil, lists the skills on offer, and never those in without.
	only, without []string
}

// AllowsSkill reports whether the caller may find the skill and be routed to it.
func (d *Decision) AllowsSkill(id string) bool {
	return d.Allowed && (d.only == nil || slices.Contains(d.only, id)) && !slices.Contains(d.without, id)
}

// LimitsSkills reports whether any skill may be withheld.
func (d *Decision) LimitsSkills() bool { return d.only != nil || d.without != nil }

func (p *Policy) match(rules []*rule, approved bool) *Match {
	var key []byte
	for _, r := range rules {
		key = binary.AppendUvarint(key, uint64(r.position))
	}
	key = strconv.AppendBool(key, approved)
	shared, ok := p.matches.Load(string(key))
	if !ok {
		shared, _ = p.matches.LoadOrStore(string(key), &Match{rules, approved, p.slots.Add(1) - 1})
	}
	return shared.(*Match)
}

type callerCache struct {
	byID sync.Map // cachedCaller
	size atomic.Int64
}

type cachedCaller struct {
	groups   []string
	audience *Audience
}

// Audience returns the caller's class. After a caller's first request it costs
// one lookup, however many rules there are.
func (p *Policy) Audience(caller Caller) *Audience {
	if cached, ok := p.callers.byID.Load(caller.ID); ok && slices.Equal(cached.(cachedCaller).groups, caller.Groups) {
		return cached.(cachedCaller).audience
	}
	audience := p.classify(caller)
	if p.callers.size.Add(1)%maxCachedCallers == 0 {
		p.callers.byID.Clear()
	}
	p.callers.byID.Store(caller.ID, cachedCaller{slices.Clone(caller.Groups), audience})
	return audience
}

// GroupsOf returns the caller's own groups and those that the file puts it in.
func (p *Policy) GroupsOf(caller Caller) []string {
	return sortedSet(caller.Groups, p.memberships[caller.ID])
}

func (p *Policy) classify(caller Caller) *Audience {
	groups := p.GroupsOf(caller)
	audience := &Audience{policy: p, id: p.lastAudience.Add(1), applies: make([]bool, len(p.rules))}
	var key []byte
	for i, r := range p.rules {
		named := slices.Contains(r.callers, caller.ID) || overlap(r.groups, groups)
		if named {
			key = binary.AppendUvarint(key, uint64(i))
		}
		audience.applies[i] = named || r.forEveryone()
	}
	shared, _ := p.audiences.LoadOrStore(string(key), audience)
	return shared.(*Audience)
}

// ID tells the audiences of one policy apart.
func (a *Audience) ID() int64 { return a.id }

// Decide judges an agent whose Match came from the same policy.
func (a *Audience) Decide(m *Match) *Decision {
	table := a.decided.Load()
	if table == nil || m.slot >= int64(len(*table)) {
		// What the old table held is worked out again.
		table = new(make([]atomic.Pointer[Decision], max(a.policy.slots.Load(), m.slot+m.slot/4+1)))
		a.decided.Store(table)
	}
	if cached := (*table)[m.slot].Load(); cached != nil {
		return cached
	}
	decision := a.Weigh(m)
	shared, _ := a.policy.decisions.LoadOrStore(fmt.Sprintf("%t %q %q %q", decision.Allowed, decision.Reason, decision.only, decision.without), decision)
	(*table)[m.slot].Store(shared.(*Decision))
	return shared.(*Decision)
}

// Weigh is [Audience.Decide] without its cache, for a question asked only once.
func (a *Audience) Weigh(m *Match) *Decision {
	var (
		d            Decision
		listed, held *rule
		whole        bool
	)
	for _, r := range m.rules {
		if !a.applies[r.position] || r.effect == Review && m.approved {
			continue
		}
		switch {
		case r.effect == Allow:
			if listed == nil || !whole && len(r.skills) == 0 {
				listed = r
			}
			whole = whole || len(r.skills) == 0
			d.only = append(d.only, r.skills...)
		case len(r.skills) > 0:
			d.without = append(d.without, r.skills...)
		case r.effect == Deny:
			return &Decision{Reason: r.says("denies it"), Rule: r.line}
		case held == nil:
			held = r
		}
	}
	switch {
	case a.policy.mode == AllowList && listed == nil:
		return &Decision{Reason: "the policy is an allow-list, and no rule lists it for this caller"}
	case held != nil:
		return &Decision{Reason: held.says(needsApproval), Rule: held.line}
	case a.policy.mode == Open:
		d.only, d.Reason = nil, "the policy is open, and no rule withholds it"
	default:
		d.Reason, d.Rule = listed.says("allows it"), listed.line
	}
	if whole {
		d.only = nil
	}
	d.Allowed = true
	return &d
}

const needsApproval = "needs an admin to approve this revision"

// RuleTrace is one rule that matches an agent.
type RuleTrace struct {
	Line   int      `json:"line"`
	Name   string   `json:"name,omitempty"`
	Effect Effect   `json:"effect"`
	Skills []string `json:"skills,omitempty" doc:"The skills that the rule is limited to."`
	// Applies is false for a rule that names other callers.
	Applies bool `json:"applies" doc:"Whether the rule is for this caller."`
}

// Trace lists every rule with an effect that matches the agent.
func (a *Audience) Trace(m *Match) []RuleTrace {
	trace := make([]RuleTrace, len(m.rules))
	for i, r := range m.rules {
		trace[i] = RuleTrace{r.line, r.name, r.effect, r.skills, a.applies[r.position]}
	}
	return trace
}

// Named returns the callers and groups that the policy mentions, sorted.
func (p *Policy) Named() (callers, groups []string) {
	for caller := range p.memberships {
		callers = append(callers, caller)
	}
	for _, r := range p.rules {
		callers = append(callers, r.callers...)
		groups = append(groups, r.groups...)
	}
	return sortedSet(callers), sortedSet(groups)
}

// sortedSet returns the distinct values of the lists in a new slice, or nil.
func sortedSet(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
