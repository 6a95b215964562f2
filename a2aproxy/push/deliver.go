package push

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/period"
	"a2aregistry/store"
	"a2aregistry/wire"
)

const (
	// attemptTimeout is within the 10 to 30 seconds that A2A recommends.
	attemptTimeout = 20 * time.Second
	// The wait doubles this many times: from a second to 68 minutes.
	doublings = 12
	// maxFailures in a row take about a day, and then a webhook is given up on.
	maxFailures = 36
	// maxUnderWay is per caller, so that one's slow webhooks delay no other's.
	maxUnderWay = 64
	// maxDrained is read of a reply so that its connection can be used again.
	maxDrained = 64 << 10
)

// errGone says that a webhook was deleted, replaced or taken over.
var errGone = errors.New("the webhook is no longer this worker's")

// Adopt takes over the webhooks that no live process serves.
func (o *Outbox) Adopt(ctx context.Context) error {
	hooks, err := o.cfg.DB.Read(ctx).UnservedWebhooks(o.cfg.DB.Node())
	if err != nil {
		return fmt.Errorf("find webhooks to take over: %w", err)
	}
	for _, hook := range hooks {
		if o.serves(hook.Lease) {
			continue
		}
		// Taking one that is just about to start is harmless: its worker is fenced out.
		var taken bool
		lease := ledger.NewLeaseID()
		err := o.cfg.DB.Write(ctx, func(q store.Queries) (err error) {
			taken, err = q.TakeWebhook(&hook, o.cfg.DB.Node(), lease)
			return err
		})
		if err != nil {
			return fmt.Errorf("take over a webhook: %w", err)
		}
		if hook.Lease = lease; taken {
			o.Start(&hook)
		}
	}
	return nil
}

func (o *Outbox) serves(lease int64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.serving[lease] != nil
}

// Start delivers to a webhook whose row this process has just written.
func (o *Outbox) Start(hook *store.Webhook) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.life.Err() != nil {
		return
	}
	if o.places[hook.Caller] == nil {
		o.places[hook.Caller] = make(chan struct{}, maxUnderWay)
	}
	ctx, stop := context.WithCancel(o.life)
	o.serving[hook.Lease] = stop
	w := &worker{Outbox: o, hook: *hook, place: o.places[hook.Caller]}
	o.workers.Go(func() {
		defer o.stop(w.hook.Lease)
		// Any other error is the database's. The row says where to go on from.
		for err := w.serve(ctx); err != nil && !errors.Is(err, errGone) && !errors.Is(err, store.ErrNotFound); err = w.serve(ctx) {
			if !period.Sleep(ctx, o.cfg.FirstRetry) {
				return
			}
		}
	})
}

func (o *Outbox) stop(lease int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if stop := o.serving[lease]; stop != nil {
		stop()
		delete(o.serving, lease)
	}
}

// worker delivers to one webhook, one event at a time.
type worker struct {
	*Outbox
	hook  store.Webhook
	place chan struct{}
}

// serve returns nil once the webhook is done or given up on.
func (w *worker) serve(ctx context.Context) error {
	watch := w.cfg.Ledger.Watch(w.hook.TaskID, w.hook.Seq)
	defer watch.Close()
	for {
		entries, err := watch.Next(ctx)
		if errors.Is(err, io.EOF) {
			w.hook.State = store.WebhookDone
			return w.save()
		}
		if err != nil {
			return err
		}
		for i := range entries {
			for entries[i].Kind == ledger.Update && w.hook.Seq < entries[i].Seq {
				if err := w.attempt(ctx, &entries[i]); err != nil || w.hook.State == store.WebhookFailed {
					return err
				}
			}
		}
	}
}

