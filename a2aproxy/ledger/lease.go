package ledger

import (
	"context"
	"sync"

	"a2aregistry/store"
)

// Lease is the right to add to a task's log. One goroutine uses it at a time.
type Lease struct {
	// Row is the task's row as it will be once all that was appended has
	// committed. The holder may set the agent's ids and Refs for the next Append.
	Row store.Task

	ledger *Ledger
	id     string
	token  int64
	view   *View
	// opening is the row's opening while the next commit may extend it.
	opening []byte
	// lastEntries and lastText are the size of the last commit, which the next is likely to have.
	lastEntries, lastText int

	mu sync.Mutex
	// writing is in a transaction, or waits to be tried again. Meanwhile entries
	// gather in next, so a fast stream commits many at a time.
	writing, next *commit
	lost          error
	onLost        func()
}

// OnLost has stop called, once, when the lease passes to another holder.
func (s *Lease) OnLost(stop func()) {
	s.mu.Lock()
	lost := s.lost
	s.onLost = stop
	s.mu.Unlock()
	if lost != nil {
		stop()
	}
}

// Err returns why the lease is lost, or nil.
func (s *Lease) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lost
}

func (s *Lease) lose(why error) {
	s.mu.Lock()
	stop := s.onLost
	if s.lost == nil {
		s.lost = why
	}
	s.onLost = nil
	s.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// Ended reports whether the log is complete.
func (s *Lease) Ended() bool { return ended(s.Row.State) }

// View returns the task with all that was appended. The next Append changes it.
func (s *Lease) View(ctx context.Context) (*View, error) {
	if s.view != nil {
		return s.view, nil
	}
	if err := s.Flush(ctx); err != nil {
		return nil, err
	}
	row, err := s.ledger.db.Read(ctx).Task(s.id)
	if err == nil {
		s.view, err = s.ledger.Load(ctx, &row, s.Row.Seq)
	}
	return s.view, err
}

// Unload frees the task's content until View is called again.
func (s *Lease) Unload() { s.view, s.opening = nil, nil }

// Append adds entries to the log, all in one commit, and numbers them. It waits
// only if the disk has fallen behind. A failed commit is tried until it succeeds.
func (s *Lease) Append(entries ...Entry) error { return s.append(nil, entries) }

// Settle is Append for the outcome of a later message, which is the last entry.
func (s *Lease) Settle(key []byte, entries ...Entry) error { return s.append(key, entries) }

// Free releases the key of a later message that provably never reached the
// agent, even if the lease was lost.
func (s *Lease) Free(key []byte) {
	s.ledger.writer.insist(func(tx *store.TaskTx) error { return tx.DeleteFollowUp(key, s.token) })
}

// Flush waits until all that was appended is on disk.
func (s *Lease) Flush(ctx context.Context) error {
	s.mu.Lock()
	last := s.next
	if last == nil {
		last = s.writing
	}
	s.mu.Unlock()
	if last != nil {
		s.ledger.writer.hurry()
		select {
		case <-last.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return s.Err()
}

// Abandon removes a first message that provably never reached the agent, which
// frees its key for a retry.
func (s *Lease) Abandon() {
	s.ledger.writer.insist(func(tx *store.TaskTx) error {
		_, err := tx.DeleteTask(s.id, s.token)
		return err
	})
	s.ledger.release(s)
	s.ledger.watchers.expire(s.id)
}
