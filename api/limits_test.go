package api

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

// undeclared hides a body's length, so that it is sent in chunks.
func undeclared(size int) io.Reader { return io.MultiReader(zeros(size)) }

func overBothVersions(t *testing.T, limits Limits, test func(*testing.T, *fixture)) {
	t.Parallel()
	t.Run("HTTP1", func(t *testing.T) {
		t.Parallel()
		test(t, start(t, Config{Limits: limits}))
	})
	t.Run("HTTP2", func(t *testing.T) {
		t.Parallel()
		f := start(t, Config{Limits: limits})
		f.useHTTP2()
		test(t, f)
	})
}

func TestACallerPastItsRateIsToldWhenToComeBackAndOthersGoOn(t *testing.T) {
	f := start(t, Config{Limits: Limits{Rate: 0.001}})
	f.get("alice", "/do/echo").want(t, http.StatusOK, "")
	refused := f.get("alice", "/v1/me").want(t, http.StatusTooManyRequests, "0.001 requests per second")
	if wait, _ := strconv.Atoi(refused.header.Get("Retry-After")); wait < 900 || wait > 1000 {
		t.Errorf("told to wait %d seconds", wait)
	}
	f.get("bob", "/do/echo").want(t, http.StatusOK, "")
	f.get("", "/openapi.json").want(t, http.StatusOK, "")
	f.get("", "/openapi.json").want(t, http.StatusTooManyRequests, "")
	f.get("", "/readyz").want(t, http.StatusOK, "")
}

func TestOpenRequestsAreBoundedPerCallerAndInAll(t *testing.T) {
	f := start(t, Config{Limits: Limits{CallerRequests: 1, Requests: 2}})
	f.hold("alice", 0)
	f.get("alice", "/do/echo").want(t, http.StatusTooManyRequests, "1 requests and streams")
	f.hold("bob", 0)
	f.get("root", "/do/echo").want(t, http.StatusServiceUnavailable, "limit of 2")
	f.get("", "/readyz").want(t, http.StatusOK, "")
	close(f.release)
	f.awaitIdle()
	f.get("alice", "/do/echo").want(t, http.StatusOK, "")
}

func TestLargeBodiesAreBoundedTogetherWhileSmallOnesPass(t *testing.T) {
	const half = 100_000
	f := start(t, Config{Limits: Limits{BytesInFlight: 2 * half}})
	f.hold("alice", half)
	f.post("alice", "/do/echo", zeros(half/2)).want(t, http.StatusTooManyRequests, "100000 bytes")
	f.await("the refusal to end", func() bool { open, _ := f.Load(); return open == 1 })
	f.hold("bob", half)
	f.post("root", "/do/echo", zeros(half/2)).want(t, http.StatusServiceUnavailable, "200000 bytes")
	f.post("root", "/do/echo", undeclared(half/2)).want(t, http.StatusServiceUnavailable, "200000 bytes")
	f.post("root", "/v1/tokens", undeclared(half/2)).want(t, http.StatusServiceUnavailable, "200000 bytes")
	f.post("alice", "/do/echo", zeros(smallBodyBytes)).want(t, http.StatusOK, "")
	close(f.release)
	f.awaitIdle()
}

func TestAStreamGivesBackTheRoomForItsBody(t *testing.T) {
	f := start(t, Config{})
	f.open("alice", "/do/stream", zeros(100_000))
	if open, held := f.Load(); open != 1 || held != 0 {
		t.Errorf("%d requests hold %d bytes", open, held)
	}
}

func TestABodyPassesAtTheLimitAndIsRefusedOneBytePastIt(t *testing.T) {
	const limit = 50_000
	overBothVersions(t, Limits{BodyBytes: limit}, func(t *testing.T, f *fixture) {
		for _, body := range []func(int) io.Reader{zeros, undeclared} {
			f.post("alice", "/do/echo", body(limit)).want(t, http.StatusOK, "sent 50000")
			f.post("alice", "/do/echo", body(limit+1)).want(t, http.StatusRequestEntityTooLarge, "limit of 50000 bytes")
		}
		f.awaitIdle()
	})
}

func TestAClientThatStopsSendingIsCut(t *testing.T) {
	overBothVersions(t, Limits{Stall: 500 * time.Millisecond}, func(_ *testing.T, f *fixture) {
		body, never := io.Pipe()
		defer never.Close()
		go f.do(f.request("alice", http.MethodPost, "/do/echo", io.MultiReader(zeros(10), body)))
		f.wantEnded("too slowly")
		f.awaitIdle()
	})
}

func TestAClientThatStallsInItsHeadersOrAfterARefusalIsCut(t *testing.T) {
	f := start(t, Config{Limits: Limits{Stall: 200 * time.Millisecond}})
	for _, sent := range []string{"GET /do/echo HTTP/1.1\r\nHost: a\r\n", "POST /do/echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
		must(t, err)
		defer conn.Close()
		fmt.Fprint(conn, sent)
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		if _, err := io.ReadAll(conn); err != nil {
			t.Errorf("after %q the connection was not closed: %v", sent, err)
		}
	}
}

func TestAClientThatStopsReadingIsCut(t *testing.T) {
	overBothVersions(t, Limits{Stall: 500 * time.Millisecond}, func(_ *testing.T, f *fixture) {
		f.open("alice", "/do/flood", nil)
		f.wantEnded("")
		f.awaitIdle()
	})
}

func TestAnIdleStreamOutlivesEveryTimeout(t *testing.T) {
	const stall = 500 * time.Millisecond
	overBothVersions(t, Limits{Stall: stall}, func(t *testing.T, f *fixture) {
		events := f.open("alice", "/do/stream", zeros(10))
		time.Sleep(2 * stall)
		f.release <- struct{}{}
		for range 2 {
			_, err := events.ReadString('\n')
			must(t, err)
		}
	})
}

func TestIdleAccountsAreForgottenButNotThoseInDebt(t *testing.T) {
	l, now := newLimiter(Limits{Rate: 0.5}.withDefaults()), time.Now()
	call := func(name string) bool {
		var p pass
		defer l.release(&p)
		return l.admit(&p, account{caller: name}, 0, now) == nil
	}
	for i := range 20 * minSweep {
		now = now.Add(10 * time.Millisecond)
		if name := strconv.Itoa(i); !call(name) || i > 0 && call(strconv.Itoa(i-1)) {
			t.Fatalf("caller %d was misjudged", i)
		}
	}
	if len(l.accounts) > minSweep {
		t.Errorf("%d accounts are kept", len(l.accounts))
	}
}
