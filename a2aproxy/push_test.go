package a2aproxy

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"a2aregistry/a2aproxy/push"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// receiver is a webhook that answers with status, and keeps what it accepted.
type receiver struct {
	*httptest.Server
	mu      sync.Mutex
	status  int
	bodies  [][]byte
	headers []http.Header
}

func newReceiver(t *testing.T) *receiver {
	hook := &receiver{status: http.StatusNoContent}
	hook.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hook.mu.Lock()
		defer hook.mu.Unlock()
		if hook.status == http.StatusNoContent {
			hook.bodies, hook.headers = append(hook.bodies, body), append(hook.headers, r.Header)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(hook.status)
	}))
	t.Cleanup(hook.Close)
	return hook
}

func (h *receiver) answer(status int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status = status
}

// story leaves out an event that was delivered twice in a row, as one may be.
func (h *receiver) story() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var events []wire.Event
	for _, body := range slices.CompactFunc(slices.Clone(h.bodies), bytes.Equal) {
		var event wire.Event
		_ = wire.Unmarshal(body, &event)
		events = append(events, event)
	}
	return story(events)
}

func (h *receiver) attach(s *wire.SendRequest) {
	s.Config.Push = &wire.PushConfig{URL: h.URL + "/hush", Token: "hush-token", Authentication: &wire.Authentication{Scheme: "Bearer", Credentials: "hush-key"}}
}

func quickRetries(c *Config) { c.webhookRetry = 20 * time.Microsecond }

func (r *rig) awaitDelivery(id, state string) (delivery push.Delivery) {
	r.t.Helper()
	eventually(r.t, "the webhook is "+state, func() bool {
		delivery = must(r.Deliveries(r.alice, id))[0]
		return delivery.State == state
	})
	return delivery
}

func TestWebhooksGetEveryEventInOrderThroughFailuresAndACrash(t *testing.T) {
	r, hook := newRig(t, func(c *Config) { c.webhookRetry = 5 * time.Millisecond }), newReceiver(t)
	a := r.add("echo", "Repeat", nil)
	hook.answer(http.StatusInternalServerError)
	task := r.working(a, hook.attach)
	a.chunk("a")
	r.awaitArtifacts(task.ID, "a")
	contains(t, r.awaitDelivery(task.ID, "retrying").LastError, "status 500")
	stored := must(r.cfg.DB.Read(r.root).Webhooks(task.ID))[0]
	equal(t, "a secret is in the clear", bytes.Contains(append(stored.Sealed, stored.ID+stored.Host+stored.LastError...), []byte("hush")), false)

	r.crash()
	hook.answer(http.StatusNoContent)
	a.set("1", wire.StateCompleted)
	r = r.replica()
	equal(t, "delivered", r.awaitDelivery(task.ID, "done").Delivered, 3)
	equal(t, "events", hook.story(), "task:working +a completed")
	contains(t, string(hook.bodies[0]), task.ID)
	equal(t, "token", hook.headers[0].Get("X-A2A-Notification-Token"), "hush-token")
	equal(t, "authentication", hook.headers[0].Get("Authorization"), "Bearer hush-key")
}

func TestAWebhookThatIsGivenUpOnCanBeSentWhatItMissed(t *testing.T) {
	r, hook := newRig(t, quickRetries), newReceiver(t)
	a := r.add("echo", "Repeat", nil)
	hook.answer(http.StatusTemporaryRedirect)
	task := r.task(r.alice, a, say("hello", hook.attach), wire.StateCompleted)
	r.awaitDelivery(task.ID, "retrying")
	check(t, r.deleteBefore(r.root, store.Now()+60_000)) // which must spare a task with events to deliver
	failed := r.awaitDelivery(task.ID, "failed")
	contains(t, failed.LastError, "status 307")

	hook.answer(http.StatusNoContent)
	must(r.CreatePushConfig(r.alice, a.call(), &wire.PushConfig{TaskID: task.ID, ID: failed.ID, URL: hook.URL}))
	r.awaitDelivery(task.ID, "done")
	equal(t, "events", hook.story(), "task:completed")
}

