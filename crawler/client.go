package crawler

import (
	"context"
	"net/http"
	"sync"
	"time"

	"a2aregistry/internal/outbound"
	"a2aregistry/internal/period"
)

const (
	// maxPause is the longest Retry-After that a crawl sits out. A longer one
	// ends its requests to that origin, and puts off the next crawl.
	maxPause = 5 * time.Second
	// maxPauses is how often one document is asked for again after a pause.
	maxPauses = 10
	// maxSilences is how many requests in a row may go unanswered by an origin
	// that did answer before: two full rounds of its concurrent requests.
	maxSilences = 2 * requestsPerOrigin
)

// client makes one crawl's requests, and stops troubling an origin that is down
// or has asked it to.
type client struct {
	guard   *outbound.Guard
	origins *origins

	mu    sync.Mutex
	moods map[string]*mood
	// retryAfter is the longest wait that an origin was given up on for.
	retryAfter time.Duration
}

// mood is how an origin has responded during one crawl.
type mood struct {
	answered bool
	silences int
	resumeAt time.Time
	gaveUp   *Failure
}

func newClient(guard *outbound.Guard, origins *origins) *client {
	return &client{guard: guard, origins: origins, moods: map[string]*mood{}}
}

// get returns a 200 or a 304, or else why not.
func (c *client) get(ctx context.Context, origin string, request outbound.Request) (*outbound.Response, *Failure) {
	leave, err := c.origins.enter(ctx, origin)
	if err != nil {
		return nil, outOfTime(request.URL)
	}
	defer leave()
	for pauses := 0; ; pauses++ {
		m := c.mood(origin)
		if m.gaveUp != nil {
			return nil, fail(m.gaveUp.Outcome, request.URL, m.gaveUp.Detail)
		}
		if !period.Sleep(ctx, time.Until(m.resumeAt)) {
			return nil, outOfTime(request.URL)
		}
		resp, failure := c.try(ctx, request)
		if !c.note(origin, failure, pauses < maxPauses) {
			return resp, failure
		}
	}
}

// probe is get for a request that may well fail, and then says nothing about the origin.
func (c *client) probe(ctx context.Context, origin string, request outbound.Request) *outbound.Response {
	leave, err := c.origins.enter(ctx, origin)
	if err != nil {
		return nil
	}
	defer leave()
	if m := c.mood(origin); m.gaveUp != nil || !period.Sleep(ctx, time.Until(m.resumeAt)) {
		return nil
	}
	resp, _ := c.try(ctx, request)
	return resp
}

func (c *client) try(ctx context.Context, request outbound.Request) (*outbound.Response, *Failure) {
	resp, err := c.guard.Get(ctx, request)
	switch {
	case err != nil:
		return nil, networkFailure(request.URL, err)
	case resp.Status != http.StatusOK && resp.Status != http.StatusNotModified:
		return nil, statusFailure(request.URL, resp, time.Now())
	}
	return resp, nil
}

func (c *client) mood(origin string) mood {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.moods[origin] == nil {
		c.moods[origin] = &mood{}
	}
	return *c.moods[origin]
}

// note records a request's result, and reports whether to make it again.
func (c *client) note(origin string, failure *Failure, mayPause bool) (again bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.moods[origin]
	if failure != nil && failure.silent {
		if m.silences++; !m.answered || m.silences >= maxSilences {
			m.gaveUp = failure
		}
		return false
	}
	m.answered, m.silences = true, 0
	switch {
	case failure == nil || failure.retryAfter == 0 && failure.Outcome != RateLimited:
	case failure.retryAfter > 0 && failure.retryAfter <= maxPause && mayPause:
		m.resumeAt = time.Now().Add(failure.retryAfter)
		return true
	default:
		m.gaveUp, c.retryAfter = failure, max(c.retryAfter, failure.retryAfter)
	}
	return false
}

func outOfTime(url string) *Failure {
	return fail(Skipped, url, "the crawl reached its time limit before this was asked for")
}
