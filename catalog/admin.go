package catalog

import (
	"context"
	"strconv"

	"a2aregistry/policy"
	"a2aregistry/store"
)

// change makes an admin's change to one agent, and returns the agent after it.
func (c *Catalog) change(ctx context.Context, admin, id string, apply func(*transaction, *draft) ([]policy.Event, error)) (*Agent, error) {
	before, _ := c.memory.agent(id)
	err := c.write(ctx, nil, []string{id}, func(tx *transaction) error {
		d := tx.drafts[id]
		if !d.exists() {
			return ErrNotFound
		}
		events, err := apply(tx, d)
		if err != nil {
			return err
		}
		d.note(admin, events...)
		d.note(store.ActorRegistry, tx.terms(d).Settle(&d.record, tx.now)...)
		return nil
	})
	if err == nil {
		err = c.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	if before != nil {
		c.requestCrawls(context.WithoutCancel(ctx), before)
	}
	return c.known(id)
}

// Approve makes a revision live. One that is invalid, or that the agent has
// moved on from, gives [policy.ErrRefused].
func (c *Catalog) Approve(ctx context.Context, id string, ruling policy.Ruling) (*Agent, error) {
	return c.change(ctx, ruling.Admin, id, func(tx *transaction, d *draft) ([]policy.Event, error) {
		return tx.terms(d).Approve(&d.record, ruling, tx.now)
	})
}

// Reject takes a revision out of review for good. One that is live, or that
// the agent has moved on from, gives [policy.ErrRefused].
func (c *Catalog) Reject(ctx context.Context, id string, ruling policy.Ruling) (*Agent, error) {
	return c.change(ctx, ruling.Admin, id, func(tx *transaction, d *draft) ([]policy.Event, error) {
		return tx.terms(d).Reject(&d.record, ruling)
	})
}

// Block hides an agent from every caller until an admin unblocks or approves it.
func (c *Catalog) Block(ctx context.Context, admin, id, comment string) (*Agent, error) {
	return c.change(ctx, admin, id, func(_ *transaction, d *draft) ([]policy.Event, error) {
		return d.record.SetBlock(comment), nil
	})
}

// Unblock lifts an admin's block. It approves nothing.
func (c *Catalog) Unblock(ctx context.Context, admin, id, comment string) (*Agent, error) {
	return c.change(ctx, admin, id, func(_ *transaction, d *draft) ([]policy.Event, error) {
		return d.record.Unblock(comment), nil
	})
}

// Configure replaces an agent's settings.
func (c *Catalog) Configure(ctx context.Context, admin, id string, settings Settings) (*Agent, error) {
	return c.change(ctx, admin, id, func(_ *transaction, d *draft) ([]policy.Event, error) {
		if d.row.Blocking != settings.Blocking {
			d.row.Blocking = settings.Blocking
			d.audit(admin, actionSettings, "", map[string]string{"blocking": strconv.FormatBool(settings.Blocking)})
		}
		return nil, nil
	})
}

// RemoveDomain removes a domain's agents and their stored cards. Their audit
// entries stay, and so do blocks and rejections, in case the domain comes back.
func (c *Catalog) RemoveDomain(ctx context.Context, fence Fence, admin, domainID string) error {
	err := c.write(ctx, fence, nil, func(tx *transaction) error {
		ids, err := tx.q.AgentIDsInDomain(domainID)
		if err != nil {
			return err
		}
		if err := tx.load(ids); err != nil {
			return err
		}
		for _, d := range tx.order {
			d.audit(admin, actionRemove, "its domain was removed", map[string]string{"domain": d.row.Domain})
			d.record, d.row = d.record.Forget(), store.Agent{ID: d.row.ID, Removed: true, Model: []byte{}}
		}
		return tx.q.DeleteCardCopiesInDomain(domainID)
	})
	if err != nil {
		return err
	}
	return c.Sync(ctx)
}
