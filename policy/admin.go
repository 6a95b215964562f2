package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"a2aregistry/verify"
)

// ErrRefused marks an admin's act that the agent's record does not permit.
var ErrRefused = errors.New("refused")

type refusal string

func (r refusal) Error() string        { return string(r) }
func (r refusal) Is(target error) bool { return target == ErrRefused }

// Ruling is an admin's answer to a review.
type Ruling struct {
	Admin    string
	Revision string
	// Evidence, if given, must equal the revision's [Revision.Evidence]. It
	// catches content that was signed anew since the admin saw it.
	Evidence string
	Comment  string
}

// shown returns the revision that the ruling is about.
func (r *Record) shown(ruling Ruling) (*Revision, error) {
	var known, shortened bool
	for _, rev := range []*Revision{r.Waiting(), r.Current, r.Held} {
		shortened = shortened || rev != nil && strings.HasPrefix(rev.ID, ruling.Revision)
		if rev != nil && rev.ID == ruling.Revision {
			if known = true; ruling.Evidence == "" || ruling.Evidence == rev.Evidence() {
				return rev, nil
			}
		}
	}
	if known {
		return nil, refusal("the card's signature or extended skills changed since it was shown; review the agent again")
	}
	if shortened {
		return nil, refusal("give the revision's whole id, since a publisher can make two that start alike; registry agents history --json lists them")
	}
	return nil, refusal(fmt.Sprintf("revision %.64q is neither the agent's current one nor held; review the agent again", ruling.Revision))
}

// Approve makes a revision live and pins its keys. It lifts a block, and an
// earlier rejection of the revision.
func (t Terms) Approve(r *Record, ruling Ruling, now time.Time) ([]Event, error) {
	// No review is shown during a block, so the live id means the live card, and
	// not the same content held under another signature.
	if r.Block != nil && ruling.Evidence == "" && ruling.Revision == r.Current.ID && !t.lostKeys(r) {
		ruling.Evidence = r.Current.Evidence()
	}
	rev, err := r.shown(ruling)
	switch {
	case err != nil:
		return nil, err
	case rev.Verdict == verify.Invalid:
		return nil, refusal("an invalid card cannot be approved: " + rev.Reason)
	case rev == r.Current && t.lostKeys(r):
		return nil, refusal("the keys that signed this revision were withdrawn; approve the card that the publisher signs next")
	}
	s := step{Terms: t, Record: r, now: now, events: r.Unblock(ruling.Comment)}
	pins, again := r.Pins, rev == r.Current && r.Admitted
	r.Rejected = slices.DeleteFunc(slices.Clone(r.Rejected), func(id string) bool { return id == rev.ID || id == rev.Evidence() })
	s.goLive(rev, ActionApprove, ruling.Comment)
	if again {
		r.Pins = pins // some of its signers may have been withdrawn since
	}
	r.Approver = ruling.Admin
	return s.events, nil
}

// Reject keeps a revision from going live, however often it is fetched.
func (t Terms) Reject(r *Record, ruling Ruling) ([]Event, error) {
	rev, err := r.shown(ruling)
	if err != nil || r.Rejects(rev) {
		return nil, err
	}
	if standing := t.Standing(r); rev == r.Current && standing.State == Active && standing.Awaits != rev {
		return nil, refusal("this revision is live; block the agent to stop it")
	}
	mark := rev.ID
	if rev == r.Held && rev.ID == r.Current.ID {
		mark = rev.Evidence() // the content itself is live
	}
	r.Rejected = sortedSet(r.Rejected, []string{mark})
	return []Event{{Action: ActionReject, Reason: ruling.Comment, Revision: rev}}, nil
}

// SetBlock takes the agent out of service until an admin says otherwise.
func (r *Record) SetBlock(comment string) []Event {
	if r.Block != nil && *r.Block == comment {
		return nil
	}
	r.Block = &comment
	return []Event{{Action: ActionBlock, Reason: comment}}
}

// Unblock lifts an admin's block. It approves nothing.
func (r *Record) Unblock(comment string) []Event {
	if r.Block == nil {
		return nil
	}
	r.Block = nil
	return []Event{{Action: ActionUnblock, Reason: comment}}
}

// Forget returns what outlasts the removal of the agent's domain, so that
// adding the domain again lifts no block and no rejection.
func (r *Record) Forget() Record { return Record{Block: r.Block, Rejected: r.Rejected} }
