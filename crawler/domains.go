package crawler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/store"
)

// waitInterval is how soon Wait sees that another replica has finished a crawl.
const waitInterval = 200 * time.Millisecond

var (
	// ErrNoSuchDomain reports that no registered domain has an id.
	ErrNoSuchDomain = errors.New("no such domain is registered")
	// ErrStopped reports that the crawler stopped before a crawl was over.
	ErrStopped = errors.New("the registry is shutting down; the crawl stays scheduled")
)

// Ticket stands for a crawl that was asked for. See [Crawler.Wait].
type Ticket struct {
	DomainID string
	turn     int64
}

// Added is the result of registering one domain or card URL.
type Added struct {
	Ticket
	// New is false if it was registered before.
	New bool
	// Err wraps [ErrBadTarget], and says why it was not registered.
	Err error
}

// Add registers domains or card URLs as they were typed, and schedules their
// first crawls. With approve, the actor approves what those find. Adding one
// again changes nothing, except that it is tried anew if it never had a card.
func (c *Crawler) Add(ctx context.Context, actor string, approve bool, typed ...string) ([]Added, error) {
	now, approver := c.now(), ""
	if approve {
		approver = actor
	}
	added, rows := make([]Added, len(typed)), map[string]store.Domain{}
	for i, text := range typed {
		target, err := c.admit(text)
		if added[i].Err = err; err == nil {
			id := target.ID()
			added[i].DomainID = id
			rows[id] = store.Domain{ID: id, URL: target.URL, Origin: target.Origin, Host: target.Host, AddedBy: actor, AddedAt: now, Approver: approver}
		}
	}
	if len(rows) == 0 {
		return added, nil
	}
	// One domain is someone waiting, and goes ahead of an import.
	due := now
	if len(typed) == 1 {
		due = store.Urgent
	}
	var fresh []string
	var stored []store.Domain
	err := c.config.DB.Write(ctx, func(q store.Queries) (err error) {
		if fresh, err = register(q, rows, approver, due); err != nil {
			return err
		}
		stored, err = q.DomainsByID(slices.Collect(maps.Keys(rows)))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("register domains: %w", err)
	}
	c.wake()
	results := map[string]Added{}
	slices.Sort(fresh)
	for _, d := range stored {
		_, isNew := slices.BinarySearch(fresh, d.ID)
		results[d.ID] = Added{Ticket: Ticket{d.ID, d.Requested}, New: isNew}
	}
	for i := range added {
		if result, ok := results[added[i].DomainID]; ok {
			added[i], result.New = result, false
			results[result.DomainID] = result
		}
	}
	return added, nil
}

// admit reads a target, and refuses one that no crawl could reach.
func (c *Crawler) admit(typed string) (Target, error) {
	target, err := ParseTarget(typed)
	if err != nil {
		return Target{}, err
	}
	if err := c.config.Guard.CheckURL(outbound.Private, target.URL); err != nil {
		return Target{}, fmt.Errorf("%s %w: %s", target.URL, ErrBadTarget, networkFailure(target.URL, err).Detail)
	}
	return target, nil
}

// register stores and audits the rows that are new, and returns their ids.
func register(q store.Queries, rows map[string]store.Domain, approver string, due store.Millis) ([]string, error) {
	ids := slices.Sorted(maps.Keys(rows)) // Imports that overlap lock rows in one order.
	if err := q.RetryFirstCrawl(ids, approver, due); err != nil {
		return nil, err
	}
	domains := make([]store.Domain, len(ids))
	for i, id := range ids {
		domains[i] = rows[id]
		domains[i].NextAt = due
	}
	fresh, err := q.AddDomains(domains)
	if err != nil {
		return nil, err
	}
	entries := make([]store.AuditEntry, len(fresh))
	for i, id := range fresh {
		detail := map[string]string{"url": rows[id].URL, "approve": strconv.FormatBool(approver != "")}
		entries[i] = store.AuditEntry{Actor: rows[id].AddedBy, Action: "domain.add", Subject: id, Detail: detail}
	}
	return fresh, q.Audit(entries...)
}

// Refresh asks for a crawl now. With download, it makes no conditional request.
func (c *Crawler) Refresh(ctx context.Context, id string, download bool) (Ticket, error) {
	ticket := Ticket{DomainID: id}
	err := c.config.DB.Write(ctx, func(q store.Queries) (err error) {
		ticket.turn, err = q.RequestCrawl(id, download)
		return err
	})
	c.wake()
	return ticket, translate(id, err)
}

// Wait returns when the tickets' crawls are over and their agents can be found
// at this node, or their domains have been removed.
func (c *Crawler) Wait(ctx context.Context, tickets ...Ticket) error {
	turns := map[string]int64{}
	for _, ticket := range tickets {
		turns[ticket.DomainID] = max(turns[ticket.DomainID], ticket.turn)
	}
	for ids := slices.Collect(maps.Keys(turns)); len(ids) > 0; {
		finished := c.finished.wait()
		served, err := c.config.DB.Read(ctx).ServedCrawls(ids)
		if err != nil {
			return err
		}
		ids = slices.DeleteFunc(ids, func(id string) bool {
			turn, exists := served[id]
			return !exists || turn >= turns[id]
		})
		if len(ids) == 0 {
			break
		}
		select {
		case <-finished:
		case <-time.After(waitInterval):
		case <-c.stopped:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.config.Catalog.Sync(ctx)
}

// Remove forgets a domain and removes its agents and their credentials.
func (c *Crawler) Remove(ctx context.Context, actor, id, reason string) error {
	err := c.config.Catalog.RemoveDomain(ctx, func(q store.Queries) error {
		if err := credential.DeleteForDomain(q, actor, id); err != nil {
			return err
		}
		if err := q.DeleteDomain(id); err != nil {
			return err
		}
		return q.Audit(store.AuditEntry{Actor: actor, Action: "domain.remove", Subject: id, Reason: reason})
	}, actor, id)
	if err != nil {
		return translate(id, err)
	}
	c.mu.Lock()
	if crawl, ok := c.running[id]; ok {
		crawl.cancel()
	}
	c.mu.Unlock()
	if c.config.Vault == nil {
		return nil
	}
	return c.config.Vault.Sync(context.WithoutCancel(ctx))
}

// Domain returns a registered domain.
func (c *Crawler) Domain(ctx context.Context, id string) (store.Domain, error) {
	domain, err := c.config.DB.Read(ctx).Domain(id)
	return domain, translate(id, err)
}

// Agents returns a domain's agents, and after them those that it serves but
// another registered domain found first.
func (c *Crawler) Agents(ctx context.Context, domain store.Domain) ([]*catalog.Agent, error) {
	agents := c.config.Catalog.InDomain(domain.ID)
	if domain.Cards <= int64(len(agents)) {
		return agents, nil
	}
	fetches, err := c.config.DB.Read(ctx).FetchPage(domain.ID, 0, maxAgents)
	for _, fetch := range fetches {
		if a := c.config.Catalog.AtURL(fetch.URL); a != nil && Kind(fetch.Kind) == KindCard && a.DomainID != domain.ID {
			agents = append(agents, a)
		}
	}
	return agents, err
}

// Domains returns a page of the registered domains.
func (c *Crawler) Domains(ctx context.Context, filter store.DomainFilter) ([]store.Domain, error) {
	return c.config.DB.Read(ctx).Domains(filter)
}

// Fetches returns a page of the outcomes of a domain's last crawl, problems first.
func (c *Crawler) Fetches(ctx context.Context, id string, offset, limit int) ([]store.Fetch, error) {
	if _, err := c.Domain(ctx, id); err != nil {
		return nil, err
	}
	return c.config.DB.Read(ctx).FetchPage(id, offset, limit)
}

func translate(id string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("%w: %.100s", ErrNoSuchDomain, id)
	}
	return err
}
