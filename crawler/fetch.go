package crawler

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/schema"
	"a2aregistry/store"
	"a2aregistry/verify"
)

const (
	// maxCatalogBytes holds 10,000 inline cards of 6 KiB, twice the usual size.
	maxCatalogBytes = 64 << 20
	// catalogTimeout lets the largest catalog arrive at about 1 MiB a second.
	catalogTimeout = time.Minute
	// maxSharedBytes bounds the key sets and schemas that one crawl keeps in
	// memory. Each counts as at least minSharedBytes, which bounds their number.
	maxSharedBytes = 128 << 20
	minSharedBytes = 1 << 10
	// maxValidatorBytes is many times the length of an ETag made from a hash.
	maxValidatorBytes = 512
)

// errStale is how a reader asks for an unchanged document to be downloaded.
var errStale = errors.New("the kept copy may be stale")

// fetcher gets the documents of one crawl, and journals each outcome.
type fetcher struct {
	client    *client
	journal   *journal
	vault     *credential.Vault // may be nil
	userAgent string
	// download forbids conditional requests.
	download bool

	shared      sync.Map // of request to func() (*document, *Failure)
	sharedBytes atomic.Int64
}

// request names a document.
type request struct {
	fetchKey
	reach outbound.Reach
	// optional says that the document's absence is no problem.
	optional bool
	// anonymous withholds the origin's credential.
	anonymous bool
}

// document is a fetched document.
type document struct {
	body []byte
	// location is where redirects led, and so the base of relative links.
	location *url.URL
	// reach is that of the URLs in the document.
	reach outbound.Reach
	// login names the credential that it took to get the document, if that
	// credential is for some callers only.
	login string
	// unchanged says that body is the last crawl's.
	unchanged bool
	// keys is a key set's body, parsed once for all the cards that it serves.
	keys verify.KeySet
}

// fetch gets a document and gives it to read, whose error makes it Unreadable.
func (f *fetcher) fetch(ctx context.Context, r request, read func(*document) error) (*document, *Failure) {
	doc, row, failure := f.load(ctx, r, !f.download)
	if failure == nil {
		err := read(doc)
		if errors.Is(err, errStale) {
			if doc, row, failure = f.load(ctx, r, false); failure == nil {
				err = read(doc)
			}
		}
		if failure == nil && err != nil {
			failure = failureOf(r.url, err)
		}
	}
	if failure == nil {
		f.journal.record(r.fetchKey, row)
		return doc, nil
	}
	before := f.journal.before[r.fetchKey]
	expected := r.optional && (failure.Outcome == NotFound || failure.Outcome.absent() && !before.Found)
	row = failedFetch(failure, !expected)
	if r.kind == KindSchema && !failure.Outcome.absent() {
		// An outage should not take a skill's fields out of search.
		if row.Body = f.journal.body(ctx, r.fetchKey); row.Body != nil {
			row.Digest = before.Digest
			f.journal.record(r.fetchKey, row)
			return &document{body: row.Body, reach: outbound.Public}, nil
		}
	}
	f.journal.record(r.fetchKey, row)
	return nil, failure
}

// fetchShared is fetch for a document that many cards may name: it is asked for
// once in a crawl.
func (f *fetcher) fetchShared(ctx context.Context, r request, read func(*document) error) (*document, *Failure) {
	once, ok := f.shared.Load(r)
	if !ok {
		if f.sharedBytes.Load() > maxSharedBytes {
			return nil, fail(Skipped, r.url, fmt.Sprintf("the domain's key sets and schemas are over the limit of %d MiB", maxSharedBytes>>20))
		}
		once, _ = f.shared.LoadOrStore(r, sync.OnceValues(func() (*document, *Failure) {
			doc, failure := f.fetch(ctx, r, read)
			size := minSharedBytes
			if doc != nil {
				size = max(size, len(doc.body))
			}
			f.sharedBytes.Add(int64(size))
			return doc, failure
		}))
	}
	return once.(func() (*document, *Failure))()
}

