// Package store holds the registry's tables, migrations and queries. One code
// path serves SQLite and PostgreSQL.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"gorm.io/gorm"
)

// ErrNotFound reports that no row matched.
var ErrNotFound = gorm.ErrRecordNotFound

// Config says where the database is.
type Config struct {
	// Dir is the folder of the SQLite database. It is not used when URL is set.
	Dir string
	// URL is a postgres:// connection string.
	URL string
	Log *slog.Logger
}

// DB is an open, migrated database. It is safe for concurrent use.
type DB struct {
	reader *gorm.DB
	writer *gorm.DB
	// control is for the heartbeat, so that a busy replica does not pass for a dead one.
	control *gorm.DB
	shared  bool
	log     *slog.Logger
	node    node
	watch   watchers

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Queries runs statements, in a transaction when it came from [DB.Write].
type Queries struct {
	orm *gorm.DB
	// bumped collects the topics to announce once the transaction commits.
	bumped *[]Topic
}

// Open connects, migrates, and announces this process as a live node.
func Open(ctx context.Context, cfg Config) (*DB, error) {
	db := &DB{shared: cfg.URL != "", log: cfg.Log, stop: func() {}}
	if db.log == nil {
		db.log = slog.New(slog.DiscardHandler)
	}
	if err := db.start(ctx, cfg); err != nil {
		return nil, errors.Join(err, closePools(db.reader, db.writer, db.control))
	}
	return db, nil
}

func (db *DB) start(ctx context.Context, cfg Config) error {
	if err := db.connect(cfg); err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	if err := db.writer.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return migrate(tx, latestFormat()) }); err != nil {
		return err
	}
	if err := db.join(ctx); err != nil {
		return fmt.Errorf("register this node: %w", err)
	}
	ctx, db.stop = context.WithCancel(context.WithoutCancel(ctx))
	if db.shared {
		db.background.Go(func() { db.heartbeat(ctx) })
	} else {
		db.background.Go(func() { db.boundLog(ctx, cfg.path()) })
	}
	return nil
}

// Shared reports whether other replicas may be using the database.
func (db *DB) Shared() bool { return db.shared }

// Read returns queries that see what is committed. They must not write.
func (db *DB) Read(ctx context.Context) Queries {
	return Queries{orm: db.reader.WithContext(ctx)}
}

// Write runs change in one transaction, which is on disk when Write returns.
// SQLite has one writer, so change must be brief and must not call Write.
func (db *DB) Write(ctx context.Context, change func(Queries) error) error {
	var bumped []Topic
	err := db.writer.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		return change(Queries{orm: tx, bumped: &bumped})
	})
	if err == nil {
		db.watch.notify(bumped)
	}
	return err
}

// Close gives up this node's work to the others and disconnects.
func (db *DB) Close() error {
	db.stop()
	db.background.Wait()
	return errors.Join(db.leave(), closePools(db.reader, db.writer, db.control))
}
