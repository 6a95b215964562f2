package ledger

import (
	"context"
	"sync"

	"a2aregistry/store"
	"a2aregistry/wire"
)

const (
	// maxOpening is how much of a log the task's own row holds. Most calls fit, and
	// so cost one insert and one update. Each later update copies it.
	maxOpening = 8 << 10
	// chunkAge is how stale a row's time of change may be before a chunk moves it.
	// Several indexes hold that time, and would otherwise change with every token.
	chunkAge store.Millis = 1000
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

// commit is what one transaction adds to one log.
type commit struct {
	entries  []Entry
	text     encoded
	progress store.TaskProgress
	// grows says that only the log's length differs from the commit before.
	grows bool
	// chunks says that all entries are chunks, which can wait for company.
	chunks bool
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
		s.next = s.newCommit()
	}
	c, now := s.next, store.Now()
	for _, entry := range entries {
		entry.Seq, entry.At = s.Row.Seq+1, now
		c.entries = append(c.entries, entry)
		s.record(c, &c.entries[len(c.entries)-1])
	}
	c.progress, s.lastEntries, s.lastText = s.Row.TaskProgress, len(c.entries), min(c.text.size, maxPiece)
	if followUp != nil {
		c.followUp, c.outcome = followUp, s.Row.Seq
	}
	full := c.text.size > maxPiece
	c.chunks = c.chunks && !full
	patient := c.chunks
	s.mu.Unlock()

	if idle {
		s.enqueue(patient)
	} else if !patient {
		s.ledger.writer.hurry()
	}
	if full {
		<-c.done
		return s.Err()
	}
	return nil
}

func (s *Lease) newCommit() *commit {
	c := &commit{opening: s.opening, entries: make([]Entry, 0, s.lastEntries), grows: s.opening == nil, chunks: true, done: make(chan struct{})}
	if c.text.tail = s.opening[len(s.opening):]; s.opening == nil {
		c.text.tail = make([]byte, 0, s.lastText)
	}
	s.opening = nil
	return c
}

func (s *Lease) record(c *commit, entry *Entry) {
	s.Row.Seq, s.Row.Size = entry.Seq, s.Row.Size+int64(c.text.add(entry))
	c.chunks = c.chunks && entry.chunk()
	if !entry.chunk() || entry.At-s.Row.UpdatedAt >= chunkAge {
		s.Row.UpdatedAt, c.grows = entry.At, false
	}
	switch {
	case entry.Kind == Update && (entry.Event.Task != nil || entry.Event.Status != nil):
		s.Row.State = shortState(entry.Event.State())
	case entry.Kind == Reply && entry.Seq == 1:
		s.Row.State = store.TaskReplied
	case entry.Kind == Refusal && entry.Seq == 1:
		s.Row.State = store.TaskRefused
	}
	if s.Ended() {
		s.view = nil // nothing is compared with it any more
	} else if s.view != nil {
		s.view.Apply(entry)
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

func (s *Lease) enqueue(patient bool) {
	s.ledger.writer.enqueue(write{apply: s.apply, finish: s.finish, persistent: true, patient: patient})
}

func (s *Lease) apply(tx *store.TaskTx) error {
	s.mu.Lock()
	if s.writing == nil {
		s.writing, s.next = s.next, nil
	}
	c := s.writing
	s.mu.Unlock()

	var opening []byte
	if c.opening != nil && len(c.opening)+c.text.size <= maxOpening {
		opening = c.opening // whose spare room the text is usually in already
		opening = append(opening, c.text.tail...)
	}
	rest := func(held bool) (err error) {
		if c.held = held; !held {
			return nil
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
	if c.grows {
		return tx.GrowTask(s.id, s.token, &c.progress, rest)
	}
	return tx.AdvanceTask(s.id, s.token, &c.progress, opening, rest)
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
	patient := next != nil && next.chunks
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
		s.enqueue(patient)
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
