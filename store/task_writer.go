package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// taskTxTimeout bounds a transaction on a PostgreSQL server that has stopped
// answering. The largest log entry takes a few seconds.
const taskTxTimeout = 30 * time.Second

// ErrUnreachable reports that a transaction could not even begin.
var ErrUnreachable = errors.New("the database is unreachable")

// TaskWriter runs the transactions of the task ledger.
type TaskWriter struct {
	pool   *sql.DB
	shared bool
	node   string
	texts  [taskStatements]string
	// prepared is for SQLite. PostgreSQL's driver prepares by itself.
	prepared [notify]*sql.Stmt
}

// TaskWriter prepares the ledger's statements. They last until [DB.Close].
func (db *DB) TaskWriter(ctx context.Context) (*TaskWriter, error) {
	pool, err := db.writer.DB()
	if err != nil {
		return nil, err
	}
	w := &TaskWriter{pool: pool, shared: db.shared, node: db.Node(), texts: taskSQL()}
	if db.shared {
		return w, nil
	}
	for i := range w.prepared {
		if w.prepared[i], err = pool.PrepareContext(ctx, strings.ReplaceAll(w.texts[i], "$", "?")); err != nil {
			return nil, fmt.Errorf("prepare the ledger's statements: %w", err)
		}
	}
	return w, nil
}

// Write runs change in one transaction, which is on disk when Write returns nil.
func (w *TaskWriter) Write(change func(*TaskTx) error) error {
	// The SQLite driver starts a goroutine for each statement whose context can end.
	ctx := context.Background()
	if w.shared {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, taskTxTimeout)
		defer cancel()
	}
	conn, err := w.pool.Conn(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer conn.Close()
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, and after a failure there is nothing to add
	t := &TaskTx{writer: w, runner: &direct{tx: tx, writer: w}}
	if w.shared {
		t.runner = &pipeline{ctx: ctx, conn: conn, texts: &w.texts}
	}
	if err := change(t); err != nil {
		return err
	}
	if err := t.announce(); err != nil {
		return err
	}
	if !w.shared && t.logged > checkpointPages*pageBytes {
		return w.commitLarge(ctx, conn, tx)
	}
	return tx.Commit()
}

// direct runs each statement at once, as suits a database in this process.
type direct struct {
	tx       *sql.Tx
	writer   *TaskWriter
	prepared [notify]*sql.Stmt
}

func (d *direct) queue(statement int, then func(bool) error, args ...any) error {
	if d.prepared[statement] == nil {
		d.prepared[statement] = d.tx.Stmt(d.writer.prepared[statement])
	}
	result, err := d.prepared[statement].Exec(args...)
	if err != nil || then == nil {
		return err
	}
	rows, err := result.RowsAffected()
	if err != nil {
		return err
	}
	return then(rows > 0)
}

func (*direct) flush() error { return nil }

// pipeline sends statements to PostgreSQL together. One at a time, the network's
// delay would bound the calls that a replica can take.
type pipeline struct {
	ctx   context.Context
	conn  *sql.Conn
	texts *[taskStatements]string
	batch pgx.Batch
	// answered holds what is left to do about the statements that have run.
	answered []func() error
}

func (p *pipeline) queue(statement int, then func(bool) error, args ...any) error {
	p.batch.Queue(p.texts[statement], args...).Exec(func(tag pgconn.CommandTag) error {
		if then != nil { // it may need the connection, which is busy until the last result
			p.answered = append(p.answered, func() error { return then(tag.RowsAffected() > 0) })
		}
		return nil
	})
	return nil
}

func (p *pipeline) flush() error {
	for p.batch.Len() > 0 {
		err := p.conn.Raw(func(conn any) error { return conn.(*stdlib.Conn).Conn().SendBatch(p.ctx, &p.batch).Close() })
		answered := p.answered
		p.batch, p.answered = pgx.Batch{}, nil
		for i := 0; err == nil && i < len(answered); i++ {
			err = answered[i]()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
