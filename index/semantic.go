package index

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"a2aregistry/internal/embed"
	"a2aregistry/internal/period"
	"a2aregistry/store"
)

const (
	// The waits between attempts to load the model or to embed with it.
	firstRetry = time.Second
	lastRetry  = 5 * time.Minute
	// queryTimeout is how long a search waits for a model behind a URL.
	queryTimeout = 5 * time.Second
	// After a failure, searches go by keyword for this long without waiting.
	queryRest = 10 * time.Second
)

// semantic is the model and the work of giving each skill a vector.
type semantic struct {
	load  func(context.Context) (Model, error)
	db    *store.DB
	log   *slog.Logger
	retry time.Duration

	space   atomic.Pointer[space]
	failure atomic.Pointer[string]
	// epoch counts the batches of vectors given to skills.
	epoch atomic.Uint64
	// searches lets background work notice that it is in the way.
	searches  atomic.Uint64
	restUntil atomic.Int64
	changed   chan struct{}
}

func newSemantic(cfg Config, log *slog.Logger) *semantic {
	return &semantic{load: cfg.LoadModel, db: cfg.DB, log: log, retry: firstRetry, changed: make(chan struct{}, 1)}
}

func (m *semantic) wake() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *semantic) status(v *view) Status {
	if m.load == nil {
		return Status{Semantic: Off}
	}
	status := Status{Semantic: Loading}
	if failure := m.failure.Load(); failure != nil {
		status.Semantic, status.Error = Failed, *failure
	}
	sp := m.space.Load()
	switch {
	case v == nil:
	case sp != nil:
		status.Semantic, status.Model = Ready, sp.ID()
		status.Pending = v.vectors(m.epoch.Load(), sp.dimensions()).missing
	case status.Semantic == Loading:
		status.Pending = int(v.live.Count())
	}
	return status
}

// run loads the model and then keeps every skill embedded.
func (m *semantic) run(ctx context.Context, current func() *view) {
	if m.load == nil || !m.persist(ctx, "loading the embedding model", m.open) {
		return
	}
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for m.persist(ctx, "embedding skills", func(ctx context.Context) error { return m.fill(ctx, current()) }) {
		select {
		case <-ctx.Done():
		case <-m.changed:
		case now := <-sweep.C:
			if err := m.sweep(ctx, current(), now); err != nil && ctx.Err() == nil {
				m.log.Warn("removing unused vectors failed", "error", err)
			}
		}
	}
}

// persist repeats work until it succeeds, and returns false if ctx ends first.
func (m *semantic) persist(ctx context.Context, what string, work func(context.Context) error) bool {
	for wait := m.retry; ; wait = min(2*wait, lastRetry) {
		err := work(ctx)
		if ctx.Err() != nil {
			return false
		}
		if err == nil {
			m.failure.Store(nil)
			return true
		}
		m.failure.Store(new(err.Error()))
		m.log.Warn(what+" failed; keyword search still works", "error", err, "retryIn", wait)
		period.Sleep(ctx, wait)
	}
}

func (m *semantic) open(ctx context.Context) error {
	model, err := m.load(ctx)
	if err != nil {
		return err
	}
	sp, err := newSpace(ctx, model)
	if err != nil {
		return err
	}
	m.failure.Store(nil)
	m.space.Store(sp)
	m.log.Info("search by meaning is ready", "model", model.ID(), "readsAllScripts", len(sp.unread) == 0)
	return nil
}

// embedQuery returns no space if the search has to go by keywords alone. The
// first text is the whole request.
func (m *semantic) embedQuery(ctx context.Context, texts []string) (*space, [][]float32) {
	sp := m.space.Load()
	if sp == nil || !sp.reads(texts[0]) || time.Now().UnixNano() < m.restUntil.Load() {
		return nil, nil
	}
	m.searches.Add(1)
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	vectors, err := sp.Embed(limited, embed.Query, texts)
	if err == nil {
		for i, text := range texts {
			vectors[i] = sp.withoutLanguage(text, vectors[i])
		}
		return sp, vectors
	}
	if ctx.Err() == nil {
		m.restUntil.Store(time.Now().Add(queryRest).UnixNano())
		m.log.Warn("embedding a request failed; searching by keyword", "error", err, "for", queryRest)
	}
	return nil, nil
}
