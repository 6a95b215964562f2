package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/problem"
	"a2aregistry/store/storetest"
)

const patience = 30 * time.Second

// fixture is a running server with doors that misbehave on request.
type fixture struct {
	*Server
	t      testing.TB
	url    string
	client *http.Client
	tokens *auth.Tokens
	secret map[string]string
	logs   lockedBuffer
	// release lets /hold answer, and makes /stream send an event.
	release chan struct{}
	// ended receives why a handler gave up.
	ended chan error
	stop  func() error
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, config Config, doors ...Door) *fixture {
	f := &fixture{t: t, secret: map[string]string{}, release: make(chan struct{}), ended: make(chan error, 100)}
	if config.Log == nil {
		config.Log = slog.New(LogHandler(slog.NewTextHandler(&f.logs, &slog.HandlerOptions{Level: slog.LevelDebug})))
	}
	var err error
	f.tokens, err = auth.OpenTokens(t.Context(), storetest.Open(t), config.Log)
	must(t, err)
	for name, role := range map[string]auth.Role{"root": auth.RoleAdmin, "alice": auth.RoleCaller, "bob": auth.RoleCaller} {
		_, f.secret[name], err = f.tokens.Create(t.Context(), "test", auth.Grant{Name: name, Role: role})
		must(t, err)
	}
	config.Auth = &auth.Authenticator{Tokens: f.tokens}
	f.Server = New(config)
	rest.Tokens(f.REST(), f.tokens)
	f.Mount(doors...)
	f.Mount(Door{Paths: []string{"/do/*what"}, Handler: http.HandlerFunc(f.misbehave)})

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f.url, f.client = "http://"+listener.Addr().String(), &http.Client{Transport: &http.Transport{}}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- f.Serve(ctx, listener) }()
	f.stop = sync.OnceValue(func() error { cancel(); return <-served })
	t.Cleanup(func() { f.client.CloseIdleConnections(); must(t, f.stop()) })
	return f
}

func (f *fixture) useHTTP2() {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	f.client = &http.Client{Transport: &http.Transport{Protocols: protocols}}
}

func (f *fixture) misbehave(w http.ResponseWriter, r *http.Request) {
	size, err := io.Copy(io.Discard, r.Body)
	if refusal, ok := err.(*problem.Problem); ok { //nolint:errorlint // doors are promised it unwrapped
		f.ended <- err
		refusal.Write(w)
		return
	}
	what := strings.TrimPrefix(r.URL.Path, "/do/")
	switch what {
	case "panic-late":
		w.(http.Flusher).Flush()
		fallthrough
	case "panic":
		panic("boom")
	case "flood":
		for err == nil {
			_, err = w.Write(make([]byte, 1<<20))
		}
		f.ended <- err
	case "hold", "stream":
		for {
			if what == "stream" {
				fmt.Fprintln(w, "event")
				w.(http.Flusher).Flush()
			}
			select {
			case <-r.Context().Done():
				f.ended <- context.Cause(r.Context())
				return
			case <-f.release:
			}
			if what == "hold" {
				return
			}
		}
	default:
		caller, _ := auth.CallerFrom(r.Context())
		fmt.Fprintf(w, "%s sent %d over %s", caller.ID, size, r.Proto)
	}
}

type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (f *fixture) request(caller, method, path string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, body)
	must(f.t, err)
	if caller != "" {
		request.Header.Set("Authorization", "Bearer "+f.secret[caller])
	}
	return request
}

func (f *fixture) do(request *http.Request) reply {
	response, err := f.client.Do(request)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), err}
}

func (f *fixture) get(caller, path string) reply {
	return f.do(f.request(caller, http.MethodGet, path, nil))
}

func (f *fixture) post(caller, path string, body io.Reader) reply {
	return f.do(f.request(caller, http.MethodPost, path, body))
}

