package crawler

import (
	"context"
	"reflect"
	"sync"

	"a2aregistry/store"
)

// fewCards is the size of domain up to which the kept bodies are read in one
// query. A larger one's are read singly, so that they are not all in memory.
const fewCards = 8

type fetchKey struct {
	kind Kind
	url  string
}

// journal compares one crawl's fetches with the last one's, so that only what
// changed is written.
type journal struct {
	// db is nil when nothing was stored and nothing will be.
	db       *store.DB
	domainID string
	now      store.Millis
	before   map[fetchKey]store.Fetch

	mu       sync.Mutex
	seen     map[fetchKey]bool
	changed  []store.Fetch
	problems int64
	// maxAge is the shortest lifetime of a card, catalog or key set.
	maxAge int64
	// outageAt is when the newest of the failures that may pass began, or zero.
	outageAt store.Millis
}

func newJournal() *journal {
	return &journal{before: map[fetchKey]store.Fetch{}, seen: map[fetchKey]bool{}, maxAge: noMaxAge}
}

func loadJournal(ctx context.Context, db *store.DB, domain store.Domain, now store.Millis) (*journal, error) {
	j := newJournal()
	j.db, j.domainID, j.now = db, domain.ID, now
	if domain.CrawledAt == 0 {
		return j, nil
	}
	fetches, err := db.Read(ctx).Fetches(domain.ID, domain.Cards <= fewCards)
	for _, f := range fetches {
		j.before[fetchKey{Kind(f.Kind), f.URL}] = f
	}
	return j, err
}

// body returns the bytes kept from the last crawl, or nil.
func (j *journal) body(ctx context.Context, key fetchKey) []byte {
	if before := j.before[key]; before.Digest == "" || before.Body != nil {
		return before.Body
	}
	body, _ := j.db.Read(ctx).FetchBody(j.before[key]) // Without them the document is downloaded.
	return body
}

// record notes the outcome of a fetch. The first for a document stands.
func (j *journal) record(key fetchKey, f store.Fetch) {
	before, body := j.before[key], f.Body
	f.DomainID, f.Kind, f.URL = j.domainID, string(key.kind), key.url
	f.Body, before.Body = nil, nil // Their digests are compared.
	f.Found = before.Found || f.Outcome == string(OK)
	if f.Since = before.Since; f.Outcome != before.Outcome {
		f.Since = j.now
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.seen[key] {
		return
	}
	j.seen[key] = true
	if f.Problem {
		j.problems++
		if !Outcome(f.Outcome).absent() {
			j.outageAt = max(j.outageAt, f.Since)
		}
	}
	if key.kind != KindSchema && f.MaxAge != noMaxAge && (j.maxAge == noMaxAge || f.MaxAge < j.maxAge) {
		j.maxAge = f.MaxAge
	}
	if j.db != nil && !reflect.DeepEqual(f, before) {
		f.Body = body
		j.changed = append(j.changed, f)
	}
}

// failed records a failure that is a problem, and returns it.
func (j *journal) failed(kind Kind, failure *Failure) *Failure {
	j.record(fetchKey{kind, failure.URL}, failedFetch(failure, true))
	return failure
}

func failedFetch(failure *Failure, problem bool) store.Fetch {
	return store.Fetch{Outcome: string(failure.Outcome), Detail: failure.Detail, Problem: problem, MaxAge: noMaxAge}
}

// takeChanged returns the rows to write since it was last called.
func (j *journal) takeChanged() []store.Fetch {
	j.mu.Lock()
	defer j.mu.Unlock()
	changed := j.changed
	j.changed = nil
	return changed
}

// dropped returns the rows of documents that this crawl had no cause to ask for.
func (j *journal) dropped() []store.Fetch {
	var dropped []store.Fetch
	for key, f := range j.before {
		if !j.seen[key] {
			dropped = append(dropped, f)
		}
	}
	return dropped
}
