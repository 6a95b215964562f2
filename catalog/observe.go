package catalog

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/policy"
	"a2aregistry/store"
	"a2aregistry/verify"
)

// Finding is what the crawler learned about one card URL.
type Finding struct {
	// Domain is the registered host, with its port if it has one. A card URL
	// that two domains list belongs to the one that found it first.
	DomainID, Domain string
	CardURL          string
	// First says that this is the domain's first crawl. Approver, if set, is
	// the admin who approves what that crawl finds.
	First    bool
	Approver string

	// Err says that no card was had, and then only the keys below are read.
	Err error
	Raw []byte
	// Card is parsed from Raw, with its linked schemas filled in.
	Card   *card.Card
	Result verify.Result
	Reach  outbound.Reach

	// KeysComplete says that Keys are all of the domain's keys, so that a
	// pinned key that is missing from them has been withdrawn.
	// KeysDown says that a place that may have keys gave no answer.
	Keys                   verify.KeySet
	KeysComplete, KeysDown bool

	// Extended is the extended card, fetched with the stored credential whose
	// key is Credential. Nil keeps the extended skills that are known.
	Extended   *card.Card
	Credential string
	// Login is the key of the credential without which the card itself could
	// not be fetched. Callers who may not use it do not see the agent.
	Login string
}

// sighting is a finding made ready to be judged.
type sighting struct {
	*Finding
	id string
	// revision and model are nil if the finding has no card.
	revision *policy.Revision
	model    []byte
}

