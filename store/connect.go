package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/mattn/go-sqlite3"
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
	postgresConnections, controlConnections = 20, 2

	// The driver's default, NORMAL, can lose a commit on power loss. The cache is
	// 4 MiB because SQLite walks all of it after a commit that split a page.
	sqliteWriting = "_journal_mode=WAL&_synchronous=FULL&_txlock=immediate&_cache_size=-4096"
	// GORM prepares each query anew, which costs more than reading one row.
	sqliteReading = "mode=ro&_stmt_cache_size=64"
	// On macOS a plain fsync leaves a commit in the drive's cache. The log grows
	// while a backup reads, and would otherwise keep that size.
	sqlitePragmas = "PRAGMA fullfsync = ON; PRAGMA journal_size_limit = %d"
)

func (cfg Config) path() string { return filepath.Join(cfg.Dir, FileName) }

func (db *DB) connect(cfg Config) (err error) {
	if db.shared {
		if db.writer, err = openPostgres(cfg.URL, replicaSession, postgresConnections); err != nil {
			return err
		}
		db.reader = db.writer
		db.control, err = openPostgres(cfg.URL, replicaSession, controlConnections)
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
	db.reader, err = openSQLite(cfg.path(), sqliteReading, sqliteReaders)
	return err
}

func openSQLite(path, options string, connections int) (*gorm.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// The pool lends a connection to one goroutine at a time, so it needs no lock of its own.
	file := fmt.Sprintf("file:%s?_busy_timeout=%d&_foreign_keys=on&_mutex=no&%s", (&url.URL{Path: path}).EscapedPath(), busyTimeout.Milliseconds(), options)
	return openPool(sqlite.New(sqlite.Config{Conn: sql.OpenDB(sqliteConnector(file))}), connections)
}

// sqliteConnector sets what the driver has no option for. It does so on every
// connection, since a cancelled transaction costs the pool the one that it had.
type sqliteConnector string

func (c sqliteConnector) Connect(context.Context) (driver.Conn, error) {
	return c.Driver().Open(string(c))
}

func (sqliteConnector) Driver() driver.Driver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec(fmt.Sprintf(sqlitePragmas, maxLogBytes), nil)
		return err
	}}
}

func openPool(dialect gorm.Dialector, connections int) (*gorm.DB, error) {
	orm, err := gorm.Open(dialect, &gorm.Config{
		// GORM's logger prints statements with their values, which hold payloads.
		Logger:                 logger.Discard,
		SkipDefaultTransaction: true,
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
