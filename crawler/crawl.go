package crawler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"a2aregistry/catalog"
	"a2aregistry/internal/outbound"
	"a2aregistry/keys"
	"a2aregistry/store"
)

const (
	// crawlTimeout lets the largest catalog's cards take a quarter of a second each.
	crawlTimeout = 30 * time.Minute
	// batchBytes bounds the cards that one crawl holds before it stores them.
	batchBytes = 8 << 20
	// maxAgents lets the largest catalog move every one of its cards.
	maxAgents = 2 * maxEntries
	// graceChecks is how many crawls an agent gets within its grace period.
	graceChecks = 4
)

// crawl is one crawl of one domain by its owner.
type crawl struct {
	*Crawler
	domain store.Domain
	survey *survey
	// agents are the domain's agents before the crawl, by card URL.
	agents map[string]*catalog.Agent
	// abort ends the requests once a report could not be stored.
	abort     context.CancelFunc
	newcomers atomic.Int64

	mu       sync.Mutex
	reported map[string]bool
	pending  []catalog.Finding
	bytes    int
	extended []catalog.Finding
	grace    time.Duration
	err      error
}

func (c *Crawler) crawl(ctx context.Context, domain store.Domain) error {
	now := c.now()
	journal, err := loadJournal(ctx, c.config.DB, domain, now)
	if err != nil {
		return err
	}
	if err := c.catchUp(ctx, domain); err != nil {
		return err
	}
	download := now.Time().Sub(domain.DownloadedAt.Time()) >= downloadEvery
	if download {
		domain.DownloadedAt = now
	}
	fetching, abort := context.WithTimeout(ctx, crawlTimeout)
	defer abort()
	cr := &crawl{Crawler: c, domain: domain, abort: abort, agents: map[string]*catalog.Agent{}, reported: map[string]bool{}}
	for _, agent := range c.config.Catalog.InDomain(domain.ID) {
		cr.agents[agent.CardURL] = agent
	}
	cr.survey = &survey{
		fetcher: &fetcher{client: newClient(c.config.Guard, &c.origins), journal: journal, vault: c.config.Vault, userAgent: c.config.UserAgent, download: download},
		target:  Target{URL: domain.URL, Origin: domain.Origin, Host: domain.Host},
		reach:   outbound.Private, // An admin registered it.
		find:    cr.findKnownKeys,
		visit:   func(seen *sighting) { cr.hand(ctx, cr.finding(fetching, seen)) },
	}
	failure := cr.survey.run(fetching)
	for url := range cr.agents {
		if !cr.reported[url] {
			cr.survey.visit(&sighting{url: url, failure: cr.whyMissing(url)})
		}
	}
	if len(cr.extended) > 0 {
		cr.flush(ctx, nil) // An endpoint is called only once its card is admitted.
		cr.extend(ctx, fetching)
	}
	return cr.finish(ctx, failure)
}

// catchUp learns what another replica has done: the last crawl, or the change
// of policy or credential that asked for this one.
func (c *Crawler) catchUp(ctx context.Context, domain store.Domain) error {
	if !c.config.DB.Shared() || domain.CrawledAt == 0 {
		return nil
	}
	if c.config.Vault != nil && domain.Requested > domain.Served {
		if err := c.config.Vault.Sync(ctx); err != nil {
			return err
		}
	}
	return c.config.Catalog.Sync(ctx)
}

// site is the name by which the catalog and the policy know the domain.
func (c *crawl) site() string {
	_, site, _ := strings.Cut(c.domain.Origin, "://")
	return site
}

// findKnownKeys is keys.Find with the policy's keys and the live revision.
func (c *crawl) findKnownKeys(ctx context.Context, fetch keys.Fetch, query keys.Query) (keys.Found, error) {
	query.Listed = c.config.Catalog.ListedKeys(c.site(), query.CardURL)
	found, agent := keys.Find(ctx, fetch, query), c.agents[query.CardURL]
	if agent == nil {
		return found, nil
	}
	_, signers, _ := agent.Signature()
	if !slices.ContainsFunc(slices.Concat(agent.Pins(), signers), func(key string) bool { return !found.Set.Has(key) }) {
		return found, nil
	}
	// A key looks withdrawn, but may still be where the live card's jku points.
	var err error
	if query.Live, err = c.config.Catalog.LiveBytes(ctx, agent.ID); err != nil {
		return keys.Found{}, fail(Internal, query.CardURL, "the registry could not read its own copy of the card")
	}
	return keys.Find(ctx, fetch, query), nil
}

// whyMissing explains an agent whose card the survey did not come to.
func (c *crawl) whyMissing(url string) *Failure {
	if cause := c.survey.unlisted; cause != nil && (cause.URL == url || !cause.Outcome.absent() && cause.Outcome != Skipped) {
		return cause
	}
	return fail(NotFound, url, "the domain no longer serves this card, or lists it in a catalog that can be read")
}

