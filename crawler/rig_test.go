package crawler

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/auth"
	"a2aregistry/catalog"
	"a2aregistry/credential"
	"a2aregistry/index"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/keys"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/verify"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// site is a publisher on loopback, with a key set and ETags.
type site struct {
	*httptest.Server
	signer *verify.Signer

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	requests []*http.Request
}

func newSite(t testing.TB) *site {
	s := &site{signer: must(verify.GenerateSigner()), handlers: map[string]http.HandlerFunc{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		handler := s.handlers[r.URL.Path]
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		if handler == nil {
			handler = http.NotFound
		}
		handler(w, r)
	}))
	s.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	s.Start()
	t.Cleanup(s.Close)
	s.put(keys.WellKnownPath, s.signer.KeySet().JSON())
	return s
}

func (s *site) handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

func (s *site) put(path string, body []byte, header ...string) { s.handle(path, file(body, header...)) }

// file serves a body with an ETag, and with the header's names and values.
func file(body []byte, header ...string) http.HandlerFunc {
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(body))
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", etag)
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(body)))
	}
}

func status(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
	}
}

// asked returns the requests for paths with a prefix.
func (s *site) asked(prefix string) (requests []*http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if strings.HasPrefix(r.URL.Path, prefix) {
			requests = append(requests, r)
		}
	}
	return requests
}

type object = map[string]any

func skill(id string) object {
	return object{"id": id, "name": id, "description": "Handles " + id, "tags": []string{"test"}}
}

func unsignedCard(origin, name string, changes ...object) []byte {
	c := object{
		"name": name, "description": "An agent.", "version": "1.0.0", "capabilities": object{"streaming": true},
		"supportedInterfaces": []object{{"url": origin + "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}},
		"defaultInputModes":   []string{"text/plain"}, "defaultOutputModes": []string{"text/plain"}, "skills": []object{skill(name)},
	}
	for _, change := range changes {
		maps.Copy(c, change)
	}
	return must(json.Marshal(c))
}

func (s *site) card(name string, changes ...object) []byte {
	return must(s.signer.Sign(unsignedCard(s.URL, name, changes...), ""))
}

func link(url string) object { return object{"type": "application/a2a-agent-card+json", "url": url} }

func catalogOf(entries ...object) []byte { return must(json.Marshal(object{"entries": entries})) }

// publish lists n signed cards in the site's catalog.
func (s *site) publish(n int) {
	entries := make([]object, n)
	for i := range entries {
		path := fmt.Sprintf("/cards/%d.json", i)
		s.put(path, s.card(fmt.Sprint("agent", i)))
		entries[i] = link(path)
	}
	s.put(catalogPath, catalogOf(entries...))
}

// rig is a running crawler with a real database, catalog and index.
type rig struct {
	*Crawler
	t     testing.TB
	index *index.Index
	ahead atomic.Int64
	stop  func()
}

func loopbackGuard(t testing.TB, roots *x509.CertPool) *outbound.Guard {
	guard := outbound.New(outbound.Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, RootCAs: roots})
	t.Cleanup(guard.Close)
	return guard
}

func newRig(t testing.TB) *rig { return rigOn(t, storetest.Open(t), nil) }

func rigOn(t testing.TB, db *store.DB, extended ExtendedCardFunc) *rig {
	return rigWith(t, db, loopbackGuard(t, nil), extended)
}

func rigWith(t testing.TB, db *store.DB, guard *outbound.Guard, extended ExtendedCardFunc) *rig {
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	r := &rig{t: t, index: must(index.Open(index.Config{Dir: filepath.Join(t.TempDir(), "index"), DB: db, Log: log}))}
	vault := must(credential.Open(t.Context(), db, must(seal.New(strings.Repeat("s", 40))), guard, log))
	now := func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	cat := must(catalog.Open(t.Context(), catalog.Config{DB: db, Index: r.index, Credentials: vault, Log: log, Now: now}))
	r.Crawler = New(Config{DB: db, Catalog: cat, Guard: guard, Vault: vault, Extended: extended, Log: log, Now: now})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = sync.OnceFunc(func() { cancel(); running.Wait(); _ = r.index.Close() })
	t.Cleanup(r.stop)
	return r
}

// pass moves the clock on.
func (r *rig) pass(d time.Duration) {
	r.ahead.Add(int64(d))
	r.wake()
}

func (r *rig) begin(typed string, approve bool) Ticket {
	r.t.Helper()
	added := must(r.Add(r.t.Context(), "admin", approve, typed))[0]
	if added.Err != nil {
		r.t.Fatal(added.Err)
	}
	return added.Ticket
}

func (r *rig) await(ticket Ticket) store.Domain {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	if err := r.Wait(ctx, ticket); err != nil {
		r.t.Fatal(err)
	}
	return must(r.Domain(ctx, ticket.DomainID))
}

func (r *rig) add(typed string) store.Domain { return r.await(r.begin(typed, false)) }

func (r *rig) refresh(d store.Domain) store.Domain {
	return r.await(must(r.Refresh(r.t.Context(), d.ID, false)))
}

// wantAgents compares a domain's agents, each as name:state, in order of name.
func (r *rig) wantAgents(d store.Domain, want string) {
	r.t.Helper()
	var agents []string
	for _, agent := range r.config.Catalog.InDomain(d.ID) {
		agents = append(agents, agent.Card.Name+":"+string(agent.State))
	}
	slices.Sort(agents)
	if got := strings.Join(agents, " "); got != want {
		r.t.Errorf("agents are %q, want %q; fetches: %+v", got, want, must(r.Fetches(r.t.Context(), d.ID, 0, 9)))
	}
}

// wantFetch requires a fetch whose URL ends in suffix, with an outcome and words.
func (r *rig) wantFetch(d store.Domain, suffix string, outcome Outcome, words string) {
	r.t.Helper()
	fetches := must(r.Fetches(r.t.Context(), d.ID, 0, 100))
	if !slices.ContainsFunc(fetches, func(f store.Fetch) bool {
		return strings.HasSuffix(f.URL, suffix) && f.Outcome == string(outcome) && strings.Contains(f.Detail, words)
	}) {
		r.t.Errorf("no fetch of %s is %s with %q: %+v", suffix, outcome, words, fetches)
	}
}

func (r *rig) finds(caller auth.Caller, text string) bool {
	return len(must(r.config.Catalog.Search(r.t.Context(), caller, index.Query{Text: text, Limit: 5})).Hits) > 0
}

func caller(name string) auth.Caller { return auth.Caller{ID: name, Role: auth.RoleCaller} }