// load returns a document, and the journal's row for it should it prove readable.
func (f *fetcher) load(ctx context.Context, r request, conditional bool) (*document, store.Fetch, *Failure) {
	row := f.journal.before[r.fetchKey]
	row.Body = nil
	header := http.Header{"Accept": {"application/json, */*;q=0.5"}, "A2a-Version": {"1.0"}, "User-Agent": {f.userAgent}}
	if conditional && (row.ETag != "" || row.LastModified != "") {
		row.Body = f.journal.body(ctx, r.fetchKey)
	}
	if row.Body != nil && row.ETag != "" {
		header.Set("If-None-Match", row.ETag)
	} else if row.Body != nil {
		header.Set("If-Modified-Since", row.LastModified)
	}
	resp, login, failure := f.send(ctx, r, header)
	if failure != nil {
		return nil, row, failure
	}
	doc := &document{body: resp.Body, location: resp.URL, reach: resp.Reach, login: login}
	if resp.Status == http.StatusOK {
		return doc, downloaded(r.kind, resp), nil
	}
	if row.Body == nil {
		return nil, row, statusFailure(r.url, resp, time.Now())
	}
	if lifetime := maxAge(resp.Header, time.Now()); lifetime != noMaxAge {
		row.MaxAge = lifetime
	}
	doc.body, doc.unchanged = row.Body, true
	return doc, row, nil
}

// send makes the request, with the origin's credential if there is one.
func (f *fetcher) send(ctx context.Context, r request, header http.Header) (resp *outbound.Response, login string, failure *Failure) {
	u, err := url.Parse(r.url)
	if err != nil {
		return nil, "", fail(Skipped, r.url, "it is not a URL")
	}
	out := outbound.Request{URL: r.url, Reach: r.reach, Header: header}
	target := credential.Target{CardURL: r.url}
	switch r.kind {
	case KindCatalog:
		out.MaxBytes, out.Timeout = maxCatalogBytes, catalogTimeout
	case KindKeys:
		out.MaxBytes, out.SameOrigin = verify.MaxKeySetBytes, true
	case KindSchema:
		out.MaxBytes = schema.MaxBytes
	default:
		out.MaxBytes, target.AgentID = card.MaxBytes, catalog.AgentID(r.url)
	}
	var grant credential.Grant
	if f.vault != nil && !r.anonymous {
		grant = f.vault.ForCrawl(target)
	}
	if grant.Key() != "" {
		if !f.vault.MayUse(auth.Caller{}, grant.Key()) {
			// What can be had with every caller's credentials alone is not restricted.
			if common, err := f.vault.Select(auth.Caller{}, target); err == nil && (r.kind == KindCard || r.kind == KindSchema) {
				out.Authenticated = common.Transport(r.reach)
				if resp := f.client.probe(ctx, outbound.Origin(u), out); resp != nil {
					return resp, "", nil
				}
			}
			login = grant.Key()
		}
		out.Authenticated = grant.Transport(r.reach)
	}
	resp, failure = f.client.get(ctx, outbound.Origin(u), out)
	return resp, login, failure
}

// downloaded returns the journal's row for a document that arrived in full.
func downloaded(kind Kind, resp *outbound.Response) store.Fetch {
	row := store.Fetch{Outcome: string(OK), MaxAge: maxAge(resp.Header, time.Now())}
	if etag := resp.Header.Get("ETag"); len(etag) <= maxValidatorBytes && strings.ToValidUTF8(etag, "") == etag {
		row.ETag = etag
	}
	// A file could change again within the second in which it was last modified.
	modified, err := http.ParseTime(resp.Header.Get("Last-Modified"))
	if sent, _ := http.ParseTime(resp.Header.Get("Date")); err == nil && modified.Before(sent) {
		row.LastModified = modified.UTC().Format(http.TimeFormat)
	}
	if cmp.Or(row.ETag, row.LastModified) != "" || kind == KindSchema {
		digest := sha256.Sum256(resp.Body)
		row.Body, row.Digest = resp.Body, hex.EncodeToString(digest[:16])
	}
	return row
}
