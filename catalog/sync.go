package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"a2aregistry/index"
	"a2aregistry/policy"
	"a2aregistry/store"
)

// decodeBatch is how many rows one goroutine decodes while more are read.
const decodeBatch = 500

// syncMemory brings memory up to the database. It is the only writer of memory.
func (c *Catalog) syncMemory(ctx context.Context) error {
	c.syncing.Lock()
	defer c.syncing.Unlock()
	q := c.db.Read(ctx)
	loaded, err := c.policyAt(q)
	if err != nil {
		return err
	}
	changes, version, err := c.readChanges(q, loaded.Policy)
	if err != nil {
		return fmt.Errorf("read the agents: %w", err)
	}
	if loaded != c.memory.loaded() {
		all, _ := c.memory.all()
		for _, a := range all {
			if _, changed := changes[a.ID]; !changed {
				changes[a.ID] = a.under(loaded.Policy)
			}
		}
	} else if len(changes) == 0 {
		return nil
	}
	c.memory.replace(loaded, changes, version)
	return nil
}

// under returns the agent as another policy judges it.
func (a *Agent) under(p *policy.Policy) *Agent {
	judged := *a
	judged.judge(p)
	return &judged
}

// readChanges returns the agents written since memory's version, with nil for
// those removed, and the version that they bring it to.
func (c *Catalog) readChanges(q store.Queries, p *policy.Policy) (map[string]*Agent, int64, error) {
	var (
		decoders errgroup.Group
		mu       sync.Mutex
		changes  = map[string]*Agent{}
		batch    []store.Agent
		version  = c.memory.version
	)
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	flush := func() {
		rows := batch
		batch = nil
		decoders.Go(func() error {
			decoded, err := c.decodeAgents(rows, p)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(changes, decoded)
			return err
		})
	}
	err := q.AgentsSince(version, func(row store.Agent) {
		version = max(version, row.Version)
		if batch = append(batch, row); len(batch) == decodeBatch {
			flush()
		}
	})
	flush()
	return changes, version, errors.Join(err, decoders.Wait())
}

func (c *Catalog) decodeAgents(rows []store.Agent, p *policy.Policy) (map[string]*Agent, error) {
	decoded := make(map[string]*Agent, len(rows))
	for _, row := range rows {
		if row.Removed {
			decoded[row.ID] = nil
			continue
		}
		known, _ := c.memory.agent(row.ID)
		a, err := decodeAgent(row, known)
		if err != nil {
			return nil, err
		}
		a.judge(p)
		decoded[row.ID] = a
	}
	return decoded, nil
}

// indexedAs returns what the index should hold of an agent, which may be nil.
// Only active agents are indexed; for others it is the zero value.
func indexedAs(a *Agent) index.Agent {
	if a == nil || a.State != policy.Active {
		return index.Agent{}
	}
	return index.Agent{ID: a.ID, Revision: a.Edition, Domain: a.Domain, Card: a.Card}
}

// takeUnindexed returns and clears what the index has yet to be told.
func (m *memory) takeUnindexed() (puts []index.Agent, deletes []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id := range m.unindexed {
		if put := indexedAs(m.byID[id]); put.Card != nil {
			puts = append(puts, put)
		} else {
			deletes = append(deletes, id)
		}
	}
	m.unindexed = map[string]bool{}
	return puts, deletes
}

// repairIndex makes the index match memory, which has just been filled.
func (c *Catalog) repairIndex() error {
	all, _ := c.memory.takeUnindexed()
	if err := c.cfg.Index.Sync(all); err != nil {
		return fmt.Errorf("repair the search index: %w", err)
	}
	return nil
}

// feedIndex tells the index of changes. Those made while it waits for its turn
// go in one batch.
func (c *Catalog) feedIndex() error {
	c.feeding.Lock()
	defer c.feeding.Unlock()
	puts, deletes := c.memory.takeUnindexed()
	if len(puts)+len(deletes) == 0 {
		return nil
	}
	err := c.cfg.Index.Apply(puts, deletes)
	if err == nil {
		return nil
	}
	c.memory.mu.Lock()
	defer c.memory.mu.Unlock()
	for _, put := range puts {
		c.memory.unindexed[put.ID] = true
	}
	for _, id := range deletes {
		c.memory.unindexed[id] = true
	}
	return fmt.Errorf("update the search index: %w", err)
}
