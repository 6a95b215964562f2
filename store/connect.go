package store

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// FileName is the SQLite database's name in the data folder.
const FileName = "registry.db"

const (
	// SQLite reads are bound by CPU, so more connections only add page caches.
	sqliteReaders = 8
	// Four replicas fit in PostgreSQL's default of 100 connections.
	postgresConnections = 20

	// The driver's default, NORMAL, can lose a commit on power loss. The cache is
	// 4 MiB because SQLite walks all of it after a commit that split a page.
	sqliteWriting = "_journal_mode=WAL&_synchronous=FULL&_txlock=immediate&_cache_size=-4096"
	sqliteReading = "mode=ro"
	// The log grows while a backup reads, and would otherwise keep that size.
	sqliteLogLimit = "PRAGMA journal_size_limit = 67108864"
)

func (cfg Config) path() string { return filepath.Join(cfg.Dir, FileName) }

func (db *DB) connect(cfg Config) (err error) {
	if db.shared {
		db.writer, err = openPostgres(cfg.URL)
		db.reader = db.writer
		return err
	}
	// SQLite would let everyone read the file, and it holds callers' payloads.
	file, err := os.OpenFile(cfg.path(), os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	// One connection queues writers in Go, not in SQLite's busy loop.
	if db.writer, err = openSQLite(cfg.path(), sqliteWriting, 1); err != nil {
		return err
	}
	if err := db.writer.Exec(sqliteLogLimit).Error; err != nil {
		return err
	}
	db.reader, err = openSQLite(cfg.path(), sqliteReading, sqliteReaders)
	return err
}

func openPostgres(address string) (*gorm.DB, error) {
	settings, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	// A paused replica must not keep its row locks from its successor.
	settings.RuntimeParams["idle_in_transaction_session_timeout"] = "5s"
	return openPool(postgres.New(postgres.Config{Conn: stdlib.OpenDB(*settings)}), postgresConnections)
}

func openSQLite(path, options string, connections int) (*gorm.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_busy_timeout=10000&_foreign_keys=on&" + options
	return openPool(sqlite.Open(file), connections)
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

func isPostgres(orm *gorm.DB) bool { return orm.Name() == "postgres" }

func closePools(orms ...*gorm.DB) error {
	var errs []error
	for _, orm := range orms {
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
