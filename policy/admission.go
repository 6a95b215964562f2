package policy

import (
	"slices"
	"strings"

	"a2aregistry/verify"
)

// admissible says whether an agent that was never live may go live by itself,
// and why or why not.
func (t Terms) admissible(r *Record) (string, bool) {
	rev := r.Current
	unsigned, anyAgent := t.admitsUnsigned(rev), t.autoApproves(rev, ChangeNewAgents)
	switch {
	case rev.Verdict == verify.Invalid || r.Block != nil || r.Rejects(rev):
		return "the card cannot be admitted", false
	case rev.Verdict != verify.Verified && unsigned == nil:
		return "the card is " + string(rev.Verdict) + ", so an admin must approve it", false
	case r.Late && anyAgent == nil:
		return "the agent appeared after its domain's first crawl, so an admin must approve it", false
	case rev.ID != r.Original && anyAgent == nil && unsigned == nil:
		return "the card changed before it was admitted, so an admin must approve it", false
	case rev.Verdict != verify.Verified:
		return unsigned.says("admits unsigned cards"), true
	case r.Late:
		return anyAgent.says("admits new agents"), true
	}
	return "a key of the domain signed the card", true
}

// passes says whether a revision may replace the live one by itself, and why
// or why not.
func (t Terms) passes(r *Record, rev *Revision) (string, bool) {
	if rev.Verdict == verify.Invalid {
		return "the card is invalid and cannot be approved: " + rev.Reason, false
	}
	changes := t.Changes(r, rev)
	var passedBy *rule
	var refused []string
	for _, change := range changes {
		if passedBy = t.autoApproves(rev, change); passedBy == nil {
			refused = append(refused, change.describe(rev))
		}
	}
	reviewer := t.reviews(rev)
	if reviewer == nil {
		reviewer = t.reviews(r.Current)
	}
	switch {
	case len(refused) > 0:
		return strings.Join(refused, "; "), false
	case r.Replays(rev) && len(changes) > 0:
		return "the card replays a revision that was replaced", false
	case rev.Verdict != verify.Verified && t.admitsUnsigned(rev) == nil:
		return "the card is " + string(rev.Verdict) + ", so an admin must approve each change", false
	case reviewer != nil:
		return reviewer.says(needsApproval), false
	case r.Block != nil:
		return "the agent is blocked", false
	case passedBy != nil:
		return passedBy.says("lets this change go live"), true
	case r.Replays(rev):
		return "the card replays an earlier revision, but changes nothing that routing or credentials depend on", true
	}
	return "the card changes nothing that routing or credentials depend on", true
}

// Changes returns what sets a held revision apart from the live one, its
// signature first.
func (t Terms) Changes(r *Record, rev *Revision) []Change {
	switch {
	case t.changesKeys(r, rev):
		return slices.Concat([]Change{ChangeKeys}, rev.Changes)
	case !rev.signed() && r.Current.signed():
		return slices.Concat([]Change{ChangeSignature}, rev.Changes)
	}
	return rev.Changes
}

// changesKeys reports whether a signed revision rests on keys that are new. An
// unreviewed pin keeps the live content in service through a rotation, but is new
// to any change that routing or credentials depend on.
func (t Terms) changesKeys(r *Record, rev *Revision) bool {
	pins := t.pins(r)
	if len(rev.Changes) > 0 && len(t.Keys()) == 0 {
		pins = without(pins, r.Unreviewed)
	}
	return rev.signed() && !overlap(rev.Signers, pins)
}