// hold opens a request with a body of that size, and waits until it is let in.
func (f *fixture) hold(caller string, size int) <-chan reply {
	before, _ := f.Load()
	replied, request := make(chan reply, 1), f.request(caller, http.MethodPost, "/do/hold", zeros(size))
	go func() { replied <- f.do(request) }()
	f.await("the request to be let in", func() bool { open, _ := f.Load(); return open > before })
	return replied
}

func (f *fixture) open(caller, path string, body io.Reader) *bufio.Reader {
	response, err := f.client.Do(f.request(caller, http.MethodPost, path, body))
	must(f.t, err)
	f.t.Cleanup(func() { response.Body.Close() })
	return bufio.NewReader(response.Body)
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) awaitIdle() {
	f.t.Helper()
	f.await("everything to be released", func() bool { open, held := f.Load(); return open == 0 && held == 0 })
}

func (f *fixture) wantEnded(words string) {
	f.t.Helper()
	select {
	case err := <-f.ended:
		if !strings.Contains(err.Error(), words) {
			f.t.Fatalf("the handler ended with %q, want %q", err, words)
		}
	case <-time.After(patience):
		f.t.Fatal("the handler never ended")
	}
}

func (r reply) want(t testing.TB, status int, words string) reply {
	t.Helper()
	if r.err != nil || r.status != status || !strings.Contains(r.body, words) {
		t.Fatalf("got %d %q, %v; want %d with %q", r.status, r.body, r.err, status, words)
	}
	if retry := r.header.Get("Retry-After"); (retry != "") != (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) {
		t.Fatalf("a %d has Retry-After %q", status, retry)
	}
	return r
}

func zeros(size int) io.Reader { return bytes.NewReader(make([]byte, size)) }

func TestOnlyHealthAndTheDescriptionArePublic(t *testing.T) {
	f := start(t, Config{}, Door{Paths: []string{"/metrics"}, Admin: true, Handler: http.NotFoundHandler()})
	f.get("", "/healthz").want(t, http.StatusOK, "ok")
	f.get("", "/readyz").want(t, http.StatusOK, "ready")
	f.get("", "/openapi.json").want(t, http.StatusOK, "/v1/tokens")
	for _, path := range []string{"/v1/me", "/v1/tokens", "/do/echo", "/metrics"} {
		if got := f.get("", path).want(t, http.StatusUnauthorized, "Bearer TOKEN"); got.header.Get("WWW-Authenticate") == "" {
			t.Errorf("%s names no scheme", path)
		}
	}
	f.get("alice", "/do/echo").want(t, http.StatusOK, "alice sent 0")
	f.get("alice", "/metrics").want(t, http.StatusForbidden, "admin role")
}

func TestEveryRefusalIsAProblemWhoseRequestIDIsInTheLog(t *testing.T) {
	f := start(t, Config{})
	for path, status := range map[string]int{
		"/nowhere":            http.StatusNotFound,
		"/v1/tokens/x":        http.StatusMethodNotAllowed,
		"/v1/tokens?all=some": http.StatusUnprocessableEntity,
		"/v1/tokens?every=1":  http.StatusUnprocessableEntity,
		"/v1/tokens?all=%zz":  http.StatusBadRequest,
		"/do/echo?q=%00":      http.StatusBadRequest,
		"/do/%ff":             http.StatusBadRequest,
		"/do/panic":           http.StatusInternalServerError,
	} {
		got := f.get("root", path).want(t, status, "")
		var told problem.Problem
		must(t, json.Unmarshal([]byte(got.body), &told))
		if got.header.Get("Content-Type") != problem.MediaType || told.Status != status || strings.Contains(got.body, "boom") ||
			told.RequestID == "" || told.RequestID != got.header.Get(problem.RequestIDHeader) {
			t.Errorf("%s gave %v %s", path, got.header, got.body)
		}
		f.await("the log line of "+path, func() bool { return strings.Contains(f.logs.String(), "request="+told.RequestID) })
	}
}

