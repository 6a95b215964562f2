package policy

import (
	"slices"
	"time"

	"a2aregistry/verify"
)

const (
	// A confirmation is recorded once per this share of the grace period (an
	// hour by default), so that crawling an unchanged card seldom writes.
	confirmationsPerGrace = 72
	// maxFormer is how far back a replay is recognised: years of monthly releases.
	maxFormer = 64
)

// Fetch is what one visit to an agent's card found.
type Fetch struct {
	// Card is nil if none was had. Its Changes are those from the record's
	// live revision: see [Compare].
	Card *Revision
	// Keys are the domain's keys, and KeysComplete says that all were had.
	// KeysDown says that a place that may have some gave no answer.
	Keys                   verify.KeySet
	KeysComplete, KeysDown bool
	// First says that this is the first crawl of the domain.
	First bool
}

// step is one change to a record in the making.
type step struct {
	Terms
	*Record
	now    time.Time
	events []Event
}

func (s *step) note(action string, rev *Revision, reason string, keys ...string) {
	s.events = append(s.events, Event{action, reason, rev, keys})
}

// Observe updates the record with a fetch. A new agent's record is empty, and
// its first fetch must have a card.
func (t Terms) Observe(r *Record, f Fetch, now time.Time) []Event {
	s := step{Terms: t, Record: r, now: now}
	if f.KeysComplete {
		s.withdrawKeys(thumbprints(f.Keys), f.Card == nil)
	}
	switch {
	case f.Card == nil:
	case f.KeysDown && f.Card.Verdict == verify.Unverifiable && r.Admitted && r.Current.signed() && f.Card.ID == r.Current.ID:
		// The live content cannot be checked just now, which is a failed fetch and no change.
	case r.Admitted:
		s.seeAgain(f.Card)
	default:
		s.seeCandidate(f.Card, f.First)
	}
	s.settle()
	return s.events
}

// Settle updates the record for the passing of time or a new policy.
func (t Terms) Settle(r *Record, now time.Time) []Event {
	return t.Observe(r, Fetch{}, now)
}

func (s *step) settle() {
	s.Listed = ""
	if listed := s.Keys(); len(listed) > 0 {
		s.Listed = digest(listed.JSON())
		s.withdrawKeys(thumbprints(listed), true)
	}
	if !s.Admitted {
		if reason, ok := s.admissible(s.Record); ok {
			s.goLive(s.Current, ActionAdmit, reason)
		}
	} else if held := s.Waiting(); held != nil {
		if reason, ok := s.passes(s.Record, held); ok {
			s.goLive(held, ActionAdmit, reason)
		}
	}
	s.Lapsed = s.Admitted && s.now.Sub(s.Confirmed) > s.Grace()
}

// withdrawKeys forgets the keys that the domain no longer has. With rejudge,
// a waiting card that only such keys signed becomes invalid, as its next fetch
// would find.
func (s *step) withdrawKeys(remaining []string, rejudge bool) {
	gone := without(s.Pins, remaining)
	if len(gone) > 0 {
		s.Pins, s.Unreviewed = keep(s.Pins, remaining), keep(s.Unreviewed, remaining)
		s.note(ActionUnpin, nil, "the key is no longer among the domain's keys", gone...)
	}
	if !rejudge {
		return
	}
	if s.Held != nil {
		s.Held = s.Held.signedOnlyBy(remaining)
	} else if s.Current != nil && !s.Admitted {
		s.Current = s.Current.signedOnlyBy(remaining)
	}
}

func (rev *Revision) signedOnlyBy(keys []string) *Revision {
	signers := keep(rev.Signers, keys)
	if len(signers) == len(rev.Signers) {
		return rev
	}
	judged := *rev
	judged.Signers = signers
	if len(signers) == 0 {
		judged.Verdict, judged.Reason = verify.Invalid, "the key that signed the card is no longer among the domain's keys"
	}
	return &judged
}

// seeCandidate follows the card of an agent that was never live.
func (s *step) seeCandidate(seen *Revision, first bool) {
	switch {
	case s.Current == nil:
		s.Late, s.Original = !first, seen.ID
		s.note(ActionDiscover, seen, "the card is "+string(seen.Verdict))
	case seen.Evidence() != s.Current.Evidence():
		s.note(ActionChange, seen, "the card changed before it was admitted, and is "+string(seen.Verdict))
	}
	s.Current = seen
}

// seeAgain follows the card of an agent with a live revision.
func (s *step) seeAgain(seen *Revision) {
	authentic := s.authentic(seen)
	if authentic && seen.lists(s.Current.Endpoints) && (s.Lapsed || s.now.Sub(s.Confirmed) >= s.Grace()/confirmationsPerGrace) {
		s.Confirmed = s.now
	}
	unchanged := authentic && seen.ID == s.Current.ID && len(seen.Changes) == 0
	if (unchanged || s.underPin(s.Record, seen)) && !s.Rejects(seen) {
		s.pin(seen)
	}
	before := s.Held
	if unchanged {
		if s.Waiting() != nil {
			s.note(ActionWithdraw, before, "the publisher serves the live revision again")
		}
		s.Current, s.Held = seen, nil
		return
	}
	s.Held = seen
	if reason, ok := s.passes(s.Record, seen); !ok && !s.Rejects(seen) && (before == nil || before.Evidence() != seen.Evidence()) {
		s.note(ActionHold, seen, reason)
	}
}

// authentic reports whether a card is as surely the publisher's as the live
// one. Where that is unsigned, only the connection vouches for either.
func (s *step) authentic(rev *Revision) bool {
	if s.Current.signed() || rev.signed() && len(s.pins(s.Record)) > 0 {
		return s.underPin(s.Record, rev)
	}
	return rev.Verdict != verify.Invalid
}

func (t Terms) underPin(r *Record, rev *Revision) bool {
	return rev.signed() && overlap(rev.Signers, t.pins(r))
}

// lists reports whether the revision has all the endpoints, and signs those
// that were signed.
func (rev *Revision) lists(endpoints []Endpoint) bool {
	for _, wanted := range endpoints {
		if !slices.ContainsFunc(rev.Endpoints, func(e Endpoint) bool { return e.URL == wanted.URL && (e.Covered || !wanted.Covered) }) {
			return false
		}
	}
	return true
}

func (s *step) pin(rev *Revision) {
	added := without(rev.Signers, s.Pins)
	if len(added) > 0 {
		s.Pins, s.Unreviewed = sortedSet(s.Pins, added), sortedSet(s.Unreviewed, added)
		s.note(ActionPin, rev, "the key signed an authentic card", added...)
	}
}

func (s *step) goLive(rev *Revision, action, reason string) {
	if s.changesKeys(s.Record, rev) { // which an admin or a rule has then accepted
		s.Unreviewed = without(s.Unreviewed, rev.Signers)
	}
	if s.Admitted && s.Current.ID != rev.ID {
		former := append(slices.DeleteFunc(slices.Clone(s.Former), func(id string) bool { return id == rev.ID }), s.Current.ID)
		s.Former = former[max(0, len(former)-maxFormer):]
	}
	if rev == s.Held {
		s.Held = nil
	}
	live := *rev
	live.Changes = nil
	s.Current, s.Admitted, s.Approver, s.Original = &live, true, "", ""
	s.Confirmed, s.Lapsed = s.now, false
	s.Pins = sortedSet(s.Pins, rev.Signers)
	s.note(action, &live, reason, rev.Signers...)
}
