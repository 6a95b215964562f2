//go:build linux

package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"a2aregistry/internal/problem"
	"a2aregistry/internal/testkit/process"
)

var (
	binary = flag.String("binary", "", "the registry to test; by default it is built")
	seed   = flag.Uint64("seed", 1, "decides the order of faults and of each user's jobs")
)

func TestMain(m *testing.M) {
	if flag.Parse(); os.Getenv("TEST_FAULTS") == "" {
		fmt.Println("skipped; set TEST_FAULTS=1 to run")
		return
	}
	if *binary == "" {
		folder, err := os.MkdirTemp("", "faults")
		if err == nil {
			defer os.RemoveAll(folder)
			*binary, err = process.BuildRegistry(context.Background(), folder)
		}
		if err != nil {
			log.Panic(err)
		}
	}
	log.SetOutput(io.Discard) // the SDK's agents log each message that they refuse
	m.Run()
}

// must is for the test's own plumbing, whose failure says nothing of the registry.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// statusOf returns the status of a refusal, 200 for none, and 0 for no reply.
func statusOf(err error) int {
	if refusal, answered := errors.AsType[*problem.Problem](err); answered {
		return refusal.Status
	}
	if err == nil {
		return http.StatusOK
	}
	return 0
}

// wantRefusal also requires Retry-After where trying again can help.
func wantRefusal(t *testing.T, err error, status int, words string) {
	t.Helper()
	refusal, _ := errors.AsType[*problem.Problem](err)
	if refusal == nil || refusal.Status != status || !strings.Contains(fmt.Sprint(refusal.Detail, refusal.Errors), words) {
		t.Errorf("got %d %.300v, want %d with %q", statusOf(err), err, status, words)
	} else if (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) && refusal.RetryAfter == 0 {
		t.Errorf("%q came without Retry-After", refusal.Detail)
	}
}

// serve runs a handler on loopback until the test ends, and returns its URL.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}
