package crawler

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"a2aregistry/internal/period"
)

const (
	// defaultInterval applies when a domain states no lifetime.
	defaultInterval = time.Hour
	// minInterval spares a domain that says no-cache.
	minInterval = 5 * time.Minute
	// maxInterval bounds how long a withdrawn key goes unnoticed, and leaves
	// many tries within the default grace period of 72 hours.
	maxInterval = 6 * time.Hour
	// firstBackoff doubles with each failure in a row, up to maxInterval.
	firstBackoff = time.Minute
	// maxRetryAfter still leaves two tries within the default grace period.
	maxRetryAfter = 24 * time.Hour
	// downloadEvery is how long validators are trusted. A2A suggests deriving the
	// ETag from a card's version, which a re-signed card does not change.
	downloadEvery = 24 * time.Hour

	// noMaxAge is the lifetime of a document that states none.
	noMaxAge = -1
)

// nextDelay returns the time until a domain's next crawl. maxAge is the
// shortest lifetime among its documents, in seconds, and longest is a further
// cap on the delay, or zero.
func nextDelay(failures, maxAge int64, longest, retryAfter time.Duration) time.Duration {
	delay := defaultInterval
	switch {
	case failures > 0:
		delay = min(firstBackoff<<min(failures-1, 16), maxInterval)
	case maxAge != noMaxAge:
		delay = min(max(time.Duration(maxAge)*time.Second, minInterval), maxInterval)
	}
	if longest > 0 {
		delay = min(delay, max(longest, time.Second))
	}
	delay = max(delay, min(retryAfter, maxRetryAfter))
	// Jitter spreads out domains that were added together. It only adds, so that
	// no request comes sooner than the domain asked.
	return delay + rand.N(delay/5)
}

// maxAge returns how many more seconds a response says it stays fresh.
func maxAge(header http.Header, now time.Time) int64 {
	lifetime := int64(noMaxAge)
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-cache", "no-store":
			return 0
		case "max-age":
			lifetime, _ = period.Seconds(strings.Trim(value, `"`)) // An invalid one means stale.
		}
	}
	if expires := header.Get("Expires"); lifetime == noMaxAge && expires != "" {
		lifetime = int64(period.Until(expires, header, now).Seconds())
	}
	return lifetime
}
