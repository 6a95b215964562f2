//go:build unix

package a2aproxy_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"a2aregistry/a2aproxy"
	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/problem"
	"a2aregistry/internal/testkit"
	"a2aregistry/wire"
)

var kills = flag.Int("kills", 0, "how often to kill the registry; 0 means 12 on SQLite, and 2 on PostgreSQL, where a takeover takes seconds")

// user calls the registry as a careful client does: after any failure of the
// connection, it sends the same request again or resumes its stream.
type user struct {
	*client.Client
	ctx context.Context
	// heard has the last state that the user was told of each task.
	heard map[string]wire.State
	// streams has the events of each streamed task as they came, ids included.
	streams map[string][]string
	resumed int
}

func refused(err error) bool {
	_, answered := errors.AsType[*problem.Problem](err)
	return answered
}

func (u *user) send(request rest.DelegateRequest) (*wire.Task, error) {
	request.MessageID = uuid.NewString()
	for {
		var reply rest.Delegation
		err := u.Post(u.ctx, "/v1/delegate", request, &reply)
		if err == nil {
			u.heard[reply.Task.ID] = reply.Task.Status.State
		}
		if err == nil || refused(err) || u.ctx.Err() != nil {
			return reply.Task, err
		}
	}
}

func (u *user) stream(agent string) error {
	method, path, body := http.MethodPost, "/v1/delegate", any(rest.DelegateRequest{Agent: agent, Text: "slow", Stream: true, MessageID: uuid.NewString()})
	var task wire.Task
	for last := ""; !task.Status.State.Terminal(); {
		if last != "" {
			method, path, body = http.MethodGet, "/v1/tasks/"+task.ID+"/stream", nil
			u.resumed++
		}
		for sent, err := range u.Events(u.ctx, method, path, body, last) {
			if refused(err) || u.ctx.Err() != nil || sent.Type == "error" {
				return fmt.Errorf("a stream failed: %w %s", err, sent.Data)
			}
			var event wire.Event
			if err != nil || sent.Type == "route" || wire.Unmarshal([]byte(sent.Data), &event) != nil {
				continue
			}
			task.Apply(event)
			last, u.heard[task.ID] = sent.LastEventID, task.Status.State
			u.streams[task.ID] = append(u.streams[task.ID], last+" "+sent.Data)
		}
	}
	if task.Status.State == wire.StateCompleted && (len(task.Artifacts) != 1 || wire.Text(task.Artifacts[0].Parts) != "1\n2\n3\n4\n5") {
		return fmt.Errorf("a stream added up to %s", wire.Marshal(&task))
	}
	return nil
}

func (u *user) work(agent string, kind int) error {
	switch kind {
	case 0:
		_, err := u.send(rest.DelegateRequest{Agent: agent, Text: "hello"})
		return err
	case 1:
		_, err := u.send(rest.DelegateRequest{Agent: agent, Text: "slow", ReturnImmediately: true})
		return err
	case 2:
		// An answer that the crash swallowed leaves the task asking.
		task, err := u.send(rest.DelegateRequest{Agent: agent, Text: "ask"})
		for err == nil && task.Status.State.Paused() {
			task, err = u.send(rest.DelegateRequest{TaskID: task.ID, Text: "answer"})
		}
		return err
	}
	return u.stream(agent)
}

