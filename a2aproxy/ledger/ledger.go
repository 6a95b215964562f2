// Package ledger keeps each task as a log of entries on disk.
//
// Three rules give its guarantees:
//
//   - A message's retry key is committed before the message is sent, and only
//     the call that committed the key sends it. Nothing is ever sent from disk.
//   - Only the holder of a task's [Lease] adds to its log. Taking the lease
//     fences out the holder before, in this process or another.
//   - A [Watch] yields an entry only once it is committed.
//
// One goroutine writes, and puts all that is waiting into one transaction.
package ledger

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"a2aregistry/store"
)

var (
	// ErrRetry reports that a message's key is taken, so it must not be sent.
	ErrRetry = errors.New("the message was sent before")
	// ErrFinished reports that a task has ended, so it has no lease to take.
	ErrFinished = errors.New("the task has finished")
	// ErrLost reports that a lease has passed to another holder.
	ErrLost = errors.New("the task was taken over")
	// ErrUnwritable wraps a failure to write, such as a full disk.
	ErrUnwritable = errors.New("the task ledger cannot be written")
	// ErrClosed reports a write after [Ledger.Close].
	ErrClosed = errors.New("the task ledger is closed")
)

// Ledger is the record of all tasks. It is safe for concurrent use.
type Ledger struct {
	db       *store.DB
	log      *slog.Logger
	writer   *writer
	watchers watchers

	// held has this process's lease on each task. Only the writer changes it,
	// so it follows the order of commits.
	heldMu sync.Mutex
	held   map[string]*Lease

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open starts the ledger's writer. Close it before the database.
func Open(ctx context.Context, db *store.DB, log *slog.Logger) (*Ledger, error) {
	tasks, err := db.TaskWriter(ctx)
	if err != nil {
		return nil, err
	}
	l := &Ledger{db: db, log: log, writer: newWriter(tasks, log), held: map[string]*Lease{}}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.background.Go(l.writer.run)
	if db.Shared() {
		l.background.Go(func() { l.listen(ctx) })
		l.background.Go(func() { l.sweep(ctx) })
	}
	return l, nil
}

// Close commits what is waiting, and refuses any later write.
func (l *Ledger) Close() {
	l.stop()
	l.writer.close()
	l.background.Wait()
}

// Writable returns an error that wraps [ErrUnwritable] while writes are failing.
func (l *Ledger) Writable() error { return l.writer.failure() }

// Doubts receives after a write has failed. It may have committed all the
// same, and left a task in this node's name that nothing follows.
func (l *Ledger) Doubts() <-chan struct{} { return l.writer.doubts }

// Write runs change in the next transaction, and waits for it. Change may run
// more than once.
func (l *Ledger) Write(change func(*store.TaskTx) error) error {
	return l.writer.do(change, nil)
}

// Held counts the open tasks that this process holds.
func (l *Ledger) Held() int {
	l.heldMu.Lock()
	defer l.heldMu.Unlock()
	return len(l.held)
}

func (l *Ledger) holds(id string) bool {
	l.heldMu.Lock()
	defer l.heldMu.Unlock()
	return l.held[id] != nil
}

func (l *Ledger) hold(lease *Lease) {
	l.heldMu.Lock()
	before := l.held[lease.id]
	l.held[lease.id] = lease
	l.heldMu.Unlock()
	if before != nil {
		before.lose(ErrLost)
	}
}

func (l *Ledger) release(lease *Lease) {
	l.heldMu.Lock()
	defer l.heldMu.Unlock()
	if l.held[lease.id] == lease {
		delete(l.held, lease.id)
	}
}
