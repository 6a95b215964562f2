package a2aproxy

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/wire"
)

func (r *rig) subscribe(id, lastEventID string) wire.Stream {
	return r.SubscribeToTask(r.alice, &wire.Call{LastEventID: lastEventID}, &wire.TaskRequest{ID: id})
}

// awaitArtifacts waits until the recorded artifacts have this text.
func (r *rig) awaitArtifacts(id, text string) {
	r.t.Helper()
	eventually(r.t, "the artifacts are "+text, func() bool { return artifactText(must(r.Task(r.alice, id)).Task) == text })
}

func TestAStreamShowsEachChunkAndGetTaskShowsThemAssembled(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		task := r.working(a)
		wait := listen(r.subscribe(task.ID, ""))
		a.chunk("a")
		r.awaitArtifacts(task.ID, "a")
		a.chunk("b")
		a.set("1", wire.StateCompleted)
		events, err := wait()
		check(t, err)
		equal(t, "stream", story(events), "task:working +a +b completed")
		equal(t, "the second chunk appends", events[2].Artifact.Append, true)
		equal(t, "artifact", artifactText(r.await(task.ID, wire.StateCompleted)), "a,b")
		_, err = drain(r.subscribe(task.ID, ""))
		wantError(t, err, wire.UnsupportedOperation, "has finished")
	})
}

func TestAStreamResumesAfterAnyEventWithoutGapOrRepeat(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	request := say("slow")
	wait := listen(r.SendStreamingMessage(r.alice, a.call(), request))
	for i := range 20 {
		a.chunk(strconv.Itoa(i))
	}
	a.set("1", wire.StateCompleted)
	events := must(wait())
	equal(t, "events", len(events), 23)

	r = r.restart()
	id := events[0].Task.ID
	for i, event := range events {
		equal(t, "resumed", story(must(drain(r.subscribe(id, event.ID)))), story(events[i+1:]))
	}
	equal(t, "a retry", story(must(drain(r.SendStreamingMessage(r.alice, a.call(), request)))), story(events))
	resumed := &wire.Call{Agent: a.id, LastEventID: events[5].ID}
	equal(t, "a retry that resumes", story(must(drain(r.SendStreamingMessage(r.alice, resumed, request)))), story(events[6:]))
	for _, bad := range []string{"x", "-1", "999"} {
		_, err := drain(r.subscribe(id, bad))
		wantError(t, err, wire.InvalidParams, "Last-Event-ID")
	}
}

func TestAStreamEndsAtAPauseAndTheAnswerStreamsFromThere(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		events := must(drain(r.SendStreamingMessage(r.alice, a.call(), say("ask"))))
		equal(t, "last state", events[len(events)-1].State(), wire.StateInputRequired)
		task := events[0].Task
		onlooker := listen(r.Stream(r.alice, task.ID, "", true))
		equal(t, "second turn", story(must(drain(r.SendStreamingMessage(r.alice, a.call(), say("ask", to(task)))))), "task:working input-required")
		equal(t, "third turn", story(must(drain(r.SendStreamingMessage(r.alice, a.call(), say("blue", to(task)))))), "task:working +blue completed")
		equal(t, "through pauses", story(must(onlooker())), "task:input-required working input-required working +blue completed")
		equal(t, "a bare message", story(must(drain(r.SendStreamingMessage(r.alice, a.call(), say("chat"))))), "message:chat")
	})
}

func TestAStreamThatBeginsWithAnUpdateGetsATaskFirst(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	a.onSend(func(x *exchange) {
		x.result(&wire.Event{Artifact: &wire.ArtifactUpdate{TaskID: "7", Append: true, Artifact: wire.Artifact{ID: "a", Parts: x.send.Message.Parts}}})
		x.result(&wire.Event{Status: &wire.StatusUpdate{TaskID: "7", Status: wire.Status{State: wire.StateCompleted}}})
	})
	equal(t, "stream", story(must(drain(r.SendStreamingMessage(r.alice, a.call(), say("hi"))))), "task:submitted +hi completed")
}