func (c *crawl) finding(ctx context.Context, seen *sighting) catalog.Finding {
	finding := catalog.Finding{DomainID: c.domain.ID, Domain: c.site(), CardURL: seen.url}
	if c.domain.FoundAt == 0 {
		finding.First, finding.Approver = true, c.domain.Approver
	}
	// Agents outlast their listing, so a catalog of ever new URLs must not add up.
	if seen.failure == nil && c.agents[seen.url] == nil && len(c.agents)+int(c.newcomers.Add(1)) > maxAgents {
		detail := fmt.Sprintf("the domain has had more than the limit of %d agents; remove it and add it again", maxAgents)
		seen.failure = c.survey.journal.failed(KindCatalog, fail(Outcome(outbound.TooLarge), c.domain.URL, detail))
	}
	if seen.failure == nil {
		c.survey.bundleSchemas(ctx, seen.card, seen.url, seen.doc)
		finding.Raw, finding.Card, finding.Result = seen.doc.body, seen.card, seen.result
		finding.Reach, finding.Login = seen.doc.reach, seen.doc.login
	} else {
		finding.Err = seen.failure
		// Taking a card down must not hide that its key was withdrawn too.
		if agent := c.agents[seen.url]; agent != nil {
			seen.keys, _ = c.survey.findKeys(ctx, seen.url, nil, agent.Reach) // A failure unpins nothing.
		}
	}
	finding.Keys, finding.KeysComplete, finding.KeysDown = seen.keys.Set, seen.keys.Complete, seen.keys.Down
	return finding
}

// hand queues a finding for the catalog, and stores the queue when it is full.
func (c *crawl) hand(ctx context.Context, finding catalog.Finding) {
	grace := c.config.Catalog.Grace(finding.Domain, finding.CardURL)
	extendable := c.extendable(finding)
	c.mu.Lock()
	if extendable && !c.reported[finding.CardURL] {
		c.extended = append(c.extended, finding)
	}
	c.reported[finding.CardURL] = true
	c.grace = min(cmp.Or(c.grace, grace), grace)
	c.pending, c.bytes = append(c.pending, finding), c.bytes+findingBytes(finding)
	full := len(c.pending) >= batchFindings || c.bytes >= batchBytes
	c.mu.Unlock()
	if full {
		c.flush(ctx, nil)
	}
}

func findingBytes(finding catalog.Finding) int {
	size := len(finding.Raw)
	if finding.Card != nil {
		for _, skill := range finding.Card.Skills {
			size += len(skill.InputSchema) + len(skill.OutputSchema)
		}
	}
	return size
}

// flush stores what is queued, and with a result ends the crawl.
func (c *crawl) flush(ctx context.Context, result *store.Domain) {
	c.mu.Lock()
	r := &report{domainID: c.domain.ID, findings: c.pending, changed: c.survey.journal.takeChanged(), result: result}
	c.pending, c.bytes = nil, 0
	err := cmp.Or(c.err, ctx.Err())
	c.mu.Unlock()
	if result != nil {
		r.dropped = c.survey.journal.dropped()
	}
	if err == nil {
		err = c.submit(ctx, r)
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.err = err
		c.abort()
	}
}

func (c *crawl) finish(ctx context.Context, failure *Failure) error {
	c.flush(ctx, c.result(failure))
	switch {
	case errors.Is(c.err, errNotOwner):
		return nil
	case c.err == nil || ctx.Err() != nil:
		return c.err
	}
	// Backing off keeps a finding that cannot be stored from being tried for ever.
	c.config.Log.Error("a crawl's findings were not stored", "domain", c.domain.ID, "error", c.err)
	failure = fail(Internal, c.domain.URL, "the registry could not store what it found; see its log")
	return c.submit(ctx, &report{domainID: c.domain.ID, result: c.result(failure)})
}

// result returns the domain's row as this crawl leaves it.
func (c *crawl) result(failure *Failure) *store.Domain {
	d, journal := c.domain, c.survey.journal
	d.CrawledAt, d.Cards, d.Problems = c.now(), c.survey.cards, journal.problems
	if failure == nil {
		d.Outcome, d.Detail, d.Failures, d.FoundAt = string(OK), "", 0, d.CrawledAt
	} else {
		d.Outcome, d.Detail, d.Failures, d.Problems = string(failure.Outcome), failure.Error(), d.Failures+1, max(d.Problems, 1)
		c.config.Log.Info("a crawl found no card", "domain", d.ID, "outcome", d.Outcome, "failures", d.Failures)
	}
	longest := c.grace / graceChecks
	if failure == nil && journal.outageAt != 0 {
		// Waiting as long as a partial outage has lasted doubles the delay each time.
		backoff := max(d.CrawledAt.Time().Sub(journal.outageAt.Time()), firstBackoff)
		longest = min(cmp.Or(longest, backoff), backoff)
	}
	delay := nextDelay(d.Failures, journal.maxAge, longest, c.survey.client.retryAfter)
	d.NextAt = store.At(d.CrawledAt.Time().Add(delay))
	return &d
}
