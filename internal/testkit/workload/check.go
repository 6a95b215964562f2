package workload

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"a2aregistry/internal/client"
	"a2aregistry/wire"
)

// Report counts what happened under a load.
type Report struct {
	// These are the broken promises. A stream or webhook that lacks any event,
	// or has one out of order, counts once.
	TasksLost, DeliveredTwice, StreamsIncomplete, WebhooksIncomplete int

	Tasks, Messages, Retries, Answers int
	Streams, Resumed, StreamEvents    int
	Webhooks, WebhookEvents           int
	// UnknownOutcomes are tasks that were failed from the first, since a fault
	// struck between the request and the agent's reply.
	UnknownOutcomes int
	// AgentErrors are messages that opened no task because the agent sent garbage.
	AgentErrors int
}

func (r *Report) add(other Report) {
	r.TasksLost += other.TasksLost
	r.StreamsIncomplete += other.StreamsIncomplete
	r.WebhooksIncomplete += other.WebhooksIncomplete
	r.Tasks += other.Tasks
	r.Retries += other.Retries
	r.Answers += other.Answers
	r.Streams += other.Streams
	r.StreamEvents += other.StreamEvents
	r.Webhooks += other.Webhooks
	r.WebhookEvents += other.WebhookEvents
	r.UnknownOutcomes += other.UnknownOutcomes
	r.AgentErrors += other.AgentErrors
}

// check compares all that the user heard with the tasks' logs, once those end.
func (u *user) check() error {
	for _, j := range u.unchecked {
		u.report.Tasks++
		var log job
		err := u.persist(func(ctx context.Context) error {
			log = job{}
			return u.follow(ctx, &log, http.MethodGet, "/v1/tasks/"+j.task.ID+"/stream?follow=true", nil, "0")
		})
		if u.ctx.Err() != nil {
			return u.ctx.Err()
		}
		if err == nil {
			err = u.checkOutcome(j, &log.task)
		}
		if err != nil {
			u.report.TasksLost++
			u.load.t.Errorf("task %s (%s) was lost: %v\n%s", j.task.ID, j.request.Text, err, lines(log.streamed))
			continue
		}
		if j.request.Stream {
			u.checkStream(j, log.streamed)
		}
		if j.request.Webhook != nil {
			u.checkWebhook(j, log.streamed)
		}
	}
	u.unchecked = nil
	return nil
}

func (u *user) checkOutcome(j *job, final *wire.Task) error {
	heard, status := j.task.Status.State, final.Status
	switch {
	case heard.Terminal() && status.State != heard:
		return fmt.Errorf("it was %s and is now %s", heard, status.State)
	case heard == wire.StateFailed && len(final.History) <= 1 && len(j.streamed) <= 1 && status.Message != nil && strings.Contains(status.Message.Text(), "outcome is unknown"):
		u.report.UnknownOutcomes++
		return nil
	case status.State != wire.StateCompleted || len(final.Artifacts) != 1:
		return fmt.Errorf("it is %s with %d artifacts", status.State, len(final.Artifacts))
	}
	word, _, _ := strings.Cut(j.request.Text, " ")
	got, want := wire.Text(final.Artifacts[0].Parts), map[string]string{"hello": j.request.Text, "count": "1\n2\n3\n4\n5"}[word]
	if word == "ask" {
		got, want = markPattern.ReplaceAllString(got, "mark"), "answer mark"
	}
	if got != want {
		return fmt.Errorf("its result is %q, not %q", got, want)
	}
	return nil
}

func (u *user) checkStream(j *job, log []client.Event) {
	u.report.Streams++
	u.report.StreamEvents += len(j.streamed)
	if !slices.Equal(j.streamed, log) {
		u.report.StreamsIncomplete++
		u.load.t.Errorf("the stream of task %s was\n%s\nand its log is\n%s", j.task.ID, lines(j.streamed), lines(log))
	}
}

// checkWebhook allows repeats, as delivery is at least once.
func (u *user) checkWebhook(j *job, log []client.Event) {
	var want []string
	for _, event := range log {
		want = append(want, event.LastEventID)
	}
	u.report.Webhooks++
	u.report.WebhookEvents += len(want)
	for began := time.Now(); u.ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		got := u.load.hooks.events(j.request.MessageID)
		if slices.Equal(got, want) {
			return
		}
		if len(got) >= len(want) || time.Since(began) > giveUpAfter {
			u.report.WebhooksIncomplete++
			u.load.t.Errorf("the webhook of task %s got the events %v of\n%s", j.task.ID, got, lines(log))
			return
		}
	}
}

func lines(events []client.Event) string {
	var text strings.Builder
	for _, event := range events {
		fmt.Fprintln(&text, event.LastEventID, event.Data)
	}
	return text.String()
}

// receiver is every user's webhook, with a path for each task.
type receiver struct {
	*httptest.Server
	mu     sync.Mutex
	byPath map[string][]string
}

func newReceiver(t testing.TB) *receiver {
	hooks := &receiver{byPath: map[string][]string{}}
	hooks.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hooks.mu.Lock()
		defer hooks.mu.Unlock()
		if id := r.Header.Get("A2A-Event-Id"); !slices.Contains(hooks.byPath[r.URL.Path], id) {
			hooks.byPath[r.URL.Path] = append(hooks.byPath[r.URL.Path], id)
		}
	}))
	t.Cleanup(hooks.Close)
	return hooks
}

// events returns the ids of a task's events, in the order of first arrival.
func (hooks *receiver) events(mark string) []string {
	hooks.mu.Lock()
	defer hooks.mu.Unlock()
	return slices.Clone(hooks.byPath["/"+mark])
}
