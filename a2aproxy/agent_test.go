package a2aproxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"a2aregistry/wire"
)

// fakeAgent speaks A2A 1.0 over JSON-RPC, and misbehaves on request. It echoes
// a message as an artifact. The word "ask" pauses the task, "slow" leaves it
// working for the test to drive, and "chat" gets a bare message. Its task ids
// count from 1.
type fakeAgent struct {
	*httptest.Server
	id string

	mu       sync.Mutex
	tasks    map[string]*fakeTask
	received []received
	calls    map[string]int
	override func(*exchange) bool
}

type fakeTask struct {
	wire.Task
	events  []wire.Event
	changed chan struct{}
}

type received struct {
	*wire.SendRequest
	header http.Header
}

// exchange is one request to the agent.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	Method  string
	ID      json.RawMessage
	Params  json.RawMessage
	send    *wire.SendRequest
}

func (x *exchange) result(value wire.Value) {
	reply := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, x.ID, wire.Marshal(value))
	if x.Method == "SendStreamingMessage" || x.Method == "SubscribeToTask" {
		x.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(x, "data: %s\n\n", reply)
		x.ResponseWriter.(http.Flusher).Flush()
		return
	}
	x.Header().Set("Content-Type", "application/json")
	_, _ = x.Write(reply)
}