// attempt tries one delivery when it is due, and records how it went.
func (w *worker) attempt(ctx context.Context, entry *ledger.Entry) error {
	if !period.Sleep(ctx, time.Until(w.hook.RetryAt.Time())) {
		return ctx.Err()
	}
	select {
	case w.place <- struct{}{}:
		defer func() { <-w.place }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Another replica may have deleted it or taken it over.
	hook, err := w.cfg.DB.Read(ctx).Webhook(w.hook.TaskID, w.hook.ID)
	if err != nil {
		return err
	}
	if hook.Lease != w.hook.Lease {
		return errGone
	}
	if w.hook = hook; hook.Seq >= entry.Seq {
		return nil
	}

	request, err := w.request(ctx, entry)
	if err != nil && !errors.Is(err, errUnreadable) {
		return err
	}
	var wait time.Duration
	if err == nil {
		wait, err = w.post(request)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.hook.AttemptedAt, w.hook.RetryAt = store.Now(), 0
	if err == nil {
		w.hook.Seq, w.hook.Failures, w.hook.LastError = entry.Seq, 0, ""
		w.hook.Delivered++
		return w.save()
	}
	w.hook.LastError = err.Error()
	backoff := w.cfg.FirstRetry << min(w.hook.Failures, doublings)
	if w.hook.Failures++; w.hook.Failures < maxFailures {
		wait = min(max(wait, backoff-rand.N(backoff/4+1)), w.cfg.FirstRetry<<doublings)
		w.hook.RetryAt = store.At(time.Now().Add(wait))
	} else {
		w.hook.State = store.WebhookFailed
		w.cfg.Log.Warn("gave up on a webhook", "task", w.hook.TaskID, "host", w.hook.Host, "error", err)
	}
	return w.save()
}

func (w *worker) save() error {
	var held bool
	err := w.cfg.Ledger.Write(func(tx *store.TaskTx) (err error) {
		held, err = tx.AdvanceWebhook(&w.hook)
		return err
	})
	if err == nil && !held {
		return errGone
	}
	return err
}

var errUnreadable = errors.New("its settings were sealed under a secret that the registry no longer has; create it again")

func (w *worker) request(ctx context.Context, entry *ledger.Entry) (*http.Request, error) {
	config, err := w.unseal(&w.hook)
	if err != nil {
		return nil, errUnreadable
	}
	var body wire.Value = &entry.Event
	mediaType := "application/a2a+json"
	if config.Version == wire.V03 { // which pushes the whole task
		task, err := w.cfg.DB.Read(ctx).Task(w.hook.TaskID)
		if err != nil {
			return nil, err
		}
		view, err := w.cfg.Ledger.Load(ctx, &task, entry.Seq)
		if err != nil {
			return nil, err
		}
		body, mediaType = &view.Task, "application/json"
	} else {
		config.Version = wire.V1
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, config.URL, bytes.NewReader(config.Version.Marshal(body)))
	if err != nil {
		return nil, errUnreadable
	}
	request.Header.Set("Content-Type", mediaType)
	request.Header.Set("A2A-Event-Id", strconv.FormatInt(entry.Seq, 10))
	if config.Token != "" {
		request.Header.Set("X-A2A-Notification-Token", config.Token)
	}
	if value := authorization(config); value != "" {
		request.Header.Set("Authorization", value)
	}
	return request, nil
}

func authorization(config *wire.PushConfig) string {
	if auth := config.Authentication; auth != nil && auth.Credentials != "" {
		return strings.TrimSpace(auth.Scheme + " " + auth.Credentials)
	}
	return ""
}

// post returns a failure in words that name no URL, and how long the webhook
// asked to be left alone. It follows no redirect, which would carry the secrets.
func (w *worker) post(request *http.Request) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(request.Context(), attemptTimeout)
	defer cancel()
	response, err := w.client.Do(request.WithContext(ctx))
	if err != nil {
		_, words := outbound.Explain(err)
		return 0, errors.New(words)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrained) // the status has said it all
	if response.StatusCode/100 == 2 {
		return 0, nil
	}
	return period.RetryAfter(response.Header, time.Now()), fmt.Errorf("it answered with HTTP status %d", response.StatusCode)
}
