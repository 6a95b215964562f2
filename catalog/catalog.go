// Package catalog is the one gate. It knows which revision of which agent is
// live and whether a caller may see it, and every door asks here.
//
// The database is the truth. A change is one transaction with its audit
// entries; memory and the search index then follow it by version, in the same
// way on the replica that made the change and on the others.
package catalog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"a2aregistry/auth"
	"a2aregistry/index"
	"a2aregistry/store"
)

// ErrNotFound is the answer for an agent that does not exist and, word for
// word, for one that the caller may not see.
var ErrNotFound = errors.New("no such agent")

const (
	// tickInterval is how soon failed background work is tried again, refused
	// calls are written, and an edit of the policy file is noticed.
	tickInterval = 500 * time.Millisecond
	// sweepInterval is how long an agent may outlast its grace period.
	sweepInterval = time.Minute
	// syncTimeout frees a request from a database that hangs. Reading 100,000
	// agents takes a small part of it.
	syncTimeout = time.Minute
)

// Credentials says who may use a stored credential, and so see the skills of
// an extended card that was fetched with it.
type Credentials interface {
	MayUse(caller auth.Caller, key string) bool
}

// Config holds a catalog's parts. DB and Index are required.
type Config struct {
	DB    *store.DB
	Index *index.Index
	// Credentials may be nil, and then no caller sees an extended card's skills.
	Credentials Credentials
	// PolicyFile is loaded at start and whenever it changes. Without one, the
	// policy that was loaded last stays in force.
	PolicyFile string
	// DataDir is where a replica notes which policy file it loaded.
	DataDir string
	// RefusalRetention is how long the audit log keeps refused calls; zero is the
	// default. AuditRetention is how long it keeps anything; zero is for ever.
	RefusalRetention, AuditRetention time.Duration
	Webhook                          Webhook
	Log                              *slog.Logger
	// Now is the clock; nil means the system's.
	Now func() time.Time
}

// Catalog is safe for concurrent use.
type Catalog struct {
	cfg Config
	db  *store.DB
	log *slog.Logger

	memory   memory
	syncing  sync.Mutex
	sweeping sync.Mutex
	feeding  sync.Mutex
	file     policyFile
	refusals refusals
}

// Open loads the policy and every agent, and repairs the index. A policy file
// that cannot be used is an error.
func Open(ctx context.Context, cfg Config) (*Catalog, error) {
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	c := &Catalog{cfg: cfg, db: cfg.DB, log: cfg.Log}
	c.memory.init()
	if err := c.openPolicyFile(ctx); err != nil {
		return nil, err
	}
	if err := c.syncMemory(ctx); err != nil {
		return nil, err
	}
	if err := c.repairIndex(); err != nil {
		return nil, err
	}
	if loaded := c.memory.loaded(); cfg.PolicyFile == "" && loaded.version > 0 {
		c.log.Info("no policy file was given, so the policy that was loaded last stays in force", "origin", loaded.Origin, "rules", loaded.Rules())
	}
	return c, nil
}

// Run does the background work until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	start := func(name string, interval time.Duration, wake <-chan struct{}, job func(context.Context) error) {
		jobs.Go(func() { c.repeat(ctx, name, interval, wake, job) })
	}
	// Memory and the index follow apart, so that a block never waits for indexing.
	start("following the database", sweepInterval, c.db.Watch(store.TopicAgents), c.syncMemory)
	start("updating the search index", sweepInterval, c.memory.unindexedSignal, func(context.Context) error { return c.feedIndex() })
	start("applying grace periods and the policy", sweepInterval, c.db.Watch(store.TopicPolicy), c.Sweep)
	start("recording refused calls", tickInterval, nil, c.paceRefusals)
	start("deleting old audit entries", expiryInterval, nil, c.expireAudit)
	if c.cfg.PolicyFile != "" {
		start("loading the policy file", tickInterval, nil, c.pollPolicyFile)
	}
	if c.cfg.Webhook.URL != "" {
		start("calling the review webhook", noticeInterval, nil, c.sendNotices)
	}
	jobs.Wait()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := c.flushRefusals(last); err != nil {
		c.log.Error("recording refused calls failed", "error", err)
	}
}

// repeat runs a job now, after each interval and when woken. A failure is
// logged once and retried, at first soon and then less often.
func (c *Catalog) repeat(ctx context.Context, name string, interval time.Duration, wake <-chan struct{}, job func(context.Context) error) {
	var backoff time.Duration
	for {
		wait := interval
		if err := job(ctx); err == nil {
			backoff = 0
		} else {
			if backoff == 0 && ctx.Err() == nil {
				c.log.Error(name+" failed", "error", err)
			}
			backoff = min(max(2*backoff, tickInterval), sweepInterval)
			wait = backoff
			if wake != nil {
				wait = tickInterval // what it follows may be out of date meanwhile
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(wait):
		}
	}
}

// Reload puts all that is committed in force here. Search may lag behind it.
func (c *Catalog) Reload(ctx context.Context) error { return c.syncMemory(ctx) }

// Sync makes all that is committed visible here, in search too. It finishes
// even if ctx ends, since a change that is stored must take effect.
func (c *Catalog) Sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), syncTimeout)
	defer cancel()
	if err := c.syncMemory(ctx); err != nil {
		return err
	}
	return c.feedIndex()
}
