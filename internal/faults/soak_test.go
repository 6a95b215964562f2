//go:build linux

package faults

import (
	"bufio"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
	"a2aregistry/internal/testkit/workload"
)

var soak = flag.Duration("soak", 30*time.Second, "how long the soak lasts")

// metric reads one series from /metrics.
func (r *replica) metric(name string) int64 {
	r.t.Helper()
	var response *http.Response
	testkit.Eventually(r.t, "metrics are served", func() bool {
		var err error
		response, err = r.Admin.Open(r.t.Context(), http.MethodGet, "/metrics", nil, nil) //nolint:bodyclose // it is, below
		return err == nil
	})
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if value, found := strings.CutPrefix(lines.Text(), name+" "); found {
			return int64(must(strconv.ParseFloat(value, 64)))
		}
	}
	r.t.Fatalf("there is no metric %s", name)
	return 0
}

func sizeOf(folder string) (size int64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// gauge is something that must not grow by more than its slack, which leaves
// room for pools and caches to fill. A leak of one goroutine or descriptor, or of
// a few kilobytes, in each job of a ten-minute soak is past it.
type gauge struct {
	name    string
	slack   int64
	read    func() int64
	samples []int64
}

func gaugesOf(r *replica, name string) []*gauge {
	metric := func(series string, unit int64) func() int64 { return func() int64 { return r.metric(series) / unit } }
	counts := []*gauge{
		{name: name + " goroutines", slack: 40, read: metric("go_goroutines", 1)},
		{name: name + " descriptors", slack: 24, read: metric("process_open_fds", 1)},
	}
	if *soak < 5*time.Minute {
		return counts // the heap and the database have yet to reach their working size
	}
	// Each new revision adds to the cache of signed cards, up to 16 MiB, and the
	// collector's goal is up to twice the heap.
	heapSlack := int64(8 << 10)
	if *soak > 10*time.Minute {
		heapSlack += 32 << 10
	}
	return append(counts, []*gauge{
		{name: name + " heap goal KiB", slack: heapSlack, read: metric("go_memstats_next_gc_bytes", 1<<10)},
		{name: name + " resident MiB", slack: 64, read: metric("process_resident_memory_bytes", 1<<20)},
		{name: name + " data folder MiB", slack: 8, read: func() int64 { return sizeOf(r.data) >> 20 }},
	}...)
}

// compare takes the least value of a period, since a leak lifts the floor and a
// burst does not. The first fifth of the soak is for warming up.
func (g *gauge) compare(t *testing.T) {
	fifth := len(g.samples) / 5
	early, late := slices.Min(g.samples[fifth:2*fifth]), slices.Min(g.samples[4*fifth:])
	t.Logf("%-28s %6d early, %6d late", g.name, early, late)
	if late > early+g.slack {
		t.Errorf("%s grew: %v", g.name, g.samples)
	}
}

// chores is one round of all that a registry does beside tasks that end well.
func chores(t *testing.T, registry *testkit.Registry, caller *client.Client, publisher *testkit.Publisher, agent rest.Agent, round int) {
	ctx := t.Context()
	publisher.Card.Version = fmt.Sprint("1.0.", round)
	publisher.Publish(t)
	// On a slow machine a replica may shed a request, which is no leak.
	for _, err := range []error{
		registry.Admin.Post(ctx, client.Path("/v1/domains/%s/refresh", agent.DomainID), nil, nil),
		caller.Get(ctx, fmt.Sprint("/v1/search?q=translate+page+", round), nil),
		caller.Get(ctx, "/v1/tasks", nil),
		caller.Get(ctx, "/a2a/agents/"+agent.ID+testkit.CardPath, nil),
		registry.Admin.Get(ctx, "/v1/audit", nil),
	} {
		if statusOf(err) != http.StatusServiceUnavailable {
			testkit.Must(t, err)
		}
	}
	if caller.Post(ctx, "/v1/delegate", rest.DelegateRequest{Agent: fmt.Sprint("missing-", round), Text: "hello"}, nil) == nil {
		t.Error("a message to no agent was taken")
	}
	for _, err := range caller.Events(ctx, http.MethodPost, "/v1/delegate", rest.DelegateRequest{Agent: agent.ID, Text: "count", Stream: true}, "") {
		if statusOf(err) != http.StatusServiceUnavailable {
			testkit.Must(t, err)
		}
		break // as a caller does who hangs up
	}
}

func soakRegistry(t *testing.T, registry *testkit.Registry, gauges []*gauge) {
	publisher := testkit.NewPublisher(t, "Translator", "Translate a page")
	agent, caller := registry.Add(t, publisher.URL), registry.Caller(t, "team")
	load := workload.Start(t, workload.Config{Admin: registry.Admin, Caller: caller, Users: 4, Seed: *seed, Pause: 150 * time.Millisecond, CheckAsItGoes: true})
	const samples = 50
	for sample, round, began := 1, 0, time.Now(); sample <= samples && !t.Failed(); round++ {
		chores(t, registry, caller, publisher, agent, round)
		time.Sleep(min(*soak/samples, time.Second) / 2)
		for ; sample <= samples && time.Since(began) >= *soak*time.Duration(sample)/samples; sample++ {
			for _, g := range gauges {
				g.samples = append(g.samples, g.read())
			}
		}
	}
	if t.Logf("%+v", load.Finish()); !t.Failed() {
		for _, g := range gauges {
			g.compare(t)
		}
	}
}

func TestASoakLeavesNothingGrowing(t *testing.T) {
	retention := []string{"--task-retention", "45s"}
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		r := startReplica(t, retention...)
		soakRegistry(t, &r.Registry, gaugesOf(r, "node"))
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		c := startCluster(t, retention...)
		var gauges []*gauge
		for i, r := range c.replicas {
			gauges = append(gauges, gaugesOf(r, fmt.Sprint("replica ", i+1))...)
		}
		soakRegistry(t, &c.Registry, gauges)
	})
}
