package crawler

import (
	"context"
	"sync"
)

// requestsPerOrigin is about what a browser allows itself.
const requestsPerOrigin = 8

// origins caps the requests under way at each origin, across all crawls.
type origins struct {
	mu   sync.Mutex
	busy map[string]*turnstile
}

type turnstile struct {
	slots chan struct{}
	users int
}

// enter waits for a turn at an origin. Call leave when the request is over.
func (o *origins) enter(ctx context.Context, origin string) (leave func(), err error) {
	t := o.join(origin)
	select {
	case t.slots <- struct{}{}:
		return func() { <-t.slots; o.part(origin, t) }, nil
	case <-ctx.Done():
		o.part(origin, t)
		return nil, ctx.Err()
	}
}

func (o *origins) join(origin string) *turnstile {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.busy == nil {
		o.busy = map[string]*turnstile{}
	}
	t := o.busy[origin]
	if t == nil {
		t = &turnstile{slots: make(chan struct{}, requestsPerOrigin)}
		o.busy[origin] = t
	}
	t.users++
	return t
}

func (o *origins) part(origin string, t *turnstile) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if t.users--; t.users == 0 {
		delete(o.busy, origin)
	}
}
