package a2aproxy

import (
	"strings"
	"testing"

	"a2aregistry/wire"
)

func TestToAnotherCallerATaskDoesNotExist(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	id := r.task(r.alice, a, say("ask"), wire.StateInputRequired).ID
	second := func(_ any, err error) error { return err }
	for what, err := range map[string]error{
		"get":            second(r.GetTask(r.bob, a.call(), &wire.GetTaskRequest{ID: id})),
		"get as admin":   second(r.GetTask(r.root, a.call(), &wire.GetTaskRequest{ID: id})),
		"cancel":         second(r.CancelTask(r.bob, a.call(), &wire.TaskRequest{ID: id})),
		"subscribe":      second(drain(r.SubscribeToTask(r.bob, a.call(), &wire.TaskRequest{ID: id}))),
		"answer":         second(r.SendMessage(r.bob, a.call(), say("x", to(&wire.Task{ID: id})))),
		"refer":          second(r.SendMessage(r.bob, a.call(), say("x", referTo(id)))),
		"add webhook":    second(r.CreatePushConfig(r.bob, a.call(), &wire.PushConfig{TaskID: id, URL: a.URL})),
		"list webhooks":  second(r.ListPushConfigs(r.bob, a.call(), &wire.ListPushConfigsRequest{TaskID: id})),
		"delete webhook": r.DeletePushConfig(r.bob, a.call(), &wire.PushConfigRequest{TaskID: id, ID: "x"}),
		"record":         second(r.Task(r.bob, id)),
		"describe":       second(r.Describe(r.bob, id)),
		"stream":         second(drain(r.Stream(r.bob, id, "", false))),
		"deliveries":     second(r.Deliveries(r.bob, id)),
		"input":          second(r.Delegate(r.bob, a.call(), &Request{Send: *say("x"), Inputs: []Input{{TaskID: id}}})),
	} {
		if err == nil || err.Error() != errNoTask(id).Error() {
			t.Errorf("%s: got %v", what, err)
		}
	}
	equal(t, "listed", len(must(r.ListTasks(r.bob, a.call(), &wire.ListTasksRequest{})).Tasks), 0)
	equal(t, "messages", len(a.messages()), 1)
}

func referTo(ids ...string) func(*wire.SendRequest) {
	return func(r *wire.SendRequest) { r.Message.ReferenceTaskIDs = ids }
}

func TestContextsAreMappedPerCallerAndAgent(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	lastContext := func() string { return a.messages()[len(a.messages())-1].Message.ContextID }

	first := r.task(r.alice, a, say("hello"), "")
	equal(t, "the agent's context is hidden", strings.HasPrefix(first.ContextID, "context-"), false)
	equal(t, "context", r.task(r.alice, a, say("hello", in(first.ContextID)), "").ContextID, first.ContextID)
	equal(t, "at the agent", lastContext(), "context-1")
	for _, guess := range []string{first.ContextID, "context-1"} {
		equal(t, "context", r.task(r.bob, a, say("hello", in(guess)), "").ContextID, guess)
		equal(t, "bob is in alice's context", lastContext() == "context-1", false)
	}

	equal(t, "a chosen context", r.task(r.alice, a, say("hello", in("lunch")), "").ContextID, "lunch")
	alices := lastContext()
	equal(t, "in a bare message", must(r.SendMessage(r.alice, a.call(), say("chat", in("lunch")))).Message.ContextID, "lunch")
	equal(t, "at the agent", lastContext(), alices)
	r.task(r.bob, a, say("hello", in("lunch")), "")
	equal(t, "bob's is the same", lastContext() == alices, false)

	chat := must(r.SendMessage(r.alice, a.call(), say("chat"))).Message
	r.task(r.alice, a, say("hello", in(chat.ContextID)), "")
	equal(t, "after a bare message", lastContext(), "small-talk")

	equal(t, "tasks in the first context", len(must(r.ListTasks(r.alice, a.call(), &wire.ListTasksRequest{ContextID: first.ContextID})).Tasks), 2)
	paused := r.task(r.alice, a, say("ask"), "")
	_, err := r.SendMessage(r.alice, a.call(), say("answer", to(paused), in("lunch")))
	wantError(t, err, wire.InvalidParams, "contextId is not that of task")
}

func TestReferencesAreMappedBothWaysAndStayWithTheirAgent(t *testing.T) {
	r := newRig(t)
	a, other := r.add("echo", "Repeat", nil), r.add("other", "Count", nil)
	first := r.task(r.alice, a, say("ask"), "")
	second := r.task(r.alice, a, say("refine it", referTo(first.ID)), "")
	equal(t, "at the agent", a.messages()[1].Message.ReferenceTaskIDs[0], "1")
	equal(t, "in the history", second.History[0].ReferenceTaskIDs[0], first.ID)

	_, err := r.SendMessage(r.alice, other.call(), say("use it", referTo(first.ID)))
	wantError(t, err, wire.InvalidParams, "is at agent "+a.id)
	_, err = r.SendMessage(r.alice, other.call(), say("answer", to(first)))
	wantError(t, err, wire.TaskNotFound, "is at agent "+a.id)
	equal(t, "messages", len(other.messages()), 0)
}

func TestAnIDThatADatabaseWouldRefuseHarmsOnlyItsTask(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	a.onSend(func(x *exchange) {
		x.result(&wire.Event{Task: &wire.Task{ID: "a\x00b", ContextID: "c\x00", Status: wire.Status{State: wire.StateWorking}}})
	})
	contains(t, r.task(r.alice, a, say("hello"), wire.StateFailed).Status.Message.Text(), "no usable id")
	check(t, r.Ready())
}
