// Package index finds skills by keyword, meaning and schema. It holds one Bleve
// document for each skill and ranks with its own BM25 over Bleve's postings.
// All of it is derived from the database, and [Index.Sync] repairs it.
package index

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"a2aregistry/card"
	"a2aregistry/store"
)

// DirName is the index's folder in the data folder.
const DirName = "index"

// refreshInterval is how long files that Bleve has merged away stay open.
const refreshInterval = 30 * time.Second

var errClosed = errors.New("the search index is closed")

// Config says where the index lives and how it embeds.
type Config struct {
	// Dir belongs to the index alone, which empties it in order to rebuild.
	Dir string
	// DB keeps vectors across restarts. Without it they live in memory only.
	DB *store.DB
	// LoadModel is called by [Index.Run]. Nil turns embeddings off.
	LoadModel func(context.Context) (Model, error)
	Log       *slog.Logger
}

// Model turns texts into vectors.
type Model interface{ ID() string }

// Agent is a live card to be searched.
type Agent struct {
	ID string
	// Revision changes whenever Card does. An agent that the index already
	// holds at this revision costs nothing.
	Revision string
	Domain   string
	// Card is kept, and must not change afterwards.
	Card *card.Card
}

// Mode is the state of search by meaning.
type Mode string

// Keyword search works in every mode.
const (
	Off     Mode = "off"
	Loading Mode = "loading"
	Ready   Mode = "ready"
	Failed  Mode = "failed"
)

// Status describes the index.
type Status struct {
	Agents, Skills int
	// Pending counts the skills that still wait for a vector.
	Pending  int
	Semantic Mode
	Model    string
	// Error says why Semantic is Failed.
	Error string
}

// Index is safe for concurrent use.
type Index struct {
	log *slog.Logger

	// writing lets one writer at a time use the fields below it.
	writing sync.Mutex
	storage *storage
	agents  map[string]*agent
	labels  labelTable

	// viewing is held by searches, so that a view is not closed under them.
	viewing sync.RWMutex
	view    *view
}

// Open opens the index, or starts an empty one if it is missing or damaged. It
// finds nothing until [Index.Sync] or [Index.Apply] gives it agents.
func Open(cfg Config) (*Index, error) {
	ix := &Index{log: cfg.Log, agents: map[string]*agent{}}
	if ix.log == nil {
		ix.log = slog.New(slog.DiscardHandler)
	}
	var err error
	if ix.storage, err = openStorage(cfg.Dir, ix.log); err != nil {
		return nil, fmt.Errorf("open the search index: %w", err)
	}
	if err := ix.publish(nil); err != nil {
		return nil, errors.Join(err, ix.storage.close())
	}
	return ix, nil
}

// Run does the background work until ctx ends.
func (ix *Index) Run(ctx context.Context) {
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := ix.refresh(); err != nil {
				ix.log.Error("refreshing the search index failed", "error", err)
			}
		}
	}
}

// Status reports what the index holds.
func (ix *Index) Status() Status {
	status := Status{Semantic: Off}
	ix.viewing.RLock()
	defer ix.viewing.RUnlock()
	if ix.view != nil {
		status.Agents, status.Skills = ix.view.agents, ix.view.live
	}
	return status
}

// Close writes the index to disk. Later calls to it fail.
func (ix *Index) Close() error {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	if ix.view == nil {
		return nil
	}
	return errors.Join(ix.swap(nil), ix.storage.close())
}
