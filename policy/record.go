package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"a2aregistry/verify"
)

// Revision is one content of a card, and what its signature proved when it
// was fetched. A Revision is never changed once it is in a Record.
type Revision struct {
	// ID is the same for equal content, however it is signed or formatted.
	ID string `json:"id"`
	// Copy names the stored bytes. It means nothing to this package.
	Copy    string         `json:"copy"`
	Verdict verify.Verdict `json:"verdict"`
	Reason  string         `json:"reason,omitempty"`
	// Signers are the thumbprints of the domain's keys that signed it, sorted.
	Signers   []string   `json:"signers,omitempty"`
	Uncovered []string   `json:"uncovered,omitempty"`
	Endpoints []Endpoint `json:"endpoints,omitempty"`
	Skills    []string   `json:"skills,omitempty"`
	// Extended is a digest of the skills found only in the extended card.
	Extended string `json:"extended,omitempty"`
	// Private says that the card came from an allowed private network.
	Private bool `json:"private,omitzero"`
	// Changes says how a held revision differs from the live one.
	Changes []Change `json:"changes,omitempty"`
}

// Endpoint is an address in a card, and whether a signature covers it.
type Endpoint struct {
	URL     string `json:"url"`
	Covered bool   `json:"covered,omitzero"`
}

// Evidence is a digest of all that an approval would accept: the content, and
// who signed how much of it.
func (rev *Revision) Evidence() string {
	return digest(fmt.Appendf(nil, "%q %q %q %q %q", rev.ID, rev.Verdict, rev.Signers, rev.Uncovered, rev.Extended))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func (rev *Revision) signed() bool {
	return rev.Verdict == verify.Verified || rev.Verdict == verify.Partial
}

// Record is what the registry remembers about an agent. Its methods replace
// its slices and revisions and never change them, so a copy is a snapshot.
type Record struct {
	// Current is the live revision or, until one is admitted, the latest seen.
	Current *Revision `json:"current,omitempty"`
	// Held is what the publisher serves now, if that could not go live.
	Held     *Revision `json:"held,omitempty"`
	Admitted bool      `json:"admitted,omitzero"`
	// Approver is the admin who approved Current, if one did.
	Approver string   `json:"approver,omitempty"`
	Pins     []string `json:"pins,omitempty"`
	// Unreviewed are the pins that came by signing a card that was authentic
	// anyway. No signature covers another, so whoever controls the site can do that.
	Unreviewed []string `json:"unreviewed,omitempty"`
	// Listed is a digest of the keys that the policy listed at the last step, by
	// which a change to them is noticed.
	Listed string `json:"listed,omitempty"`
	// Updated is when the live revision, or what its signature proves, last
	// changed. It means nothing to this package.
	Updated time.Time `json:"updated,omitzero"`
	// Late marks an agent that appeared after its domain's first crawl.
	Late bool `json:"late,omitzero"`
	// Original is the revision that was seen first, until one is admitted.
	Original string `json:"original,omitempty"`
	// Confirmed is when an authentic card last listed the live endpoints.
	Confirmed time.Time `json:"confirmed,omitzero"`
	Lapsed    bool      `json:"lapsed,omitzero"`
	// Block is the comment of the admin who blocked the agent, or nil.
	Block *string `json:"block,omitzero"`
	// Rejected holds revision ids, and the evidence of rejected servings of
	// live content.
	Rejected []string `json:"rejected,omitempty"`
	// Former lists the revisions that were live before, oldest first.
	Former []string `json:"former,omitempty"`
}

// Rejects reports whether an admin rejected the revision.
func (r *Record) Rejects(rev *Revision) bool {
	return len(r.Rejected) > 0 && (slices.Contains(r.Rejected, rev.ID) || slices.Contains(r.Rejected, rev.Evidence()))
}

// Replays reports whether the revision was live once and has been replaced.
func (r *Record) Replays(rev *Revision) bool {
	return rev.ID != r.Current.ID && slices.Contains(r.Former, rev.ID)
}

// Waiting returns the held revision, unless an admin has rejected it.
func (r *Record) Waiting() *Revision {
	if r.Held == nil || r.Rejects(r.Held) {
		return nil
	}
	return r.Held
}

// Event is a step in an agent's life, for the audit log.
type Event struct {
	Action   string
	Reason   string
	Revision *Revision
	// Keys are the thumbprints that were pinned or unpinned.
	Keys []string
}

// The actions of events.
const (
	ActionDiscover = "agent.discover"
	ActionChange   = "agent.change"
	ActionAdmit    = "agent.admit"
	ActionHold     = "agent.hold"
	ActionWithdraw = "agent.withdraw"
	ActionPin      = "agent.pin"
	ActionUnpin    = "agent.unpin"
	ActionApprove  = "agent.approve"
	ActionReject   = "agent.reject"
	ActionBlock    = "agent.block"
	ActionUnblock  = "agent.unblock"
)
