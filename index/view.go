package index

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/blevesearch/bleve/v2/index/scorch"
	bleveapi "github.com/blevesearch/bleve_index_api"
)

// view is the index at one moment, with what searches have read from it.
type view struct {
	snapshot *scorch.IndexSnapshot
	// skills is indexed by Bleve's document number, and is nil where deleted.
	skills []*skill
	// segments lets the next view skip reading the ids of unchanged segments.
	segments map[uint64][]*skill
	// focus repeats each skill's trait, to scale all scores in one pass.
	focus []float32
	// listed holds the live documents in the order that breaks ties.
	listed       func() []uint32
	labels       []label
	matrix       atomic.Pointer[matrix]
	agents, live int

	postings  cache[[]posting]
	documents cache[[]uint32]
	spellings cache[[]string]
	scopes    cache[*scope]
	// rows recycles arrays of one score for each document.
	rows sync.Pool
}

// The caches' capacities. Postings are counted in entries of 8 bytes, and have
// room for every term of 100,000 ordinary skills. A scope is counted in skills,
// at one bit each.
const (
	postingsCapacity  = 8 << 20
	documentsCapacity = 4 << 20
	spellingsCapacity = 1 << 20
	scopesCapacity    = 128 << 20
)

func newView(snapshot *scorch.IndexSnapshot, agents map[string]*agent, known map[uint64][]*skill) (*view, error) {
	v := &view{snapshot: snapshot, segments: map[uint64][]*skill{}, agents: len(agents)}
	v.postings.capacity = postingsCapacity
	v.documents.capacity = documentsCapacity
	v.spellings.capacity = spellingsCapacity
	v.scopes.capacity = scopesCapacity
	size := int64(0)
	for _, segment := range snapshot.Segments() {
		size += segment.FullSize()
	}
	v.skills = make([]*skill, size)
	rest := v.skills
	for _, segment := range snapshot.Segments() {
		skills := rest[:segment.FullSize()]
		rest = rest[len(skills):]
		if earlier, ok := known[segment.Id()]; ok {
			copy(skills, earlier)
		} else if err := resolve(segment, agents, skills); err != nil {
			return nil, err
		}
		if deleted := segment.Deleted(); deleted != nil {
			for numbers := deleted.Iterator(); numbers.HasNext(); {
				skills[numbers.Next()] = nil
			}
		}
		v.segments[segment.Id()] = skills
	}
	v.focus = make([]float32, size)
	for doc, s := range v.skills {
		if s != nil {
			v.focus[doc] = s.traits.Focus
			v.live++
		}
	}
	v.listed = sync.OnceValue(func() []uint32 {
		docs := make([]uint32, 0, v.live)
		for doc, s := range v.skills {
			if s != nil {
				docs = append(docs, uint32(doc))
			}
		}
		slices.SortFunc(docs, v.compare)
		return docs
	})
	return v, nil
}

// compare orders documents by agent and skill, which unlike their numbers are
// the same after a merge or a rebuild.
func (v *view) compare(a, b uint32) int {
	x, y := v.skills[a], v.skills[b]
	if x.agent != y.agent {
		return strings.Compare(x.agent.ID, y.agent.ID)
	}
	return strings.Compare(x.ID, y.ID)
}

// release ends one use of the view. The last one closes its files.
func (v *view) release() {
	_ = v.snapshot.DecRef() // it can only fail to unmap a file that was just read
}

// resolve finds the skill of each document in a segment.
func resolve(segment *scorch.SegmentSnapshot, agents map[string]*agent, skills []*skill) error {
	if len(agents) == 0 {
		return nil
	}
	for number := range skills {
		id, err := segment.DocID(uint64(number))
		if err != nil {
			return err
		}
		agentID, position := parseDocumentID(string(id))
		if a, ok := agents[agentID]; ok && position < len(a.skills) {
			skills[number] = &a.skills[position]
		}
	}
	return nil
}

// read calls visit for each document that has the term in the field, in order.
func (v *view) read(field, term string, weighted bool, visit func(doc uint32, found *bleveapi.TermFieldDoc)) error {
	reader, err := v.snapshot.TermFieldReader(context.Background(), []byte(term), field, weighted, weighted, false)
	if err != nil {
		return err
	}
	defer reader.Close()
	var scratch bleveapi.TermFieldDoc
	for {
		found, err := reader.Next(scratch.Reset())
		if found == nil || err != nil {
			return err
		}
		if doc := uint32(found.ID.Value()); v.skills[doc] != nil {
			visit(doc, found)
		}
	}
}

// having returns the documents with an exact term.
func (v *view) having(field, term string) ([]uint32, error) {
	return v.documents.get(field+" "+term, func() (docs []uint32, cost int, err error) {
		err = v.read(field, term, false, func(doc uint32, _ *bleveapi.TermFieldDoc) { docs = append(docs, doc) })
		return docs, len(docs) + len(term), err
	})
}
