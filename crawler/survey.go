package crawler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/keys"
	"a2aregistry/verify"
)

const (
	cardPath       = "/.well-known/agent-card.json"
	oldCardPath    = "/.well-known/agent.json"
	catalogPath    = "/.well-known/ard.json"
	oldCatalogPath = "/.well-known/ai-catalog.json"

	// cardWorkers keeps one origin's requests busy while other cards are verified.
	cardWorkers = 2 * requestsPerOrigin
)

// survey is one pass over a target: it finds the cards, fetches their keys and
// judges them. It stores nothing, so a crawl and an inspection can share it.
type survey struct {
	*fetcher
	target Target
	// reach is that of the target's own addresses.
	reach outbound.Reach
	// most, if not 0, is how many of the cards that catalogs list are read.
	most int
	// find, if set, stands in for keys.Find to add what the registry knows of a card.
	find func(context.Context, keys.Fetch, keys.Query) (keys.Found, error)
	// visit is given each card that the target has or lists, from several goroutines.
	visit func(*sighting)

	mu    sync.Mutex
	cards int64
	// cause is the failure that says most about why there are no cards.
	cause *Failure
	// unlisted is the cause as it was once the catalogs had been read: what may
	// have kept a card from being visited at all.
	unlisted *Failure
}

// sighting is a card with its verdict, or else the failure to get it.
type sighting struct {
	url     string
	doc     *document
	card    *card.Card
	keys    keys.Found
	result  verify.Result
	failure *Failure
}

// run returns nil if it found a card, and otherwise why not.
func (s *survey) run(ctx context.Context) *Failure {
	if s.target.SingleCard() {
		s.report(s.fetchCard(ctx, request{fetchKey: fetchKey{KindCard, s.target.URL}, reach: s.reach}))
		return s.cause
	}
	list := newListing(s)
	s.wellKnown(KindCard, cardPath, oldCardPath, func(r request) *Failure {
		seen := s.fetchCard(ctx, r)
		if list.taken[r.fetchKey] = true; seen.failure == nil {
			s.report(seen)
		}
		return seen.failure
	})
	s.wellKnown(KindCatalog, catalogPath, oldCatalogPath, func(r request) *Failure { return list.fetch(ctx, r, 0) })
	s.unlisted = s.cause

	if s.most > 0 {
		list.cards = list.cards[:min(len(list.cards), s.most)]
	}
	var workers errgroup.Group
	workers.SetLimit(cardWorkers)
	for _, listed := range list.cards {
		workers.Go(func() error {
			s.report(s.readListed(ctx, listed))
			return nil
		})
	}
	_ = workers.Wait() // The workers report their own failures.
	if s.cards > 0 {
		return nil
	}
	return cmp.Or(s.cause, fail(NotFound, s.target.Origin,
		fmt.Sprintf("there is no agent card at %s or %s, and none is listed at %s or %s", cardPath, oldCardPath, catalogPath, oldCatalogPath)))
}

// wellKnown tries a path and then its older name.
func (s *survey) wellKnown(kind Kind, path, oldPath string, try func(request) *Failure) {
	for _, path := range []string{path, oldPath} {
		key := fetchKey{kind, s.target.Origin + path}
		failure := try(request{fetchKey: key, reach: s.reach, optional: true})
		if failure == nil {
			return
		}
		if failure.Outcome != NotFound {
			s.blame(failure)
		}
		// Sites serve one card under both names, so falling back during an outage
		// would make a second agent of it.
		if failure.silent || !failure.Outcome.absent() && s.journal.before[key].Found {
			return
		}
	}
}

func (s *survey) blame(failure *Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cause = cmp.Or(s.cause, failure)
}

func (s *survey) report(seen *sighting) {
	if seen.failure != nil {
		s.blame(seen.failure)
	} else {
		s.mu.Lock()
		s.cards++
		s.mu.Unlock()
	}
	s.visit(seen)
}

func (s *survey) fetchCard(ctx context.Context, r request) *sighting {
	seen := &sighting{url: r.url}
	if _, failure := s.fetch(ctx, r, func(doc *document) error { return s.judge(ctx, seen, doc) }); failure != nil {
		return &sighting{url: r.url, failure: failure}
	}
	return seen
}

func (s *survey) readListed(ctx context.Context, listed listedCard) *sighting {
	if listed.inline == nil {
		return s.fetchCard(ctx, listed.request)
	}
	seen := &sighting{url: listed.url}
	if err := s.judge(ctx, seen, listed.inline); err != nil {
		return &sighting{url: listed.url, failure: s.journal.failed(KindCard, failureOf(listed.url, err))}
	}
	return seen
}

// judge reads a card and checks its signatures.
func (s *survey) judge(ctx context.Context, seen *sighting, doc *document) (err error) {
	if seen.card, _, err = card.Parse(doc.body); err != nil {
		return err
	}
	if seen.keys, err = s.findKeys(ctx, seen.url, doc.body, doc.reach); err != nil {
		return err
	}
	seen.doc, seen.result = doc, seen.keys.Verify(doc.body)
	// The card may have been signed with a new key and kept its ETag.
	if doc.unchanged && (seen.result.Verdict == verify.Invalid || seen.result.Verdict == verify.Unverifiable) {
		return errStale
	}
	return nil
}

// findKeys looks for the keys of a card, whose bytes are nil if it could not be had.
func (s *survey) findKeys(ctx context.Context, cardURL string, raw []byte, reach outbound.Reach) (keys.Found, error) {
	fetch := func(ctx context.Context, url string) (verify.KeySet, error) { return s.fetchKeys(ctx, url, reach) }
	query := keys.Query{Card: raw, CardURL: cardURL, Origin: s.target.Origin}
	if s.find != nil {
		return s.find(ctx, fetch, query)
	}
	return keys.Find(ctx, fetch, query), nil
}

func (f *fetcher) fetchKeys(ctx context.Context, url string, reach outbound.Reach) (verify.KeySet, error) {
	u, err := canonicalURL(nil, url)
	if err != nil {
		return nil, err
	}
	r := request{fetchKey: fetchKey{KindKeys, u.String()}, reach: reach, optional: true}
	doc, failure := f.fetchShared(ctx, r, func(doc *document) (err error) {
		doc.keys, err = verify.ParseKeySet(doc.body)
		return err
	})
	switch {
	case failure == nil:
		return doc.keys, nil
	case failure.Outcome == NotFound:
		return nil, keys.ErrNotFound
	}
	return nil, errors.New(failure.Detail)
}
