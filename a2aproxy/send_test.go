package a2aproxy

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"a2aregistry/catalog"
	"a2aregistry/wire"
)

func TestPayloadsPassUnchanged(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		const parts = `[{"text":"안녕\u0000","metadata":{"n":9007199254740993}},{"data":{"big":18446744073709551615,"x":1.50},"x-vendor":"kept"},` +
			`{"data":null},{"raw":"AAEC_w","filename":"a.bin"},{"url":"https://files.example/a","mediaType":"image/png"},{"hologram":[1]}]`
		request := &wire.SendRequest{}
		check(t, wire.Unmarshal([]byte(`{"message":{"messageId":"m","role":"ROLE_USER","parts":`+parts+`,"x-extra":1},"metadata":{"k":2}}`), request))
		task := r.task(r.alice, a, request, wire.StateCompleted)
		contains(t, string(wire.Marshal(a.messages()[0].SendRequest)), parts+`,"x-extra":1}`)
		equal(t, "request metadata", string(a.messages()[0].Metadata), `{"k":2}`)
		contains(t, string(wire.Marshal(&task.Artifacts[0])), parts)
		equal(t, "the stored task", string(wire.Marshal(r.restart().await(task.ID, wire.StateCompleted))), string(wire.Marshal(task)))
	})
}

func TestAPartLargerThanARowSurvivesARestart(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		text := strings.Repeat("0123456789", 70_000)
		task := r.task(r.alice, a, say(text), wire.StateCompleted)
		r = r.restart()
		equal(t, "the artifact is intact", artifactText(r.await(task.ID, wire.StateCompleted)) == text, true)
		steps, _, err := r.Timeline(r.alice, task.ID, 0, 1)
		check(t, err)
		equal(t, "the request is intact", steps[0].Event.Message.Text() == text, true)
	})
}

func TestTheAgentSeesOnlyAllowedHeadersAndNoWebhook(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	call := &wire.Call{Agent: a.id, Extensions: []string{"urn:x"}, Header: http.Header{
		"Authorization": {"Bearer secret"}, "Cookie": {"secret"}, "X-Api-Key": {"secret"}, "Via": {"1.1 secret.corp"}, "Accept-Language": {"ko"},
	}}
	must(r.SendMessage(r.alice, call, say("hello", func(s *wire.SendRequest) { s.Config.Push = &wire.PushConfig{URL: a.URL + "/secret", Token: "secret"} })))
	got := a.messages()[0]
	var all strings.Builder
	check(t, got.header.Write(&all))
	if seen := all.String() + string(wire.Marshal(got.SendRequest)); strings.Contains(seen, "secret") || strings.Contains(seen, "alice") {
		t.Fatalf("the agent saw %s", seen)
	}
	equal(t, "language", got.header.Get("Accept-Language"), "ko")
	equal(t, "extensions", got.header.Get("A2A-Extensions"), "urn:x")
}

func TestEveryStateComesThrough(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	for _, state := range []wire.State{
		wire.StateSubmitted, wire.StateWorking, wire.StateCompleted, wire.StateFailed, wire.StateCanceled,
		wire.StateRejected, wire.StateInputRequired, wire.StateAuthRequired, "TASK_STATE_DREAMING",
	} {
		a.onSend(func(x *exchange) {
			id := a.accept(x.send.Message)
			a.set(id, state)
			task, _ := a.snapshot(id)
			x.result(&wire.Event{Task: task})
		})
		r.task(r.alice, a, say("hello", func(s *wire.SendRequest) { s.Config.ReturnImmediately = !state.Settled() }), state)
	}
}

func TestAPausedTaskResumesAfterACrash(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		first := say("ask me")
		paused := r.task(r.alice, a, first, wire.StateInputRequired)
		r = r.restart()
		answer := say("the blue one", to(paused))
		done := r.task(r.alice, nil, answer, wire.StateCompleted)
		equal(t, "task", done.ID, paused.ID)
		equal(t, "the agent's own id", a.messages()[1].Message.TaskID, "1")
		equal(t, "the agent's own context", a.messages()[1].Message.ContextID, "context-1")
		equal(t, "history", len(done.History), 3)
		for i, want := range []string{first.Message.ID, paused.Status.Message.ID, answer.Message.ID} {
			equal(t, "message id", done.History[i].ID, want)
			equal(t, "its task", done.History[i].TaskID, done.ID)
		}
		equal(t, "a retry of the answer", r.task(r.alice, a, answer, wire.StateCompleted).ID, done.ID)
		equal(t, "messages", len(a.messages()), 2)
		_, err := r.SendMessage(r.alice, a.call(), say("more", to(done)))
		wantError(t, err, wire.UnsupportedOperation, "has finished")
	})
}