func TestSubscribersShareOneConnectionAndASlowOneHoldsUpNobody(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	task := r.working(a)
	stalled, wake := make(chan struct{}), make(chan struct{})
	slow := listen(func(yield func([]wire.Event, error) bool) {
		first := true
		for events, err := range r.subscribe(task.ID, "") {
			if !yield(events, err) {
				return
			}
			if first {
				first = false
				close(stalled)
				<-wake
			}
		}
	})
	<-stalled
	quick := listen(r.subscribe(task.ID, ""))
	for i := range 300 { // more than waits in memory for one reader
		a.chunk(strconv.Itoa(i) + strings.Repeat(".", 8<<10))
	}
	a.set("1", wire.StateCompleted)
	want := must(quick())
	equal(t, "events", len(want), 302)
	close(wake)
	equal(t, "the slow one got the same", story(must(slow())) == story(want), true)
	equal(t, "subscriptions at the agent", a.count("SubscribeToTask"), 0)
}

func TestATaskIsFollowedWithNoCallerAcrossARestart(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		task := r.working(a)
		a.chunk("a")
		r.awaitArtifacts(task.ID, "a")
		var seen string
		for events, err := range r.subscribe(task.ID, "") {
			check(t, err)
			seen = events[0].ID
			break
		}
		r.crash()
		a.chunk("b")
		r = r.replica()
		r.awaitArtifacts(task.ID, "a,b")
		a.chunk("c")
		a.set("1", wire.StateCompleted)
		equal(t, "resumed", story(must(drain(r.subscribe(task.ID, seen)))), "+b +c completed")
		equal(t, "messages", len(a.messages()), 1)
	})
}

func TestAStreamCutShortIsNotTakenForSuccess(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	a.intercept(func(x *exchange) bool {
		switch x.Method {
		case "SendStreamingMessage":
			task, _ := a.snapshot(a.accept(x.send.Message))
			x.result(&wire.Event{Task: task})
		case "SubscribeToTask": // with no task first, as in 0.3, and after an event was missed
			a.chunk("missed")
			_, seen := a.snapshot("1")
			a.set("1", wire.StateCompleted)
			a.relay(x, "1", seen, x.result)
		default:
			return false
		}
		return true
	})
	equal(t, "artifact", artifactText(r.task(r.alice, a, say("hello"), wire.StateCompleted)), "missed")
}

func TestAQuietStreamWhoseTaskHasEndedIsLeft(t *testing.T) {
	r := newRig(t)
	r.timing.silence = 10 * time.Millisecond
	a := r.add("echo", "Repeat", streaming())
	a.onSend(func(x *exchange) {
		task, _ := a.snapshot(a.accept(x.send.Message))
		x.result(&wire.Event{Task: task})
		a.set("1", wire.StateCompleted)
		<-x.request.Context().Done()
	})
	r.task(r.alice, a, say("hello"), wire.StateCompleted)
}

func TestAPauseJustBeforeASilentSubscriptionIsNoticed(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	a.intercept(func(x *exchange) bool {
		switch x.Method {
		case "SendStreamingMessage":
			task, _ := a.snapshot(a.accept(x.send.Message))
			x.result(&wire.Event{Task: task})
		case "SubscribeToTask":
			a.set("1", wire.StateInputRequired)
			<-x.request.Context().Done()
		default:
			return false
		}
		return true
	})
	r.task(r.alice, a, say("hello"), wire.StateInputRequired)
}

func TestAnAgentThatFreezesWithItsStreamOpenFailsItsTask(t *testing.T) {
	r := newRig(t, func(c *Config) { c.UnreachableAfter = time.Second })
	r.timing.silence, r.timing.request = 10*time.Millisecond, 50*time.Millisecond
	a := r.add("echo", "Repeat", streaming())
	a.intercept(func(x *exchange) bool {
		if x.send != nil {
			task, _ := a.snapshot(a.accept(x.send.Message))
			x.result(&wire.Event{Task: task})
		}
		<-x.request.Context().Done()
		return true
	})
	// A first reply that is too slow for the limit fails the task as well.
	r.task(r.alice, a, say("hello"), wire.StateFailed)
}

func TestATaskWhoseIDTheAgentGaveToAnotherCallerShowsNothingOfTheirs(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
	// The agent restarts, counts from 1 again, and has finished bob's task by the next poll.
	bobs := say("bob's secret").Message
	bobs.ID += r.mark("bob")
	a.intercept(func(x *exchange) bool {
		x.result(&wire.Task{
			ID: "1", ContextID: "context-1", Status: wire.Status{State: wire.StateCompleted},
			History: []wire.Message{*bobs}, Artifacts: []wire.Artifact{{ID: "echo", Parts: bobs.Parts}},
		})
		return true
	})
	failed := r.await(paused.ID, wire.StateFailed)
	equal(t, "the reason", failed.Status.Message.Text(), reasonForgotten)
	equal(t, "bob's words in alice's task", strings.Contains(string(wire.Marshal(failed)), "secret"), false)
}

