package ledger

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"a2aregistry/store"
)

const (
	// maxBatch keeps a transaction to some tens of milliseconds, since other
	// writers of SQLite wait for it.
	maxBatch = 1024
	// Past this many writes, the cost of the commit itself no longer matters.
	enough = 64
	// After a commit that this many writes shared, more are surely coming, and the
	// next waits for them. That costs less than the queue that they are in already.
	crowd, linger = 8, time.Millisecond
	// patience is the least time from one commit to the next that has only chunks.
	// That is less than a screen's frame, and token streams then share their commits.
	patience = 10 * time.Millisecond
	// retryInterval is how soon a full disk or a lost database is tried again.
	retryInterval = 250 * time.Millisecond
	// reportInterval keeps an outage from filling the log, and so the disk.
	reportInterval = 10 * time.Second
)

// write is one change in a shared transaction.
type write struct {
	// apply may run more than once, and must then have the same effect.
	apply func(*store.TaskTx) error
	// finish runs once, on the writer's goroutine, and must not block.
	finish func(error)
	// persistent marks a fact that an agent has told us. It is tried until it
	// commits, whereas new work is refused.
	persistent bool
	// patient marks one that no call is waiting for.
	patient bool
}

// writer does group commit.
type writer struct {
	tasks  *store.TaskWriter
	log    *slog.Logger
	wake   chan struct{}
	urgent chan struct{}
	doubts chan struct{}
	// failed has new work refused until the writes that are stuck have committed.
	failed   atomic.Pointer[error]
	reported time.Time

	mu     sync.Mutex
	queue  []write
	closed bool
}

func newWriter(tasks *store.TaskWriter, log *slog.Logger) *writer {
	return &writer{tasks: tasks, log: log, wake: make(chan struct{}, 1), urgent: make(chan struct{}, 1), doubts: make(chan struct{}, 1)}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *writer) enqueue(next write) {
	w.mu.Lock()
	closed := w.closed
	if !closed {
		w.queue = append(w.queue, next)
	}
	w.mu.Unlock()
	if closed {
		next.finish(ErrClosed)
		return
	}
	if !next.patient {
		w.hurry()
	}
	signal(w.wake)
}

// hurry ends the wait of patient writes.
func (w *writer) hurry() { signal(w.urgent) }

// do waits for a write. If it commits, committed runs before any later commit.
func (w *writer) do(apply func(*store.TaskTx) error, committed func()) error {
	if err := w.failure(); err != nil {
		return err
	}
	done := make(chan error, 1)
	w.enqueue(write{apply: apply, finish: func(err error) {
		if err == nil && committed != nil {
			committed()
		}
		done <- err
	}})
	return <-done
}

// insist waits for a write, however often it must be tried, or for the end.
func (w *writer) insist(apply func(*store.TaskTx) error) {
	done := make(chan struct{})
	w.enqueue(write{apply: apply, finish: func(error) { close(done) }, persistent: true})
	<-done
}

func (w *writer) failure() error {
	if err := w.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	signal(w.wake)
}

func (w *writer) run() {
	var batch, stuck []write
	var retry <-chan time.Time
	rested := time.NewTimer(0)
	for closed := false; !closed; {
		var due []write
		select {
		case <-w.wake:
		case <-retry:
			due, stuck, retry = stuck, nil, nil
		}
		select {
		case <-rested.C:
		case <-w.urgent:
			if len(batch) >= crowd {
				time.Sleep(linger)
			}
		}
		w.gather()
		clear(batch)
		w.mu.Lock()
		batch, w.queue, closed = w.queue, batch[:0], w.closed
		w.mu.Unlock()
		for _, writes := range [...][]write{due, batch} {
			for ; len(writes) > 0; writes = writes[min(len(writes), maxBatch):] {
				stuck = append(stuck, w.commit(writes[:min(len(writes), maxBatch)])...)
			}
		}
		rested.Reset(patience)
		if len(stuck) > 0 && retry == nil {
			retry = time.After(retryInterval)
		}
		if len(stuck) == 0 && w.failed.Load() != nil {
			w.failed.Store(nil)
			w.log.Info("the task ledger can be written again")
		}
	}
	for _, abandoned := range stuck {
		abandoned.finish(ErrClosed)
	}
}

// gather lets the goroutines that are ready to run add their writes first. A
// commit costs as much as several calls, so a busy process gains by sharing it
// more widely, and an idle one does not wait at all.
func (w *writer) gather() {
	for waiting := 0; waiting < enough; {
		runtime.Gosched()
		w.mu.Lock()
		now := len(w.queue)
		w.mu.Unlock()
		if now == waiting {
			return
		}
		waiting = now
	}
}

// commit finishes the writes, except for the persistent ones that failed.
func (w *writer) commit(writes []write) (stuck []write) {
	err := w.tasks.Write(func(tx *store.TaskTx) error {
		for _, each := range writes {
			if err := each.apply(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && len(writes) > 1 && !errors.Is(err, store.ErrUnreachable) {
		// One write may be to blame, such as a large one on a disk nearly full.
		half := len(writes) / 2
		return append(w.commit(writes[:half]), w.commit(writes[half:])...)
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrUnwritable, err)
		signal(w.doubts)
		w.report(err)
	}
	for _, each := range writes {
		if err != nil && each.persistent {
			stuck = append(stuck, each)
		} else {
			each.finish(err)
		}
	}
	if len(stuck) > 0 {
		w.failed.Store(&err)
	}
	return stuck
}

func (w *writer) report(err error) {
	if time.Since(w.reported) > reportInterval {
		w.reported = time.Now()
		w.log.Error("refusing new work", "error", err)
	}
}
