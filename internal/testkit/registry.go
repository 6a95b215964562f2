// Package testkit runs a whole registry, and publishers for it, on loopback.
package testkit

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/client"
	"a2aregistry/internal/embed"
	"a2aregistry/internal/server"
	"a2aregistry/store/storetest"
)

// AdminToken signs in to every test registry as its admin.
const AdminToken = "admin-token-of-the-test-registry"

// Registry is a running registry. It stops when its test ends.
type Registry struct {
	URL    string
	Config server.Config
	Admin  *client.Client
	// Stop shuts it down as SIGTERM would, and waits.
	Stop func()
}

// Config returns the settings that [Start] begins with: a new database, loopback
// allowed, and neither embeddings nor a rate limit.
func Config(t testing.TB) server.Config {
	t.Helper()
	database := storetest.Config(t)
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	return server.Config{
		Data: database.Dir, Database: database.URL, AdminToken: AdminToken, Secret: strings.Repeat("secret", 6),
		AllowNetworks: loopback, AllowWebhookNetworks: loopback, Embedding: embed.Off, Version: "test",
	}
}

// Start runs a new registry, after each change to its settings.
func Start(t testing.TB, changes ...func(*server.Config)) *Registry {
	t.Helper()
	r := &Registry{Config: Config(t)}
	for _, change := range changes {
		change(&r.Config)
	}
	r.start(t, "127.0.0.1:0")
	return r
}

// Restart stops the registry and starts it again, on the same data and address.
func (r *Registry) Restart(t testing.TB) {
	t.Helper()
	r.Stop()
	_, address, _ := strings.Cut(r.URL, "://")
	r.start(t, address)
}

func (r *Registry) start(t testing.TB, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	registry, err := server.Open(ctx, r.Config, listener)
	if err != nil {
		cancel()
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- registry.Run(ctx) }()
	r.URL = "http://" + listener.Addr().String()
	r.Admin = client.New(r.URL, AdminToken)
	r.Stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("the registry stopped with: %v", err)
		}
	})
	t.Cleanup(r.Stop)
}

// Token makes a token for a caller.
func (r *Registry) Token(t testing.TB, name string, groups ...string) string {
	t.Helper()
	var made rest.NewToken
	Must(t, r.Admin.Post(t.Context(), "/v1/tokens", auth.Grant{Name: name, Groups: groups}, &made))
	return made.Secret
}

// Caller returns a client that is signed in as a new caller.
func (r *Registry) Caller(t testing.TB, name string, groups ...string) *client.Client {
	t.Helper()
	return client.New(r.URL, r.Token(t, name, groups...))
}

// Add registers a domain, waits for its crawl, and returns its first agent.
func (r *Registry) Add(t testing.TB, domain string) rest.Agent {
	t.Helper()
	return r.crawl(t, "/v1/domains?wait=true", map[string]string{"domain": domain})
}

// Refresh has an agent's domain crawled again, and returns its first agent.
func (r *Registry) Refresh(t testing.TB, agent rest.Agent) rest.Agent {
	t.Helper()
	return r.crawl(t, client.Path("/v1/domains/%s/refresh", agent.DomainID)+"?wait=true", nil)
}

func (r *Registry) crawl(t testing.TB, path string, body any) rest.Agent {
	t.Helper()
	var crawled struct {
		Error  string       `json:"error"`
		Agents []rest.Agent `json:"agents"`
	}
	Must(t, r.Admin.Post(t.Context(), path, body, &crawled))
	if len(crawled.Agents) == 0 {
		t.Fatalf("the crawl found no agent: %s", crawled.Error)
	}
	return crawled.Agents[0]
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until a condition holds. Its deadline only keeps a broken
// test from hanging, and says nothing of speed.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}
