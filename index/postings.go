package index

import (
	"math"
	"slices"

	bleveapi "github.com/blevesearch/bleve_index_api"
	segmentapi "github.com/blevesearch/scorch_segment_api/v2"
)

// fullStrength is the frequency that stands for a strength of 1. Bleve stores
// whole numbers, and these in two bytes.
const fullStrength = 1<<13 - 1

// posting is a document's number above how strongly it has a term, so postings
// sort by document.
type posting uint64

func newPosting(doc uint32, strength float32) posting {
	return posting(doc)<<32 | posting(math.Float32bits(strength))
}

func (p posting) doc() uint32 { return uint32(p >> 32) }

// strength is from 0 to 1, and is 0 in a field of exact terms.
func (p posting) strength() float32 { return math.Float32frombits(uint32(p)) }

// list is a term's postings in one version of the roster, which had given out
// the numbers below end.
type list struct {
	postings []posting
	version  int
	end      uint32
}

// having returns the live documents with a term in a field, in order.
func (v *view) having(field, term string) ([]posting, error) {
	key := field + " " + term
	known, ok := v.lists.lookUp(key)
	switch {
	case !ok || known.version > v.version:
		known = &list{}
	case known.version == v.version:
		return known.postings, nil
	}
	added, err := v.read(field, term, known.end)
	if err != nil {
		return nil, err
	}
	postings := known.postings
	if gone := func(p posting) bool { return !v.live.Test(uint(p.doc())) }; len(added) > 0 || slices.ContainsFunc(postings, gone) {
		postings = slices.DeleteFunc(slices.Concat(postings, added), gone)
	}
	v.lists.put(key, &list{postings, v.version, uint32(len(v.skills))}, len(postings)+len(term))
	return postings, nil
}

// read returns a term's postings from one document on, with those of removed skills.
func (v *view) read(field, term string, from uint32) (postings []posting, err error) {
	var (
		found    segmentapi.PostingsList
		iterator segmentapi.PostingsIterator
	)
	for _, s := range v.segments {
		if s.end <= from {
			continue
		}
		dictionary, err := s.Dictionary(field)
		if err != nil {
			return nil, err
		}
		if found, err = dictionary.PostingsList([]byte(term), nil, found); err != nil {
			return nil, err
		}
		postings = slices.Grow(postings, int(found.Count()))
		for iterator = found.Iterator(field == textField, false, false, iterator); ; {
			next, err := iterator.Next()
			if err != nil {
				return nil, err
			}
			if next == nil {
				break
			}
			if doc := s.docs[next.Number()]; doc >= from && doc != absent {
				postings = append(postings, newPosting(doc, float32(next.Frequency())/fullStrength))
			}
		}
	}
	slices.Sort(postings)
	return postings, nil
}

// terms is a field of a document that Bleve need not analyse.
type terms struct {
	name        string
	frequencies bleveapi.TokenFrequencies
}

// textTerms keeps each term's strength as its frequency.
func textTerms(c counts) terms {
	t := terms{textField, make(bleveapi.TokenFrequencies, len(c))}
	for term, count := range c {
		t.frequencies[term] = &bleveapi.TokenFreq{Term: []byte(term)}
		t.frequencies[term].SetFrequency(max(1, int(math.Round(strength(count)*fullStrength))))
	}
	return t
}

// exactTerms have a frequency of 0, for which Bleve stores no length.
func exactTerms(name string, all []string) terms {
	t := terms{name, make(bleveapi.TokenFrequencies, len(all))}
	for _, term := range all {
		t.frequencies[term] = &bleveapi.TokenFreq{Term: []byte(term)}
	}
	return t
}

func (t terms) Name() string                                        { return t.name }
func (t terms) AnalyzedTokenFrequencies() bleveapi.TokenFrequencies { return t.frequencies }
func (t terms) Size() int                                           { return t.frequencies.Size() }
func (terms) Options() bleveapi.FieldIndexingOptions                { return bleveapi.IndexField }
func (terms) Analyze()                                              {}
func (terms) AnalyzedLength() int                                   { return 1 }
func (terms) ArrayPositions() []uint64                              { return nil }
func (terms) EncodedFieldType() byte                                { return 't' }
func (terms) NumPlainTextBytes() uint64                             { return 0 }
func (terms) Value() []byte                                         { return nil }
