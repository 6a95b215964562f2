package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/internal/problem"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(server.URL, "token")
}

func TestTextStaysInsideItsSegmentOrParameter(t *testing.T) {
	got := Query(Path("/v1/tasks/%s", "../a?b"), url.Values{"q": {"x&y"}, "unset": {""}})
	if want := "/v1/tasks/..%2Fa%3Fb?q=x%26y"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAShortRateLimitIsWaitedOutAndALongOneIsReported(t *testing.T) {
	var calls atomic.Int32
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != `{"list":[]}` {
			t.Errorf("received %s", body)
		}
		wait := time.Hour
		if calls.Add(1) == 1 {
			wait = time.Second
		}
		problem.New(http.StatusTooManyRequests, "slow down").After(wait).Write(w)
	})
	err := c.Post(t.Context(), "/", map[string][]int{"list": nil}, nil)
	if refusal, ok := errors.AsType[*problem.Problem](err); !ok || refusal.RetryAfter != time.Hour || calls.Load() != 2 {
		t.Errorf("got %#v after %d calls", err, calls.Load())
	}
}

func TestAStreamResumesCarriesLargeEventsAndReportsABreak(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, ": heartbeat\n\nid: %s1\ndata: %s\n\ndata: half", r.Header.Get("Last-Event-ID"), large)
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	var events []Event
	var last error
	for event, err := range c.Events(t.Context(), http.MethodGet, "/", nil, "4") {
		if last = err; err == nil {
			events = append(events, event)
		}
	}
	if len(events) != 1 || events[0].LastEventID != "41" || events[0].Data != large || !errors.Is(last, ErrUnreachable) {
		t.Errorf("got %d events, then %v", len(events), last)
	}
}
