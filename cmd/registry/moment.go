package main

import (
	"time"

	"a2aregistry/internal/period"
)

// parseMoment reads a date, a timestamp, or a span such as 12h or 90d that
// counts from now: ahead if direction is 1, and back if it is -1.
func parseMoment(text string, now time.Time, direction int) (time.Time, bool) {
	if span, err := period.Parse(text); err == nil {
		return now.Add(time.Duration(direction) * span), true
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, text, now.Location()); err == nil && !moment.IsZero() {
			return moment, true
		}
	}
	return time.Time{}, false
}
