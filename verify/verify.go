package verify

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"a2aregistry/card"
	"a2aregistry/internal/jsontree"
)

// maxChecks bounds the cryptography spent on one card. It lets every signature
// be tried in every form; only keys that share a kid can ask for more.
const maxChecks = MaxSignatures * 8

// NoKeys is the reason given for a signed card when the key set is empty.
const NoKeys = "the card is signed, but there are no keys to check it with"

var errMismatch = errors.New("it does not match the card; either the card was changed after signing or another key made it, so sign the card again")

// Card judges a card, given as served, by a domain's keys.
func Card(raw []byte, keys KeySet) Result {
	doc, err := card.Decode(raw)
	if err != nil {
		return refusal(Invalid, err.Error())
	}
	content, signatures, signed := split(doc.Root)
	switch {
	case !signed:
		return refusal(Unsigned, "the card has no signature; add one with `registry keygen` and `registry sign`")
	case doc.Duplicate != "":
		return refusal(Invalid, fmt.Sprintf("the card is ambiguous: %.200q occurs twice, so clients may read a copy that was not signed; remove one and sign again", doc.Duplicate))
	case len(signatures) == 0:
		return refusal(Unverifiable, "the card is signed in a scheme other than A2A's JSON Web Signatures; add one with `registry sign`")
	case len(keys) == 0:
		return refusal(Unverifiable, NoKeys)
	}

	v := verifier{content: content, size: len(raw), endpoints: card.Endpoints(doc)}
	var failures []error
	for _, s := range signatures {
		if err := v.check(s, keys); err != nil {
			failures = append(failures, err)
		}
	}
	if len(v.matches) == 0 {
		return refusal(Invalid, v.explain(failures))
	}
	return v.result()
}

func refusal(verdict Verdict, reason string) Result {
	return Result{Verdict: verdict, Reason: reason, Uncovered: []string{}}
}

// ContentID identifies what a card says. Signing it again, reformatting it or
// reordering its members leaves the id as it was.
func ContentID(raw []byte) string {
	if doc, err := card.Decode(raw); err == nil && doc.Duplicate == "" {
		content, _, _ := split(doc.Root)
		raw = content.Append(make([]byte, 0, len(raw)), jsontree.Lossless)
	}
	sum := sha256.Sum256(raw)
	return hex.EncodeToString(sum[:])
}

// verifier holds the state of judging one card.
type verifier struct {
	content   *node
	size      int
	endpoints []card.Endpoint
	// payloads are the distinct ones among the first built of jwsForms.
	payloads []*payload
	built    int
	checks   int
	// matches holds the best match of each key.
	matches []match
}

// match is a signature that verified.
type match struct {
	key       KeyRef
	form      string
	uncovered []string
	// endpoints counts those that are covered.
	endpoints int
}

func compareMatches(a, b match) int {
	return cmp.Or(cmp.Compare(b.endpoints, a.endpoints), cmp.Compare(len(a.uncovered), len(b.uncovered)))
}

// payload returns the ith payload to try, or nil. Most cards match the first,
// so the others are built on demand.
func (v *verifier) payload(s signature, i int) *payload {
	forms := jwsForms
	if s.protected == "" {
		forms = []form{singleMember} // a card with such a signature has no other
	}
	for ; i >= len(v.payloads) && v.built < len(forms); v.built++ {
		p, err := forms[v.built].build(v.content, v.size)
		if err == nil && !slices.ContainsFunc(v.payloads, func(other *payload) bool { return bytes.Equal(other.bytes, p.bytes) }) {
			v.payloads = append(v.payloads, p)
		}
	}
	if i >= len(v.payloads) {
		return nil
	}
	return v.payloads[i]
}

// check records a match for the signature, or says why there is none.
func (v *verifier) check(s signature, keys KeySet) error {
	candidates, err := s.candidates(keys)
	if err != nil {
		return err
	}
	for _, key := range candidates {
		known := slices.IndexFunc(v.matches, func(m match) bool { return m.key.Thumbprint == key.Thumbprint })
		if known >= 0 && len(v.matches[known].uncovered) == 0 {
			continue // this key has already signed everything
		}
		for i := 0; v.payload(s, i) != nil; i++ {
			if v.checks++; v.checks > maxChecks {
				return fmt.Errorf("the limit of %d checks was reached; give each key its own kid", maxChecks)
			}
			if p := v.payloads[i]; s.verifies(p, key) {
				return v.record(known, match{key: key.KeyRef, form: p.form, uncovered: p.uncovered()})
			}
		}
	}
	return errMismatch
}

func (v *verifier) record(known int, m match) error {
	if len(m.uncovered) > maxUncovered {
		return fmt.Errorf("it leaves out more than the limit of %d values; sign the card with `registry sign`", maxUncovered)
	}
	m.endpoints = countCovered(v.endpoints, m.uncovered)
	if known < 0 {
		v.matches = append(v.matches, m)
	} else if compareMatches(m, v.matches[known]) < 0 {
		v.matches[known] = m
	}
	return nil
}

func countCovered(endpoints []card.Endpoint, uncovered []string) int {
	covered := 0
	for _, e := range endpoints {
		if !overlaps(uncovered, e.Pointer) {
			covered++
		}
	}
	return covered
}

// result reports as covered only what every listed signer covered. Otherwise a
// new key could add an endpoint to an old signature and pass it off as the old key's.
func (v *verifier) result() Result {
	slices.SortStableFunc(v.matches, compareMatches)
	best := v.matches[0]
	r := Result{Verdict: Verified, Form: best.form, Signers: []KeyRef{best.key}, Uncovered: best.uncovered}
	names := []string{best.key.quoted()}
	for _, m := range v.matches[1:] {
		if both := union(r.Uncovered, m.uncovered); best.endpoints == 0 || countCovered(v.endpoints, both) > 0 {
			r.Signers, r.Uncovered = append(r.Signers, m.key), both
			names = append(names, m.key.quoted())
		}
	}
	r.Reason = "signed by the key " + strings.Join(names, " and the key ")
	switch {
	case len(v.endpoints) == 0:
		r.Verdict = Partial
		r.Reason += `, but the card has no endpoint; add "supportedInterfaces" and sign again`
	case best.endpoints == 0:
		r.Verdict = Partial
		r.Reason += ", but the signature covers none of the card's endpoints; sign it with `registry sign`, or list them in \"supportedInterfaces\""
	case len(r.Uncovered) > 0:
		r.Reason += ", which left some values uncovered; `registry sign` covers them all"
	}
	return r
}

// union merges two lists of pointers, keeping the outermost.
func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	all = slices.Compact(all)
	return slices.DeleteFunc(slices.Clone(all), func(pointer string) bool {
		for i := range len(pointer) {
			if pointer[i] != '/' {
				continue
			}
			if _, inside := slices.BinarySearch(all, pointer[:i]); inside {
				return true
			}
		}
		return false
	})
}

// explain gives the most telling of the reasons why no signature verified.
func (v *verifier) explain(failures []error) string {
	cause := failures[0]
	if slices.Contains(failures, errMismatch) {
		cause = errMismatch
		if _, err := v1Pruned.build(v.content, 0); err != nil {
			cause = fmt.Errorf("it does not match the card as served, and no other form can be tried because %w; correct that and sign again", err)
		}
	}
	switch len(failures) {
	case 1:
		return "the signature is not valid: " + cause.Error()
	case MaxSignatures:
		return fmt.Sprintf("none of the first %d signatures, which is the limit, is valid; for one, %v", MaxSignatures, cause)
	default:
		return fmt.Sprintf("none of the %d signatures is valid; for one, %v", len(failures), cause)
	}
}
