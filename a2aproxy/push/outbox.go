// Package push delivers a task's events to its webhooks: in order, at least
// once, and whether or not the agent can push. The outbox is the task's log, and
// a webhook is a stored position in it, so an event costs no write to queue.
package push

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"a2aregistry/a2aproxy/ledger"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
	"a2aregistry/wire"
)

const (
	// MaxPerTask is more than any caller needs, and bounds the traffic that one
	// event can be turned into.
	MaxPerTask = 10
	// maxConfigSize leaves room for a signed URL and a long JWT.
	maxConfigSize = 16 << 10
)

// Config is what an [Outbox] needs.
type Config struct {
	DB     *store.DB
	Ledger *ledger.Ledger
	Box    *seal.Box
	// Guard is the one for addresses that callers choose.
	Guard *outbound.Guard
	Log   *slog.Logger
	// FirstRetry is the wait after a first failure. The default is a second.
	FirstRetry time.Duration
}

// Outbox keeps and serves webhooks. It is safe for concurrent use.
type Outbox struct {
	cfg    Config
	life   context.Context
	client *http.Client

	mu sync.Mutex
	// serving holds, by lease, how to stop each webhook that this process serves.
	serving map[int64]context.CancelFunc
	// places bounds each caller's deliveries under way.
	places  map[string]chan struct{}
	workers sync.WaitGroup
}

// New returns an outbox that delivers until life ends.
func New(life context.Context, cfg Config) *Outbox {
	cfg.FirstRetry = cmp.Or(cfg.FirstRetry, time.Second)
	return &Outbox{
		cfg: cfg, life: life, client: cfg.Guard.Client(outbound.Private),
		serving: map[int64]context.CancelFunc{}, places: map[string]chan struct{}{},
	}
}

// Wait returns once life has ended and delivery has stopped.
func (o *Outbox) Wait() {
	<-o.life.Done()
	o.Serving() // takes the lock, after which Start sees that life has ended
	o.workers.Wait()
}

// Serving counts the webhooks that this process delivers to.
func (o *Outbox) Serving() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.serving)
}

// Prepare checks and seals a webhook for a task that is about to be recorded.
// Once the row is on disk, give it to [Outbox.Start].
func (o *Outbox) Prepare(task *store.Task, config wire.PushConfig) (*store.Webhook, error) {
	if err := o.cfg.Guard.CheckURL(outbound.Private, config.URL); err != nil {
		return nil, wire.Errorf(wire.InvalidParams, "the webhook's url is refused: %v", err)
	}
	address, err := url.Parse(config.URL)
	if err != nil {
		return nil, wire.Errorf(wire.InvalidParams, "the webhook's url is not a URL")
	}
	config.TaskID, config.Tenant = task.ID, ""
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if !httpguts.ValidHeaderFieldValue(config.Token) || !httpguts.ValidHeaderFieldValue(authorization(&config)) {
		return nil, wire.Errorf(wire.InvalidParams, "the webhook's token or authentication holds a character that a header cannot")
	}
	plain, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	if len(plain) > maxConfigSize {
		return nil, wire.Errorf(wire.InvalidParams, "the webhook's settings are over the limit of %d KiB", maxConfigSize>>10)
	}
	hook := &store.Webhook{
		TaskID: task.ID, ID: config.ID, Caller: task.Caller, Host: address.Hostname(),
		Owner: o.cfg.DB.Node(), Lease: ledger.NewLeaseID(), State: store.WebhookActive,
	}
	hook.Sealed = o.cfg.Box.Seal(plain, sealLabel(hook))
	return hook, nil
}

// sealLabel ties a webhook's sealed settings to its row.
func sealLabel(hook *store.Webhook) string { return "webhook " + hook.TaskID + " " + hook.ID }

func (o *Outbox) unseal(hook *store.Webhook) (*wire.PushConfig, error) {
	plain, err := o.cfg.Box.Open(hook.Sealed, sealLabel(hook))
	if err != nil {
		return nil, fmt.Errorf("unseal a webhook of task %s: %w", hook.TaskID, err)
	}
	var config wire.PushConfig
	return &config, json.Unmarshal(plain, &config)
}

