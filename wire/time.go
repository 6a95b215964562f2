package wire

import (
	"fmt"
	"strings"
	"time"
)

// ParseTime reads an ISO 8601 time as UTC. One without a zone, which Python's
// isoformat writes, is taken to be in UTC already.
func ParseTime(text string) (time.Time, error) {
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700"} {
		t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1))
		// A zone can push a time out of the years that RFC 3339 can write.
		if t = t.UTC(); err == nil && t.Year() >= 1 && t.Year() <= 9999 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as 2025-10-28T10:30:00Z", text)
}

// appendTime writes 3, 6 or 9 fractional digits: the fewest that lose nothing.
func appendTime(dst []byte, t time.Time) []byte {
	layout := "2006-01-02T15:04:05.000000000Z"
	switch ns := t.Nanosecond(); {
	case ns%1e6 == 0:
		layout = "2006-01-02T15:04:05.000Z"
	case ns%1e3 == 0:
		layout = "2006-01-02T15:04:05.000000Z"
	}
	return t.UTC().AppendFormat(dst, layout)
}
