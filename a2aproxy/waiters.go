package a2aproxy

import (
	"context"
	"maps"
	"slices"
	"sync"

	"a2aregistry/auth"
	"a2aregistry/catalog"
)

// waiter is an open stream, or a blocking call that waits for a task.
type waiter struct {
	caller  auth.Caller
	agentID string
	cut     context.CancelCauseFunc
}

// waiters lets a change of policy, or a shutdown, end them at once.
type waiters struct {
	mu       sync.Mutex
	open     map[*waiter]struct{}
	isClosed bool
}

// add returns a context that ends, with the reason, when the wait must.
func (ws *waiters) add(ctx context.Context, gate *catalog.Catalog, caller auth.Caller, agentID string) (context.Context, func()) {
	w := &waiter{caller: caller, agentID: agentID}
	ctx, w.cut = context.WithCancelCause(ctx)
	ws.mu.Lock()
	if ws.open == nil {
		ws.open = map[*waiter]struct{}{}
	}
	ws.open[w] = struct{}{}
	if ws.isClosed {
		w.cut(errDraining())
	}
	ws.mu.Unlock()
	w.check(gate) // a change just before it was added would be missed
	return ctx, func() {
		ws.mu.Lock()
		delete(ws.open, w)
		ws.mu.Unlock()
		w.cut(nil)
	}
}

func (w *waiter) check(gate *catalog.Catalog) {
	if _, err := gate.Agent(w.caller, w.agentID); err != nil {
		w.cut(errWithdrawn(w.agentID))
	}
}

func (ws *waiters) all() []*waiter {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.Collect(maps.Keys(ws.open))
}

func (ws *waiters) count() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return len(ws.open)
}

func (ws *waiters) close() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.isClosed = true
	for w := range ws.open {
		w.cut(errDraining())
	}
}

func (ws *waiters) closed() bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.isClosed
}

// admits returns an error if the caller may no longer hear from an agent.
func (p *Proxy) admits(caller auth.Caller, agentID string) error {
	if _, err := p.cfg.Catalog.Agent(caller, agentID); err != nil {
		return errWithdrawn(agentID)
	}
	return nil
}

// enforce ends the waits that a block or a new policy no longer allows.
func (p *Proxy) enforce(ctx context.Context) {
	for {
		narrowed := p.cfg.Catalog.Narrowed()
		for _, w := range p.waiters.all() {
			w.check(p.cfg.Catalog)
		}
		select {
		case <-ctx.Done():
			return
		case <-narrowed:
		}
	}
}
