// Package metrics is the Prometheus door. No label takes a value that a caller
// chooses, and only the busiest agents get series of their own.
package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"a2aregistry/api"
	"a2aregistry/auth"
	"a2aregistry/internal/problem"
)

// Group is the group of callers who may read metrics, so that a scraper needs
// no admin token. Metrics count every agent, whatever the policy.
const Group = "registry-metrics"

// Metrics counts requests, and reads the rest from its sources when scraped.
type Metrics struct {
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	// series spares each request the hashing of its labels.
	series sync.Map
}

type seriesKey struct {
	route, method string
	status        int
}

type series struct {
	requests prometheus.Counter
	duration prometheus.Observer
}

// New returns metrics with nothing counted.
func New() *Metrics {
	return &Metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "registry_requests_total", Help: "Finished requests.",
		}, []string{"route", "method", "status"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "registry_request_duration_seconds", Help: "Time to answer, streams aside. A blocking send includes the agent's work.",
			Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10, 60},
		}, []string{"route"}),
	}
}

// Observe counts a finished request.
func (m *Metrics) Observe(call api.Call) {
	key := seriesKey{call.Route, call.Method, call.Status}
	found, known := m.series.Load(key)
	if !known {
		found = series{m.requests.WithLabelValues(key.route, key.method, strconv.Itoa(key.status)), m.durations.WithLabelValues(key.route)}
		m.series.Store(key, found)
	}
	s := found.(series)
	s.requests.Inc()
	if !call.Stream {
		s.duration.Observe(call.Duration.Seconds())
	}
}

// Door serves /metrics.
func (m *Metrics) Door(sources Sources) api.Door {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.durations, sources, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	page := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return api.Door{Paths: []string{"/metrics"}, Methods: []string{http.MethodGet}, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller, _ := auth.CallerFrom(r.Context()); !caller.IsAdmin() && !slices.Contains(caller.Groups, Group) {
			problem.New(http.StatusForbidden, "metrics need the admin role or the group %s", Group).Write(w)
			return
		}
		page.ServeHTTP(w, r)
	})}
}