func TestTheOldQuestionIsNotTakenForANewOne(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
	a.onSend(func(x *exchange) { // as SDKs do, it replies before its executor has run
		task, _ := a.snapshot(a.accept(x.send.Message))
		x.result(&wire.Event{Task: task})
		polls := a.count("GetTask")
		go func() {
			eventually(t, "it is polled again", func() bool { return a.count("GetTask") > polls+2 })
			a.set("1", wire.StateCompleted)
		}()
	})
	r.timing.stalePause = time.Hour
	r.task(r.alice, a, say("answer", to(paused)), wire.StateCompleted)
}

func TestAStreamThatOpensWithTheOldPauseIsReadOnEvenIfThePauseIsBare(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	a.onSend(func(x *exchange) {
		id := a.accept(x.send.Message)
		if x.send.Message.TaskID != "" {
			a.answer(x)
			return
		}
		a.emit(id, wire.Event{Status: &wire.StatusUpdate{Status: wire.Status{State: wire.StateInputRequired}}})
		task, _ := a.snapshot(id)
		x.result(&wire.Event{Task: task})
	})
	paused := r.task(r.alice, a, say("hello"), wire.StateInputRequired)
	events, err := drain(r.SendStreamingMessage(r.alice, a.call(), say("yes", to(paused))))
	check(t, err)
	equal(t, "the stream", story(events), "task:working +yes completed")
}

func TestAnAgentCanAskTwice(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		first := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
		second := r.task(r.alice, a, say("ask again", to(first)), wire.StateInputRequired)
		equal(t, "it is a new question", second.Status.Message.ID != first.Status.Message.ID, true)
	})
}

func TestConcurrentRetriesReachTheAgentOnce(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
		for n, request := range []*wire.SendRequest{say("hello"), say("chat"), say("answer", to(paused))} {
			replies := make([]string, 8)
			var calls sync.WaitGroup
			for i := range replies {
				calls.Go(func() { replies[i] = string(wire.Marshal(new(must(r.SendMessage(r.alice, a.call(), request))))) })
			}
			calls.Wait()
			for _, reply := range replies {
				equal(t, "reply", reply, replies[0])
			}
			equal(t, "messages", len(a.messages()), n+2)
		}
	})
}

func TestWhatMakesARetry(t *testing.T) {
	r := newRig(t)
	a, other := r.add("echo", "Repeat", nil), r.add("other", "Count", nil)
	data := func(value string) *wire.SendRequest {
		return say("", func(s *wire.SendRequest) {
			s.Message.ID, s.Message.Parts = "one", []wire.Part{wire.DataPart(wire.Raw(value))}
		})
	}
	first := r.task(r.alice, a, data(`{"a":1,"b":9007199254740993}`), wire.StateCompleted)
	equal(t, "members in another order", r.task(r.alice, a, data(`{ "b": 9007199254740993, "a": 1 }`), "").ID, first.ID)
	for what, task := range map[string]*wire.Task{
		"other content":  r.task(r.alice, a, data(`{"a":1,"b":9007199254740992}`), ""),
		"another agent":  r.task(r.alice, other, data(`{"a":1,"b":9007199254740993}`), ""),
		"another caller": r.task(r.bob, a, data(`{"a":1,"b":9007199254740993}`), ""),
	} {
		equal(t, what+" makes a new task", task.ID != first.ID, true)
	}
	seen := a.messages()
	equal(t, "callers share no message id", seen[0].Message.ID != seen[2].Message.ID, true)
	contains(t, seen[0].Message.ID, "one")
}

func TestASendWithNoDefiniteReplyIsNeverSentAgain(t *testing.T) {
	for name, misbehave := range map[string]func(*exchange){
		"hangs up":      func(*exchange) { panic(http.ErrAbortHandler) },
		"says garbage":  func(x *exchange) { _, _ = x.Write([]byte("<html>")) },
		"gateway error": func(x *exchange) { x.WriteHeader(http.StatusBadGateway) },
		"never answers": func(x *exchange) { <-x.request.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(c *Config) { c.UnreachableAfter = 500 * time.Millisecond })
			a := r.add("echo", "Repeat", nil)
			a.onSend(misbehave)
			request := say("hello")
			task := r.task(r.alice, a, request, wire.StateFailed)
			contains(t, task.Status.Message.Text(), "outcome is unknown")
			equal(t, "a retry", r.task(r.alice, a, request, wire.StateFailed).ID, task.ID)
			equal(t, "messages", len(a.messages()), 1)
		})
	}
}

