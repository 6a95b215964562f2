package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"a2aregistry/verify"
)

// life plays one agent's history.
type life struct {
	*testing.T
	Record
	terms  Terms
	now    time.Time
	keys   string
	events []Event
}

func newLife(t *testing.T, rule ...string) *life {
	l := &life{T: t, now: time.Unix(1e9, 0), keys: "a"}
	l.load(rule...)
	return l
}

func (l *life) load(rule ...string) {
	p := Default()
	if len(rule) > 0 {
		p = parse(l.T, withRule(append(rule, "domains: acme.com")...))
	}
	l.terms = p.Terms(at("acme.com"))
}

// signedBy is a verified card; each letter of signers is a key.
func signedBy(signers, id string, changes ...Change) *Revision {
	return &Revision{ID: id, Verdict: verify.Verified, Signers: strings.Split(signers, ""), Endpoints: []Endpoint{{"https://acme.com/rpc", true}}, Changes: changes}
}

func judged(verdict verify.Verdict, id string, changes ...Change) *Revision {
	rev := &Revision{ID: id, Verdict: verdict, Endpoints: []Endpoint{{"https://acme.com/rpc", false}}, Changes: changes}
	if verdict == verify.Partial {
		rev.Signers = []string{"a"}
	}
	return rev
}

// serve fetches a card, or nil, and the keys, unless they are "?".
func (l *life) serve(rev *Revision) *life {
	fetch := Fetch{Card: rev, First: l.Current == nil, KeysComplete: l.keys != "?"}
	for key := range strings.SplitSeq(l.keys, "") {
		fetch.Keys = append(fetch.Keys, verify.Key{KeyRef: verify.KeyRef{Thumbprint: key}})
	}
	l.events = l.terms.Observe(&l.Record, fetch, l.now)
	return l
}

func (l *life) wait(d time.Duration) *life {
	l.now = l.now.Add(d)
	l.events = l.terms.Settle(&l.Record, l.now)
	return l
}

func (l *life) approve(id string) *life {
	l.Helper()
	if _, err := l.terms.Approve(&l.Record, Ruling{Admin: "admin", Revision: id}, l.now); err != nil {
		l.Fatal(err)
	}
	return l
}

func (l *life) reject(id string) *life {
	l.Helper()
	if _, err := l.terms.Reject(&l.Record, Ruling{Admin: "admin", Revision: id}); err != nil {
		l.Fatal(err)
	}
	return l
}

func (l *life) cannotApprove(ruling Ruling) {
	l.Helper()
	if _, err := l.terms.Approve(&l.Record, ruling, l.now); !errors.Is(err, ErrRefused) {
		l.Fatalf("approving %+v gave %v", ruling, err)
	}
}

// is checks the state, the revision and the held one, as in "active 1 held 2".
func (l *life) is(want string) *life {
	l.Helper()
	standing := l.terms.Standing(&l.Record)
	got := fmt.Sprint(standing.State, " ", l.Current.ID)
	if held := l.Waiting(); held != nil {
		got += " held " + held.ID
	}
	if got != want {
		l.Fatalf("got %q (%s; %s), want %q", got, standing.Reason, standing.AwaitsReason, want)
	}
	return l
}

func (l *life) pinned(want string) {
	l.Helper()
	if got := strings.Join(l.Pins, ""); got != want {
		l.Fatalf("pins are %q, want %q", got, want)
	}
}

func TestFirstStateFollowsTheVerdict(t *testing.T) {
	newLife(t).serve(signedBy("a", "1")).is("active 1").pinned("a")
	for _, verdict := range []verify.Verdict{verify.Partial, verify.Unsigned, verify.Unverifiable} {
		newLife(t).serve(judged(verdict, "1")).is("pending 1").approve("1").is("active 1")
	}
	newLife(t).serve(judged(verify.Invalid, "1")).is("blocked 1").cannotApprove(Ruling{Revision: "1"})
}

func TestSigningAPendingCardAdmitsItUnlessItsContentChanged(t *testing.T) {
	newLife(t).serve(judged(verify.Unverifiable, "1")).serve(signedBy("a", "1")).is("active 1")
	newLife(t).serve(judged(verify.Unsigned, "1")).serve(signedBy("a", "2")).is("pending 2").serve(signedBy("a", "2")).is("pending 2")
}