// Put adds a webhook for a task's events after the given one. If it replaces one
// with the same id, it goes on from where that was. Either way it gets the last
// event of a finished task, since the caller may be waiting for that alone.
func (o *Outbox) Put(ctx context.Context, task *store.Task, config wire.PushConfig, after int64) (*wire.PushConfig, error) {
	hook, err := o.Prepare(task, config)
	if err != nil {
		return nil, err
	}
	hook.Seq = after
	var replaced int64
	err = o.cfg.DB.Write(ctx, func(q store.Queries) error {
		hooks, err := q.Webhooks(task.ID)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(hooks, func(old store.Webhook) bool { return old.ID == hook.ID }); at >= 0 {
			replaced, hook.Seq, hook.Delivered = hooks[at].Lease, hooks[at].Seq, hooks[at].Delivered
		} else if len(hooks) >= MaxPerTask {
			return wire.Errorf(wire.InvalidParams, "task %s has %d webhooks, which is the limit; delete one first", task.ID, MaxPerTask)
		}
		if ledger.State(task).Terminal() {
			hook.Seq = min(hook.Seq, task.Seq-1)
		}
		return q.PutWebhook(hook)
	})
	if err != nil {
		return nil, err
	}
	o.stop(replaced)
	o.Start(hook)
	config.TaskID = task.ID
	return shown(config), nil
}

// shown leaves out the credentials, which are never shown again.
func shown(config wire.PushConfig) *wire.PushConfig {
	if config.Authentication != nil {
		config.Authentication = &wire.Authentication{Scheme: config.Authentication.Scheme}
	}
	return &config
}

// Configs returns a task's webhooks by id, without their credentials.
func (o *Outbox) Configs(ctx context.Context, taskID string) ([]wire.PushConfig, error) {
	hooks, err := o.cfg.DB.Read(ctx).Webhooks(taskID)
	if err != nil {
		return nil, err
	}
	configs := make([]wire.PushConfig, len(hooks))
	for i := range hooks {
		config, err := o.unseal(&hooks[i])
		if err != nil {
			return nil, err
		}
		configs[i] = *shown(*config)
	}
	slices.SortFunc(configs, func(a, b wire.PushConfig) int { return cmp.Compare(a.ID, b.ID) })
	return configs, nil
}

// Delete removes a webhook if it exists. No delivery to it begins afterwards.
func (o *Outbox) Delete(ctx context.Context, taskID, id string) error {
	var hook store.Webhook
	err := o.cfg.DB.Write(ctx, func(q store.Queries) (err error) {
		if hook, err = q.Webhook(taskID, id); err != nil {
			return err
		}
		return q.DeleteWebhook(taskID, id)
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err == nil {
		o.stop(hook.Lease)
	}
	return err
}

// Delivery says how a webhook is faring.
type Delivery struct {
	ID          string    `json:"id"`
	Host        string    `json:"host"`
	State       string    `json:"state" enum:"active,retrying,done,failed" doc:"Create a failed webhook again under its id to send what it missed."`
	Delivered   int64     `json:"delivered" doc:"Events that the webhook has taken."`
	Failures    int64     `json:"failures" doc:"Failed attempts since then."`
	LastError   string    `json:"lastError,omitempty"`
	AttemptedAt time.Time `json:"attemptedAt,omitzero"`
	RetryAt     time.Time `json:"retryAt,omitzero"`
}

// Deliveries describes each of a task's webhooks.
func (o *Outbox) Deliveries(ctx context.Context, taskID string) ([]Delivery, error) {
	hooks, err := o.cfg.DB.Read(ctx).Webhooks(taskID)
	deliveries := make([]Delivery, len(hooks))
	for i, hook := range hooks {
		deliveries[i] = Delivery{
			ID: hook.ID, Host: hook.Host, State: hook.State, Delivered: hook.Delivered, Failures: hook.Failures,
			LastError: hook.LastError, AttemptedAt: hook.AttemptedAt.Time(), RetryAt: hook.RetryAt.Time(),
		}
		if hook.State == store.WebhookActive && hook.Failures > 0 {
			deliveries[i].State = "retrying"
		}
	}
	return deliveries, err
}