func TestALaterMessageWithNoDefiniteReplyHasTheTaskReadAgain(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		answer := say("answer", to(r.task(r.alice, a, say("ask"), wire.StateInputRequired)))
		a.onSend(func(*exchange) {
			a.set("1", wire.StateCompleted)
			panic(http.ErrAbortHandler)
		})
		r.task(r.alice, a, answer, wire.StateCompleted)
		r.task(r.alice, a, answer, wire.StateCompleted)
		equal(t, "messages", len(a.messages()), 2)
	})
}

func TestAnAnswerThatTheAgentNeverTookLeavesTheTaskAsking(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		r.timing.stalePause = 200 * time.Millisecond
		paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
		a.onSend(func(*exchange) { panic(http.ErrAbortHandler) })
		again := r.task(r.alice, a, say("answer", to(paused)), wire.StateInputRequired)
		equal(t, "question", again.Status.Message.ID, paused.Status.Message.ID)
	})
}

func TestARefusedAnswerHasTheTaskLookedAtPromptly(t *testing.T) {
	r := newRig(t)
	r.timing.firstPausedPoll, r.timing.lastPausedPoll = time.Hour, time.Hour
	a := r.add("echo", "Repeat", nil)
	paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
	a.set("1", wire.StateCompleted)
	a.onSend(func(x *exchange) { x.fail(wire.UnsupportedOperation, "it is over") })
	_, err := r.SendMessage(r.alice, a.call(), say("answer", to(paused)))
	wantError(t, err, wire.UnsupportedOperation, "it is over")
	r.await(paused.ID, wire.StateCompleted)
}

func TestACrashWhileTheAgentHasTheMessage(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	r.timing.drain = 0
	paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
	a.onSend(func(x *exchange) { <-x.request.Context().Done() })
	first, later := say("hello"), say("answer", to(paused))
	doomed, cancel := context.WithCancel(r.alice)
	defer cancel()
	for _, request := range []*wire.SendRequest{first, later} {
		go r.SendMessage(doomed, a.call(), request) //nolint:errcheck // the crash ends it
	}
	eventually(t, "both arrive", func() bool { return len(a.messages()) == 3 })
	a.set("1", wire.StateWorking)
	next := r.restart()

	contains(t, next.task(r.alice, a, first, wire.StateFailed).Status.Message.Text(), "outcome is unknown")
	atOnce(later)
	next.task(r.alice, a, later, wire.StateWorking)
	equal(t, "messages", len(a.messages()), 3)
}

func TestACallerWhoLeavesStillHasItsTask(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	leaving, leave := context.WithCancel(r.alice)
	a.onSend(func(x *exchange) {
		leave()
		a.answer(x)
	})
	request := say("hello")
	_, _ = r.SendMessage(leaving, a.call(), request)
	r.task(r.alice, a, request, wire.StateCompleted)
	equal(t, "messages", len(a.messages()), 1)
}

func TestAnAgentsErrorIsTheFirstResult(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
		a.onSend(func(x *exchange) { x.fail(-40123, "out of stock") })
		for _, request := range []*wire.SendRequest{say("hello"), say("answer", to(paused))} {
			for range 2 {
				_, err := r.SendMessage(r.alice, a.call(), request)
				wantError(t, err, -40123, "out of stock")
				equal(t, "data", string(told(err).Data), `{"n":9007199254740993}`)
			}
		}
		equal(t, "messages", len(a.messages()), 3)
		r.await(paused.ID, wire.StateInputRequired)
		equal(t, "tasks", len(must(r.ListTasks(r.alice, a.call(), &wire.ListTasksRequest{})).Tasks), 1)
	})
}

func TestBeingTurnedAwayFreesTheKey(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
	for _, request := range []*wire.SendRequest{say("hello"), say("answer", to(paused))} {
		a.onSend(func(x *exchange) {
			x.Header().Set("Retry-After", "7")
			x.WriteHeader(http.StatusTooManyRequests)
		})
		_, err := r.SendMessage(r.alice, a.call(), request)
		wantError(t, err, wire.RateLimited, "429")
		equal(t, "Retry-After", told(err).RetryAfter, 7*time.Second)
		a.intercept(nil)
		r.task(r.alice, a, request, wire.StateCompleted)
	}
}

func TestAMessageThatNeverLeftLeavesNoTask(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	a.die()
	request := say("hello")
	_, err := r.SendMessage(r.alice, a.call(), request)
	wantError(t, err, wire.Unavailable, "could not be reached")
	equal(t, "the error names no address", strings.Contains(err.Error(), "127.0.0.1"), false)
	_, err = r.cfg.DB.Read(r.alice).TaskByRetryKey(retryKey("alice", a.id, request.Message))
	equal(t, "the key is free", err != nil, true)
	equal(t, "tasks held", r.Stats().Tasks, 0)
}

