package a2aproxy

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"a2aregistry/store"
	"a2aregistry/wire"
)

// restart makes the agent count from 1 again, and show no history. It answers no
// poll until reuse has given out that id.
func (a *fakeAgent) restart(reuse func()) {
	var reused atomic.Bool
	defer reused.Store(true)
	a.intercept(func(x *exchange) bool {
		switch {
		case x.Method != "GetTask":
			return false
		case reused.Load():
			task, _ := a.snapshot("1")
			task.History = nil
			x.result(task)
		default:
			x.fail(wire.Unavailable, "starting")
		}
		return true
	})
	a.mu.Lock()
	clear(a.tasks)
	a.mu.Unlock()
	reuse()
}

func TestNothingMeantForAnOldTaskReachesTheNewHolderOfItsID(t *testing.T) {
	for name, act := range map[string]func(*rig, *fakeAgent, *wire.Task){
		"an answer": func(r *rig, a *fakeAgent, old *wire.Task) {
			_, err := r.SendMessage(r.alice, a.call(), say("yes", to(old)))
			wantError(r.t, err, wire.TaskNotFound, "nothing was sent")
			r.await(old.ID, wire.StateFailed)
		},
		"a cancellation": func(r *rig, _ *fakeAgent, old *wire.Task) {
			equal(r.t, "the reason", must(r.Cancel(r.alice, old.ID)).Task.Status.Message.Text(), reasonForgotten)
		},
		"a reference": func(r *rig, a *fakeAgent, old *wire.Task) {
			_, err := r.SendMessage(r.alice, a.call(), say("sum up", func(s *wire.SendRequest) { s.Message.ReferenceTaskIDs = []string{old.ID} }))
			wantError(r.t, err, wire.InvalidParams, "no longer knows")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.timing.firstPausedPoll, r.timing.lastPausedPoll = time.Hour, time.Hour
			a := r.add("echo", "Repeat", nil)
			old := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
			var bobs *wire.Task
			a.restart(func() { bobs = r.task(r.bob, a, say("ask"), wire.StateInputRequired) })
			act(r, a, old)
			equal(t, "messages and cancellations at the agent", len(a.messages())+a.count("CancelTask"), 2)
			r.task(r.bob, a, say("yes", to(bobs)), wire.StateCompleted)
		})
	}
}

func TestAPollShowsNothingOfTheNewHolderOfAnIDThoughThereIsNoHistory(t *testing.T) {
	for name, reuse := range map[string]func(*rig, *fakeAgent){
		"another caller's, in a context of the same name": func(r *rig, a *fakeAgent) {
			r.task(r.bob, a, say("slow", atOnce), "")
		},
		"a stranger's, in another context": func(_ *rig, a *fakeAgent) { a.accept(say("slow", in("theirs")).Message) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			a := r.add("echo", "Repeat", nil)
			old := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
			a.restart(func() { reuse(r, a) })
			a.chunk("secret")
			failed := r.await(old.ID, wire.StateFailed)
			equal(t, "the reason", failed.Status.Message.Text(), reasonForgotten)
			equal(t, "the other's words", strings.Contains(string(wire.Marshal(failed)), "secret"), false)
		})
	}
}

func TestOnlyIDsWithoutAUUIDAreCheckedForReuse(t *testing.T) {
	id := uuid.NewString()
	for agentsID, want := range map[string]bool{
		id: false, "task_" + strings.ToUpper(strings.ReplaceAll(id, "-", "")): false, "": false, "1": true, "invoice-reconciliation-task-000000017": true,
	} {
		equal(t, agentsID, reusable(&store.Task{TaskProgress: store.TaskProgress{AgentTaskID: agentsID}}), want)
	}
}
