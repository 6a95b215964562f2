package main

import (
	"database/sql"
	"fmt"
	"log"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	_ "github.com/mattn/go-sqlite3" // the driver; the build tag sqlite_fts5 adds FTS5

	"a2aregistry/bench/corpus"
)

// hits is the registry's default page of results.
const hits = 10

// Both engines are set up at their cheapest: one field, one segment, nothing
// stored, and no stop words in a query.

func (s settings) eachSkill(add func(id, text string)) {
	for agent := range s.agents {
		for _, skill := range corpus.Skills(s.seed, agent, s.skills) {
			add(fmt.Sprint(agent, "/", skill.ID), skill.Text())
		}
	}
}

func fts5(s settings) http.Handler {
	db := must(sql.Open("sqlite3", ":memory:"))
	db.SetMaxOpenConns(1) // another connection would be another database
	must(db.Exec(`CREATE VIRTUAL TABLE skills USING fts5(text, content = '', tokenize = 'porter unicode61')`))
	tx := must(db.Begin())
	s.eachSkill(func(_, text string) { must(tx.Exec(`INSERT INTO skills (text) VALUES (?)`, text)) })
	must(tx.Exec(`INSERT INTO skills (skills) VALUES ('optimize')`))
	check(tx.Commit())
	best := must(db.Prepare(`SELECT count(*) FROM (SELECT rowid FROM skills WHERE skills MATCH ? ORDER BY bm25(skills) LIMIT ?)`))
	return inProcess(func(request string) {
		var found int
		check(best.QueryRow(strings.Join(slices.DeleteFunc(strings.Fields(request), corpus.IsStopWord), " OR "), hits).Scan(&found))
		expectHits(found, request)
	})
}

func stockBleve(s settings) http.Handler {
	mapping := bleve.NewIndexMapping()
	mapping.DefaultAnalyzer, mapping.ScoringModel = en.AnalyzerName, "bm25"
	text := bleve.NewTextFieldMapping()
	text.Store, text.DocValues, text.IncludeInAll, text.IncludeTermVectors = false, false, false, false
	mapping.DefaultMapping.AddFieldMappingsAt("text", text)
	index := must(bleve.New(filepath.Join(s.dir, "index"), mapping))
	batch := index.NewBatch()
	s.eachSkill(func(id, text string) { check(batch.Index(id, map[string]string{"text": text})) })
	check(index.Batch(batch))
	return inProcess(func(request string) {
		match := bleve.NewMatchQuery(request)
		match.SetField("text")
		expectHits(len(must(index.Search(bleve.NewSearchRequestOptions(match, hits, 0, false))).Hits), request)
	})
}

func expectHits(found int, request string) {
	if found == 0 {
		log.Fatalf("nothing was found for %q", request)
	}
}
