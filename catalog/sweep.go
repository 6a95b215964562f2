package catalog

import (
	"context"
	"slices"

	"a2aregistry/policy"
	"a2aregistry/store"
)

// Sweep stores and audits what time and the policy have done to agents: grace
// periods that ran out, revisions that a rule now admits, and states that a
// new policy changed. [Catalog.Run] calls it.
func (c *Catalog) Sweep(ctx context.Context) error {
	// A new policy starts two at once, which would both load every agent that is due.
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	if err := c.syncMemory(ctx); err != nil {
		return err
	}
	all, loaded := c.memory.all()
	now := c.now()
	var due []*Agent
	for _, a := range all {
		record := a.record
		events := loaded.Terms(a.source()).Settle(&record, now)
		if len(events) > 0 || record.Lapsed != a.record.Lapsed || record.Current != a.record.Current ||
			record.Held != a.record.Held || record.Listed != a.record.Listed || summarize(a.standing) != a.audited {
			due = append(due, a)
		}
	}
	for batch := range slices.Chunk(due, writeBatch) {
		ids := make([]string, len(batch))
		for i, a := range batch {
			ids[i] = a.ID
		}
		err := c.write(ctx, nil, ids, func(tx *transaction) error {
			for _, d := range tx.order {
				if d.exists() {
					d.note(store.ActorRegistry, tx.terms(d).Settle(&d.record, tx.now)...)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	err := c.Sync(ctx)
	c.requestCrawls(ctx, due...)
	return err
}

// requestCrawls is given agents as they were before a change that no crawl made.
// It asks for a crawl of those that one would now tell more about: they have
// other keys to be judged by, or an extended card that may now be asked for.
func (c *Catalog) requestCrawls(ctx context.Context, changed ...*Agent) {
	var domains []string
	for _, before := range changed {
		after, _ := c.memory.agent(before.ID)
		if after == nil {
			continue
		}
		wentLive := after.State == policy.Active && (before.audited.state != string(policy.Active) || before.Revision != after.Revision)
		if wentLive && after.Card.Capabilities.ExtendedCard || before.record.Listed != after.record.Listed {
			domains = append(domains, after.DomainID)
		}
	}
	if len(domains) == 0 {
		return
	}
	if err := c.db.Write(ctx, func(q store.Queries) error { return q.RequestCrawls(domains) }); err != nil && ctx.Err() == nil {
		c.log.Warn("changed agents wait for their next scheduled crawl", "error", err)
	}
}
