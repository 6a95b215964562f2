package ledger

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"golang.org/x/sync/errgroup"

	"a2aregistry/store"
	"a2aregistry/wire"
)

// NewLeaseID returns a number that tells one holder of a row from every other.
func NewLeaseID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

func (l *Ledger) newLease(id string) *Lease {
	return &Lease{ledger: l, id: id, token: NewLeaseID()}
}

// usualLog is room for a short message and its answer.
const usualLog = 1 << 10

// Begin records a message that may open a task, and its webhook if it has one.
// When Begin returns a lease, the message is on disk and this call alone may
// send it. [ErrRetry] says that another call has the key.
func (l *Ledger) Begin(task store.Task, request *wire.Message, hook *store.Webhook) (*Lease, error) {
	lease := l.newLease(task.ID)
	task.CreatedAt, task.Owner, task.Lease, task.State = store.Now(), l.db.Node(), lease.token, store.TaskSending
	text := encoded{tail: make([]byte, 0, usualLog)}
	task.Size = int64(text.add(&Entry{At: task.CreatedAt, Kind: Request, Event: wire.Event{Message: request}}))
	if text.size <= maxOpening {
		lease.opening = text.tail
	}
	lease.Row, lease.view = task, &View{}

	var inserted bool
	err := l.writer.do(func(tx *store.TaskTx) error {
		return tx.InsertTask(&lease.Row, lease.opening, func(did bool) (err error) {
			if inserted = did; inserted && hook != nil {
				err = tx.InsertWebhook(hook)
			}
			if inserted && err == nil && lease.opening == nil {
				err = text.insert(tx, lease.id, 0)
			}
			return err
		})
	}, func() {
		if inserted {
			l.hold(lease)
		}
	})
	if err == nil && !inserted {
		err = ErrRetry
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// Continue takes over a task for a later message, and reserves the message's
// key. When it returns a lease, this call alone may send the message. Its
// other answers are [ErrRetry] and [ErrFinished].
func (l *Ledger) Continue(ctx context.Context, id string, key []byte) (*Lease, error) {
	lease := l.newLease(id)
	var refusal error
	err := l.writer.do(func(tx *store.TaskTx) error {
		refusal = ErrRetry
		if ok, err := tx.InsertFollowUp(store.TaskFollowUp{RetryKey: key, TaskID: id, Lease: lease.token}); !ok || err != nil {
			return err
		}
		refusal = nil
		if ok, err := tx.TakeTask(id, store.AnyLease, lease.token); ok || err != nil {
			return err
		}
		refusal = ErrFinished
		return tx.DeleteFollowUp(key, lease.token)
	}, func() {
		if refusal == nil {
			l.hold(lease)
		}
	})
	if err != nil {
		return nil, err
	}
	if refusal != nil {
		return nil, refusal
	}
	if err := lease.open(ctx); err != nil {
		lease.Free(key)
		return nil, err
	}
	return lease, nil
}

// Seize takes over a task from whoever holds it, or returns [ErrFinished].
func (l *Ledger) Seize(ctx context.Context, id string) (*Lease, error) {
	return l.take(ctx, id, store.AnyLease)
}

func (l *Ledger) take(ctx context.Context, id string, from int64) (*Lease, error) {
	lease := l.newLease(id)
	var taken bool
	err := l.writer.do(func(tx *store.TaskTx) (err error) {
		if taken = false; from == store.AnyLease || !l.holds(id) {
			taken, err = tx.TakeTask(id, from, lease.token)
		}
		return err
	}, func() {
		if taken {
			l.hold(lease)
		}
	})
	if err != nil {
		return nil, err
	}
	if !taken {
		return nil, ErrFinished
	}
	if err := lease.open(ctx); err != nil {
		return nil, err
	}
	return lease, nil
}

// open reads the row of a task that was just taken, and which no earlier holder
// can change any more. If it cannot, it leaves the task to be adopted.
func (s *Lease) open(ctx context.Context) (err error) {
	if s.Row, err = s.ledger.db.Read(context.WithoutCancel(ctx)).Task(s.id); err != nil {
		s.ledger.release(s)
		signal(s.ledger.writer.doubts)
		return fmt.Errorf("%w: %w", ErrUnwritable, err)
	}
	s.Row.Opening = nil // View reads it when it is needed
	return nil
}

// adopters is how many takeovers share a commit.
const adopters = 64

// Adopt takes every open task that no live process follows, and hands each
// lease to follow, which may be called concurrently.
func (l *Ledger) Adopt(ctx context.Context, follow func(*Lease)) error {
	tasks, err := l.db.Read(ctx).UnfollowedTasks(l.db.Node())
	if err != nil {
		return fmt.Errorf("find tasks to take over: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(adopters)
	for _, task := range tasks {
		if ctx.Err() != nil || l.holds(task.ID) {
			continue
		}
		group.Go(func() error {
			lease, err := l.take(ctx, task.ID, task.Lease)
			if err == nil {
				follow(lease)
			} else if !errors.Is(err, ErrFinished) { // which also says that another node was quicker
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
