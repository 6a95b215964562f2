package period

import (
	"context"
	"math"
	"net/http"
	"testing"
	"time"
)

func TestParseTakesDaysBesideGoDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"90d": 90 * Day, "1h30m": 90 * time.Minute, "0": 0} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "d", "30", "1.5d", "-1d", "999999d"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q is %v", text, got)
		}
	}
}

func TestRetryAfterTakesSecondsOrADateByTheServersClock(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999999999": math.MaxInt32 * time.Second,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute, "Mon, 31 Dec 2029 00:00:00 GMT": 0,
	} {
		header := http.Header{"Retry-After": {value}, "Date": {"Tue, 01 Jan 2030 00:00:00 GMT"}}
		if got := RetryAfter(header, time.Now()); got != want {
			t.Errorf("%q is %v, want %v", value, got, want)
		}
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if !Sleep(ctx, time.Nanosecond) {
		t.Error("a live context was reported as ended")
	}
	cancel()
	if Sleep(ctx, 0) || Sleep(ctx, Day) {
		t.Error("an ended context was reported as alive")
	}
}