func TestAgentThatAppearsLaterIsPending(t *testing.T) {
	l := newLife(t)
	l.terms.Observe(&l.Record, Fetch{Card: signedBy("a", "1")}, l.now)
	l.is("pending 1").serve(signedBy("a", "1")).is("pending 1").pinned("")
	l.load("autoApprove: newAgents")
	l.wait(0).is("active 1").pinned("a")
}

func TestOnlyHarmlessChangesUnderAPinGoLive(t *testing.T) {
	newLife(t).serve(signedBy("a", "1")).serve(signedBy("a", "2")).is("active 2")
	for _, change := range []Change{ChangeName, ChangeDescription, ChangeSkills, ChangeEndpoints, ChangeSecurity, ChangeUncovered} {
		l := newLife(t).serve(signedBy("a", "1")).serve(signedBy("a", "2", change)).is("active 1 held 2")
		if l.serve(signedBy("a", "2", change)); len(l.events) > 0 {
			t.Errorf("fetching a held card again gave %v", l.events)
		}
		l.serve(signedBy("a", "1")).is("active 1")
		newLife(t, "autoApprove: "+string(change)).serve(signedBy("a", "1")).serve(signedBy("a", "2", change)).is("active 2")
	}
	newLife(t, "autoApprove: skills").serve(signedBy("a", "1")).serve(signedBy("a", "2", ChangeSkills, ChangeEndpoints)).is("active 1 held 2")
	newLife(t).serve(judged(verify.Unsigned, "1")).approve("1").serve(judged(verify.Unsigned, "2")).is("active 1 held 2")
	newLife(t).serve(judged(verify.Partial, "1")).approve("1").serve(judged(verify.Partial, "2")).is("active 1 held 2")
}

func TestLiveContentWithoutAPinnedSignatureIsHeld(t *testing.T) {
	for _, rev := range []*Revision{judged(verify.Unsigned, "1"), judged(verify.Unverifiable, "1"), judged(verify.Invalid, "1"), signedBy("b", "1")} {
		l := newLife(t)
		l.keys = "ab"
		l.serve(signedBy("a", "1")).serve(rev).is("active 1 held 1").pinned("a")
		if l.Current.Verdict != verify.Verified {
			t.Errorf("a %s card disturbed the live revision", rev.Verdict)
		}
		l.serve(signedBy("a", "1")).is("active 1")
	}
}

func TestInvalidCardIsHeldWhateverTheRules(t *testing.T) {
	l := newLife(t, "admitUnsigned: true", "autoApprove: [signature, keys]")
	l.serve(signedBy("a", "1")).serve(judged(verify.Invalid, "2")).is("active 1 held 2").cannotApprove(Ruling{Revision: "2"})
}

func TestCoSigningRotatesAKey(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1"))
	l.keys = "ab"
	l.serve(signedBy("ab", "1")).is("active 1").pinned("ab")
	l.keys = "b"
	l.serve(signedBy("b", "1")).is("active 1").pinned("b")
}

func TestAKeyThatOnlyCoSignedChangesNothingGuardedUntilItIsReviewed(t *testing.T) {
	cosigned := func(rule ...string) *life {
		l := newLife(t, rule...).serve(signedBy("a", "1"))
		l.keys = "abc"
		return l.serve(signedBy("ab", "1"))
	}
	l := cosigned("autoApprove: endpoints").serve(signedBy("b", "2")).is("active 2")
	l.serve(signedBy("b", "3", ChangeEndpoints)).is("active 2 held 3")
	if got := l.terms.Changes(&l.Record, l.Held); !slices.Equal(got, []Change{ChangeKeys, ChangeEndpoints}) {
		t.Errorf("the review shows %v", got)
	}
	// Neither a key that it co-signs for, nor an approval that named no key, gets around that.
	l.serve(signedBy("bc", "2")).serve(signedBy("c", "3", ChangeEndpoints)).is("active 2 held 3")
	l.serve(signedBy("ab", "4", ChangeSkills)).approve("4").approve("4").serve(signedBy("b", "5", ChangeEndpoints)).is("active 4 held 5")
	l.approve("5").serve(signedBy("b", "6", ChangeEndpoints)).is("active 6")

	cosigned("autoApprove: endpoints").serve(signedBy("ab", "2", ChangeEndpoints)).is("active 2")
	cosigned("autoApprove: [endpoints, keys]").serve(signedBy("b", "2", ChangeEndpoints)).is("active 2")
}