// Observe stores findings and all that follows from them. Admitted skills can
// be found when it returns. Findings that change nothing cost no write. The
// fence runs in each transaction, and at least once.
func (c *Catalog) Observe(ctx context.Context, fence Fence, findings ...Finding) error {
	var news []sighting
	for i := range findings {
		id := AgentID(findings[i].CardURL)
		known, loaded := c.memory.agent(id)
		earlier, err := c.lastExtended(ctx, &findings[i], known)
		if err != nil {
			return fmt.Errorf("read the extended skills of %s: %w", id, err)
		}
		s, err := sight(&findings[i], id, earlier)
		if err != nil {
			return fmt.Errorf("encode the card of %s: %w", id, err)
		}
		if s.isNews(known, loaded.Policy, c.now()) {
			news = append(news, s)
		}
	}
	if len(news) == 0 {
		if fence == nil {
			return nil
		}
		return c.db.Write(ctx, fence)
	}
	for batch := range slices.Chunk(news, writeBatch) {
		ids := make([]string, len(batch))
		for i, s := range batch {
			ids[i] = s.id
		}
		slices.Sort(ids)
		err := c.write(ctx, fence, slices.Compact(ids), func(tx *transaction) error {
			for _, s := range batch {
				if err := tx.observe(s); err != nil {
					return fmt.Errorf("judge the card of %s: %w", s.id, err)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return c.Sync(ctx)
}

func sight(f *Finding, id string, earlier *model) (sighting, error) {
	s := sighting{Finding: f, id: id}
	if f.Err != nil || f.Card == nil {
		return s, nil
	}
	m, extended := f.model(earlier)
	rev := &policy.Revision{
		ID: verify.ContentID(f.Raw), Verdict: f.Result.Verdict, Reason: f.Result.Reason, Uncovered: f.Result.Uncovered,
		Skills: skillIDs(m.Card.Skills), Private: f.Reach == outbound.Private,
	}
	for _, signer := range f.Result.Signers {
		rev.Signers = append(rev.Signers, signer.Thumbprint)
	}
	slices.Sort(rev.Signers)
	rev.Signers = slices.Compact(rev.Signers)
	for _, endpoint := range f.Card.Endpoints {
		rev.Endpoints = append(rev.Endpoints, policy.Endpoint{URL: endpoint.URL, Covered: f.Result.Covers(endpoint.Pointer)})
	}
	if extended {
		skills, err := encode(policy.Guarded(&card.Card{Skills: m.extendedSkills()}))
		if err != nil {
			return s, err
		}
		rev.Extended = digest(skills)
	}
	var err error
	s.model, err = encode(m)
	// Key ids are in the name so that the stored bytes verify under today's key set.
	rev.Copy = digest(fmt.Appendf(nil, "%s %v %s", rev.Evidence(), f.Result.Signers, s.model))
	s.revision = rev
	return s, err
}

func (s sighting) fetch() policy.Fetch {
	return policy.Fetch{Card: s.revision, Keys: s.Keys, KeysComplete: s.KeysComplete, KeysDown: s.KeysDown, First: s.First}
}

// isNews reports whether the sighting could change the agent, which may be nil.
func (s sighting) isNews(known *Agent, p *policy.Policy, now time.Time) bool {
	switch {
	case known == nil:
		return s.revision != nil
	case known.DomainID != s.DomainID:
		return false
	case s.revision != nil && !s.recallChanges(&known.record):
		return true
	}
	record := known.record
	if len(p.Terms(known.source()).Observe(&record, s.fetch(), now)) > 0 {
		return true
	}
	before, errBefore := encode(known.record)
	after, errAfter := encode(record)
	return errBefore != nil || errAfter != nil || !bytes.Equal(before, after)
}

// recallChanges fills in how the revision differs from the live one, if the
// record already tells.
func (s sighting) recallChanges(r *policy.Record) bool {
	switch evidence := s.revision.Evidence(); {
	case !r.Admitted || evidence == r.Current.Evidence():
		s.revision.Changes = nil
	case r.Held != nil && evidence == r.Held.Evidence():
		s.revision.Changes = r.Held.Changes
	default:
		return false
	}
	return true
}

func (tx *transaction) observe(s sighting) error {
	d := tx.drafts[s.id]
	isNew := !d.exists()
	switch {
	case isNew && s.revision == nil:
		return nil
	case isNew:
		if d == nil {
			d = tx.add(store.Agent{ID: s.id})
		}
		d.row = store.Agent{ID: s.id, CardURL: s.CardURL, DomainID: s.DomainID, Domain: s.Domain, FoundAt: store.At(tx.now)}
	case d.row.DomainID != s.DomainID || d.row.CardURL != s.CardURL:
		return nil
	}
	if s.revision != nil {
		if err := tx.keepCopy(d, s); err != nil {
			return err
		}
	}
	terms := tx.terms(d)
	d.note(store.ActorRegistry, terms.Observe(&d.record, s.fetch(), tx.now)...)

	// Approval in advance lifts no block or rejection that outlasted a removal.
	if r := &d.record; isNew && s.First && s.Approver != "" && r.Current.Verdict != verify.Invalid && r.Block == nil && !r.Rejects(r.Current) {
		events, err := terms.Approve(r, policy.Ruling{Admin: s.Approver, Revision: r.Current.ID, Comment: "approved when its domain was added"}, tx.now)
		d.note(s.Approver, events...)
		return err
	}
	return nil
}

// keepCopy works out how the sighted card differs from the live one, and adds
// it to those to be stored.
func (tx *transaction) keepCopy(d *draft, s sighting) error {
	if !s.recallChanges(&d.record) {
		stored, err := tx.copy(d, d.record.Current.Copy)
		if err != nil {
			return err
		}
		s.revision.Changes = policy.Compare(served(d.record.Current, stored.Raw), served(s.revision, s.Raw))
	}
	for _, rev := range []*policy.Revision{d.record.Current, d.record.Held} {
		if rev != nil && rev.Copy == s.revision.Copy {
			return nil
		}
	}
	facts, err := encode(s.revision)
	d.copies = append(d.copies, store.CardCopy{
		AgentID: s.id, Name: s.revision.Copy, SeenAt: store.At(tx.now), Revision: s.revision.ID, Facts: facts, Model: s.model, Raw: s.Raw,
	})
	return err
}

// served parses a card again, so that both sides of a comparison are read by
// this release. One that it can no longer read differs in everything.
func served(rev *policy.Revision, raw []byte) policy.Served {
	parsed, _, err := card.Parse(raw)
	if err != nil {
		parsed = &card.Card{}
	}
	return policy.Served{Revision: rev, Raw: raw, Card: parsed}
}

// ListedKeys returns the keys that the policy lists for a card, if any.
func (c *Catalog) ListedKeys(domain, cardURL string) verify.KeySet {
	return c.termsAt(domain, cardURL).Keys()
}

// Grace returns how long an agent stays live without an authentic card.
func (c *Catalog) Grace(domain, cardURL string) time.Duration {
	return c.termsAt(domain, cardURL).Grace()
}

func (c *Catalog) termsAt(domain, cardURL string) policy.Terms {
	return c.memory.loaded().Terms(policy.Source{AgentID: AgentID(cardURL), Domain: domain, CardURL: cardURL})
}

// LiveBytes returns the publisher's bytes of an agent's current revision. It
// follows no caller's policy: doors use [Catalog.CardBytes].
func (c *Catalog) LiveBytes(ctx context.Context, id string) ([]byte, error) {
	a, err := c.known(id)
	if err != nil {
		return nil, err
	}
	stored, err := c.copyOf(ctx, a.ID, a.record.Current)
	return stored.Raw, err
}
