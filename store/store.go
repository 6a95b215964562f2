// Package store holds the registry's tables, migrations and queries. One code
// path serves SQLite and PostgreSQL.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// ErrNotFound reports that no row matched.
var ErrNotFound = gorm.ErrRecordNotFound

// ErrDuplicate reports that a row with the same key exists.
var ErrDuplicate = gorm.ErrDuplicatedKey

// FileName is the SQLite database's name in the data folder.
const FileName = "registry.db"

const (
	// SQLite reads are bound by CPU, so more connections only add page caches.
	sqliteReaders = 8
	// Four replicas fit in PostgreSQL's default of 100 connections.
	postgresConnections = 20
)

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
	shared bool
	log    *slog.Logger
	node   node
	watch  watchers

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
		return nil, errors.Join(err, db.closePools())
	}
	return db, nil
}

func (db *DB) start(ctx context.Context, cfg Config) error {
	if err := db.connect(cfg); err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	if err := db.migrate(ctx); err != nil {
		return err
	}
	if err := db.join(ctx); err != nil {
		return fmt.Errorf("register this node: %w", err)
	}
	if db.shared {
		ctx, db.stop = context.WithCancel(context.WithoutCancel(ctx))
		db.background.Go(func() { db.heartbeat(ctx) })
	}
	return nil
}

func (db *DB) connect(cfg Config) (err error) {
	if db.shared {
		settings, err := pgx.ParseConfig(cfg.URL)
		if err != nil {
			return err
		}
		// A paused replica must not keep its row locks from its successor.
		settings.RuntimeParams["idle_in_transaction_session_timeout"] = "5s"
		db.writer, err = openPool(postgres.New(postgres.Config{Conn: stdlib.OpenDB(*settings)}), postgresConnections)
		db.reader = db.writer
		return err
	}
	path, err := filepath.Abs(filepath.Join(cfg.Dir, FileName))
	if err != nil {
		return err
	}
	file := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_busy_timeout=10000&_foreign_keys=on"
	// The driver's default, NORMAL, can lose a commit on power loss. One
	// connection queues writers in Go, not in SQLite's busy loop.
	db.writer, err = openPool(sqlite.Open(file+"&_journal_mode=WAL&_synchronous=FULL&_txlock=immediate&_cache_size=-32768"), 1)
	if err != nil {
		return err
	}
	db.reader, err = openPool(sqlite.Open(file+"&_query_only=on"), sqliteReaders)
	return err
}

func openPool(dialect gorm.Dialector, connections int) (*gorm.DB, error) {
	orm, err := gorm.Open(dialect, &gorm.Config{
		// GORM's logger prints statements with their values, which hold payloads.
		Logger:                 logger.Discard,
		SkipDefaultTransaction: true,
		TranslateError:         true,
	})
	if err != nil {
		return nil, err
	}
	pool, err := orm.DB()
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return orm, nil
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
	return errors.Join(db.leave(), db.closePools())
}

func (db *DB) closePools() error {
	var errs []error
	for _, orm := range []*gorm.DB{db.reader, db.writer} {
		if orm == nil {
			continue
		}
		pool, err := orm.DB()
		if err == nil {
			err = pool.Close()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
