//go:build linux

package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
)

const (
	skillsPerAgent = 10
	// importBatch is the most domains that one request takes.
	importBatch = 1000
)

// site is the publishers' process, which serves many domains.
type site struct {
	origins []string
	// dir has the certificate authority of them all.
	dir string
}

func (l *lab) publish(agents, skills int) site {
	s := site{dir: l.folder()}
	publishers := l.peer("publishers", "-agents", agents, "-skills", skills, "-dir", s.dir)
	check(client.New(publishers.url, "").Get(context.Background(), "/", &s.origins))
	return s
}

// trust returns the flags that let a registry crawl the site.
func (s site) trust() []string { return []string{"--ca-file", filepath.Join(s.dir, "authority.pem")} }

// register adds domains of one agent each, waits for them, and returns their ids.
func (r *registry) register(origins []string) (ids []string) {
	before := r.caughtUp().Agents
	for batch := range slices.Chunk(origins, importBatch) {
		var imported rest.ImportedDomains
		r.ask("POST /v1/imports", rest.DomainImport{Domains: batch}, &imported)
		for _, result := range imported.Results {
			expect(result.Domain != nil, "a domain was refused: %s", result.Error)
			ids = append(ids, result.Domain.ID)
		}
	}
	added := r.caughtUp().Agents - before
	expect(added == len(origins), "%d of %d agents became active", added, len(origins))
	return ids
}

// stock is a stopped registry with a catalog, which groups take copies of.
type stock struct {
	registry
	origins []string
}

// withCatalog starts a registry that holds so many skills. Their publishers are
// gone by then, and no crawl is due for an hour.
func (l *lab) withCatalog(skills int, flags ...string) *registry {
	if l.shelf[skills] == nil {
		log.Printf("crawling %s skills", count(skills))
		l.scoped(func() {
			s := l.publish(skills/skillsPerAgent, skillsPerAgent)
			r := l.newRegistry(s.trust()...)
			r.register(s.origins)
			r.settle()
			r.shutDown()
			kept := &stock{*r, s.origins}
			kept.data = r.data + "-kept"
			check(os.Rename(r.data, kept.data))
			l.shelf[skills] = kept
		})
	}
	r := l.shelf[skills].registry
	r.data, r.flags = l.folder(), flags
	run(exec.Command("cp", "-a", l.shelf[skills].data+"/.", r.data)) // os.CopyFS would not keep the files private
	r.start()
	r.caughtUp()
	r.settle()
	return &r
}