// verify checks all that the user heard against the registry, and counts the
// tasks whose outcome a crash left unknown.
func (u *user) verify(t *testing.T) (unknown int) {
	for id, heard := range u.heard {
		var record rest.TaskReply
		testkit.Eventually(t, "task "+id+" ends", func() bool {
			testkit.Must(t, u.Get(u.ctx, "/v1/tasks/"+id, &record))
			return record.Task.Status.State.Terminal()
		})
		switch status := record.Task.Status; {
		case heard.Terminal() && status.State != heard:
			t.Errorf("task %s was %s and is now %s", id, heard, status.State)
		case status.State == wire.StateFailed && heard == wire.StateFailed && strings.Contains(status.Message.Text(), "outcome is unknown"):
			unknown++
		case status.State != wire.StateCompleted || len(record.Task.Artifacts) != 1:
			t.Errorf("a task was lost: %s", wire.Marshal(record.Task))
		}
	}
	for id, got := range u.streams {
		var want []string
		for event, err := range u.Events(u.ctx, http.MethodGet, "/v1/tasks/"+id+"/stream", nil, "0") {
			testkit.Must(t, err)
			want = append(want, event.LastEventID+" "+event.Data)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the stream of task %s was\n%s\nand its log is\n%s", id, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	return unknown
}

func TestKillsAtRandomMomentsLoseNothingAndRepeatNothing(t *testing.T) {
	registry := startChild(t, role{Registry: testkit.Config(t)})
	times := *kills
	if times == 0 {
		times = map[bool]int{true: 12, false: 2}[registry.role.Registry.Database == ""]
	}
	endpoint, received := a2aproxy.BusyAgent(t)
	agents := []string{registry.register(endpoint, false), registry.register(endpoint, true)}

	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(times+10)*30*time.Second)
	defer cancel()
	var jobs atomic.Int64
	var enough atomic.Bool
	var working sync.WaitGroup
	users := make([]*user, 16)
	for i := range users {
		u := &user{Client: registry.admin(), ctx: ctx, heard: map[string]wire.State{}, streams: map[string][]string{}}
		users[i] = u
		working.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(i))); !enough.Load(); jobs.Add(1) {
				if err := u.work(agents[random.IntN(2)], random.IntN(4)); err != nil {
					t.Error(err)
					enough.Store(true)
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(2, 3))
	for range times {
		goal := jobs.Load() + 5 + random.Int64N(30)
		testkit.Eventually(t, "work goes on", func() bool { return jobs.Load() >= goal || enough.Load() })
		time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
		registry.kill()
		registry.start()
	}
	enough.Store(true)
	working.Wait()

	var tasks, unknown, resumed int
	for _, u := range users {
		tasks, unknown, resumed = tasks+len(u.heard), unknown+u.verify(t), resumed+u.resumed
	}
	ids := received()
	slices.Sort(ids)
	if distinct := len(slices.Compact(slices.Clone(ids))); distinct != len(ids) {
		t.Errorf("%d messages reached the agent twice", len(ids)-distinct)
	}
	if resumed == 0 {
		t.Error("no kill cut a stream, so resuming went untested")
	}
	t.Logf("%d kills, %d tasks, %d messages, %d unknown outcomes, %d resumed streams", times, tasks, len(ids), unknown, resumed)
}

func TestAFullDiskRefusesNewWorkAndRecovers(t *testing.T) {
	registry := startChild(t, role{Registry: testkit.Config(t)})
	if registry.role.Registry.Database != "" {
		t.Skip("the disk that this test can fill is SQLite's")
	}
	publisher := testkit.NewPublisher(t, "Echo", "Repeat a message")
	admin := registry.admin()
	agent := (&testkit.Registry{Admin: admin}).Add(t, publisher.URL).ID
	var before, after rest.Delegation
	testkit.Must(t, admin.Post(t.Context(), "/v1/delegate", rest.DelegateRequest{Agent: agent, Text: "slow", ReturnImmediately: true}, &before))

	registry.tell("limit files to 1")
	publisher.Release() // so that there is something that cannot be recorded
	request := rest.DelegateRequest{Agent: agent, Text: "hello", MessageID: "once"}
	for range 3 {
		refusal, _ := errors.AsType[*problem.Problem](admin.Post(t.Context(), "/v1/delegate", request, &after))
		if refusal == nil || refusal.Status != http.StatusServiceUnavailable || !strings.Contains(refusal.Detail, "disk is full") {
			t.Fatalf("got %v, want a 503 that names the disk", refusal)
		}
	}
	var record rest.TaskReply
	testkit.Must(t, admin.Get(t.Context(), "/v1/tasks/"+before.Task.ID, &record))
	if n := len(publisher.Received()); n != 1 || record.Task.Status.State.Terminal() {
		t.Fatalf("with no room, the agent got %d messages and the task became %s", n, record.Task.Status.State)
	}

	registry.tell(fmt.Sprint("limit files to ", uint64(math.MaxUint64)))
	testkit.Eventually(t, "new work is taken", func() bool { return admin.Post(t.Context(), "/v1/delegate", request, &after) == nil })
	testkit.Eventually(t, "the earlier task is complete", func() bool {
		testkit.Must(t, admin.Get(t.Context(), "/v1/tasks/"+before.Task.ID, &record))
		return record.Task.Status.State == wire.StateCompleted && len(record.Task.Artifacts) == 1
	})
	if n := len(publisher.Received()); n != 2 || after.Task.Status.State != wire.StateCompleted {
		t.Fatalf("the agent got %d messages, and the refused one became %s", n, after.Task.Status.State)
	}
}
