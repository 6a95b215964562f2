// Package a2aproxy chooses an agent, forwards a message to it at most once, and
// follows the task to its end. Each operation is written once, on the forms of
// package wire; the doors only translate.
//
// To follow a message through, read send.go, then follow.go, then reply.go.
// Every error fit for a caller is or wraps a *wire.Error.
package a2aproxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/a2aproxy/push"
	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/period"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
)

// The defaults of [Config].
const (
	// DefaultRetention outlasts a monthly review of what was delegated.
	DefaultRetention = 30 * 24 * time.Hour
	// DefaultUnreachableAfter outlasts an agent's deployment or short outage.
	DefaultUnreachableAfter = time.Hour
	// DefaultAgentConcurrency is far above what one agent answers at a time, yet
	// leaves most of a process's sockets and memory to the others.
	DefaultAgentConcurrency = 512
)

// Config is what a [Proxy] needs. A limit that is zero has its default.
type Config struct {
	DB      *store.DB
	Box     *seal.Box
	Catalog *catalog.Catalog
	Vault   *credential.Vault
	Agents  *upstream.Client
	// Webhooks guards the addresses that callers choose.
	Webhooks *outbound.Guard
	Log      *slog.Logger
	// Retention is how long a finished task, and so its retry key, is kept.
	Retention time.Duration
	// UnreachableAfter is how long an agent may fail to answer, about a task or
	// to a message, before the task is ended as failed.
	UnreachableAfter time.Duration
	// AgentConcurrency is how many messages may await one agent's first reply.
	AgentConcurrency int

	webhookRetry time.Duration // for tests
}

// Proxy carries work to agents. It is safe for concurrent use.
type Proxy struct {
	cfg      Config
	timing   timing
	ledger   *ledger.Ledger
	webhooks *push.Outbox
	// salt keeps what agents see of a caller from being guessed.
	salt    []byte
	agents  agents
	waiters waiters

	// life ends all contact with agents.
	life context.Context
	end  context.CancelFunc
	// calls counts the sends whose callers are not yet answered.
	calls    atomic.Int64
	draining atomic.Bool
}

// New returns a proxy that can take calls at once. [Proxy.Run] must follow.
func New(ctx context.Context, cfg Config) (*Proxy, error) {
	cfg.Retention = cmp.Or(cfg.Retention, DefaultRetention)
	cfg.UnreachableAfter = cmp.Or(cfg.UnreachableAfter, DefaultUnreachableAfter)
	cfg.AgentConcurrency = cmp.Or(cfg.AgentConcurrency, DefaultAgentConcurrency)
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	p := &Proxy{cfg: cfg, timing: defaultTiming()}
	p.agents.concurrency = cfg.AgentConcurrency
	err := cfg.DB.Write(ctx, func(q store.Queries) (err error) {
		p.salt, err = q.InitSetting("proxy.salt", []byte(rand.Text()))
		return err
	})
	if err == nil {
		p.ledger, err = ledger.Open(ctx, cfg.DB, cfg.Log)
	}
	if err != nil {
		return nil, fmt.Errorf("start the proxy: %w", err)
	}
	p.life, p.end = context.WithCancel(context.WithoutCancel(ctx))
	p.webhooks = push.New(p.life, push.Config{DB: cfg.DB, Ledger: p.ledger, Box: cfg.Box, Guard: cfg.Webhooks, Log: cfg.Log, FirstRetry: cfg.webhookRetry})
	return p, nil
}

// Run takes over the tasks and webhooks of dead processes, applies changes of
// policy to open streams, and deletes old tasks. When ctx ends, it stops
// following and commits what is waiting; closing the database then hands the
// open tasks to the other replicas.
func (p *Proxy) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { p.adopt(ctx) })
	loops.Go(func() { p.enforce(ctx) })
	loops.Go(func() { p.expire(ctx) })
	loops.Wait()

	p.draining.Store(true)
	p.waiters.close()
	p.end()
	p.awaitCalls(context.WithoutCancel(ctx), p.timing.drain)
	p.webhooks.Wait()
	p.ledger.Close()
}

// Drain refuses new messages and gives calls a few seconds to finish. Then it
// answers blocking calls with the task as it is, and ends streams with an error
// that says to resume them.
func (p *Proxy) Drain(ctx context.Context) {
	p.draining.Store(true)
	p.awaitCalls(ctx, p.timing.drain)
	p.waiters.close()
}

func (p *Proxy) awaitCalls(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for p.calls.Load() > 0 && ctx.Err() == nil {
		period.Sleep(ctx, 10*time.Millisecond)
	}
}

// Ready returns why the proxy refuses new messages, or nil.
func (p *Proxy) Ready() error {
	switch {
	case p.draining.Load():
		return errDraining()
	case p.ledger.Writable() != nil:
		return errUnwritable()
	}
	return nil
}

// Stats is what one process is doing.
type Stats struct {
	// Calls counts the sends not yet answered, and Waiters the open streams and
	// the blocking calls that wait for a task.
	Calls, Waiters int
	// Tasks and Webhooks count those that this process follows or delivers.
	Tasks, Webhooks int
}

// Stats does no I/O.
func (p *Proxy) Stats() Stats {
	return Stats{Calls: int(p.calls.Load()), Waiters: p.waiters.count(), Tasks: p.ledger.Held(), Webhooks: p.webhooks.Serving()}
}
