package workload

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

// markPattern finds the mark that a user puts in the text of each message. The
// registry rewrites message ids, so those could hide a second delivery.
var markPattern = regexp.MustCompile(`mark-[0-9A-Z]{26}`)

// Agents are two agents on the official Go SDK, behind a front that counts what
// arrives and misbehaves on request.
type Agents struct {
	// Streaming and Polled are their ids in the registry.
	Streaming, Polled string

	hanging  atomic.Pointer[chan struct{}]
	garbling atomic.Bool
	spoiled  atomic.Int64

	mu       sync.Mutex
	received map[string]int
	garbled  map[string]bool
}

// NewAgents starts the agents and registers them.
func NewAgents(t testing.TB, admin *client.Client) *Agents {
	t.Helper()
	a := &Agents{received: map[string]int{}, garbled: map[string]bool{}}
	register := func(streaming bool) string {
		publisher := testkit.NewPublisher(t, "Echo", "Repeat a message")
		front := httptest.NewServer(a.front(publisher.Config.Handler))
		t.Cleanup(func() {
			a.Behave()
			front.CloseClientConnections()
			front.Close()
		})
		publisher.Card.SupportedInterfaces = []*a2a.AgentInterface{a2a.NewAgentInterface(front.URL+testkit.RPCPath, a2a.TransportProtocolJSONRPC)}
		publisher.Card.Capabilities.Streaming = streaming
		publisher.Publish(t)
		return (&testkit.Registry{Admin: admin}).Add(t, publisher.URL).ID
	}
	a.Streaming, a.Polled = register(true), register(false)
	return a
}

// Hang leaves requests unanswered until [Agents.Behave].
func (a *Agents) Hang() { a.hanging.CompareAndSwap(nil, new(make(chan struct{}))) }

// Garble has requests carried out, but answered with garbage.
func (a *Agents) Garble() { a.garbling.Store(true) }

// Behave ends all misbehaviour.
func (a *Agents) Behave() {
	a.garbling.Store(false)
	if released := a.hanging.Swap(nil); released != nil {
		close(*released)
	}
}

// Spoiled counts the requests that were left hanging or got garbage.
func (a *Agents) Spoiled() int64 { return a.spoiled.Load() }

// Received counts the messages that arrived, and the arrivals after the first.
func (a *Agents) Received() (messages, again int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, times := range a.received {
		again += times - 1
	}
	return len(a.received), again
}

func (a *Agents) wasGarbled(mark string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.garbled[mark]
}

func (a *Agents) front(agent http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		garble := a.garbling.Load()
		if mark := string(markPattern.Find(body)); mark != "" {
			a.mu.Lock()
			a.received[mark]++
			a.garbled[mark] = a.garbled[mark] || garble
			a.mu.Unlock()
		}
		if released := a.hanging.Load(); released != nil {
			a.spoiled.Add(1)
			<-*released
		}
		if !garble {
			agent.ServeHTTP(w, r)
			return
		}
		agent.ServeHTTP(httptest.NewRecorder(), r)
		writeGarbage(w, a.spoiled.Add(1))
	}
}

func writeGarbage(w http.ResponseWriter, turn int64) {
	kinds := []struct {
		status          int
		mediaType, body string
	}{
		{http.StatusOK, "text/html", "<html><body>Sign in</body></html>"},
		{http.StatusOK, "application/json", `{"jsonrpc":"2.0","id":1,"result":{"task":{"id":`},
		{http.StatusOK, "application/json", `{"jsonrpc":"2.0","id":1,"result":42}`},
		{http.StatusOK, "application/json", `{"jsonrpc":"2.0","id":1,"result":{}}`},
		{http.StatusOK, "application/json", ""},
		{http.StatusOK, "text/event-stream", "data: \x00\xff\xfe\n\n"},
		{http.StatusInternalServerError, "text/plain", "panic: \x00\xff"},
		{http.StatusBadGateway, "text/html", "<h1>Bad Gateway</h1>"},
		{http.StatusServiceUnavailable, "text/html", "<h1>Service Unavailable</h1>"},
		{},
	}
	kind := kinds[turn%int64(len(kinds))]
	if kind.status == 0 {
		panic(http.ErrAbortHandler) // which drops the connection
	}
	w.Header().Set("Content-Type", kind.mediaType)
	w.WriteHeader(kind.status)
	_, _ = io.WriteString(w, kind.body) // it fails only when the registry has gone
}
