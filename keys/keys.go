// Package keys decides where a domain's keys are, and fetches them. A card can
// hint at a location, but never at one outside its publisher's origin.
package keys

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"a2aregistry/internal/outbound"
	"a2aregistry/verify"
)

// WellKnownPath is where an origin keeps its keys unless a jku says otherwise.
const WellKnownPath = "/.well-known/jwks.json"

// maxHints bounds the fetches that one card can cause. A rotation that moves
// the key set needs two.
const maxHints = 4

// ErrNotFound is what a Fetch wraps when the server says that there is no such document.
var ErrNotFound = errors.New("not found")

// Fetch returns the key set at a URL. It must follow no redirect to another origin.
type Fetch func(ctx context.Context, url string) (verify.KeySet, error)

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
	// Down means that some location gave no answer, so a key may be missing.
	Down bool
	// foreign is a jku that was not followed.
	foreign string
}

// Find gathers the keys from every place where the card's publisher may keep them.
func Find(ctx context.Context, fetch Fetch, q Query) Found {
	if len(q.Listed) > 0 {
		return Found{Set: q.Listed, Complete: true}
	}
	locations, foreign := q.locations()
	found := Found{foreign: foreign}
	var missing []string
	fetched := false
	for _, l := range locations {
		set, err := fetch(ctx, l.url)
		switch {
		case err == nil:
			found.Set, fetched = append(found.Set, set...), true
		case !l.needed:
			// Many sites answer every unknown path with a page or a 403.
		case errors.Is(err, ErrNotFound):
			missing = append(missing, l.url)
		default:
			found.Down = true
			found.Err = cmp.Or(found.Err, fmt.Errorf("%.200s: %w", l.url, err))
		}
	}
	if !fetched && !found.Down {
		found.Err = fmt.Errorf("there is no key set at %.400s; publish one there", strings.Join(missing, " or "))
	}
	found.Complete = found.Err == nil
	return found
}

// location is a place to ask for keys. It is needed unless every signature names another.
type location struct {
	url    string
	needed bool
}

// locations lists the places to ask, and a jku that is on no trusted origin.
func (q Query) locations() (locations []location, foreign string) {
	add := func(url string, needed bool) {
		if !slices.ContainsFunc(locations, func(l location) bool { return l.url == url }) {
			locations = append(locations, location{url, needed})
		}
	}
	origins := slices.DeleteFunc([]string{origin(q.CardURL), origin(q.Origin)}, func(o string) bool { return o == "" })
	hints := verify.Hints(q.Card)
	if !bytes.Equal(q.Live, q.Card) {
		hints = append(verify.Hints(q.Live), hints...) // first, so that a new card cannot crowd them out
	}
	wellKnownNeeded := len(hints) == 0
	for _, hint := range hints {
		u, err := url.Parse(hint.URL)
		switch {
		case err != nil || !slices.Contains(origins, origin(hint.URL)):
			foreign, wellKnownNeeded = cmp.Or(foreign, hint.URL), true
		case len(locations) < maxHints:
			add(origin(hint.URL)+u.RequestURI(), true)
		}
	}
	for _, o := range origins {
		add(o+WellKnownPath, wellKnownNeeded)
	}
	return locations, foreign
}

// origin returns a web address's scheme, host and port in one spelling, or "".
func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || (u.Scheme != "https" && u.Scheme != "http") {
		return ""
	}
	return outbound.Origin(u)
}

// Verify judges a card by the keys that were found. A failed fetch is never
// held against the card: the key that signed it may be the one that is missing.
func (f Found) Verify(raw []byte) verify.Result {
	result := verify.Card(raw, f.Set)
	if result.Verdict == verify.Invalid && f.Down && !f.hasKeyFor(raw) {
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

func (f Found) hasKeyFor(raw []byte) bool {
	return slices.ContainsFunc(verify.Hints(raw), func(hint verify.Hint) bool {
		return hint.KeyID != "" && slices.ContainsFunc(f.Set, func(k verify.Key) bool { return k.ID == hint.KeyID })
	})
}
