package store

import (
	"context"
	"crypto/rand"
	"maps"
	"sync/atomic"
	"time"

	"gorm.io/gorm"
)

const (
	beatInterval = 250 * time.Millisecond
	// A node is dead once another has beaten this often without it: 5 seconds.
	// Counting beats needs no shared clock, and an outage of the database,
	// which stops every node's count, kills none.
	beatsUntilDead = 20
	// Past this a node may have missed a block or a revoked token.
	staleAfter = 2 * time.Second
)

// Orphaned is the SQL condition for a row whose owner column names no live
// node. Any node may claim such a row by writing its own id there. Each later
// write must also require that id, which fences out an owner that was only
// paused.
const Orphaned = "owner NOT IN (SELECT id FROM nodes)"

// TopicNodes changes when a node has died or left, and its rows are orphaned.
const TopicNodes Topic = "nodes"

// node is this process's row in the nodes table.
type node struct {
	id       string
	lastBeat atomic.Pointer[time.Time]
}

// peer is what a node last saw of another.
type peer struct {
	beats, missed int64
}

// Node returns the id under which this process owns work.
func (db *DB) Node() string { return db.node.id }

// Current reports whether this node has lately heard from the database, so
// that what it holds in memory can be trusted. It does no I/O.
func (db *DB) Current() bool {
	return !db.shared || time.Since(*db.node.lastBeat.Load()) < staleAfter
}

func (db *DB) join(ctx context.Context) error {
	db.node.id = rand.Text()
	db.node.lastBeat.Store(new(time.Now()))
	return db.Write(ctx, func(q Queries) error {
		if !db.shared {
			// The data folder's lock admits one process, so any other is dead.
			if err := q.orm.Exec("DELETE FROM nodes").Error; err != nil {
				return err
			}
		}
		return db.beat(q.orm)
	})
}

func (db *DB) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), staleAfter)
	defer cancel()
	return db.bury(ctx, db.node.id)
}

func (db *DB) bury(ctx context.Context, id string) error {
	return db.Write(ctx, func(q Queries) error {
		if err := q.orm.Exec("DELETE FROM nodes WHERE id = ?", id).Error; err != nil {
			return err
		}
		_, err := q.Bump(TopicNodes)
		return err
	})
}

func (db *DB) beat(orm *gorm.DB) error {
	return orm.Exec(`INSERT INTO nodes (id, beats) VALUES (?, 0)
		ON CONFLICT (id) DO UPDATE SET beats = nodes.beats + 1`, db.node.id).Error
}

func (db *DB) heartbeat(ctx context.Context) {
	peers, versions := map[string]peer{}, map[Topic]int64{}
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	var failing bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := db.pulse(ctx, peers, versions)
		if err != nil && !failing && ctx.Err() == nil {
			db.log.Error("the database is unreachable", "error", err)
		}
		if err == nil && failing {
			db.log.Info("the database is reachable again")
		}
		failing = err != nil
	}
}

func (db *DB) pulse(ctx context.Context, peers map[string]peer, versions map[Topic]int64) error {
	ctx, cancel := context.WithTimeout(ctx, staleAfter)
	defer cancel()
	began := time.Now()
	if err := db.beat(db.control.WithContext(ctx)); err != nil {
		return err
	}
	if err := db.announceVersions(ctx, versions); err != nil {
		return err
	}
	db.node.lastBeat.Store(&began)
	return db.burySilent(ctx, peers)
}

func (db *DB) burySilent(ctx context.Context, peers map[string]peer) error {
	var rows []struct {
		ID    string
		Beats int64
	}
	if err := db.control.WithContext(ctx).Table("nodes").Find(&rows).Error; err != nil {
		return err
	}
	next := make(map[string]peer, len(rows))
	for _, row := range rows {
		now := peer{beats: row.Beats}
		if before, known := peers[row.ID]; known && before.beats == row.Beats {
			now.missed = before.missed + 1
		}
		if now.missed < beatsUntilDead {
			next[row.ID] = now
		} else if err := db.bury(ctx, row.ID); err != nil {
			return err
		}
	}
	clear(peers)
	maps.Copy(peers, next)
	return nil
}
