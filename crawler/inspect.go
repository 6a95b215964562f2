package crawler

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"a2aregistry/internal/outbound"
	"a2aregistry/keys"
)

// Inspected is one card of an inspected domain.
type Inspected struct {
	CardURL string
	Raw     []byte
	Keys    keys.Found
	// Err says why a listed card could not be fetched or read.
	Err error
}

// Inspect fetches the cards and keys of a domain or a card's URL as a crawl
// would, with no database and no credentials. The cards come in order of URL.
// If there is none, the error is a [*Failure] or wraps [ErrBadTarget].
// All are held in memory, so a server limits those that catalogs list to most;
// 0 is no limit.
func Inspect(ctx context.Context, guard *outbound.Guard, reach outbound.Reach, typed string, most int) ([]Inspected, error) {
	target, err := ParseTarget(typed)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, crawlTimeout)
	defer cancel()
	var mu sync.Mutex
	var cards []Inspected
	s := &survey{
		fetcher: &fetcher{client: newClient(guard, &origins{}), journal: newJournal(), userAgent: defaultUserAgent},
		target:  target,
		reach:   reach,
		most:    most,
		visit: func(seen *sighting) {
			inspected := Inspected{CardURL: seen.url, Keys: seen.keys}
			if seen.failure != nil {
				inspected.Err = seen.failure
			} else {
				inspected.Raw = seen.doc.body
			}
			mu.Lock()
			defer mu.Unlock()
			cards = append(cards, inspected)
		},
	}
	if failure := s.run(ctx); failure != nil {
		return nil, failure
	}
	slices.SortFunc(cards, func(a, b Inspected) int { return cmp.Compare(a.CardURL, b.CardURL) })
	return cards, nil
}
