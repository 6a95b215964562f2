package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	"a2aregistry/internal/period"
)

const (
	// SQLite makes a checkpoint in the commit that takes its log past this size.
	checkpointPages, pageBytes = 1000, 4096
	// maxLogBytes is sixteen times that.
	maxLogBytes = 64 << 20
	// Writes stand still while a checkpoint waits for readers. Queries are over
	// within the wait, and a backup, which is not, costs writers a fiftieth of their time.
	checkpointWait, checkpointInterval = 100 * time.Millisecond, 5 * time.Second
	// busyTimeout is how long any other statement waits for another process.
	busyTimeout = 10 * time.Second
)

// boundLog keeps SQLite's write-ahead log short until ctx ends. SQLite starts it
// again only at a moment with no reader, which a busy registry may never have.
func (db *DB) boundLog(ctx context.Context, path string) {
	for period.Sleep(ctx, checkpointInterval) {
		if info, err := os.Stat(path + "-wal"); err != nil || info.Size() <= maxLogBytes {
			continue
		}
		if err := db.emptyLog(context.WithoutCancel(ctx)); err != nil {
			db.log.Warn("cannot shorten the database's log", "error", err)
		}
	}
}

// emptyLog does nothing more than an ordinary checkpoint if a reader outlasts its wait.
func (db *DB) emptyLog(ctx context.Context) error {
	pool, err := db.writer.DB()
	if err != nil {
		return err
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	const setWait = "PRAGMA busy_timeout = %d;"
	_, err = conn.ExecContext(ctx, fmt.Sprintf(setWait+"PRAGMA wal_checkpoint(TRUNCATE)", checkpointWait.Milliseconds()))
	_, unrestored := conn.ExecContext(ctx, fmt.Sprintf(setWait, busyTimeout.Milliseconds()))
	return errors.Join(err, unrestored)
}

// commitLarge commits so much that a checkpoint is due, which takes as long again.
// It leaves that until after it has returned, for while the message travels.
func (w *TaskWriter) commitLarge(ctx context.Context, conn *sql.Conn, tx *sql.Tx) error {
	const setPages = "PRAGMA wal_autocheckpoint = %d"
	if _, err := tx.ExecContext(ctx, fmt.Sprintf(setPages, 0)); err != nil {
		return err
	}
	err := tx.Commit()
	_, unrestored := conn.ExecContext(ctx, fmt.Sprintf(setPages, checkpointPages))
	go w.pool.ExecContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)") //nolint:errcheck // the next commit tries again
	return errors.Join(err, unrestored)
}
