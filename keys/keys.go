// Package keys decides where a domain's keys are, and fetches them. A card can
// hint at a location, but never at one outside its publisher's origin.
package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"a2aregistry/verify"
)

// WellKnownPath is where an origin keeps its keys unless a jku says otherwise.
const WellKnownPath = "/.well-known/jwks.json"

// maxHints bounds the fetches that one card can cause. A rotation may move the
// key set, which makes two.
const maxHints = 4

// ErrNotFound is what a Fetch wraps when the server says that there is no such document.
var ErrNotFound = errors.New("not found")

// Fetch returns the document at a URL. It must follow no redirect to another origin.
type Fetch func(ctx context.Context, url string) ([]byte, error)

// Query names the card whose keys are wanted.
type Query struct {
	// Card is the card as served.
	Card []byte
	// Live is the revision in use, if there is one. Its jku is asked too, so
	// that a card which names another location cannot unpin its keys.
	Live    []byte
	CardURL string
	// Origin is the registered origin, where that differs from the card's.
	Origin string
	// Listed are the policy's keys for the domain. If there are any, nothing is fetched.
	Listed verify.KeySet
}

// Found is what a search for keys turned up.
type Found struct {
	Set verify.KeySet
	// Complete means that a key set was had and no fetch failed, so a key that
	// is not in Set has really been withdrawn.
	Complete bool
	// Err says why the keys are not complete.
	Err error
	// failed means that some location gave no answer, so a key may be missing.
	failed bool
	// foreign is a jku that was not followed.
	foreign string
}

// Find gathers the keys from every place where the card's publisher may keep them.
func Find(ctx context.Context, fetch Fetch, q Query) Found {
	if len(q.Listed) > 0 {
		return Found{Set: q.Listed, Complete: true}
	}
	var found Found
	var locations []string
	locations, found.foreign = q.locations()
	var missing []string
	for _, location := range locations {
		set, err := fetchSet(ctx, fetch, location)
		switch {
		case errors.Is(err, ErrNotFound):
			missing = append(missing, location)
		case err != nil:
			found.failed = true
			found.Err = cmp.Or(found.Err, fmt.Errorf("%.200s: %w", location, err))
		default:
			found.Set, found.Complete = append(found.Set, set...), true
		}
	}
	if !found.Complete && !found.failed {
		found.Err = fmt.Errorf("there is no key set at %.400s; publish one there", strings.Join(missing, " or "))
	}
	found.Complete = found.Complete && !found.failed
	return found
}

func fetchSet(ctx context.Context, fetch Fetch, location string) (verify.KeySet, error) {
	raw, err := fetch(ctx, location)
	if err != nil {
		return nil, err
	}
	return verify.ParseKeySet(raw)
}

// locations lists the URLs to ask, and a jku that is on no trusted origin.
func (q Query) locations() (locations []string, foreign string) {
	var origins []string
	for _, address := range []string{q.CardURL, q.Origin} {
		if o := origin(address); o != "" && !slices.Contains(origins, o) {
			origins = append(origins, o)
			locations = append(locations, o+WellKnownPath)
		}
	}
	for _, raw := range [][]byte{q.Card, q.Live} {
		hints := verify.KeyURLs(raw)
		for _, hint := range hints[:min(len(hints), maxHints)] {
			u, err := url.Parse(hint)
			if err != nil || !slices.Contains(origins, origin(hint)) {
				foreign = cmp.Or(foreign, hint)
			} else if location := origin(hint) + u.RequestURI(); !slices.Contains(locations, location) {
				locations = append(locations, location)
			}
		}
	}
	return locations, foreign
}

// origin returns a web address's scheme, host and port in one spelling, or "".
func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil {
		return ""
	}
	defaultPort, web := map[string]string{"https": ":443", "http": ":80"}[u.Scheme]
	if !web {
		return ""
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

// Verify judges a card by the keys that were found. A failed fetch is never
// held against the card: the key that signed it may be the one that is missing.
func (f Found) Verify(raw []byte) verify.Result {
	result := verify.Card(raw, f.Set)
	if result.Verdict == verify.Invalid && f.failed && !verify.HasKeyFor(raw, f.Set) {
		result = verify.Card(raw, nil)
	}
	if result.Reason == verify.NoKeys {
		result.Reason += ": " + cmp.Or(f.Err, errors.New("the key set is empty")).Error()
	}
	if f.foreign != "" && (result.Verdict == verify.Invalid || result.Verdict == verify.Unverifiable) {
		result.Reason += fmt.Sprintf(" (the jku %.200q was not followed, because keys must be on the card's own origin)", f.foreign)
	}
	return result
}