func TestARetryBringsItsOwnWebhook(t *testing.T) {
	r, hook := newRig(t), newReceiver(t)
	a := r.add("echo", "Repeat", streaming())
	request := say("hello")
	task := r.task(r.alice, a, request, wire.StateCompleted)
	hook.attach(request)
	r.task(r.alice, a, request, wire.StateCompleted)
	r.awaitDelivery(task.ID, "done")
	equal(t, "events", hook.story(), "task:submitted +hello completed")
	r.task(r.alice, a, request, wire.StateCompleted)
	equal(t, "delivered, with the last event again", r.awaitDelivery(task.ID, "done").Delivered, 4)
}

func TestPushConfigs(t *testing.T) {
	r, hook, deleted := newRig(t), newReceiver(t), newReceiver(t)
	a := r.add("echo", "Repeat", nil)
	task := r.working(a)
	create := func(id, url string) (*wire.PushConfig, error) {
		return r.CreatePushConfig(r.alice, a.call(), &wire.PushConfig{
			TaskID: task.ID, ID: id, URL: url, Token: "t", Authentication: &wire.Authentication{Scheme: "Basic", Credentials: "hush"},
		})
	}
	must(create("a", hook.URL))
	must(create("b", deleted.URL))
	got := must(r.GetPushConfig(r.alice, a.call(), &wire.PushConfigRequest{TaskID: task.ID, ID: "b"}))
	equal(t, "config", got.URL+got.Token+got.Authentication.Scheme+got.Authentication.Credentials, deleted.URL+"tBasic")
	page := must(r.ListPushConfigs(r.alice, a.call(), &wire.ListPushConfigsRequest{TaskID: task.ID, PageSize: 1}))
	page = must(r.ListPushConfigs(r.alice, a.call(), &wire.ListPushConfigsRequest{TaskID: task.ID, PageSize: 1, PageToken: page.NextPageToken}))
	equal(t, "second page", page.Configs[0].ID+page.NextPageToken, "b")
	for range 2 {
		check(t, r.DeletePushConfig(r.alice, a.call(), &wire.PushConfigRequest{TaskID: task.ID, ID: "b"}))
	}
	_, err := r.GetPushConfig(r.alice, a.call(), &wire.PushConfigRequest{TaskID: task.ID, ID: "b"})
	wantError(t, err, wire.TaskNotFound, "no push notification config")
	_, err = create("c", "ftp://127.0.0.1/hook")
	wantError(t, err, wire.InvalidParams, "refused")

	a.set("1", wire.StateCompleted)
	r.awaitDelivery(task.ID, "done")
	equal(t, "events from then on", hook.story(), "completed")
	equal(t, "after deletion", deleted.story(), "")

	must(create("late", deleted.URL))
	eventually(t, "a late webhook hears of the end", func() bool { return deleted.story() == "completed" })
	for i := range push.MaxPerTask - 2 {
		must(create(strconv.Itoa(i), hook.URL))
	}
	_, err = create("one too many", hook.URL)
	wantError(t, err, wire.InvalidParams, "which is the limit")
}

func TestAWebhookOfVersion03GetsWholeTasks(t *testing.T) {
	r, hook := newRig(t), newReceiver(t)
	a := r.add("echo", "Repeat", streaming())
	task := r.task(r.alice, a, say("hello", hook.attach, func(s *wire.SendRequest) { s.Config.Push.Version = wire.V03 }), wire.StateCompleted)
	r.awaitDelivery(task.ID, "done")
	last := string(hook.bodies[len(hook.bodies)-1])
	for _, want := range []string{`"kind":"task"`, `"state":"completed"`, `"artifactId":"echo"`} {
		contains(t, last, want)
	}
}
