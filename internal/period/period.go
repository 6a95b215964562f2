// Package period reads lengths of time, as people and HTTP write them, and waits for them.
package period

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Day is the unit that [Parse] adds.
const Day = 24 * time.Hour

// Sleep waits for d, or until ctx ends, and reports whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}

// Parse is [time.ParseDuration], and also takes whole days, as in 90d.
func Parse(text string) (time.Duration, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Duration(days) * Day, nil
		}
	}
	return time.ParseDuration(text)
}

// RetryAfter reads the header of that name, which holds seconds or a date. It
// returns zero if there is none.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if n, ok := Seconds(value); ok {
		return time.Duration(n) * time.Second
	}
	return Until(value, header, now)
}

// Seconds reads a header's count of seconds, of which any huge one means 68 years.
func Seconds(value string) (int64, bool) {
	n, err := strconv.ParseUint(value, 10, 31)
	return int64(n), err == nil || errors.Is(err, strconv.ErrRange)
}

// Until returns the time to an HTTP date by the server's own clock, or zero if
// the date is past or invalid.
func Until(date string, header http.Header, now time.Time) time.Duration {
	then, err := http.ParseTime(date)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return max(then.Sub(now), 0)
}
