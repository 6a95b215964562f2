package policy

import (
	"fmt"
	"slices"

	"a2aregistry/verify"
)

// State says whether an agent is in service.
type State string

// To callers, only active agents exist.
const (
	Active  State = "active"
	Pending State = "pending"
	Blocked State = "blocked"
)

// Standing is what a record comes to under a policy.
type Standing struct {
	State  State
	Reason string
	// Match is for [Audience.Decide].
	Match *Match
	// CallUncovered lets endpoints that no signature covers be called.
	CallUncovered bool
	// Awaits is the revision on which an admin should decide, if any, and
	// AwaitsReason says why.
	Awaits       *Revision
	AwaitsReason string
}

// Standing judges a record. A new policy needs no [Terms.Settle] to take away
// what it no longer grants.
func (t Terms) Standing(r *Record) Standing {
	var rules []*rule
	for _, candidate := range t.rules {
		if candidate.effect != "" && candidate.fits(r.Current) {
			rules = append(rules, candidate)
		}
	}
	approved := r.Approver != ""
	s := Standing{Match: t.policy.match(rules, approved), CallUncovered: approved || t.admitsUnsigned(r.Current) != nil}
	s.State, s.Reason = t.state(r, rules)
	switch held, reviewer := r.Waiting(), t.reviews(r.Current); {
	case r.Block != nil || s.State == Blocked && !r.Rejects(r.Current):
	case held != nil:
		s.Awaits = held
		s.AwaitsReason, _ = t.passes(r, held)
	case s.State == Pending:
		s.Awaits, s.AwaitsReason = r.Current, s.Reason
	case s.State == Active && reviewer != nil && !approved:
		s.Awaits, s.AwaitsReason = r.Current, reviewer.says(needsApproval)
	}
	return s
}

func (t Terms) state(r *Record, rules []*rule) (State, string) {
	live := r.Current
	forAll := func(effect Effect) int {
		return slices.IndexFunc(rules, func(r *rule) bool { return r.effect == effect && r.forEveryone() && len(r.skills) == 0 })
	}
	denied, reviewed := forAll(Deny), forAll(Review)
	switch {
	case r.Block != nil:
		return Blocked, withComment("an admin blocked the agent", *r.Block)
	case live.Verdict == verify.Invalid:
		return Blocked, "the card is invalid: " + live.Reason
	case r.Rejects(live):
		return Blocked, "an admin rejected this revision"
	case denied >= 0:
		return Blocked, rules[denied].says("denies it")
	case t.policy.mode == AllowList && !slices.ContainsFunc(rules, func(r *rule) bool { return r.effect == Allow }):
		return Blocked, "the policy is an allow-list, and no rule lists the agent"
	case !r.Admitted:
		reason, _ := t.admissible(r)
		return Pending, reason
	case t.lostKeys(r):
		return Pending, "no pinned key is left among the domain's keys"
	case r.Lapsed:
		return Pending, fmt.Sprintf("no authentic card has listed the live endpoints for %g hours", t.Grace().Hours())
	case r.Approver != "":
		return Active, "an admin approved this revision"
	case reviewed >= 0:
		return Pending, rules[reviewed].says(needsApproval)
	case live.Verdict == verify.Verified:
		return Active, "a key of the domain signed the card"
	}
	if admitter := t.admitsUnsigned(live); admitter != nil {
		return Active, admitter.says("admits unsigned cards")
	}
	return Pending, "the card is " + string(live.Verdict) + ", and no rule admits it any more"
}

// lostKeys reports whether a signed live revision has no pin left.
func (t Terms) lostKeys(r *Record) bool {
	return r.Admitted && r.Current.signed() && !overlap(r.Pins, t.pins(r))
}

func withComment(sentence, comment string) string {
	if comment == "" {
		return sentence
	}
	return sentence + ": " + comment
}
