package crawler

import (
	"context"
	"errors"
	"slices"

	"a2aregistry/catalog"
	"a2aregistry/store"
)

// batchFindings bounds a transaction, which on SQLite holds up every other
// writer. Batches fill by themselves while the one before is being stored.
const batchFindings = 500

// errNotOwner ends a crawl whose domain was removed, or taken over by another replica.
var errNotOwner = errors.New("this node no longer owns the crawl")

// report is what a crawl has to store.
type report struct {
	domainID string
	findings []catalog.Finding
	changed  []store.Fetch
	// A crawl's last report has its result, and the fetches that are no more.
	result  *store.Domain
	dropped []store.Fetch
	done    chan error
}

// submit returns once the report is stored and its agents can be found.
func (c *Crawler) submit(ctx context.Context, r *report) error {
	r.done = make(chan error, 1)
	select {
	case c.reports <- r:
	case <-ctx.Done():
		return ctx.Err()
	}
	// Not ctx: were a cancelled crawl to end with a report in the queue, the
	// domain could be claimed again and the old report pass for the new crawl's.
	select {
	case err := <-r.done:
		return err
	case <-c.stopped:
		return ErrStopped
	}
}

// record stores the reports of all crawls, many at a time.
func (c *Crawler) record(ctx context.Context) {
	defer close(c.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-c.reports:
			batch, size := []*report{first}, len(first.findings)
			for size < batchFindings && len(c.reports) > 0 {
				next := <-c.reports
				batch, size = append(batch, next), size+max(len(next.findings), 1)
			}
			c.storeApart(ctx, batch)
			c.finished.fire()
		}
	}
}

// storeApart halves a batch that fails, so that a report at fault fails alone.
func (c *Crawler) storeApart(ctx context.Context, batch []*report) {
	err := c.store(ctx, batch)
	if err != nil && len(batch) > 1 && ctx.Err() == nil {
		c.storeApart(ctx, batch[:len(batch)/2])
		c.storeApart(ctx, batch[len(batch)/2:])
		return
	}
	for _, r := range batch {
		r.done <- err
	}
}

// store writes the findings first: a crawl counts as over only when they are in.
func (c *Crawler) store(ctx context.Context, batch []*report) error {
	var all report
	var ids []string
	var results []store.Domain
	for _, r := range batch {
		ids = append(ids, r.domainID)
		all.findings = append(all.findings, r.findings...)
		all.changed = append(all.changed, r.changed...)
		all.dropped = append(all.dropped, r.dropped...)
		if r.result != nil {
			results = append(results, *r.result)
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	node := c.config.DB.Node()
	fence := func(q store.Queries) error {
		held, err := q.HoldDomains(node, ids)
		if err == nil && len(held) < len(ids) {
			return errNotOwner
		}
		return err
	}
	if len(all.findings) > 0 {
		if err := c.config.Catalog.Observe(ctx, fence, all.findings...); err != nil {
			return err
		}
	}
	return c.config.DB.Write(ctx, func(q store.Queries) error {
		if err := fence(q); err != nil {
			return err
		}
		if err := q.PutFetches(all.changed); err != nil {
			return err
		}
		if err := q.DeleteFetches(all.dropped); err != nil {
			return err
		}
		return q.FinishCrawls(node, results)
	})
}
