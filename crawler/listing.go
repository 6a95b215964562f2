package crawler

import (
	"context"
	"fmt"
	"net/url"

	"a2aregistry/internal/outbound"
)

const (
	// maxEntries is five times the largest catalog that users are known to bring.
	maxEntries = 50_000
	// maxCatalogs and maxNesting allow a catalog of departments' catalogs, and
	// end one that generates more for ever.
	maxCatalogs = 100
	maxNesting  = 4
)

// listing gathers the cards that a domain's catalog lists, nested ones included.
type listing struct {
	survey *survey
	cards  []listedCard
	// taken holds the documents that need no second look.
	taken                    map[fetchKey]bool
	entries, catalogs, bytes int
}

type listedCard struct {
	request
	// inline is the card itself, if the catalog holds it.
	inline *document
}

func newListing(s *survey) *listing { return &listing{survey: s, taken: map[fetchKey]bool{}} }

// fetch adds the cards of the catalog at a URL.
func (l *listing) fetch(ctx context.Context, r request, depth int) *Failure {
	l.taken[r.fetchKey] = true
	var entries []entry
	doc, failure := l.survey.fetch(ctx, r, func(doc *document) (err error) {
		if l.bytes += len(doc.body); l.bytes > maxCatalogBytes {
			return fail(Outcome(outbound.TooLarge), r.url, fmt.Sprintf("the domain's catalogs together are over the limit of %d MiB", maxCatalogBytes>>20))
		}
		entries, err = l.parse(r.url, doc.body)
		return err
	})
	if failure == nil {
		l.add(ctx, r.url, doc, entries, depth)
	}
	return failure
}

func (l *listing) parse(url string, raw []byte) ([]entry, error) {
	entries, err := parseCatalog(raw)
	if l.entries+len(entries) > maxEntries {
		return nil, fail(Outcome(outbound.TooLarge), url, fmt.Sprintf("the domain lists more than the limit of %d agents", maxEntries))
	}
	l.entries += len(entries)
	return entries, err
}

// add takes in the entries of the catalog doc, which was asked for at catalogURL.
func (l *listing) add(ctx context.Context, catalogURL string, doc *document, entries []entry, depth int) {
	base, _ := url.Parse(catalogURL) // It has been fetched.
	for _, e := range entries {
		key, failure := l.locate(e, base, doc)
		if failure == nil && l.taken[key] {
			continue
		}
		r := request{fetchKey: key, reach: doc.reach}
		switch {
		case failure != nil:
		case key.kind == KindCatalog:
			failure = l.nest(ctx, r, e, catalogURL, doc, depth+1)
		case e.data() != nil:
			inline := &document{body: e.data(), location: doc.location, reach: doc.reach, login: doc.login}
			l.cards = append(l.cards, listedCard{r, inline})
		default:
			l.cards = append(l.cards, listedCard{request: r})
		}
		l.taken[key] = true
		if failure != nil {
			l.survey.blame(failure)
			// Catalogs may list others' agents, so leaving those out is no problem.
			l.survey.journal.record(key, failedFetch(failure, failure.Outcome != Skipped))
		}
	}
}

// locate returns the document that an entry stands for.
func (l *listing) locate(e entry, catalog *url.URL, doc *document) (fetchKey, *Failure) {
	if e.data() != nil {
		if key := (fetchKey{e.kind(), e.inlineURL(*catalog)}); key.url != "" {
			return key, nil
		}
	}
	u, err := canonicalURL(doc.location, string(e.URL))
	if e.URL == "" || err != nil {
		detail := "an entry has neither a url nor both data and an identifier"
		if err != nil {
			detail = fmt.Sprintf("the url %.100q of an entry cannot be used: %v", e.URL, err)
		}
		key := fetchKey{e.kind(), catalog.String()}
		if key.kind == KindCatalog {
			key.url += "#"
		}
		return key, fail(Unreadable, key.url, detail)
	}
	key := fetchKey{e.kind(), u.String()}
	if !l.survey.target.owns(u) {
		return key, fail(Skipped, key.url, fmt.Sprintf("the catalog lists it, but it is not on %s or a subdomain; register it by itself", l.survey.target.Host))
	}
	return key, nil
}

func (l *listing) nest(ctx context.Context, r request, e entry, parentURL string, parent *document, depth int) *Failure {
	if l.catalogs++; l.catalogs >= maxCatalogs || depth > maxNesting {
		return fail(Outcome(outbound.TooLarge), r.url, fmt.Sprintf("it is past the limit of %d catalogs, nested %d deep", maxCatalogs, maxNesting))
	}
	if e.data() == nil {
		return l.fetch(ctx, r, depth)
	}
	entries, err := l.parse(r.url, e.data())
	if err != nil {
		return failureOf(r.url, err)
	}
	l.add(ctx, parentURL, parent, entries, depth)
	return nil
}
