//go:build linux

package main

import (
	"io/fs"
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"a2aregistry/index"
)

// crawledSkills is about what a real card has.
const crawledSkills = 3

func (l *lab) compareCrawl() {
	for _, domains := range []int{l.domains / 10, l.domains} {
		l.scoped(func() { l.crawl(domains) })
	}
}

func (l *lab) crawl(domains int) {
	s := l.publish(domains, crawledSkills)
	r := l.newRegistry(s.trust()...)
	bare := inProcess("A bare fetch-and-verify loop", l.peer("fetch-and-verify", "-dir", s.dir), func() string { return strings.Join(s.origins, " ") })
	var ids []string
	first := calling("registry", r.server, 1, func() error { return attempt(func() { ids = r.register(s.origins) }) })
	again := calling("registry", r.server, 1, func() error { return attempt(func() { r.refresh(ids) }) })

	// A first crawl happens once, so the loop runs between the two passes.
	first.take(1)
	r.settle()
	bare.take(1)
	indexed := r.indexFiles()
	again.take(1)
	r.settle()

	work := "Crawling " + count(domains) + " domains"
	l.report.compareTime(work, first, bare, 3)
	l.report.compareCPU(work, first, bare, noTarget)
	l.report.compareTime(work+" again, unchanged", again, bare, 3)
	l.report.compareCPU(work+" again, unchanged", again, bare, noTarget)
	after := r.indexFiles()
	maps.DeleteFunc(after, func(name string, changed time.Time) bool { return indexed[name].Equal(changed) })
	l.report.limit(work+" again: index files written", float64(len(after)), 0, rounded)
}

// refresh has each domain crawled now, and waits for all.
func (r *registry) refresh(ids []string) {
	admin := r.lab.caller(r.url, adminToken)
	var next atomic.Int64
	calling("registry", r.server, 8, func() error {
		_, err := admin.fetch(http.MethodPost, "/v1/domains/"+ids[next.Add(1)-1]+"/refresh", "", "")
		return err
	}).take(len(ids))
	r.caughtUp()
}

// indexFiles says when each file of the index last changed.
func (r *registry) indexFiles() map[string]time.Time {
	files := map[string]time.Time{}
	check(filepath.Walk(filepath.Join(r.data, index.DirName), func(path string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			files[path] = file.ModTime()
		}
		return err
	}))
	return files
}

func (l *lab) compareVerify() {
	for _, skills := range []int{crawledSkills, 200} {
		verifier := func(name, role string) *contender {
			return inProcess(name, l.peer(role, "-agents", 20, "-skills", skills), func() string { return "" })
		}
		ours, sdk := verifier("registry", "verify"), verifier("The Go SDK's `a2acrypto`", "a2acrypto")
		l.race(max(l.searches*10/(7+skills), 100), ours, sdk)
		l.report.compareCPU("Verifying a card of "+count(skills)+" skills", ours, sdk, 1)
	}
}
