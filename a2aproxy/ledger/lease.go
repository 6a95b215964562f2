package ledger

import (
	"context"
	"sync"

	"a2aregistry/store"
	"a2aregistry/wire"
)

// maxOpening is how much of a log the task's own row holds. Most calls fit, and
// so cost one insert and one update. Each later update copies it.
const maxOpening = 8 << 10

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

	mu sync.Mutex
	// writing is in a transaction, or waits to be tried again. Meanwhile entries
	// gather in next, so a fast stream commits many at a time.
	writing, next *commit
	lost          error
	onLost        func()
}

// commit is what one transaction adds to one log.
type commit struct {
	entries  []Entry
	text     encoded
	progress store.TaskProgress
	// opening is what the row held before, if the text may join it there.
	opening []byte
	// followUp is the key of a message whose outcome is entry number outcome.
	followUp []byte
	outcome  int64
	held     bool
	done     chan struct{}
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
func (s *Lease) Unload() { s.view, s.opening, s.Row.Opening = nil, nil, nil }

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

func (s *Lease) append(followUp []byte, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	s.mu.Lock()
	if s.lost != nil {
		lost := s.lost
		s.mu.Unlock()
		s.ledger.watchers.expire(s.id)
		return lost
	}
	idle := s.writing == nil && s.next == nil
	if s.next == nil {
		s.next = &commit{opening: s.opening, done: make(chan struct{})}
		s.opening = nil
	}
	c := s.next
	s.Row.UpdatedAt = store.Now()
	for _, entry := range entries {
		s.Row.Seq++
		entry.Seq, entry.At = s.Row.Seq, s.Row.UpdatedAt
		c.entries = append(c.entries, entry)
		s.record(c, &c.entries[len(c.entries)-1])
	}
	c.progress = s.Row.TaskProgress
	if followUp != nil {
		c.followUp, c.outcome = followUp, s.Row.Seq
	}
	full := c.text.size > maxPiece
	s.mu.Unlock()

	if idle {
		s.enqueue()
	}
	if full {
		<-c.done
		return s.Err()
	}
	return nil
}

func (s *Lease) record(c *commit, entry *Entry) {
	s.Row.Size += int64(c.text.add(entry))
	if s.view != nil {
		s.view.Apply(entry)
	}
	switch {
	case entry.Kind == Update && (entry.Event.Task != nil || entry.Event.Status != nil):
		s.Row.State = shortState(entry.Event.State())
	case entry.Kind == Reply && entry.Seq == 1:
		s.Row.State = store.TaskReplied
	case entry.Kind == Refusal && entry.Seq == 1:
		s.Row.State = store.TaskRefused
	}
}

func shortState(state wire.State) string {
	if state == wire.StateCompleted { // by far the commonest, and Short allocates
		return "completed"
	}
	return state.Short()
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
		select {
		case <-last.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return s.Err()
}

func (s *Lease) enqueue() {
	s.ledger.writer.enqueue(write{apply: s.apply, finish: s.finish, persistent: true})
}

func (s *Lease) apply(tx *store.TaskTx) (err error) {
	s.mu.Lock()
	if s.writing == nil {
		s.writing, s.next = s.next, nil
	}
	c := s.writing
	s.mu.Unlock()

	var opening []byte
	if c.opening != nil && len(c.opening)+c.text.size <= maxOpening {
		opening = c.opening // which usually has the room
		opening = append(opening, c.text.tail...)
	}
	if c.held, err = tx.AdvanceTask(s.id, s.token, &c.progress, opening); !c.held || err != nil {
		return err
	}
	if c.entries[0].Seq > 1 { // no other replica has heard of the task before that
		tx.Announce(s.id)
	}
	if opening == nil {
		err = c.text.insert(tx, s.id, c.progress.Seq)
	}
	if err == nil && c.followUp != nil {
		err = tx.SettleFollowUp(c.followUp, c.outcome)
	}
	return err
}

func (s *Lease) finish(err error) {
	s.mu.Lock()
	c := s.writing
	s.mu.Unlock()
	if err == nil && !c.held {
		err = ErrLost
	}
	if err != nil || ended(c.progress.State) {
		s.ledger.release(s)
	}
	if err != nil {
		s.lose(err)
		s.ledger.watchers.expire(s.id)
	} else {
		s.ledger.watchers.publish(s.id, c)
	}

	s.mu.Lock()
	next := s.next
	s.writing = nil
	if err != nil {
		s.next = nil
	}
	s.mu.Unlock()
	if c != nil {
		close(c.done)
	}
	switch {
	case next != nil && err != nil:
		close(next.done)
	case next != nil:
		s.enqueue()
	}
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
