package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/internal/printable"
	"a2aregistry/policy"
	"a2aregistry/store"
	"a2aregistry/verify"
)

// MaxReviewPage is small because each review comes with its differences.
const MaxReviewPage = 100

// ErrNothingToReview is for an agent on which no decision is due.
var ErrNothingToReview = errors.New("nothing about this agent waits for review")

// Review is a revision on which an admin should decide. Its text has been
// made printable.
type Review struct {
	AgentID string       `json:"agent"`
	Name    string       `json:"name"`
	Domain  string       `json:"domain"`
	CardURL string       `json:"cardUrl"`
	State   policy.State `json:"state" enum:"active,pending,blocked" doc:"The agent's state meanwhile."`
	Kind    string       `json:"kind" enum:"pending,held" doc:"A held revision would replace a live one."`
	Reason  string       `json:"reason"`
	Since   time.Time    `json:"since"`

	Revision      string         `json:"revision" doc:"Approve or reject this."`
	Evidence      string         `json:"evidence" doc:"Send it with the revision, and the ruling fails if the card has been signed anew since."`
	LiveRevision  string         `json:"liveRevision,omitempty"`
	Verdict       verify.Verdict `json:"verdict" enum:"verified,partial,unsigned,unverifiable,invalid"`
	VerdictReason string         `json:"verdictReason"`
	Approvable    bool           `json:"approvable"`

	Changes []policy.Change `json:"changes" doc:"The kinds of change from the live revision."`
	Flags   []Flag          `json:"flags"`
	// Warnings take a schema compiler, so a page of reviews leaves them out.
	Warnings []card.Warning `json:"warnings,omitempty" doc:"The card's departures from the specification. Given only when one review is asked for."`
	Diff
}

// ReviewPage is part of the queue, in the order of agents' ids.
type ReviewPage struct {
	Reviews []Review `json:"reviews"`
	Total   int      `json:"total"`
	Next    string   `json:"next,omitempty" doc:"The cursor of the next page."`
}

func (c *Catalog) awaiting(after string, limit int) Page {
	c.memory.mu.RLock()
	defer c.memory.mu.RUnlock()
	return c.memory.page(filter{key: "review", pick: func(a *Agent) *Agent {
		if a.standing.Awaits == nil {
			return nil
		}
		return a
	}}, after, limit)
}

// Waiting counts the agents that wait for review.
func (c *Catalog) Waiting() int { return c.awaiting("", 1).Total }

// Reviews returns a page of what is pending or held. It is for admins.
func (c *Catalog) Reviews(ctx context.Context, after string, limit int) (ReviewPage, error) {
	page := c.awaiting(after, min(pageSize(limit), MaxReviewPage))
	reviews := ReviewPage{Total: page.Total, Next: page.Next}
	for _, a := range page.Agents {
		review, err := c.review(ctx, a)
		if errors.Is(err, ErrNotFound) {
			continue // removed since the page was chosen
		} else if err != nil {
			return ReviewPage{}, err
		}
		reviews.Reviews = append(reviews.Reviews, review)
	}
	return reviews, nil
}

// Review returns what waits for one agent. It is for admins.
func (c *Catalog) Review(ctx context.Context, id string) (Review, error) {
	a, err := c.known(id)
	if err != nil {
		return Review{}, err
	}
	if a.standing.Awaits == nil {
		return Review{}, ErrNothingToReview
	}
	review, err := c.review(ctx, a)
	if err == nil {
		review.Warnings, err = c.warnings(ctx, id, a.standing.Awaits)
	}
	return review, err
}

func (c *Catalog) review(ctx context.Context, a *Agent) (Review, error) {
	rev, terms := a.standing.Awaits, c.memory.loaded().Terms(a.source())
	next, err := c.version(ctx, a.ID, rev)
	if err != nil {
		return Review{}, err
	}
	approved := a.record
	_, unapprovable := terms.Approve(&approved, policy.Ruling{Revision: rev.ID}, c.now())
	review := Review{
		AgentID: a.ID, Name: printable.Line(next.Card.Name), Domain: a.Domain, CardURL: printable.Line(a.CardURL),
		State: a.State, Kind: "pending", Reason: printable.Line(a.standing.AwaitsReason), Since: a.ChangedAt,
		Revision: rev.ID, Evidence: rev.Evidence(), Verdict: rev.Verdict, VerdictReason: printable.Line(rev.Reason),
		Approvable: unapprovable == nil,
	}
	var live *version
	if rev == a.record.Held {
		if live, err = c.version(ctx, a.ID, a.record.Current); err != nil {
			return Review{}, err
		}
		// A withdrawn key that returns shows in nothing but the pins.
		if slices.Equal(live.Signers, next.Signers) {
			live.pins, next.pins = a.record.Pins, approved.Pins
		}
		review.Kind, review.LiveRevision, review.Changes = "held", a.Revision, terms.Changes(&a.record, rev)
	}
	review.Diff = compare(live, next)
	review.Flags, err = c.flags(ctx, a, rev, next.Card)
	return review, err
}

// version is a stored copy of a card, decoded.
type version struct {
	*policy.Revision
	model
	raw []byte
	// pins are the keys that are pinned with it live. Only a review knows them.
	pins []string
}

func (c *Catalog) copyOf(ctx context.Context, agentID string, rev *policy.Revision) (store.CardCopy, error) {
	stored, err := c.db.Read(ctx).CardCopy(agentID, rev.Copy)
	if errors.Is(err, store.ErrNotFound) {
		return stored, ErrNotFound
	}
	return stored, err
}

func (c *Catalog) version(ctx context.Context, agentID string, rev *policy.Revision) (*version, error) {
	stored, err := c.copyOf(ctx, agentID, rev)
	if err != nil {
		return nil, err
	}
	var m model
	if err := decode(stored.Model, &m); err != nil {
		return nil, fmt.Errorf("read a card of agent %s: %w", agentID, err)
	}
	return &version{Revision: rev, model: m, raw: stored.Raw}, nil
}

// CardBytes returns a card as its publisher served it, so that it still
// verifies. An empty revision is the current one; only an admin gets others.
func (c *Catalog) CardBytes(ctx context.Context, caller auth.Caller, id, revision string) ([]byte, error) {
	a, err := c.Inspect(caller, id)
	if err != nil {
		return nil, err
	}
	rev := a.record.Current
	if revision != "" && revision != rev.ID {
		if !caller.IsAdmin() {
			return nil, ErrNoRevision
		}
		if rev, err = c.revision(ctx, a, revision); err != nil {
			return nil, err
		}
	}
	stored, err := c.copyOf(ctx, id, rev)
	return stored.Raw, err
}