func TestLogsHoldNoTokenQueryOrBody(t *testing.T) {
	f := start(t, Config{})
	f.secret["mallory"] = "confidential-token"
	f.post("mallory", "/do/confidential", nil).want(t, http.StatusUnauthorized, "")
	f.post("root", "/v1/tokens", strings.NewReader(`{"confidential":1}`)).want(t, http.StatusUnprocessableEntity, "")
	f.post("alice", "/do/echo?q=confidential", strings.NewReader("confidential")).want(t, http.StatusOK, "")
	must(t, f.stop())
	if logs := f.logs.String(); strings.Contains(logs, "confidential") || strings.Contains(logs, f.secret["alice"]) || !strings.Contains(logs, "caller=alice") {
		t.Errorf("logged:\n%s", logs)
	}
}

func TestAPanicInAStreamCutsItAndFreesItsPlace(t *testing.T) {
	f := start(t, Config{})
	if got := f.get("alice", "/do/panic-late"); got.err == nil {
		t.Errorf("the reply looks whole: %+v", got)
	}
	f.awaitIdle()
}

func TestAReplicaThatLostItsDatabaseIsAliveButRefusesCalls(t *testing.T) {
	var current atomic.Bool
	f := start(t, Config{Current: current.Load})
	f.get("", "/healthz").want(t, http.StatusOK, "")
	f.get("", "/readyz").want(t, http.StatusServiceUnavailable, "database")
	f.get("alice", "/do/echo").want(t, http.StatusServiceUnavailable, "database")
	current.Store(true)
	f.get("alice", "/do/echo").want(t, http.StatusOK, "")
}

func TestForwardedHeadersCountOnlyFromATrustedProxy(t *testing.T) {
	for _, trusted := range [][]netip.Prefix{nil, {netip.MustParsePrefix("127.0.0.0/8")}} {
		f := start(t, Config{TrustedProxies: trusted})
		request := f.request("alice", http.MethodGet, "/do/echo", nil)
		request.Header.Set("X-Forwarded-For", "192.0.2.7")
		request.Header.Set(problem.RequestIDHeader, "from-the-proxy")
		id := f.do(request).header.Get(problem.RequestIDHeader)
		must(t, f.stop())
		if believed := trusted != nil; (id == "from-the-proxy") != believed || strings.Contains(f.logs.String(), "192.0.2.7") != believed {
			t.Errorf("trusting %v gave the id %q and logged:\n%s", trusted, id, f.logs.String())
		}
	}
}

func TestADoorCanIdentifyAndRefuseInItsOwnWay(t *testing.T) {
	calls := make(chan Call, 2)
	f := start(t, Config{Observe: func(call Call) { calls <- call }}, Door{
		Paths: []string{"/pages/:name"}, Handler: http.NotFoundHandler(),
		Identify: func(*http.Request) (auth.Session, error) { return auth.Session{}, auth.ErrUnauthenticated },
		Refuse:   func(w http.ResponseWriter, _ *http.Request, _ *problem.Problem) { fmt.Fprint(w, "please sign in") },
	})
	f.get("root", "/pages/home").want(t, http.StatusOK, "please sign in")
	if call := <-calls; call.Route != "/pages/:name" || call.Status != http.StatusUnauthorized {
		t.Errorf("observed %+v", call)
	}
}

// BenchmarkMiddleware shows what the server adds to a handler that does nothing.
func BenchmarkMiddleware(b *testing.B) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	f := start(b, Config{Limits: Limits{Rate: 1e9}, Log: slog.New(slog.DiscardHandler)}, Door{Paths: []string{"/call"}, Handler: handler})
	for name, handler := range map[string]http.Handler{"bare": handler, "server": f.Server} {
		b.Run(name, func(b *testing.B) {
			server := httptest.NewServer(handler)
			defer server.Close()
			f.url = server.URL
			b.ReportAllocs()
			for b.Loop() {
				f.post("alice", "/call", zeros(500)).want(b, http.StatusOK, "")
			}
		})
	}
}
