//go:build linux

package faults

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
	"a2aregistry/internal/testkit/process"
)

// replica is one `registry serve`, which keeps its address and folder over restarts.
type replica struct {
	*process.Process
	testkit.Registry
	t     *testing.T
	data  string
	flags []string
	log   *os.File
}

// newReplica prepares a registry that may reach loopback and has no rate limit.
func newReplica(t *testing.T, flags ...string) *replica {
	address, folder := must(process.FreeAddress()), t.TempDir()
	r := &replica{t: t, data: filepath.Join(folder, "data"), log: must(os.Create(filepath.Join(folder, "log")))}
	r.URL = "http://" + address
	r.Admin = client.New(r.URL, testkit.AdminToken)
	r.flags = append([]string{
		"--listen", address, "--embedding", "off", "--rate-limit", "0",
		"--allow-network", "127.0.0.0/8", "--allow-webhook-network", "127.0.0.0/8",
	}, flags...)
	t.Cleanup(func() {
		r.kill()
		logged := string(must(os.ReadFile(r.log.Name())))
		if strings.Contains(logged, "panic") || strings.Contains(logged, "DATA RACE") {
			t.Error("the registry panicked or raced")
		}
		if r.log.Close(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", r.URL, logged[max(0, len(logged)-6000):])
		}
	})
	return r
}

func startReplica(t *testing.T, flags ...string) *replica {
	r := newReplica(t, flags...)
	r.start()
	return r
}

func (r *replica) launch() {
	command := exec.Command(*binary, append([]string{"serve", "--data", r.data}, r.flags...)...)
	command.Env = []string{"REGISTRY_ADMIN_TOKEN=" + testkit.AdminToken, "REGISTRY_SECRET=" + strings.Repeat("secret", 6)}
	command.Stderr = r.log
	r.Process = must(process.Start(command))
}

func (r *replica) start() {
	r.t.Helper()
	r.launch()
	r.awaitReady()
}

func (r *replica) awaitReady() {
	r.t.Helper()
	testkit.Eventually(r.t, r.URL+" is ready", func() bool {
		if r.Ended() {
			r.t.Fatalf("%s has exited", r.URL)
		}
		return r.get("/readyz") == nil
	})
}

func (r *replica) get(path string) error { return r.Admin.Get(r.t.Context(), path, nil) }

func (r *replica) kill() {
	if r.Process != nil {
		_ = r.Process.Stop(syscall.SIGKILL) // which is the error
	}
}

// terminate sends SIGTERM and requires a clean exit.
func (r *replica) terminate() {
	r.t.Helper()
	if err := r.Process.Stop(syscall.SIGTERM); err != nil {
		r.t.Errorf("after SIGTERM %s ended with: %v", r.URL, err)
	}
}

// cluster is three replicas on one PostgreSQL. Its own URL is that of a
// round-robin balancer with no health checks and no retries.
type cluster struct {
	testkit.Registry
	database *postgres
	replicas []*replica
}

// startCluster starts the replicas at the same moment, on an empty database.
func startCluster(t *testing.T, flags ...string) *cluster {
	c := &cluster{database: startPostgres(t)}
	var turn atomic.Uint64
	balancer := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(must(url.Parse(c.replicas[turn.Add(1)%uint64(len(c.replicas))].URL)))
		},
		Transport:    &http.Transport{MaxIdleConnsPerHost: 16},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	})
	t.Cleanup(balancer.Close)
	c.URL = "http://" + balancer.Listener.Addr().String()
	c.Admin = client.New(c.URL, testkit.AdminToken)
	for range 3 {
		r := newReplica(t, append([]string{"--database", c.database.URL, "--public-url", c.URL}, flags...)...)
		c.replicas = append(c.replicas, r)
		r.launch()
	}
	c.awaitReady()
	balancer.Start()
	return c
}

func (c *cluster) awaitReady() {
	for _, r := range c.replicas {
		r.awaitReady()
	}
}
