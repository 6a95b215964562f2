package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/mattn/go-sqlite3"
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
	postgresConnections, controlConnections = 20, 2
	// Unless the URL sets its own. The system's is minutes for a host that is gone.
	connectTimeout = 10 * time.Second

	// These are statements because poolers refuse them as startup parameters.
	// Whatever the server's defaults, a commit must be on disk before a message
	// leaves, and a statement must see what its lock's last holder wrote.
	postgresSession = `SET default_transaction_isolation = 'read committed';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';`
	// A paused replica must not keep its row locks from its successor.
	replicaSession = postgresSession + "SET idle_in_transaction_session_timeout = '5s'"
	// A copy is one transaction, which may wait long for the other side's disk.
	copySession = postgresSession + "SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0"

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

func openPostgres(address, session string, connections int) (*gorm.DB, error) {
	settings, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTimeout)
	settings.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, session).Close() }
	return openPool(postgres.New(postgres.Config{Conn: stdlib.OpenDB(*settings)}), connections)
}

func openSQLite(path, options string, connections int) (*gorm.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_busy_timeout=10000&_foreign_keys=on&" + options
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
		_, err := conn.Exec(sqliteLogLimit, nil)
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
