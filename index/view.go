package index

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/blevesearch/bleve/v2/index/scorch"
	segmentapi "github.com/blevesearch/scorch_segment_api/v2"
)

// view is the index at one moment.
type view struct {
	roster
	*memo
	snapshot *scorch.IndexSnapshot
	segments []segment
	// ties orders the documents that have equal scores.
	ties      []int32
	labels    []label
	matrix    atomic.Pointer[matrix]
	spellings cache[[]string]
}

// memo is what searches have read. Views share it until the skills are numbered
// again, and each brings an entry up to date when it first needs it.
type memo struct {
	lists  cache[*list]
	scopes cache[*scope]
	// rows recycles arrays of one score for each document.
	rows sync.Pool
}

// The caches' capacities. Lists are counted in postings of 8 bytes, and have
// room for every term of 100,000 ordinary skills. A scope is counted in skills,
// at one bit each.
const (
	listsCapacity     = 8 << 20
	spellingsCapacity = 1 << 20
	scopesCapacity    = 128 << 20
)

// absent stands for a document of Bleve's that the roster lacks.
const absent = math.MaxUint32

// segment is one of Bleve's. It keeps its id and the order of its documents
// when it moves from memory to disk, and a merge makes one with a new id.
type segment struct {
	segmentapi.Segment
	id uint64
	// docs turns the segment's numbers into the roster's, which are all below end.
	docs []uint32
	end  uint32
}

// newView takes what it can from an earlier view with the same numbers, which
// may be nil.
func newView(snapshot *scorch.IndexSnapshot, r roster, earlier *view) (*view, error) {
	v := &view{roster: r, snapshot: snapshot, ties: r.places(), memo: &memo{}}
	v.lists.capacity, v.scopes.capacity, v.spellings.capacity = listsCapacity, scopesCapacity, spellingsCapacity
	known := map[uint64]segment{}
	if earlier != nil {
		v.memo = earlier.memo
		for _, s := range earlier.segments {
			known[s.id] = s
		}
	}
	for _, current := range snapshot.Segments() {
		s, ok := known[current.Id()]
		if !ok {
			var err error
			if s, err = r.resolve(current); err != nil {
				return nil, err
			}
		}
		s.Segment = current.Segment()
		v.segments = append(v.segments, s)
	}
	return v, nil
}

// resolve finds the skill of each document in a segment. One that was deleted
// may have the id of a newer one.
func (r *roster) resolve(current *scorch.SegmentSnapshot) (segment, error) {
	s := segment{id: current.Id(), docs: make([]uint32, current.FullSize())}
	deleted := current.Deleted()
	for number := range s.docs {
		if s.docs[number] = absent; len(r.agents) == 0 || deleted != nil && deleted.ContainsInt(number) {
			continue
		}
		id, err := current.DocID(uint64(number))
		if err != nil {
			return segment{}, err
		}
		agentID, position := parseDocumentID(string(id))
		m := r.member(agentID)
		if doc := m.first + uint32(position); doc < m.end {
			s.docs[number], s.end = doc, max(s.end, doc+1)
		}
	}
	return s, nil
}

// release ends one use of the view. The last one closes its files.
func (v *view) release() {
	_ = v.snapshot.DecRef() // it can only fail to unmap a file that was just read
}