func (x *exchange) fail(code wire.Code, message string) {
	x.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(x, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q,"data":{"n":9007199254740993}}}`, x.ID, code, message)
}

func newFakeAgent(t testing.TB) *fakeAgent {
	a := &fakeAgent{tasks: map[string]*fakeTask{}, calls: map[string]int{}}
	a.Server = httptest.NewServer(a)
	t.Cleanup(a.die)
	return a
}

func (a *fakeAgent) die() {
	_ = a.Config.Close()
	a.Close()
}

func (a *fakeAgent) call() *wire.Call {
	if a == nil {
		return &wire.Call{}
	}
	return &wire.Call{Agent: a.id}
}

// intercept lets handle answer requests in the agent's place, by returning true.
func (a *fakeAgent) intercept(handle func(*exchange) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.override = handle
}

// onSend is intercept for messages alone.
func (a *fakeAgent) onSend(handle func(*exchange)) {
	a.intercept(func(x *exchange) bool {
		if x.send != nil {
			handle(x)
		}
		return x.send != nil
	})
}

func (a *fakeAgent) messages() []received {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.received)
}

func (a *fakeAgent) count(method string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[method]
}

func (a *fakeAgent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{ResponseWriter: w, request: r}
	if json.NewDecoder(r.Body).Decode(x) != nil {
		return
	}
	a.mu.Lock()
	a.calls[x.Method]++
	if strings.HasPrefix(x.Method, "Send") {
		x.send = &wire.SendRequest{}
		_ = wire.Unmarshal(x.Params, x.send)
		a.received = append(a.received, received{x.send, r.Header})
	}
	override := a.override
	a.mu.Unlock()
	if override == nil || !override(x) {
		a.answer(x)
	}
}

func (a *fakeAgent) answer(x *exchange) {
	if x.send != nil {
		a.answerSend(x)
		return
	}
	var request wire.TaskRequest
	_ = wire.Unmarshal(x.Params, &request)
	task, seen := a.snapshot(request.ID)
	switch {
	case task == nil:
		x.fail(wire.TaskNotFound, "no such task")
	case x.Method == "SubscribeToTask":
		x.result(&wire.Event{Task: task})
		a.relay(x, task.ID, seen, x.result)
	case x.Method == "CancelTask":
		a.set(task.ID, wire.StateCanceled)
		task, _ = a.snapshot(task.ID)
		fallthrough
	default:
		x.result(task)
	}
}

func (a *fakeAgent) answerSend(x *exchange) {
	message := x.send.Message
	words := strings.Fields(message.Text())
	if slices.Contains(words, "chat") {
		x.result(&wire.Event{Message: &wire.Message{ID: "hi", Role: wire.RoleAgent, ContextID: cmp.Or(message.ContextID, "small-talk"), Parts: message.Parts}})
		return
	}
	id := a.accept(message)
	before, seen := a.snapshot(id)
	switch {
	case slices.Contains(words, "ask"):
		a.set(id, wire.StateInputRequired)
	case slices.Contains(words, "slow"):
		a.set(id, wire.StateWorking)
	default:
		a.emit(id, wire.Event{Artifact: &wire.ArtifactUpdate{Artifact: wire.Artifact{ID: "echo", Parts: message.Parts}}})
		a.set(id, wire.StateCompleted)
	}
	if x.Method == "SendStreamingMessage" {
		x.result(&wire.Event{Task: before})
		a.relay(x, id, seen, x.result)
		return
	}
	if !x.send.Config.ReturnImmediately {
		a.relay(x, id, seen, func(wire.Value) {})
	}
	task, _ := a.snapshot(id)
	x.result(&wire.Event{Task: task})
}

// accept adds a message to its task, or to a new one, and returns the task's id.
func (a *fakeAgent) accept(message *wire.Message) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := cmp.Or(message.TaskID, strconv.Itoa(len(a.tasks)+1))
	if a.tasks[id] == nil {
		task := wire.Task{ID: id, ContextID: cmp.Or(message.ContextID, "context-"+id), Status: wire.Status{State: wire.StateSubmitted}}
		a.tasks[id] = &fakeTask{Task: task, changed: make(chan struct{})}
	}
	stored := *message
	stored.TaskID, stored.ContextID = id, a.tasks[id].ContextID
	a.tasks[id].Remember(a.tasks[id].Status.Message)
	a.tasks[id].Remember(&stored)
	return id
}

// relay passes on a task's events after the first few, until one settles it.
func (a *fakeAgent) relay(x *exchange, id string, seen int, send func(wire.Value)) {
	for {
		a.mu.Lock()
		task := a.tasks[id]
		if task == nil {
			a.mu.Unlock()
			return
		}
		events, changed := task.events[seen:], task.changed
		a.mu.Unlock()
		for _, event := range events {
			send(&event)
			if seen++; event.State().Settled() {
				return
			}
		}
		select {
		case <-changed:
		case <-x.request.Context().Done():
			return
		}
	}
}

func (a *fakeAgent) snapshot(id string) (task *wire.Task, events int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tasks[id] == nil {
		return nil, 0
	}
	return a.tasks[id].Clone(), len(a.tasks[id].events)
}

func (a *fakeAgent) emit(id string, event wire.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	task := a.tasks[id]
	if event.Status != nil {
		event.Status.TaskID, event.Status.ContextID = id, task.ContextID
	} else {
		event.Artifact.TaskID, event.Artifact.ContextID = id, task.ContextID
	}
	task.Apply(event)
	task.events = append(task.events, event)
	close(task.changed)
	task.changed = make(chan struct{})
}

func (a *fakeAgent) set(id string, state wire.State) {
	status := wire.Status{State: state, Timestamp: time.Now()}
	if state.Paused() {
		status.Message = &wire.Message{ID: "question-" + status.Timestamp.String(), TaskID: id, Role: wire.RoleAgent, Parts: []wire.Part{wire.TextPart("Which?")}}
	}
	a.emit(id, wire.Event{Status: &wire.StatusUpdate{Status: status}})
}

// chunk appends to the artifact of the first task.
func (a *fakeAgent) chunk(text string) {
	a.emit("1", wire.Event{Artifact: &wire.ArtifactUpdate{Append: true, Artifact: wire.Artifact{ID: "report", Parts: []wire.Part{wire.TextPart(text)}}}})
}

func (a *fakeAgent) forget(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.tasks[id].changed)
	a.tasks[id] = nil
}
