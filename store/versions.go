package store

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Topic names a group of tables that replicas keep in memory.
type Topic string

// Bump marks a topic as changed and returns its new version. The row stays
// locked until the transaction ends, so a topic's writers take turns and its
// versions commit in order: a reader that stamps rows with them misses none.
func (q Queries) Bump(topic Topic) (int64, error) {
	var version int64
	err := q.orm.Raw(`INSERT INTO versions (topic, version) VALUES (?, 1)
		ON CONFLICT (topic) DO UPDATE SET version = versions.version + 1 RETURNING version`, topic).Scan(&version).Error
	*q.bumped = append(*q.bumped, topic)
	return version, err
}

// Version returns the latest committed version of a topic, 0 at first.
func (q Queries) Version(topic Topic) (int64, error) {
	var version int64
	err := q.orm.Raw("SELECT version FROM versions WHERE topic = ?", topic).Scan(&version).Error
	return version, err
}

// Watch returns a channel that receives after a topic is bumped: at once by
// this process, within a heartbeat by another. Signals merge and may be
// spurious, so the receiver reads the database for what changed.
func (db *DB) Watch(topic Topic) <-chan struct{} {
	return db.watch.add(topic)
}

// Follow calls reload after each signal from [DB.Watch], until ctx ends. After a
// failure it tells failed, and tries again in a second.
func Follow(ctx context.Context, changed <-chan struct{}, reload Reload, failed func(error)) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-retry:
		}
		if err := reload(ctx); err != nil && ctx.Err() == nil {
			failed(err)
			retry = time.After(time.Second)
		}
	}
}

type watchers struct {
	mu       sync.Mutex
	channels map[Topic][]chan struct{}
}

func (w *watchers) add(topic Topic) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.channels == nil {
		w.channels = map[Topic][]chan struct{}{}
	}
	changed := make(chan struct{}, 1)
	w.channels[topic] = append(w.channels[topic], changed)
	return changed
}

func (w *watchers) notify(topics []Topic) {
	if len(topics) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for topic, channels := range w.channels {
		if !slices.Contains(topics, topic) {
			continue
		}
		for _, changed := range channels {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}

// announceVersions notifies the watchers of topics that moved past seen.
// Comparing versions, unlike listening for notices, cannot miss a change.
func (db *DB) announceVersions(ctx context.Context, seen map[Topic]int64) error {
	var rows []struct {
		Topic   Topic
		Version int64
	}
	if err := db.control.WithContext(ctx).Table("versions").Find(&rows).Error; err != nil {
		return err
	}
	var moved []Topic
	for _, row := range rows {
		if seen[row.Topic] != row.Version {
			seen[row.Topic] = row.Version
			moved = append(moved, row.Topic)
		}
	}
	db.watch.notify(moved)
	return nil
}
