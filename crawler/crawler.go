// Package crawler decides when and how to fetch the cards, catalogs, keys and
// schemas of registered domains, and hands what it finds to the catalog.
package crawler

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/period"
	"a2aregistry/store"
)

const (
	defaultUserAgent = "a2a-registry"
	// maxCrawls is large so that domains which hang, and cost only a socket
	// each, leave room for the rest.
	maxCrawls = 1024
	// crawlsPerOrigin keeps the many card URLs of one slow host from taking
	// that room.
	crawlsPerOrigin = 4 * requestsPerOrigin
	// pollInterval is how soon a scheduled or orphaned crawl is noticed. One that
	// is asked for at this node starts at once.
	pollInterval = time.Second
)

// ExtendedCardFunc calls GetExtendedAgentCard at an endpoint and returns the card.
type ExtendedCardFunc func(ctx context.Context, endpoint card.Endpoint, reach outbound.Reach, grant credential.Grant) ([]byte, error)

// Config is what a Crawler works with. DB, Catalog and Guard are required.
type Config struct {
	DB      *store.DB
	Catalog *catalog.Catalog
	Guard   *outbound.Guard
	// Vault has the credentials for documents behind a login.
	Vault *credential.Vault
	// Extended fetches extended cards, with the Vault's credentials.
	Extended  ExtendedCardFunc
	UserAgent string
	Log       *slog.Logger
	// Now is the schedule's clock. Nil means time.Now.
	Now func() time.Time
}

// Crawler keeps the registered domains crawled. Replicas share the work through
// the database, where each crawl has one owner.
type Crawler struct {
	config   Config
	origins  origins
	reports  chan *report
	wakeup   chan struct{}
	stopped  chan struct{}
	finished signal

	mu      sync.Mutex
	running map[string]running
}

// running is a crawl under way at this node.
type running struct {
	origin string
	cancel context.CancelFunc
}

// New returns a Crawler, which crawls once Run is called.
func New(config Config) *Crawler {
	config.UserAgent = cmp.Or(config.UserAgent, defaultUserAgent)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Crawler{
		config:  config,
		reports: make(chan *report, maxCrawls),
		wakeup:  make(chan struct{}, 1),
		stopped: make(chan struct{}),
		running: map[string]running{},
	}
}

// Run crawls until ctx ends. A crawl cut short stays due, and is done again by
// another replica or after a restart.
func (c *Crawler) Run(ctx context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { c.record(ctx) })

	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var failing, polling bool
	for {
		domains, err := c.claim(ctx, polling)
		if err != nil && !failing && ctx.Err() == nil {
			c.config.Log.Error("crawls cannot be scheduled", "error", err)
		}
		failing, polling = err != nil, false
		for _, domain := range domains {
			c.start(ctx, &work, domain)
		}
		if len(domains) > 0 {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			polling = true
		case <-c.wakeup:
		}
	}
}

// Crawling counts the domains that are being crawled or are due, at any replica.
func (c *Crawler) Crawling(ctx context.Context) (int, error) {
	n, err := c.config.DB.Read(ctx).CountDueDomains(c.now())
	return int(n), err
}

func (c *Crawler) now() store.Millis { return store.At(c.config.Now()) }

func (c *Crawler) wake() {
	select {
	case c.wakeup <- struct{}{}:
	default:
	}
}

// claim takes as many due domains as there is room for. With own, it also looks
// among this node's, for any that it failed to release.
func (c *Crawler) claim(ctx context.Context, own bool) (claimed []store.Domain, err error) {
	c.mu.Lock()
	underWay, load := make(map[string]bool, len(c.running)), map[string]int{}
	var busy []string
	for id, crawl := range c.running {
		underWay[id] = true
		if load[crawl.origin]++; load[crawl.origin] == crawlsPerOrigin {
			busy = append(busy, crawl.origin)
		}
	}
	c.mu.Unlock()
	if len(underWay) == maxCrawls {
		return nil, nil
	}

	db, now := c.config.DB, c.now()
	var owner string
	if own {
		owner = db.Node()
	}
	due, err := db.Read(ctx).DueDomains(owner, now, busy, maxCrawls)
	var ids []string
	for _, domain := range due {
		if !underWay[domain.ID] && load[domain.Origin] < crawlsPerOrigin && len(underWay)+len(ids) < maxCrawls {
			load[domain.Origin]++
			ids = append(ids, domain.ID)
		}
	}
	if len(ids) == 0 {
		return nil, err
	}
	if err := db.Write(ctx, func(q store.Queries) error {
		claimed, err = q.ClaimDomains(db.Node(), now, ids)
		return err
	}); err != nil {
		return nil, err
	}
	return claimed, nil
}

func (c *Crawler) start(ctx context.Context, work *sync.WaitGroup, domain store.Domain) {
	ctx, cancel := context.WithCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[domain.ID] = running{domain.Origin, cancel}
	work.Go(func() {
		defer cancel()
		if err := c.crawl(ctx, domain); err != nil && ctx.Err() == nil {
			c.config.Log.Warn("a crawl was not recorded", "domain", domain.ID, "error", err)
			period.Sleep(ctx, pollInterval) // The domain is still due, and would be claimed again at once.
		}
		c.mu.Lock()
		delete(c.running, domain.ID)
		c.mu.Unlock()
		c.wake()
	})
}

// signal wakes every goroutine that waits on it.
type signal struct {
	mu   sync.Mutex
	next chan struct{}
}

func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
