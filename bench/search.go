//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"a2aregistry/index"
	"a2aregistry/internal/embed"
)

// searchesPerChange is far fewer than a real registry has.
const searchesPerChange = 10

// searchFor returns an operation that searches for a new request each time.
func (r *registry) searchFor() func() error {
	to := r.caller("/v1/search?q=")
	return func() error {
		_, err := to.fetch(http.MethodGet, url.QueryEscape(r.lab.request()), "", `"confidence"`)
		return err
	}
}

func (r *registry) searching(name string) *contender {
	return calling(name, r.server, 1, r.searchFor())
}

func (l *lab) compareSearch() {
	for _, skills := range []int{l.fewSkills, l.manySkills} {
		l.scoped(func() {
			engine := func(role string) *server {
				peer := l.peer(role, "-agents", skills/skillsPerAgent, "-skills", skillsPerAgent)
				peer.settle()
				return peer
			}
			asking := func(name string, peer *server) *contender {
				c := inProcess(name, peer, l.request)
				c.slowness = 20
				return c
			}
			sqlite, bleve := engine("fts5"), asking("Bleve's match query, in process", engine("bleve"))
			pair := func(r *registry) (ours, fts5 *contender) {
				return r.searching("registry"), asking("SQLite FTS5, in process", sqlite)
			}
			newcomers := l.publish(l.searches/2/searchesPerChange, skillsPerAgent)
			r := l.withCatalog(skills, newcomers.trust()...)
			// With few skills the cost is that of HTTP and the reply, which the others are spared.
			tenth, half := 0.1, 0.5
			if skills == l.fewSkills {
				tenth, half = noTarget, noTarget
			}
			work := "Keyword search over HTTP, " + count(skills) + " skills"

			// The index keeps the postings that it has read, so only FTS5 warms up.
			asking("", sqlite).take(l.searches / 20)
			ours, fts5 := pair(r)
			for range l.rounds {
				ours.take(l.searches / 2 / l.rounds)
				fts5.take(l.searches / 10 / l.rounds)
			}
			l.report.compareCPU(work+": the first "+count(len(ours.times))+" after a start", ours, fts5, tenth)

			ours, fts5 = pair(r)
			l.race(5*l.searches, ours, fts5, bleve)
			l.report.compareCPU(work, ours, fts5, tenth)
			l.report.compareCPU(work, ours, bleve, half)

			// A change's own work is not counted, and all that it leaves to searches is.
			ours, fts5 = pair(r)
			for i, origin := range newcomers.origins {
				r.ask("DELETE /v1/domains/"+r.add(l.shelf[skills].origins[i]).DomainID, nil, nil)
				r.add(origin)
				r.settleFor(20 * time.Millisecond)
				ours.take(searchesPerChange)
				fts5.take(searchesPerChange / 2)
			}
			l.report.compareCPU(work+": an agent replaced before every "+count(searchesPerChange), ours, fts5, tenth)
		})
	}
}

// standInModel is an embedding service whose vectors cost nothing and mean nothing.
func (l *lab) standInModel() string { return l.peer("embeddings").url + "/v1?model=noise" }

func (l *lab) compareResolve() {
	model := embed.Default
	if l.quick {
		model = l.standInModel()
	}
	r := l.withCatalog(l.fewSkills, "--embedding", model)
	// Made-up words fit no skill well, and the threshold is not what is measured.
	resolve := r.caller("/v1/delegate").posting(func() string { return `{"minConfidence":0,"text":"` + l.request() + `"}` }, completed)
	search, send := r.searchFor(), r.proxyOf(r.plain).posting(l.sendMessage, completed)
	ours := calling("registry", r.server, 1, resolve)
	both := calling("A search, then a send", r.server, 1, func() error {
		if err := search(); err != nil {
			return err
		}
		return send()
	})
	l.race(l.searches/4, ours, both)
	l.report.compareCPU("Resolve and delegate with embeddings, "+count(l.fewSkills)+" skills", ours, both, 1)
}

func (l *lab) compareRestart() {
	r := l.withCatalog(l.manySkills)
	// A start is over when a first search has been answered.
	starting := func(name string, prepare func()) *contender {
		c := &contender{name: name, cpu: func() time.Duration { return 0 }}
		c.prepare = func() {
			r.settle()
			r.shutDown()
			prepare()
		}
		c.turn = func(int) ([]time.Duration, error) {
			r.start()
			r.caughtUp()
			return []time.Duration{0}, r.searchFor()()
		}
		return c
	}
	restart := starting("registry", func() {})
	rebuild := starting("A start that builds the index", func() { check(os.RemoveAll(filepath.Join(r.data, index.DirName))) })
	for _, c := range []*contender{restart, restart, rebuild, restart} {
		c.take(1)
	}
	l.report.compareTime("Restart with "+count(l.manySkills)+" skills", restart, rebuild, 0.1)
}

func (l *lab) measureVectors() {
	r := l.withCatalog(l.manySkills)
	keywords := r.searching("Keywords alone")
	hybrid := l.withCatalog(l.manySkills, "--embedding", l.standInModel())
	ours := hybrid.searching("registry")
	l.race(l.searches/2, ours, keywords)
	work := count(l.manySkills) + " skills with vectors"
	l.report.compareCPU("Search of "+work+", without the model", ours, keywords, noTarget)
	_, peak := hybrid.memory()
	l.report.limit(work+", without the model: peak memory", peak, 1e9, megabytes)
}

// manyRules admits all that an open policy does, so both leave the same work. Nine
// rules in ten name a domain, and the others bear on every agent.
func manyRules(n int, origins []string) string {
	var text strings.Builder
	text.WriteString(allowList)
	for i := 1; i < n; i++ {
		if i%10 == 0 {
			fmt.Fprintf(&text, "  - {effect: deny, verdicts: verified, callers: intern%d}\n", i)
		} else {
			fmt.Fprintf(&text, "  - {effect: allow, domains: %q, groups: [staff, team%d]}\n", strings.TrimPrefix(origins[i%len(origins)], "https://"), i%30)
		}
	}
	return text.String()
}

func (l *lab) compareRules() {
	const rules = 1000
	none, many := l.withCatalog(l.manySkills), l.withCatalog(l.manySkills)
	none.applyPolicy("mode: open\n")
	many.applyPolicy(manyRules(rules, l.shelf[l.manySkills].origins))
	many.settle()
	compare := func(work string, n int, contender func(*registry, string) *contender) {
		ours, beside := contender(many, "registry"), contender(none, "No rules")
		l.race(n, ours, beside)
		l.report.compareCPU(work+" under "+count(rules)+" policy rules", ours, beside, 1.1)
	}
	compare("Search", 2*l.searches, (*registry).searching)
	compare("SendMessage", l.sends, (*registry).sending)
}
