package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/stdlib"
)

const (
	taskChannel = "registry_tasks"
	// A notice holds 8,000 bytes, and an id takes 37.
	idsPerNotice = 200
)

// Announce tells the other replicas, on commit, that a task's log has grown.
func (t *TaskTx) Announce(id string) {
	if t.writer.shared {
		t.changed = append(t.changed, id)
	}
}

// announce runs all that is queued, and then the notices.
func (t *TaskTx) announce() error {
	if err := t.flush(); err != nil {
		return err
	}
	for ids := range slices.Chunk(t.changed, idsPerNotice) {
		if err := t.run(notify, taskChannel, t.writer.node+" "+strings.Join(ids, " ")); err != nil {
			return err
		}
	}
	return t.flush()
}

// ListenForTasks calls grown for each task that another replica announces,
// until ctx ends or the connection fails. It needs [DB.Shared]. Notices can be
// missed, so they only shorten a wait.
func (db *DB) ListenForTasks(ctx context.Context, grown func(id string)) error {
	pool, err := db.reader.DB()
	if err != nil {
		return err
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error {
		// ErrBadConn keeps a listening connection from going back to the pool.
		return errors.Join(db.listen(ctx, raw.(*stdlib.Conn), grown), driver.ErrBadConn)
	})
}

func (db *DB) listen(ctx context.Context, conn *stdlib.Conn, grown func(id string)) error {
	if _, err := conn.Conn().Exec(ctx, "LISTEN "+taskChannel); err != nil {
		return err
	}
	for {
		notice, err := conn.Conn().WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if node, ids, _ := strings.Cut(notice.Payload, " "); node != db.Node() {
			for id := range strings.FieldsSeq(ids) {
				grown(id)
			}
		}
	}
}
