package workload

import (
	"context"
	crand "crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/problem"
	"a2aregistry/wire"
)

const (
	// firstPatience is short of a takeover, so that the retry of a call to a
	// paused replica reaches another while the first is still under way.
	firstPatience = 2 * time.Second
	// giveUpAfter only keeps a broken test from hanging.
	giveUpAfter = 2 * time.Minute
)

// errCut says that a stream or a wait ended before its task did.
var errCut = errors.New("the task has not ended")

// user calls the registry as a careful client does: after any failure that is
// not final, it sends the same request again or resumes its stream.
type user struct {
	*client.Client
	load   *Load
	ctx    context.Context
	random *rand.Rand
	// unchecked has the jobs whose tasks the user has heard of.
	unchecked []*job
	report    Report
}

// job is what a user was told about one task.
type job struct {
	request rest.DelegateRequest
	task    wire.Task
	// streamed has the events of the task's stream as they came.
	streamed []client.Event
}

// message returns a request whose text has a word for the agent and a new mark.
func message(word string) rest.DelegateRequest {
	mark := "mark-" + crand.Text()
	return rest.DelegateRequest{Text: word + " " + mark, MessageID: mark}
}

func (u *user) work() error {
	kind := u.random.IntN(4)
	j := &job{request: message([]string{"hello", "count", "ask", "count"}[kind])}
	j.request.Agent = []string{u.load.Agents.Streaming, u.load.Agents.Polled}[u.random.IntN(2)]
	j.request.ReturnImmediately, j.request.Stream = kind == 1, kind == 3
	if u.random.IntN(3) == 0 {
		j.request.Webhook = &rest.Webhook{URL: u.load.hooks.URL + "/" + j.request.MessageID}
	}
	repeat := u.random.IntN(4) == 0

	var err error
	if j.request.Stream {
		err = u.stream(j)
	} else {
		err = u.send(j, j.request)
	}
	if err == nil && repeat && !j.request.Stream {
		u.report.Retries++
		err = u.send(j, j.request)
	}
	if j.task.ID != "" {
		u.unchecked = append(u.unchecked, j)
	} else if u.load.Agents.wasGarbled(j.request.MessageID) {
		u.report.AgentErrors++
		return nil
	}
	if err == nil && kind == 2 {
		err = u.answer(j)
	}
	if err != nil {
		return fmt.Errorf("%q, task %q: %w", j.request.Text, j.task.ID, err)
	}
	return nil
}

// persist repeats an attempt until it succeeds or is refused for good.
func (u *user) persist(attempt func(context.Context) error) error {
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(u.ctx, firstPatience+time.Since(began)/2)
		err := attempt(ctx)
		cancel()
		refusal, answered := errors.AsType[*problem.Problem](err)
		// A 503 without Retry-After is the agent's, and a retry only gets it again.
		final := answered && (refusal.Status != http.StatusServiceUnavailable || refusal.RetryAfter == 0)
		if err == nil || final || u.ctx.Err() != nil || time.Since(began) > giveUpAfter {
			return err
		}
	}
}

func (u *user) send(j *job, request rest.DelegateRequest) error {
	var reply rest.Delegation
	u.report.Retries--
	err := u.persist(func(ctx context.Context) error {
		u.report.Retries++
		return u.Post(ctx, "/v1/delegate", request, &reply)
	})
	switch {
	case err != nil:
		return err
	case reply.Task == nil:
		return errors.New("the reply has no task")
	case j.task.ID != "" && reply.Task.ID != j.task.ID:
		return fmt.Errorf("a retry opened another task, %s", reply.Task.ID)
	}
	j.task = *reply.Task
	return nil
}

// answer replies to a task's question until the task moves on. An answer whose
// outcome is unknown may leave the task asking, or end it a moment later.
func (u *user) answer(j *job) error {
	for !j.task.Status.State.Terminal() {
		var err error
		if j.task.Status.State.Paused() {
			request := message("answer")
			request.TaskID = j.task.ID
			u.report.Answers++
			if err = u.send(j, request); err == nil {
				continue
			}
			refusal, answered := errors.AsType[*problem.Problem](err)
			if !answered || refusal.Status == http.StatusInternalServerError || refusal.Status == http.StatusNotFound {
				return err
			}
		}
		time.Sleep(50 * time.Millisecond)
		task, err := u.read(j.task.ID)
		if err != nil {
			return err
		}
		j.task = *task
	}
	return nil
}

func (u *user) read(id string) (*wire.Task, error) {
	var record rest.TaskReply
	err := u.persist(func(ctx context.Context) error { return u.Get(ctx, "/v1/tasks/"+id, &record) })
	return record.Task, err
}

func (u *user) stream(j *job) error {
	return u.persist(func(ctx context.Context) error {
		method, path, body, last := http.MethodPost, "/v1/delegate", any(j.request), ""
		if n := len(j.streamed); n > 0 {
			method, path, body, last = http.MethodGet, "/v1/tasks/"+j.task.ID+"/stream", nil, j.streamed[n-1].LastEventID
			u.load.resumed.Add(1)
		}
		return u.follow(ctx, j, method, path, body, last)
	})
}

// follow adds a stream's events to a job, and returns nil if the task has ended.
func (u *user) follow(ctx context.Context, j *job, method, path string, body any, last string) error {
	for sent, err := range u.Events(ctx, method, path, body, last) {
		var event wire.Event
		switch {
		case err != nil:
			return err
		case sent.Type == "route":
			continue
		case sent.Type == "error":
			failure := &problem.Problem{RetryAfter: time.Second} // an event has no headers
			return errors.Join(failure, json.Unmarshal([]byte(sent.Data), failure))
		case wire.Unmarshal([]byte(sent.Data), &event) != nil:
			return errCut // in the middle of an event
		}
		j.task.Apply(event)
		if j.streamed = append(j.streamed, sent); j.task.Status.State.Terminal() {
			return nil
		}
	}
	return errCut
}