func TestTheBlockingSettingMakesOneBlockingCall(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	must(r.cfg.Catalog.Configure(r.root, "root", a.id, catalog.Settings{Blocking: true}))
	r.task(r.alice, a, say("hello", atOnce), wire.StateCompleted)
	equal(t, "plain sends", a.count("SendMessage"), 1)
	equal(t, "returnImmediately", a.messages()[0].Config.ReturnImmediately, false)
}

func TestAnAgentThatOnlyClaimsToStreamIsStillCalled(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", streaming())
	for _, code := range []wire.Code{wire.MethodNotFound, wire.UnsupportedOperation} {
		a.intercept(func(x *exchange) bool {
			if x.Method == "SendMessage" {
				return false
			}
			x.fail(code, "no streaming here")
			return true
		})
		r.task(r.alice, a, say("hello"), wire.StateCompleted)
	}
}

func TestAnErrorThatAnAgentPassesOnFromItsToolIsNoReasonToSendAgain(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, a *fakeAgent) {
		for _, code := range []wire.Code{wire.MethodNotFound, wire.VersionNotSupported, wire.UnsupportedOperation} {
			acted := make(chan struct{}, 10)
			a.intercept(func(x *exchange) bool {
				if !strings.Contains(string(x.Params), "pay") {
					x.fail(wire.InvalidParams, "no message")
					return true
				}
				acted <- struct{}{}
				x.fail(code, "the ledger tool failed")
				return true
			})
			request := say("pay")
			for range 2 {
				_, err := r.SendMessage(r.alice, a.call(), request)
				wantError(t, err, code, "the ledger tool failed")
			}
			equal(t, "payments", len(acted), 1)
		}
	})
}

func TestASlowAgentStarvesNoOther(t *testing.T) {
	r := newRig(t, func(c *Config) { c.AgentConcurrency = 2 })
	slow, quick := r.add("slow", "Think", nil), r.add("quick", "Repeat", nil)
	release := make(chan struct{})
	slow.onSend(func(x *exchange) {
		<-release
		slow.answer(x)
	})
	var calls sync.WaitGroup
	for range 2 {
		calls.Go(func() { must(r.SendMessage(r.alice, slow.call(), say("hello"))) })
	}
	eventually(t, "both wait", func() bool { return len(slow.messages()) == 2 })
	third := say("hello")
	_, err := r.SendMessage(r.bob, slow.call(), third)
	wantError(t, err, wire.Unavailable, "2 messages, which is the limit")
	equal(t, "Retry-After", told(err).RetryAfter, time.Second)
	r.task(r.bob, quick, say("hello"), wire.StateCompleted)
	close(release)
	calls.Wait()
	r.task(r.bob, slow, third, wire.StateCompleted)
}

func TestALoopIsCut(t *testing.T) {
	for name, passOn := range map[string]func(*exchange) (*wire.Call, *wire.SendRequest){
		"by its header": func(x *exchange) (*wire.Call, *wire.SendRequest) {
			return &wire.Call{Header: x.request.Header}, say("again")
		},
		"by its message id": func(x *exchange) (*wire.Call, *wire.SendRequest) { return &wire.Call{}, x.send },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := r.add("echo", "Repeat", nil)
			a.onSend(func(x *exchange) {
				call, request := passOn(x)
				call.Agent = a.id
				_, err := r.SendMessage(r.bob, call, request)
				x.fail(wire.CodeOf(err), err.Error())
			})
			_, err := r.SendMessage(r.alice, a.call(), say("hello"))
			wantError(t, err, wire.InvalidRequest, "in a loop")
		})
	}
}

func TestAStreamThatEndsAfterItsCallerIsAnsweredKeepsItsConnection(t *testing.T) {
	r := newRig(t)
	a := r.add("streams", "echo", streaming())
	answered := make(chan struct{})
	var connections sync.Map
	a.onSend(func(x *exchange) {
		connections.Store(x.request.RemoteAddr, true)
		x.result(&wire.Event{Task: &wire.Task{ID: "1", Status: wire.Status{State: wire.StateCompleted}}})
		<-answered
	})
	const calls = 50
	for range calls {
		r.task(r.alice, a, say("hello"), wire.StateCompleted)
		answered <- struct{}{}
	}
	used := 0
	for range connections.Range {
		used++
	}
	if used > calls/2 {
		t.Errorf("%d calls took %d connections", calls, used)
	}
}
