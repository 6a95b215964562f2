package index

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	bleveapi "github.com/blevesearch/bleve_index_api"

	"a2aregistry/card"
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
	// skills are in the order of their ids.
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
	r := newRoster()
	w := writer{storage: ix.storage, batch: bleveapi.NewBatch()}
	for _, given := range byID(all) {
		a := ix.admit(given)
		if records := onDisk[a.ID]; !a.restore(records) {
			w.drop(records)
			w.put(a)
		}
		r.add(a)
		delete(onDisk, a.ID)
	}
	for _, records := range onDisk {
		w.drop(records)
	}
	if err := w.flush(); err != nil {
		return err
	}
	return ix.publish(r, nil)
}

// byID sorts agents, so that a roster takes many of them at its end.
func byID(agents []Agent) []Agent {
	return slices.SortedStableFunc(slices.Values(agents), func(a, b Agent) int { return strings.Compare(a.ID, b.ID) })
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
	r, changed := ix.view.next(), false
	remove := func(id string) *agent {
		old := r.remove(id)
		if old != nil {
			for i := range old.skills {
				w.batch.Delete(documentID(id, i))
			}
			changed = true
		}
		return old
	}
	for _, id := range deletes {
		remove(id)
	}
	for _, given := range byID(puts) {
		if old := r.member(given.ID); old.agent != nil && old.Revision == given.Revision && old.Domain == given.Domain {
			continue
		}
		old, a := remove(given.ID), ix.admit(given)
		w.put(a)
		a.inherit(old)
		r.add(a)
		changed = true
	}
	if !changed {
		return nil
	}
	err := w.flush()
	if err != nil {
		// Forgetting them makes the next attempt index them again.
		for _, given := range puts {
			r.remove(given.ID)
		}
	}
	if r.sparse() {
		return errors.Join(err, ix.publish(r.renumbered(), nil))
	}
	return errors.Join(err, ix.publish(r, ix.view))
}

func (ix *Index) admit(given Agent) *agent {
	sorted := make([]*card.Skill, len(given.Card.Skills))
	for i := range sorted {
		sorted[i] = &given.Card.Skills[i]
	}
	slices.SortStableFunc(sorted, func(a, b *card.Skill) int { return strings.Compare(a.ID, b.ID) })
	a := &agent{Agent: given, skills: make([]skill, len(sorted))}
	for i := range a.skills {
		s := &a.skills[i]
		s.agent, s.Skill = a, sorted[i]
		s.labels = ix.labels.intern(labelsOf(s))
	}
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
	return ix.publish(ix.view.roster, ix.view)
}

// publish makes what has been written visible to searches. earlier is a view
// with the same numbers, or nil.
func (ix *Index) publish(r roster, earlier *view) error {
	snapshot, err := ix.storage.snapshot()
	if err != nil {
		return fmt.Errorf("read the search index: %w", err)
	}
	next, err := newView(snapshot, r, earlier)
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
