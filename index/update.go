package index

import (
	"errors"
	"fmt"
	"slices"

	bleveapi "github.com/blevesearch/bleve_index_api"
)

// These bound the memory that Bleve needs to build one segment, which is some
// fifty times the text in it.
const (
	batchSkills = 2000
	batchBytes  = 2 << 20
)

// agent is an [Agent] as indexed.
type agent struct {
	Agent
	skills []skill
}

// Sync makes the index hold exactly these agents. It indexes only those that
// are missing, incomplete or at another revision on disk.
func (ix *Index) Sync(all []Agent) error {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	if ix.view == nil {
		return errClosed
	}
	onDisk, err := readRecords(ix.view.snapshot)
	if err != nil {
		return fmt.Errorf("read the search index: %w", err)
	}
	ix.agents = make(map[string]*agent, len(all))
	w := writer{storage: ix.storage, batch: bleveapi.NewBatch()}
	for _, given := range all {
		a := ix.admit(given)
		if records := onDisk[a.ID]; !a.restore(records) {
			w.drop(records)
			w.put(a)
		}
		delete(onDisk, a.ID)
	}
	for _, records := range onDisk {
		w.drop(records)
	}
	if err := w.flush(); err != nil {
		return err
	}
	return ix.publish(nil)
}

// Apply removes some agents, then adds or replaces others. They can be found by
// keyword when it returns.
func (ix *Index) Apply(puts []Agent, deletes []string) error {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	if ix.view == nil {
		return errClosed
	}
	w := writer{storage: ix.storage, batch: bleveapi.NewBatch()}
	changed := false
	remove := func(id string) {
		if old, ok := ix.agents[id]; ok {
			for i := range old.skills {
				w.batch.Delete(documentID(id, i))
			}
			delete(ix.agents, id)
			changed = true
		}
	}
	for _, id := range deletes {
		remove(id)
	}
	for _, given := range puts {
		if old, ok := ix.agents[given.ID]; ok && old.Revision == given.Revision && old.Domain == given.Domain {
			continue
		}
		old := ix.agents[given.ID]
		remove(given.ID)
		a := ix.admit(given)
		w.put(a)
		a.inherit(old)
		changed = true
	}
	if !changed {
		return nil
	}
	if err := w.flush(); err != nil {
		// Forgetting them makes the next attempt index them again.
		for _, given := range puts {
			delete(ix.agents, given.ID)
		}
		return errors.Join(err, ix.publish(nil))
	}
	return ix.publish(ix.view.segments)
}

func (ix *Index) admit(given Agent) *agent {
	a := &agent{Agent: given, skills: make([]skill, len(given.Card.Skills))}
	for i := range a.skills {
		s := &a.skills[i]
		s.agent, s.Skill = a, &given.Card.Skills[i]
		s.labels = ix.labels.intern(labelsOf(s))
	}
	ix.agents[a.ID] = a
	return a
}

// inherit keeps the vectors of the skills that a new revision left alone.
func (a *agent) inherit(old *agent) {
	if old == nil {
		return
	}
	vectors := make(map[contentKey]*vector, len(old.skills))
	for i := range old.skills {
		vectors[old.skills[i].traits.Content] = old.skills[i].vector.Load()
	}
	for i := range a.skills {
		a.skills[i].vector.Store(vectors[a.skills[i].traits.Content])
	}
}

// refresh moves to the segments that Bleve has merged since the last write.
func (ix *Index) refresh() error {
	ix.writing.Lock()
	defer ix.writing.Unlock()
	if ix.view == nil {
		return nil
	}
	now, err := ix.storage.snapshot()
	if err != nil {
		return err
	}
	same := now == ix.view.snapshot
	if err := now.Close(); err != nil || same {
		return err
	}
	return ix.publish(ix.view.segments)
}

// publish makes what has been written visible to searches. known holds the
// skills of the segments that need not be read again.
func (ix *Index) publish(known map[uint64][]*skill) error {
	snapshot, err := ix.storage.snapshot()
	if err != nil {
		return fmt.Errorf("read the search index: %w", err)
	}
	next, err := newView(snapshot, ix.agents, known)
	if err != nil {
		_ = snapshot.Close()
		return fmt.Errorf("read the search index: %w", err)
	}
	next.labels = ix.labels.all
	ix.swap(next)
	ix.semantic.wake()
	return nil
}

func (ix *Index) swap(next *view) {
	ix.viewing.Lock()
	old := ix.view
	ix.view = next
	ix.viewing.Unlock()
	if old != nil {
		old.release()
	}
}

// writer sends documents to Bleve in batches, and keeps the first error.
type writer struct {
	storage *storage
	batch   *bleveapi.Batch
	bytes   int
	err     error
}

func (w *writer) put(a *agent) {
	for i := range a.skills {
		s := &a.skills[i]
		w.batch.Update(s.document(i))
		w.bytes += len(s.Description) + len(s.InputSchema) + len(s.OutputSchema)
		for _, text := range slices.Concat(s.Tags, s.Examples) {
			w.bytes += len(text)
		}
		if len(w.batch.IndexOps) >= batchSkills || w.bytes >= batchBytes {
			_ = w.flush() // the last flush reports it
		}
	}
}

func (w *writer) drop(records []record) {
	for _, r := range records {
		w.batch.Delete(r.id)
	}
}

func (w *writer) flush() error {
	if w.err == nil && len(w.batch.IndexOps) > 0 {
		if err := w.storage.core.Batch(w.batch); err != nil {
			w.err = fmt.Errorf("write the search index: %w", err)
		}
	}
	w.batch, w.bytes = bleveapi.NewBatch(), 0
	return w.err
}