func TestWithdrawnKeySuspendsAtOnceButAFailedFetchDoesNot(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1"))
	l.keys = "?"
	l.serve(nil).is("active 1").pinned("a")
	l.keys = "b"
	l.serve(nil).is("pending 1").cannotApprove(Ruling{Revision: "1"})
	l.keys = "ab"
	l.serve(signedBy("a", "1")).is("pending 1 held 1")
	l.serve(signedBy("b", "1")).is("pending 1 held 1").approve("1").is("active 1").pinned("b")
}

func TestHeldCardCannotBeApprovedOnceItsKeyIsWithdrawn(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1"))
	l.keys = "ab"
	l.serve(signedBy("b", "2"))
	l.keys = "a"
	l.serve(nil).is("active 1 held 2").cannotApprove(Ruling{Revision: "2"})
}

func TestGraceRunsOutWithoutAnAuthenticCardThatListsTheEndpoints(t *testing.T) {
	moved := signedBy("a", "2", ChangeEndpoints)
	moved.Endpoints = []Endpoint{{"https://elsewhere.com", true}}
	for name, c := range map[string]struct {
		served *Revision
		want   string
	}{
		"no card":            {nil, "pending 1"},
		"stripped":           {judged(verify.Unsigned, "1"), "pending 1 held 1"},
		"forged":             {judged(verify.Invalid, "2"), "pending 1 held 2"},
		"endpoint moved":     {moved, "pending 1 held 2"},
		"only skills differ": {signedBy("a", "2", ChangeSkills), "active 1 held 2"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLife(t).serve(signedBy("a", "1"))
			l.wait(DefaultGrace).is("active 1").serve(c.served).wait(time.Minute).is(c.want)
			l.serve(signedBy("a", "1")).is("active 1")
		})
	}
	newLife(t, "grace: 7d").serve(signedBy("a", "1")).wait(6 * 24 * time.Hour).is("active 1").wait(25 * time.Hour).is("pending 1")
}

func TestOnlyAnAdminLiftsABlock(t *testing.T) {
	l := newLife(t, "admitUnsigned: true", "autoApprove: [newAgents, keys]").serve(signedBy("a", "1"))
	l.SetBlock("")
	l.serve(signedBy("a", "1")).is("blocked 1").serve(signedBy("a", "2")).is("blocked 1 held 2")
	l.Unblock("")
	l.wait(0).is("active 2")
	l.SetBlock("")
	l.Record = l.Forget()
	l.serve(signedBy("a", "2")).is("blocked 2").approve("2").is("active 2")
}

func TestRejectedRevisionStaysRejected(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1")).serve(signedBy("a", "2", ChangeSkills)).reject("2").is("active 1")
	l.load("autoApprove: skills")
	l.serve(signedBy("a", "1")).serve(signedBy("a", "2", ChangeSkills)).is("active 1")
	l.approve("2").is("active 2")

	newLife(t).serve(judged(verify.Unsigned, "1")).reject("1").serve(signedBy("a", "1")).is("blocked 1").serve(signedBy("a", "2")).is("pending 2")
}

func TestRejectingAStrippedCardLeavesItsContentLive(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1")).serve(judged(verify.Unsigned, "1")).reject("1").is("active 1")
	l.serve(signedBy("a", "1")).is("active 1").serve(judged(verify.Unsigned, "1")).is("active 1")
	if _, err := l.terms.Reject(&l.Record, Ruling{Revision: "1"}); !errors.Is(err, ErrRefused) {
		t.Errorf("rejecting the live revision gave %v", err)
	}
}

func TestApprovalIsForExactlyWhatWasShown(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1")).serve(signedBy("a", "2", ChangeSkills))
	shown := Ruling{Revision: "2", Evidence: l.Held.Evidence()}
	l.serve(judged(verify.Unsigned, "2", ChangeSkills)).cannotApprove(shown)
	l.serve(signedBy("a", "3", ChangeSkills)).cannotApprove(Ruling{Revision: "2"})
}

func TestReplayOfAGuardedChangeIsHeldEvenIfItsKindMayPass(t *testing.T) {
	l := newLife(t, "autoApprove: endpoints").serve(signedBy("a", "1")).serve(signedBy("a", "2", ChangeEndpoints)).is("active 2")
	if l.serve(signedBy("a", "1", ChangeEndpoints)).is("active 2 held 1"); !l.Replays(l.Held) {
		t.Error("the replay is not recognised")
	}
}

