package index

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"a2aregistry/internal/embed"
	"a2aregistry/internal/period"
	"a2aregistry/schema"
	"a2aregistry/store"
)

const (
	// lookupBatch is well below each database's limit on parameters.
	lookupBatch = 1000
	// embedBatch skills take a local model a fraction of a second.
	embedBatch = 32
	// A vector that no live skill uses is kept this long after it was made, in
	// case its agent is only blocked or pending for a while.
	vectorLifetime = 30 * 24 * time.Hour
	sweepInterval  = 6 * time.Hour
)

// waiting groups the skills without a vector by their passage.
type waiting map[contentKey][]*skill

// fill gives a vector to each skill that lacks one: from the database if it is
// there, and otherwise from the model.
func (m *semantic) fill(ctx context.Context, v *view) error {
	if v == nil {
		return nil
	}
	lacking := waiting{}
	var inOrder []*skill
	for _, s := range v.skills {
		if s != nil && s.vector.Load() == nil {
			lacking[s.traits.Content] = append(lacking[s.traits.Content], s)
			inOrder = append(inOrder, s)
		}
	}
	if len(inOrder) == 0 {
		return nil
	}
	defer func() {
		pack(inOrder, m.space.Load().dimensions())
		m.epoch.Add(1)
	}()
	if err := m.recall(ctx, lacking); err != nil {
		return fmt.Errorf("read stored vectors: %w", err)
	}
	// A map's order is random, so a text that the model refuses holds up
	// different ones at each attempt. In the end it is tried alone.
	size := embedBatch
	if m.failure.Load() != nil && len(lacking) <= embedBatch {
		size = 1
	}
	// Half of the cores are left to requests.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(1, runtime.GOMAXPROCS(0)/2))
	for keys := range slices.Chunk(slices.Collect(maps.Keys(lacking)), size) {
		if ctx.Err() != nil {
			break
		}
		batch := waiting{}
		for _, key := range keys {
			batch[key] = lacking[key]
		}
		group.Go(func() error {
			began, searches := time.Now(), m.searches.Load()
			err := m.compute(ctx, batch)
			if err == nil && m.searches.Load() != searches {
				period.Sleep(ctx, time.Since(began))
			}
			return err
		})
	}
	return group.Wait()
}

// recall gives skills their stored vectors, and takes them off the list.
func (m *semantic) recall(ctx context.Context, lacking waiting) error {
	if m.db == nil {
		return nil
	}
	sp := m.space.Load()
	contents := make([][]byte, 0, len(lacking))
	for key := range lacking {
		contents = append(contents, key[:])
	}
	for chunk := range slices.Chunk(contents, lookupBatch) {
		rows, err := m.db.Read(ctx).Vectors(sp.ID(), chunk)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if found := decodeVector(row.Vector, sp.dimensions()); found != nil {
				lacking.give(contentKey(row.Content), found)
			}
		}
		m.epoch.Add(1)
	}
	return nil
}

func (w waiting) give(key contentKey, v *vector) {
	for _, s := range w[key] {
		s.vector.Store(v)
	}
	delete(w, key)
}

// compute embeds a batch, and stores it before the skills stop being pending.
func (m *semantic) compute(ctx context.Context, batch waiting) error {
	// Another replica may have got there since the list was made.
	if err := m.recall(ctx, batch); err != nil || len(batch) == 0 {
		return err
	}
	sp := m.space.Load()
	keys := slices.Collect(maps.Keys(batch))
	var texts []string
	for _, key := range keys {
		s := batch[key][0]
		p := s.passage(schema.Fields(s.InputSchema))
		texts = append(texts, p.text, p.name)
	}
	exact, err := sp.Embed(ctx, embed.Document, texts)
	if err != nil {
		return err
	}
	vectors := make([]*vector, len(keys))
	rows := make([]store.Vector, len(keys))
	for i, key := range keys {
		vectors[i] = sp.skillVector(exact[2*i], exact[2*i+1])
		rows[i] = store.Vector{Model: sp.ID(), Content: key[:], Vector: vectors[i].encode(), CreatedAt: store.Now()}
	}
	if m.db != nil {
		if err := m.db.Write(ctx, func(q store.Queries) error { return q.PutVectors(rows) }); err != nil {
			return fmt.Errorf("store vectors: %w", err)
		}
	}
	for i, key := range keys {
		batch.give(key, vectors[i])
	}
	m.epoch.Add(1)
	return nil
}

// sweep removes the old vectors that no live skill uses.
func (m *semantic) sweep(ctx context.Context, v *view, now time.Time) error {
	if m.db == nil || v == nil {
		return nil
	}
	old, err := m.db.Read(ctx).VectorContents(store.At(now.Add(-vectorLifetime)))
	if err != nil {
		return err
	}
	used := make(map[string]bool, len(v.skills))
	for _, s := range v.skills {
		if s != nil {
			used[string(s.traits.Content[:])] = true
		}
	}
	unused := slices.DeleteFunc(old, func(content []byte) bool { return used[string(content)] })
	for chunk := range slices.Chunk(unused, lookupBatch) {
		if err := m.db.Write(ctx, func(q store.Queries) error { return q.DeleteVectors(chunk) }); err != nil {
			return err
		}
	}
	return nil
}
