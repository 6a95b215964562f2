package ledger

import (
	"a2aregistry/store"
	"a2aregistry/wire"
)

// This file takes the entries of one lease to the disk, one commit at a time.

const (
	// maxOpening is how much of a log the task's own row holds. Most calls fit, and
	// so cost one insert and one update. Each later update copies it.
	maxOpening = 8 << 10
	// chunkAge is how stale a row's time of change may be before a chunk moves it.
	// Several indexes hold that time, and would otherwise change with every token.
	chunkAge store.Millis = 1000
)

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
	if s.opening != nil {
		c.text.tail = s.opening[len(s.opening):] // its spare room
	} else {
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