// leavesOpen returns an agent whose stream shows a working task and then what last
// writes, and which cannot be subscribed to.
func leavesOpen(t *testing.T, last func(*exchange)) (*rig, *fakeAgent) {
	r := newRig(t)
	r.timing.broken = 20 * time.Millisecond
	a := r.add("echo", "Repeat", streaming())
	a.intercept(func(x *exchange) bool {
		switch x.Method {
		case "SendStreamingMessage":
			task, _ := a.snapshot(a.accept(x.send.Message))
			x.result(&wire.Event{Task: task})
			last(x)
		case "SubscribeToTask":
			x.fail(wire.TaskNotFound, "no queue")
		default:
			return false
		}
		return true
	})
	return r, a
}

func TestATaskThatTheAgentLeavesOpenAfterAnsweringWithAMessageIsCompleted(t *testing.T) {
	r, a := leavesOpen(t, func(x *exchange) {
		x.result(&wire.Event{Message: &wire.Message{ID: "m", Role: wire.RoleAgent, Parts: []wire.Part{wire.TextPart("42")}}})
	})
	equal(t, "the answer", r.task(r.alice, a, say("hello"), wire.StateCompleted).Status.Message.Text(), "42")
}

func TestATaskLeftWorkingAfterItsStreamFailedEndsWithTheError(t *testing.T) {
	r, a := leavesOpen(t, func(x *exchange) {
		fmt.Fprintf(x, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,\"error\":{\"code\":-32603,\"message\":\"division by zero\"}}\n\n", x.ID)
	})
	contains(t, r.task(r.alice, a, say("hello"), wire.StateFailed).Status.Message.Text(), "division by zero")
}

func TestAnAgentsWorkingTasksAreBounded(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
		working := &r.agents.state(a.id).working
		r.working(a)
		eventually(t, "one task counts", func() bool { return working.Load() == 1 })
		working.Add(maxWorking - 1)
		_, err := r.SendMessage(r.alice, a.call(), say("hello"))
		wantError(t, err, wire.Unavailable, "20000 tasks, which is the limit")
		r.task(r.alice, a, say("answer", to(paused)), wire.StateCompleted)
		a.set("2", wire.StateCompleted)
		eventually(t, "there is room", func() bool { return working.Load() == maxWorking-1 })
		r.task(r.alice, a, say("hello"), wire.StateCompleted)
	})
}

func TestNoTimerCutsALiveStream(t *testing.T) {
	r := newRig(t, func(c *Config) { c.UnreachableAfter = time.Second })
	r.timing.silence, r.timing.request = 100*time.Millisecond, time.Second
	a := r.add("echo", "Repeat", streaming())
	wait := listen(r.SendStreamingMessage(r.alice, a.call(), say("slow")))
	time.Sleep(1200 * time.Millisecond) // past every limit
	a.set("1", wire.StateCompleted)
	equal(t, "stream", story(must(wait())), "task:submitted working completed")
	equal(t, "reconnections", a.count("SubscribeToTask"), 0)
}

func TestATaskThatCannotBeFollowedFailsWithTheReason(t *testing.T) {
	for reason, befall := range map[string]func(*rig, *fakeAgent){
		"no longer knows": func(_ *rig, a *fakeAgent) { a.forget("1") },
		"unreachable":     func(_ *rig, a *fakeAgent) { a.die() },
		"was removed": func(r *rig, _ *fakeAgent) {
			check(r.t, r.cfg.Catalog.RemoveDomain(r.root, nil, "root", "echo.example"))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, func(c *Config) { c.UnreachableAfter = time.Second })
			a := r.add("echo", "Repeat", nil)
			task := r.working(a)
			befall(r, a)
			contains(t, r.await(task.ID, wire.StateFailed).Status.Message.Text(), reason)
		})
	}
}

func TestAShortOutageFailsNoTask(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	task := r.working(a)
	a.intercept(func(x *exchange) bool {
		x.WriteHeader(http.StatusBadGateway)
		return true
	})
	polls := a.count("GetTask")
	eventually(t, "polls fail", func() bool { return a.count("GetTask") > polls+5 })
	a.intercept(nil)
	a.set("1", wire.StateCompleted)
	r.await(task.ID, wire.StateCompleted)
}

