package index

import (
	"iter"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"
)

// leastGaps keeps a small index from numbering its skills again at every change.
const leastGaps = 256

// roster numbers the skills. Bleve's own numbers change at every merge. These
// only grow, so what searches have read stays true of all but the newest skills.
type roster struct {
	// agents are in the order of their ids.
	agents []member
	// skills is indexed by document number, and is nil where one was removed.
	skills []*skill
	live   *bitset.BitSet
	// focus repeats each skill's trait, to scale all scores in one pass.
	focus []float32
	// version counts the rosters before this one with the same numbers.
	version int
}

// member is an agent whose skills have the numbers from first up to end.
type member struct {
	*agent
	first, end uint32
}

func newRoster() roster { return roster{live: bitset.New(0)} }

// next returns a copy to change.
func (r *roster) next() roster {
	return roster{slices.Clone(r.agents), slices.Clone(r.skills), r.live.Clone(), slices.Clone(r.focus), r.version + 1}
}

func (r *roster) find(id string) (at int, found bool) {
	return slices.BinarySearchFunc(r.agents, id, func(m member, id string) int { return strings.Compare(m.ID, id) })
}

// member returns the zero value, which has no skills, for an unknown id.
func (r *roster) member(id string) member {
	if at, found := r.find(id); found {
		return r.agents[at]
	}
	return member{}
}

// add takes an agent that is not there, and whose traits are known.
func (r *roster) add(a *agent) {
	at, _ := r.find(a.ID)
	r.agents = slices.Insert(r.agents, at, member{a, uint32(len(r.skills)), uint32(len(r.skills) + len(a.skills))})
	for i := range a.skills {
		r.live.Set(uint(len(r.skills)))
		r.skills, r.focus = append(r.skills, &a.skills[i]), append(r.focus, a.skills[i].traits.Focus)
	}
}

// remove returns the agent, or nil if it was not there.
func (r *roster) remove(id string) *agent {
	at, found := r.find(id)
	if !found {
		return nil
	}
	m := r.agents[at]
	r.agents = slices.Delete(r.agents, at, at+1)
	clear(r.skills[m.first:m.end])
	r.live.FlipRange(uint(m.first), uint(m.end))
	return m.agent
}

// sparse reports whether a fifth of each pass over the skills is spent on gaps.
func (r *roster) sparse() bool {
	return len(r.skills)-int(r.live.Count()) > leastGaps+len(r.skills)/5
}

// renumbered returns the same agents without gaps.
func (r *roster) renumbered() roster {
	dense := newRoster()
	for _, m := range r.agents {
		dense.add(m.agent)
	}
	return dense
}

// places returns each document's place by agent and skill, which unlike its
// number does not depend on when it was added.
func (r *roster) places() []int32 {
	places, next := make([]int32, len(r.skills)), int32(0)
	for _, m := range r.agents {
		for doc := m.first; doc < m.end; doc++ {
			places[doc] = next
			next++
		}
	}
	return places
}

// among yields the agent's documents that are in a set.
func (m member) among(docs *bitset.BitSet) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for doc := m.first; doc < m.end; doc++ {
			if docs.Test(uint(doc)) && !yield(doc) {
				return
			}
		}
	}
}

// has reports whether any of the agent's documents is in a set.
func (m member) has(docs *bitset.BitSet) bool {
	for range m.among(docs) {
		return true
	}
	return false
}
