package a2aproxy

import (
	"context"
	"errors"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/internal/period"
	"a2aregistry/store"
)

const (
	// adoptInterval catches the work of a replica that was buried, woke, and died.
	adoptInterval = time.Minute
	// expiryBatch keeps each deletion short, since other writers wait for it.
	expiryBatch = 200
)

// adopt takes over the tasks and webhooks that nothing serves: at the start,
// when a replica has gone, and after a write whose fate is in doubt.
func (p *Proxy) adopt(ctx context.Context) {
	nodes := p.cfg.DB.Watch(store.TopicNodes)
	for {
		err := errors.Join(p.ledger.Adopt(ctx, p.takeOver), p.webhooks.Adopt(ctx))
		var again <-chan time.Time
		if err != nil && ctx.Err() == nil {
			p.cfg.Log.Debug("could not take over open tasks yet", "error", err)
			again = time.After(time.Second)
		} else if p.cfg.DB.Shared() {
			again = time.After(adoptInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-nodes:
		case <-again:
		case <-p.ledger.Doubts():
			period.Sleep(ctx, time.Second) // an outage raises many
		}
	}
}

// takeOver never sends anything. A message found on disk may have been sent
// already, whether the disk is that of a crashed process or a restored backup.
func (p *Proxy) takeOver(lease *ledger.Lease) {
	f := p.follower(lease, nil)
	if lease.Row.State == store.TaskSending {
		f.append(f.unknownOutcome(reasonInterrupted))
	}
	f.within = p.timing.adopted(ledger.State(&lease.Row))
	f.start()
}

// expire deletes finished tasks after the retention period.
func (p *Proxy) expire(ctx context.Context) {
	for period.Sleep(ctx, min(p.timing.expiry, p.cfg.Retention)) {
		if err := p.deleteBefore(ctx, store.At(time.Now().Add(-p.cfg.Retention))); err != nil && ctx.Err() == nil {
			p.cfg.Log.Warn("could not delete old tasks", "error", err)
		}
	}
}

func (p *Proxy) deleteBefore(ctx context.Context, cutoff store.Millis) error {
	// An id begins with its time, so newer tasks are not even looked at.
	before := store.FirstTaskID(cutoff)
	for after := ""; ; {
		var deleted []string
		err := p.cfg.DB.Write(ctx, func(q store.Queries) (err error) {
			deleted, err = q.DeleteFinishedTasks(after, before, cutoff, expiryBatch)
			return err
		})
		if err != nil || len(deleted) < expiryBatch {
			return err
		}
		after = deleted[len(deleted)-1]
	}
}