func TestPollingBacksOff(t *testing.T) {
	timing := defaultTiming()
	for _, c := range []struct {
		state       wire.State
		quiet, most time.Duration
	}{
		{wire.StateWorking, 0, 2 * time.Millisecond},
		{wire.StateWorking, 4 * time.Second, time.Second},
		{wire.StateWorking, time.Hour, 15 * time.Second},
		{wire.StateAuthRequired, time.Hour, 15 * time.Second},
		{wire.StateInputRequired, 24 * time.Hour, 10 * time.Minute},
	} {
		if wait := timing.pollAfter(c.state, c.quiet); wait > c.most || wait < c.most*3/4 {
			t.Errorf("%s for %v: waits %v", c.state, c.quiet, wait)
		}
	}
}

func TestCancelling(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		task := r.working(a)
		wait := listen(r.subscribe(task.ID, ""))
		for range 2 {
			equal(t, "state", must(r.CancelTask(r.alice, a.call(), &wire.TaskRequest{ID: task.ID})).Status.State, wire.StateCanceled)
		}
		equal(t, "stream", story(must(wait())), "task:working canceled")
		equal(t, "cancellations", a.count("CancelTask"), 1)
		_, err := r.CancelTask(r.alice, a.call(), &wire.TaskRequest{ID: r.task(r.alice, a, say("hello"), wire.StateCompleted).ID})
		wantError(t, err, wire.TaskNotCancelable, "already finished")
	})
}

func TestABlockOrAPolicyEndsStreamsAndStopsMessagesButNotReadingOrCancelling(t *testing.T) {
	for name, withdraw := range map[string]func(*rig, *fakeAgent){
		"block": func(r *rig, a *fakeAgent) { must(r.cfg.Catalog.Block(r.root, "root", a.id, "")) },
		"policy": func(r *rig, _ *fakeAgent) {
			check(r.t, r.cfg.Catalog.ApplyPolicy(r.root, "root", []byte("mode: open\nrules:\n  - effect: deny\n    domains: [echo.example]\n    callers: [alice]\n")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := r.add("echo", "Repeat", streaming())
			task := r.working(a)
			wait := listen(r.subscribe(task.ID, ""))
			withdraw(r, a)
			_, err := wait()
			wantError(t, err, wire.Forbidden, "no longer open to you")
			_, err = r.SendMessage(r.alice, a.call(), say("hello"))
			equal(t, "a new message", err.Error(), errNoAgent(a.id).Error())
			_, err = r.SendMessage(r.alice, a.call(), say("more", to(task)))
			wantError(t, err, wire.Forbidden, "no longer open to you")
			equal(t, "messages", len(a.messages()), 1)

			a.chunk("a")
			r.awaitArtifacts(task.ID, "a")
			equal(t, "state", must(r.Cancel(r.alice, task.ID)).Task.Status.State, wire.StateCanceled)
			eventually(t, "the refusal is audited", func() bool {
				for _, entry := range must(r.cfg.DB.Read(r.root).AuditEntries(store.AuditFilter{Actor: "alice", Limit: 10})) {
					return entry.Subject == a.id
				}
				return false
			})
		})
	}
}

func TestDrainingAnswersBlockingCallsAndHandsTasksOver(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	answered := make(chan *wire.Task)
	go func() { answered <- must(r.SendMessage(r.alice, a.call(), say("slow"))).Task }()
	eventually(t, "the call waits", func() bool { return r.Stats().Waiters == 1 })
	r.Drain(r.root)
	task := <-answered
	_, err := r.SendMessage(r.alice, a.call(), say("hello"))
	wantError(t, err, wire.Unavailable, "shutting down")
	r.stop()
	a.set("1", wire.StateCompleted)
	r.replica().await(task.ID, wire.StateCompleted)
}

func TestReplicasActAsOne(t *testing.T) {
	one := openRig(t, storetest.SharedConfig(t), nil)
	a := one.add("echo", "Repeat", streaming())
	two := one.replica()

	first := say("ask")
	task := one.task(one.alice, a, first, wire.StateInputRequired)
	equal(t, "a retry at the other", two.task(two.alice, a, first, wire.StateInputRequired).ID, task.ID)
	wait := listen(one.Stream(one.alice, task.ID, "", true))
	two.task(two.alice, a, say("slow", to(task), atOnce), wire.StateWorking)
	a.chunk("a")
	one.awaitArtifacts(task.ID, "a")
	two.stop()
	a.chunk("b")
	a.set("1", wire.StateCompleted)
	equal(t, "stream", strings.Replace(story(must(wait())), "working working", "working", 1), "task:input-required working +a +b completed")
	equal(t, "messages", len(a.messages()), 2)
}
