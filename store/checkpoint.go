package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"a2aregistry/internal/period"
)

const (
	// maxLogBytes is sixteen times what SQLite's own checkpoints let the log reach.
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
