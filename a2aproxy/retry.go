package a2aproxy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/internal/period"
	"a2aregistry/store"
	"a2aregistry/wire"
)

const (
	// retryKeySize makes a collision out of reach, and keeps the index small.
	retryKeySize = 16
	// maxCanonical is the size up to which JSON is compared by its meaning, at
	// the price of a copy. Larger values are compared as they are written.
	maxCanonical = 32 << 10
)

// retryKey is the same for the same caller, target, messageId and content,
// whichever door and configuration the message came with.
func retryKey(caller, target string, message *wire.Message) []byte {
	hash := sha256.New()
	hash.Write([]byte(caller + "\x00" + target + "\x00"))
	wire.V1.Borrow(message, func(pieces [][]byte) {
		if len(pieces) == 1 && hasObjects(message) {
			pieces[0] = canonical(pieces[0])
		}
		for _, piece := range pieces {
			hash.Write(piece)
		}
	})
	return hash.Sum(nil)[:retryKeySize]
}

// hasObjects reports whether a message holds JSON whose members a client may
// write in another order next time, as those that keep them in a map do.
func hasObjects(m *wire.Message) bool {
	for i := range m.Parts {
		if part := &m.Parts[i]; part.Kind == wire.KindData || len(part.Metadata) > 0 || len(part.Unknown) > 0 {
			return true
		}
	}
	return len(m.Metadata) > 0 || len(m.Unknown) > 0
}

// canonical sorts members and drops white space. Numbers keep their digits.
func canonical(value []byte) []byte {
	sorted := jsontext.Value(bytes.Clone(value))
	if len(value) > maxCanonical || sorted.Format(jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false)) != nil {
		return value
	}
	return sorted
}

// replay answers a retry with the first result, and waits for it if need be.
// It returns [store.ErrNotFound] if the key is free.
func (p *Proxy) replay(ctx context.Context, o *order) (*reply, error) {
	if o.request.Message.TaskID != "" {
		return p.replayFollowUp(ctx, o)
	}
	for began := time.Now(); ; {
		task, err := p.cfg.DB.Read(ctx).TaskByRetryKey(o.key)
		if err != nil {
			return nil, err
		}
		if task.State != store.TaskSending {
			return p.replyFrom(ctx, o.caller, &task, 1)
		}
		if err := p.awaitFirstCall(ctx, began); err != nil {
			return nil, err
		}
	}
}

func (p *Proxy) replayFollowUp(ctx context.Context, o *order) (*reply, error) {
	read := p.cfg.DB.Read(ctx)
	for began := time.Now(); ; {
		// In this order, a message with no outcome had none when its lease passed on.
		task, err := read.Task(o.request.Message.TaskID)
		if err != nil {
			return nil, err
		}
		sent, err := read.TaskFollowUp(o.key)
		if err != nil {
			return nil, err
		}
		switch {
		case sent.Outcome > task.Seq:
			continue
		case sent.Outcome > 0:
			return p.replyFrom(ctx, o.caller, &task, sent.Outcome)
		case ledger.State(&task).Terminal():
			return p.replyNow(ctx, o.caller, &task)
		case sent.Lease != task.Lease:
			err = p.recover(ctx, sent)
		default:
			err = p.awaitFirstCall(ctx, began)
		}
		if err != nil {
			return nil, err
		}
	}
}

// recover settles a later message whose sender lost the task before it could.
func (p *Proxy) recover(ctx context.Context, sent store.TaskFollowUp) error {
	// The task may have been read just before the sender took it.
	if task, err := p.cfg.DB.Read(ctx).Task(sent.TaskID); err != nil || task.Lease == sent.Lease {
		return err
	}
	lease, err := p.ledger.Seize(ctx, sent.TaskID)
	if errors.Is(err, ledger.ErrFinished) {
		return nil
	}
	if err != nil {
		return err
	}
	f := p.follower(lease, nil)
	f.reread(sent.RetryKey)
	defer f.start()
	if err := lease.Flush(ctx); !errors.Is(err, ledger.ErrLost) {
		return err
	}
	// Two retries may be taking the task from each other.
	return p.awaitFirstCall(ctx, time.Time{})
}

// awaitFirstCall pauses a retry. It polls, because the first call may be at
// another replica, and the common case should not pay for telling all of them.
func (p *Proxy) awaitFirstCall(ctx context.Context, since time.Time) error {
	if p.waiters.closed() {
		return errDraining()
	}
	if !period.Sleep(ctx, p.timing.pollAfter(wire.StateWorking, min(time.Since(since), time.Second))) {
		return context.Cause(ctx)
	}
	return nil
}
