package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"a2aregistry/a2aproxy"
	"a2aregistry/api"
	"a2aregistry/catalog"
	"a2aregistry/crawler"
	"a2aregistry/index"
)

const (
	// namedAgents bounds the agent label. The REST API has every agent's health.
	namedAgents = 100
	// queryTimeout is half of Prometheus's default for a whole scrape.
	queryTimeout = 5 * time.Second
)

// Sources are the parts whose state is read at each scrape.
type Sources struct {
	Server  *api.Server
	Catalog *catalog.Catalog
	Crawler *crawler.Crawler
	Index   *index.Index
	Proxy   *a2aproxy.Proxy
}

// Describe says nothing, which lets the set of series vary between scrapes.
func (Sources) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector].
func (s Sources) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int) {
		out <- sample(name, help, prometheus.GaugeValue, float64(value), nil)
	}
	requests, bytes := s.Server.Load()
	gauge("open_requests", "Requests and streams that are open.", requests)
	gauge("open_request_bytes", "Bytes in their bodies.", int(bytes))

	agents, skills := s.Catalog.Totals()
	gauge("agents", "Active agents.", agents)
	gauge("skills", "Their skills.", skills)
	gauge("reviews_waiting", "Agents and changes that wait for an admin.", s.Catalog.Waiting())
	gauge("policy_refused", "1 while the policy file is refused and an earlier one is in force.", oneIf(s.Catalog.Policy().Error != ""))

	indexed := s.Index.Status()
	gauge("skills_unindexed", "Skills that wait for a vector.", indexed.Pending)
	gauge("embedding_failed", "1 while the embedding model cannot be loaded.", oneIf(indexed.Semantic == index.Failed))

	work := s.Proxy.Stats()
	gauge("sends_waiting", "Messages whose callers are not yet answered.", work.Calls)
	gauge("tasks_followed", "Open tasks that this process follows.", work.Tasks)
	gauge("webhooks_served", "Webhooks that this process delivers to.", work.Webhooks)
	gauge("accepting_messages", "0 while new messages are refused, as for a full disk.", oneIf(s.Proxy.Ready() == nil))

	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	if due, err := s.Crawler.Crawling(ctx); err == nil {
		gauge("fetches_due", "Fetches under way or due.", due)
	}
	collectAgents(out, s.Proxy.AllHealth())
}

func collectAgents(out chan<- prometheus.Metric, all map[string]a2aproxy.Health) {
	busiest := slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(cmp.Compare(all[b].Messages, all[a].Messages), cmp.Compare(a, b)) })
	var messages, failures, down float64
	for rank, id := range busiest {
		health := all[id]
		isDown := float64(oneIf(health.Status == a2aproxy.HealthDown))
		messages, failures, down = messages+float64(health.Messages), failures+float64(health.Failures), down+isDown
		if rank >= namedAgents {
			continue
		}
		agent := prometheus.Labels{"agent": id}
		out <- sample("agent_messages_total", "Messages forwarded to one of the busiest agents.", prometheus.CounterValue, float64(health.Messages), agent)
		out <- sample("agent_failures_total", "Those that got an error or no reply.", prometheus.CounterValue, float64(health.Failures), agent)
		out <- sample("agent_down", "1 while it does not answer. A 401 is an answer.", prometheus.GaugeValue, isDown, agent)
		out <- sample("agent_first_reply_p95_seconds", "Its time to a first reply, over its last 100 messages.", prometheus.GaugeValue, health.P95Millis/1000, agent)
	}
	out <- sample("messages_total", "Messages forwarded to any agent.", prometheus.CounterValue, messages, nil)
	out <- sample("message_failures_total", "Those that got an error or no reply.", prometheus.CounterValue, failures, nil)
	out <- sample("agents_down", "Agents that do not answer.", prometheus.GaugeValue, down, nil)
}

func sample(name, help string, kind prometheus.ValueType, value float64, labels prometheus.Labels) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc("registry_"+name, help, nil, labels), kind, value)
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