func TestRuleAdmitsUnsignedCardsOnlyWhileItStands(t *testing.T) {
	l := newLife(t, "admitUnsigned: true").serve(judged(verify.Unsigned, "1")).is("active 1")
	l.serve(judged(verify.Unsigned, "2")).is("active 2").serve(judged(verify.Unsigned, "3", ChangeEndpoints)).is("active 2 held 3")
	l.load()
	l.is("pending 2 held 3")
	newLife(t, "admitUnsigned: true").serve(signedBy("a", "1")).serve(judged(verify.Unsigned, "2")).is("active 1 held 2")
}

func TestReviewRuleAsksForEveryRevision(t *testing.T) {
	l := newLife(t, "effect: review").serve(signedBy("a", "1")).is("pending 1").approve("1").is("active 1")
	l.serve(signedBy("a", "2")).is("active 1 held 2")

	l = newLife(t, "effect: review", "groups: finance").serve(signedBy("a", "1")).is("active 1")
	if l.terms.Standing(&l.Record).Awaits == nil {
		t.Error("an agent that one group waits for is not in the queue")
	}
}

func TestUncoveredEndpointsAreCalledOnlyByApprovalOrRule(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1"))
	calls := func() bool { return l.terms.Standing(&l.Record).CallUncovered }
	got := []bool{calls()}
	l.approve("1")
	got = append(got, calls())
	l.serve(signedBy("a", "2"))
	got = append(got, calls())
	l.load("admitUnsigned: true")
	if got = append(got, calls()); !slices.Equal(got, []bool{false, true, false, true}) {
		t.Errorf("admitted, approved, replaced, by rule: %v", got)
	}
}

func TestListedKeysReplaceThePins(t *testing.T) {
	signer, err := verify.GenerateSigner()
	if err != nil {
		t.Fatal(err)
	}
	l := newLife(t).serve(signedBy("a", "1"))
	l.load("keys: " + strings.Join(strings.Fields(string(signer.KeySet().JSON())), " "))
	l.is("pending 1")
	resigned := signedBy("a", "1")
	resigned.Signers, l.keys = []string{signer.KeySet()[0].Thumbprint}, "?"
	l.serve(resigned).is("active 1").pinned(resigned.Signers[0])
}

func TestACandidateThatReturnsToItsFirstContentGoesLiveOnceSigned(t *testing.T) {
	l := newLife(t).serve(judged(verify.Unverifiable, "1")).is("pending 1")
	l.serve(signedBy("a", "2")).is("pending 2")
	l.serve(signedBy("a", "1")).is("active 1")
}

func TestAnOutageOfTheKeySetHoldsNothingButConfirmsNothing(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1"))
	duringOutage := func(rev *Revision) *life {
		l.terms.Observe(&l.Record, Fetch{Card: rev, KeysDown: true}, l.now)
		return l
	}
	duringOutage(judged(verify.Unverifiable, "1")).is("active 1")
	l.wait(DefaultGrace + time.Hour)
	duringOutage(judged(verify.Unverifiable, "1")).is("pending 1")
	l.serve(signedBy("a", "1")).is("active 1")

	duringOutage(judged(verify.Unsigned, "1")).is("active 1 held 1")
	duringOutage(judged(verify.Unverifiable, "2")).is("active 1 held 2")
	if reason := l.terms.Standing(&l.Record).AwaitsReason; reason != "the card's signature cannot be checked" {
		t.Errorf("the reason is %q", reason)
	}
}

func TestLiftingABlockByApprovalAdmitsNoSignatureThatWasNeverShown(t *testing.T) {
	l := newLife(t).serve(signedBy("a", "1"))
	l.SetBlock("under investigation")
	l.keys = "ab"
	l.serve(signedBy("b", "1")).approve("1").is("active 1 held 1").pinned("a")
}

func TestTheStartOfARevisionsIdIsRefusedForWhatItIs(t *testing.T) {
	l := newLife(t).serve(judged(verify.Unsigned, "1234"))
	if _, err := l.terms.Approve(&l.Record, Ruling{Revision: "12"}, l.now); !strings.Contains(fmt.Sprint(err), "whole id") {
		t.Errorf("got %v", err)
	}
}
