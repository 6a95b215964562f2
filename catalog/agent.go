package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"net/url"
	"slices"
	"strings"
	"time"

	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/policy"
	"a2aregistry/verify"
)

// Agent is an agent at one moment. Nothing in it may be changed.
type Agent struct {
	ID, CardURL string
	// Domain is the registered host, with its port if it has one.
	DomainID, Domain string

	State  policy.State
	Reason string
	// Revision is the live revision or, until one is admitted, the latest seen.
	// Verdict, Key and Card are of that revision.
	Revision string
	Verdict  verify.Verdict
	// Key is the thumbprint of a key that signed the card, or empty.
	Key string
	// Card has its linked schemas filled in. From a lookup on behalf of a
	// caller, it holds only the skills that the caller may see.
	Card *card.Card
	// Edition changes whenever Card does, so it can key a cache.
	Edition string
	// Endpoints are those of Card that may be called, and Reach is how far.
	Endpoints []card.Endpoint
	Reach     outbound.Reach
	Settings  Settings
	// CreatedAt is when the agent was first seen, and ChangedAt when its history
	// was last added to. That tells of held changes, so it is for admins.
	CreatedAt, ChangedAt time.Time

	record   policy.Record
	standing policy.Standing
	// extended counts the skills at the end of Card.Skills that came from an
	// extended card, which was fetched with credential.
	extended   int
	credential string
	// login is the credential that a caller needs in order to see the agent at all.
	login string
	// audited is the standing that the audit log last told of.
	audited summary
}

// Settings are an admin's choices for one agent.
type Settings struct {
	Blocking bool `json:"blocking" doc:"Send each message as one blocking call, for an agent that mishandles streams or returnImmediately."`
}

// HeldRevision returns the revision that waits to replace the live one, or "".
func (a *Agent) HeldRevision() string {
	if held := a.record.Waiting(); held != nil {
		return held.ID
	}
	return ""
}

// Signature returns what the signature of Revision proved.
func (a *Agent) Signature() (reason string, signers, uncovered []string) {
	return a.record.Current.Reason, a.record.Current.Signers, a.record.Current.Uncovered
}

// Pins returns the thumbprints of the pinned keys.
func (a *Agent) Pins() []string { return a.record.Pins }

// Approver returns the admin who approved Revision, or "".
func (a *Agent) Approver() string { return a.record.Approver }

// AdminBlocked reports whether an admin blocked the agent, and so can lift the block.
func (a *Agent) AdminBlocked() bool { return a.record.Block != nil }

// Confirmed returns roughly when an authentic card last listed the live endpoints.
func (a *Agent) Confirmed() time.Time { return a.record.Confirmed }

// UpdatedAt returns when the live revision, or what its signature proves, last
// changed. Unlike ChangedAt, it tells a caller of nothing hidden.
func (a *Agent) UpdatedAt() time.Time { return cmp.Or(a.record.Updated, a.CreatedAt) }

func (a *Agent) source() policy.Source {
	return policy.Source{AgentID: a.ID, Domain: a.Domain, CardURL: a.CardURL}
}

// judge fills in all that follows from the record and the policy.
func (a *Agent) judge(p *policy.Policy) {
	current := a.record.Current
	a.standing = p.Terms(a.source()).Standing(&a.record)
	a.State, a.Reason = a.standing.State, a.standing.Reason
	a.Revision, a.Verdict, a.Edition = current.ID, current.Verdict, current.Copy
	if current.Private {
		a.Reach = outbound.Private
	}
	if len(current.Signers) > 0 {
		pinned := slices.IndexFunc(current.Signers, func(key string) bool { return slices.Contains(a.record.Pins, key) })
		a.Key = current.Signers[max(pinned, 0)]
	}
	a.Endpoints = a.callable()
}

func (a *Agent) callable() []card.Endpoint {
	facts := a.record.Current.Endpoints
	switch {
	case !a.record.Admitted:
		return nil
	case a.standing.CallUncovered || !slices.ContainsFunc(facts, func(e policy.Endpoint) bool { return !e.Covered }):
		return a.Card.Endpoints
	}
	var covered []card.Endpoint
	for i, endpoint := range a.Card.Endpoints {
		if facts[i].Covered {
			covered = append(covered, endpoint)
		}
	}
	return covered
}

const (
	wellKnownCard = "/.well-known/agent-card.json"
	// The readable part of an id stays short enough for a table's column.
	maxIDWords = 60
	// 60 bits put another URL with the same id out of reach.
	idDigestLength = 12
)

// AgentID returns the id of the agent at a card URL. It is the same in every
// registry, so a policy can name an agent before it is crawled. The card at
// https://acme.com/.well-known/agent-card.json is acme.com; any other gets
// words from its URL and a digest of it.
func AgentID(cardURL string) string {
	var host, rest string
	if u, err := url.Parse(cardURL); err == nil {
		host, rest = u.Host, cmp.Or(u.Fragment, u.Path)
	}
	name := slug(host)
	if name != "" && cardURL == "https://"+name+wellKnownCard {
		return name
	}
	rest = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(rest, wellKnownCard), "/.well-known/agent.json"), ".json")
	if rest = slug(rest); rest != "" {
		name += "_" + rest
	}
	sum := sha256.Sum256([]byte(cardURL))
	return name[:min(len(name), maxIDWords)] + "_" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:idDigestLength])
}

func slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '.' && r != '-'
	})
	return strings.Trim(strings.Join(words, "-"), ".-")
}
