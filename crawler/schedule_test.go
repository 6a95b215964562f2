package crawler

import (
	"net/http"
	"testing"
	"time"

	"a2aregistry/internal/period"
	"a2aregistry/store"
)

func wantDelay(t *testing.T, name string, got, least time.Duration) {
	t.Helper()
	if got < least || got > least+least/5 {
		t.Errorf("%s: the delay is %v, want %v and up to a fifth more", name, got, least)
	}
}

func TestHintsAreHonouredWithinClamps(t *testing.T) {
	const noon, one = "Sat, 02 Jan 2027 12:00:00 GMT", "Sat, 02 Jan 2027 13:30:00 GMT"
	for name, test := range map[string]struct {
		header   http.Header
		failures int64
		longest  time.Duration
		want     time.Duration
	}{
		"no hint":             {want: defaultInterval},
		"max-age":             {header: http.Header{"Cache-Control": {"public", `Max-Age="600"`}, "Expires": {one}}, want: 10 * time.Minute},
		"no-cache":            {header: http.Header{"Cache-Control": {"max-age=9000, no-cache"}}, want: minInterval},
		"a huge max-age":      {header: http.Header{"Cache-Control": {"max-age=99999999999999999999999"}}, want: maxInterval},
		"a negative max-age":  {header: http.Header{"Cache-Control": {"max-age=-1"}}, want: minInterval},
		"Expires":             {header: http.Header{"Date": {noon}, "Expires": {one}}, want: 90 * time.Minute},
		"a short grace":       {longest: time.Minute, want: time.Minute},
		"a third failure":     {failures: 3, want: 4 * time.Minute},
		"endless failures":    {failures: 1000, want: maxInterval},
		"Retry-After":         {header: http.Header{"Retry-After": {"7200"}}, failures: 1, want: 2 * time.Hour},
		"a Retry-After date":  {header: http.Header{"Date": {noon}, "Retry-After": {one}}, failures: 1, want: 90 * time.Minute},
		"a huge Retry-After":  {header: http.Header{"Retry-After": {"99999999999999999999"}}, want: maxRetryAfter},
		"a wrong Retry-After": {header: http.Header{"Retry-After": {"soon"}}, failures: 1, want: firstBackoff},
	} {
		delays := map[time.Duration]bool{}
		for range 20 {
			delay := nextDelay(test.failures, maxAge(test.header, time.Now()), test.longest, period.RetryAfter(test.header, time.Now()))
			wantDelay(t, name, delay, test.want)
			delays[delay] = true
		}
		if len(delays) == 1 {
			t.Errorf("%s: there is no jitter", name)
		}
	}
}

func TestTheScheduleFollowsTheDomainsReplies(t *testing.T) {
	r, s := newRig(t), newSite(t)
	delay := func(d store.Domain) time.Duration { return d.NextAt.Time().Sub(d.CrawledAt.Time()) }
	s.put(cardPath, s.card("a"), "Cache-Control", "max-age=1200")
	d := r.add(s.URL)
	wantDelay(t, "max-age", delay(d), 20*time.Minute)

	s.handle(cardPath, status(http.StatusInternalServerError, ""))
	r.pass(30 * time.Minute)
	eventually(t, "it is crawled again", r.idle)
	wantDelay(t, "one failure", delay(must(r.Domain(t.Context(), d.ID))), firstBackoff)
	wantDelay(t, "two failures", delay(r.refresh(d)), 2*firstBackoff)

	s.handle(cardPath, status(http.StatusTooManyRequests, "7200"))
	before := len(s.asked("/"))
	wantDelay(t, "Retry-After", delay(r.refresh(d)), 2*time.Hour)
	if n := len(s.asked("/")) - before; n != 1 {
		t.Errorf("made %d requests of a domain that asked for none", n)
	}

	s.put(cardPath, s.card("a"))
	wantDelay(t, "recovery", delay(r.refresh(d)), defaultInterval)

	s.handle(catalogPath, status(http.StatusBadGateway, ""))
	wantDelay(t, "a partial outage", delay(r.refresh(d)), firstBackoff)
	r.pass(10 * time.Minute)
	wantDelay(t, "a longer one", delay(r.refresh(d)).Truncate(time.Minute), 10*time.Minute)
}

func TestAShortRetryAfterIsWaitedOutWithinTheCrawl(t *testing.T) {
	r, s := newRig(t), newSite(t)
	s.handle(cardPath, func(w http.ResponseWriter, req *http.Request) {
		s.put(cardPath, s.card("a"))
		status(http.StatusServiceUnavailable, "1")(w, req)
	})
	began := time.Now()
	if r.wantAgents(r.add(s.URL), "a:active"); time.Since(began) < time.Second {
		t.Error("asked again too soon")
	}
}
