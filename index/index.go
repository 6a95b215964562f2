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
	"a2aregistry/internal/embed"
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

// Model turns texts into vectors, as [embed.Model] does.
type Model interface {
	// ID changes whenever the vectors would.
	ID() string
	// Embed returns a vector of unit length for each text.
	Embed(ctx context.Context, role embed.Role, texts []string) ([][]float32, error)
}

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
	// Error says why the model failed to load or to embed. Both are retried.
	Error string
}

// Index is safe for concurrent use.
type Index struct {
	log      *slog.Logger
	semantic *semantic
	schemas  cache[compiled]

	// writing lets one writer at a time use the fields below it.
	writing sync.Mutex
	storage *storage
	labels  labelTable

	// A writer needs both locks to change the view, and a reader either one.
	viewing sync.RWMutex
	view    *view
}

// Open opens the index, or starts an empty one if it is missing or damaged. It
// finds nothing until [Index.Sync] or [Index.Apply] gives it agents.
func Open(cfg Config) (*Index, error) {
	ix := &Index{log: cfg.Log}
	if ix.log == nil {
		ix.log = slog.New(slog.DiscardHandler)
	}
	ix.semantic = newSemantic(cfg, ix.log)
	ix.schemas.capacity = schemasCapacity
	var err error
	if ix.storage, err = openStorage(cfg.Dir, ix.log); err != nil {
		return nil, fmt.Errorf("open the search index: %w", err)
	}
	if err := ix.publish(newRoster(), nil); err != nil {
		return nil, errors.Join(err, ix.storage.close())
	}
	return ix, nil
}

// Run does the background work until ctx ends.
func (ix *Index) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { ix.semantic.run(ctx, ix.current) })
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
	v := ix.current()
	status := ix.semantic.status(v)
	if v != nil {
		status.Agents, status.Skills = len(v.agents), int(v.live.Count())
	}
	return status
}

// current returns the view for its skills alone, or nil after Close.
func (ix *Index) current() *view {
	ix.viewing.RLock()
	defer ix.viewing.RUnlock()
	return ix.view
}

// acquire returns the view with its files held open until it is released.
func (ix *Index) acquire() (*view, error) {
	ix.viewing.RLock()
	defer ix.viewing.RUnlock()
	if ix.view == nil {
		return nil, errClosed
	}
	ix.view.snapshot.AddRef()
	return ix.view, nil
}

// Close writes the index to disk. Later calls to it fail.
func (ix *Index) Close() error {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	if ix.view == nil {
		return nil
	}
	ix.swap(nil)
	return ix.storage.close()
}
