package store

import "time"

// Millis is a moment as Unix milliseconds, which both databases order and
// compare alike. Zero means never.
type Millis int64

// At converts a time. The zero time becomes zero.
func At(t time.Time) Millis {
	if t.IsZero() {
		return 0
	}
	return Millis(t.UnixMilli())
}

// Now is the current moment.
func Now() Millis { return At(time.Now()) }

// Time converts back, in UTC. Zero becomes the zero time.
func (m Millis) Time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m)).UTC()
}
