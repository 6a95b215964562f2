package api

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"a2aregistry/internal/problem"
)

// The defaults of [Limits].
const (
	// DefaultRate is far above a busy orchestrator, and stops a loop gone wrong.
	DefaultRate = 200
	// DefaultCallerRequests lets one caller hold thousands of streams, but not
	// the whole server.
	DefaultCallerRequests = 4096
	// DefaultRequests keeps open streams, at some 50 kB each, under a gigabyte.
	DefaultRequests = 16384
	// DefaultBodyBytes has room for the largest message, whose files are base64.
	DefaultBodyBytes = 64 << 20
	// DefaultBytesInFlight takes about a gigabyte to handle, copies included.
	DefaultBytesInFlight = 256 << 20
	// DefaultStall lets a client as slow as 9 kB/s finish.
	DefaultStall = 30 * time.Second
	// DefaultDrain ends before the 30 seconds after which Kubernetes kills.
	DefaultDrain = 20 * time.Second
)

const (
	// Without a token there is at most a pasted card to send.
	maxPublicBodyBytes = 4 << 20
	// A body this small is let in even when large ones have filled the server.
	// The limit on requests bounds their sum.
	smallBodyBytes = 16 << 10
	// A caller may spend this many seconds' worth of its rate at once.
	burstSeconds = 2
	// Fewer accounts than this are not worth a sweep.
	minSweep = 1024
)

// Limits bound what callers can make the server hold. Except for Rate, zero
// means the default.
type Limits struct {
	// Rate is the requests per second of one caller. Zero is no limit.
	Rate float64
	// CallerRequests and Requests bound the open requests and streams, of one
	// caller and of all.
	CallerRequests, Requests int
	// BodyBytes bounds one request's body. A door may take less.
	BodyBytes int64
	// BytesInFlight bounds the bodies of all open requests. One caller gets half.
	BytesInFlight int64
	// Stall is the time that a client has to send or take each 256 KiB.
	Stall time.Duration
	// Drain is the time that open requests get to finish when the server stops.
	Drain time.Duration
}

func (l Limits) withDefaults() Limits {
	l.CallerRequests = cmp.Or(l.CallerRequests, DefaultCallerRequests)
	l.Requests = cmp.Or(l.Requests, max(DefaultRequests, l.CallerRequests))
	l.BytesInFlight = cmp.Or(l.BytesInFlight, max(DefaultBytesInFlight, 2*l.BodyBytes))
	// A body that could never be let in is too large, and no reason to try again.
	l.BodyBytes = min(cmp.Or(l.BodyBytes, DefaultBodyBytes), l.BytesInFlight/2)
	l.Stall = cmp.Or(l.Stall, DefaultStall)
	l.Drain = cmp.Or(l.Drain, DefaultDrain)
	return l
}

// account is whom a request is counted against: a caller, or else an address.
type account struct{ caller, address string }

// usage is what an account, or the whole server, holds now.
type usage struct {
	requests int
	bytes    int64
	bucket   *rate.Limiter
}

// pass is what one admitted request holds. The limiter's lock guards it.
type pass struct {
	usage *usage
	bytes int64
}

type limiter struct {
	limits Limits

	mu       sync.Mutex
	total    usage
	accounts map[account]*usage
	sweepAt  int
}

func newLimiter(limits Limits) *limiter {
	return &limiter{limits: limits, accounts: map[account]*usage{}, sweepAt: minSweep}
}

// admit lets a request in with room for a body of that size, or says why not.
// Either way the pass must be released.
func (l *limiter) admit(p *pass, who account, bytes int64, now time.Time) *problem.Problem {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.usageOf(who, now)
	switch {
	case u.requests >= l.limits.CallerRequests:
		return problem.New(http.StatusTooManyRequests, "a caller may have %d requests and streams open at once", l.limits.CallerRequests).After(time.Second)
	case l.total.requests >= l.limits.Requests:
		return problem.New(http.StatusServiceUnavailable, "the registry is at its limit of %d open requests and streams", l.limits.Requests).After(time.Second)
	case u.bucket != nil && !u.bucket.AllowN(now, 1):
		wait := time.Duration((1 - u.bucket.TokensAt(now)) / l.limits.Rate * float64(time.Second))
		return problem.New(http.StatusTooManyRequests, "a caller may make %g requests per second", l.limits.Rate).After(max(wait, time.Second))
	}
	p.usage = u
	u.requests++
	l.total.requests++
	return l.reserve(p, bytes)
}

func (l *limiter) usageOf(who account, now time.Time) *usage {
	if u, known := l.accounts[who]; known {
		return u
	}
	if len(l.accounts) >= l.sweepAt {
		maps.DeleteFunc(l.accounts, func(_ account, u *usage) bool {
			return u.requests == 0 && (u.bucket == nil || u.bucket.TokensAt(now) >= float64(u.bucket.Burst()))
		})
		l.sweepAt = max(minSweep, 2*len(l.accounts))
	}
	u := &usage{}
	if l.limits.Rate > 0 {
		u.bucket = rate.NewLimiter(rate.Limit(l.limits.Rate), int(math.Ceil(l.limits.Rate*burstSeconds)))
	}
	l.accounts[who] = u
	return u
}

// grow makes room for more of a body whose length was not declared.
func (l *limiter) grow(p *pass, bytes int64) *problem.Problem {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.usage == nil {
		return nil
	}
	return l.reserve(p, bytes)
}

func (l *limiter) reserve(p *pass, bytes int64) *problem.Problem {
	switch limit := l.limits.BytesInFlight; {
	case p.bytes+bytes <= smallBodyBytes:
	case p.usage.bytes+bytes > limit/2:
		return problem.New(http.StatusTooManyRequests, "a caller's open requests may hold %d bytes together", limit/2).After(time.Second)
	case l.total.bytes+bytes > limit:
		return problem.New(http.StatusServiceUnavailable, "the registry is at its limit of %d bytes in open requests", limit).After(time.Second)
	}
	l.count(p, bytes)
	return nil
}

func (l *limiter) count(p *pass, bytes int64) {
	p.bytes += bytes
	p.usage.bytes += bytes
	l.total.bytes += bytes
}

// releaseBytes gives back the room for the body, and keeps the request open.
func (l *limiter) releaseBytes(p *pass) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.usage != nil {
		l.count(p, -p.bytes)
	}
}

func (l *limiter) release(p *pass) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.usage != nil {
		l.count(p, -p.bytes)
		p.usage.requests--
		l.total.requests--
		p.usage = nil
	}
}

// Load returns the requests that are open and the bytes of their bodies.
func (s *Server) Load() (requests int, bytes int64) {
	s.limiter.mu.Lock()
	defer s.limiter.mu.Unlock()
	return s.limiter.total.requests, s.limiter.total.bytes
}
