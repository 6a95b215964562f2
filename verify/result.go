// Package verify checks and makes the signatures on Agent Cards. It does no I/O.
package verify

import (
	"slices"
	"strings"
)

// Verdict says how far a card's signatures can be trusted.
type Verdict string

const (
	// Verified means that a domain key signed the card, an endpoint included.
	Verified Verdict = "verified"
	// Partial means that the signature is good but covers no endpoint.
	Partial Verdict = "partial"
	// Unsigned means that the card has no signature.
	Unsigned Verdict = "unsigned"
	// Unverifiable means that the card is signed, but there are no keys to
	// check it with or the scheme is unknown.
	Unverifiable Verdict = "unverifiable"
	// Invalid means that no signature verifies under the domain's keys, or
	// that a signed card is ambiguous.
	Invalid Verdict = "invalid"
)

// Result is the judgement of one card.
type Result struct {
	Verdict Verdict `json:"verdict"`
	// Reason explains the verdict, and what the publisher can do about it.
	Reason string `json:"reason"`
	// Form names the payload that the best signature was made over.
	Form string `json:"form,omitempty"`
	// Signers are keys that each signed everything outside Uncovered.
	Signers []KeyRef `json:"signers,omitempty"`
	// Uncovered holds a sorted RFC 6901 pointer to each outermost value that a
	// good signature left out. Without a good signature it is empty, and nothing is covered.
	Uncovered []string `json:"uncovered"`
}

// Covers reports whether all of the value at an RFC 6901 pointer was signed.
// The pointer must be one that the card reader gave for the same bytes.
func (r Result) Covers(pointer string) bool {
	if r.Verdict != Verified && r.Verdict != Partial {
		return false
	}
	return !overlaps(r.Uncovered, pointer)
}

func overlaps(pointers []string, pointer string) bool {
	return slices.ContainsFunc(pointers, func(other string) bool {
		return contains(other, pointer) || contains(pointer, other)
	})
}

// contains reports whether inner points to or into the value at outer.
func contains(outer, inner string) bool {
	rest, ok := strings.CutPrefix(inner, outer)
	return ok && (rest == "" || rest[0] == '/')
}
