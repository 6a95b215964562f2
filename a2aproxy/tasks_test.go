package a2aproxy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"a2aregistry/store"
	"a2aregistry/wire"
)

func TestListTasksFiltersAndPagesByLastChange(t *testing.T) {
	r := newRig(t)
	a, other := r.add("echo", "Repeat", nil), r.add("other", "Count", nil)
	paused := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
	var want []string
	for range 4 {
		want = slices.Insert(want, 0, r.task(r.alice, a, say("hello"), wire.StateCompleted).ID)
	}
	r.task(r.alice, other, say("ask"), "")
	must(r.SendMessage(r.alice, a.call(), say("chat")))
	time.Sleep(2 * time.Millisecond) // times are kept to the millisecond
	since := time.Now()
	want = slices.Insert(want, 0, r.task(r.alice, a, say("answer", to(paused)), wire.StateCompleted).ID)

	var got []string
	for request := (&wire.ListTasksRequest{PageSize: new(2), HistoryLength: new(0)}); ; {
		page := must(r.ListTasks(r.alice, a.call(), request))
		equal(t, "total", page.TotalSize, 5)
		for _, task := range page.Tasks {
			equal(t, "artifacts and history", len(task.Artifacts)+len(task.History), 0)
			got = append(got, task.ID)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			break
		}
	}
	equal(t, "order", strings.Join(got, " "), strings.Join(want, " "))

	list := func(request wire.ListTasksRequest) []wire.Task {
		return must(r.ListTasks(r.alice, &wire.Call{}, &request)).Tasks
	}
	equal(t, "at every agent", len(list(wire.ListTasksRequest{})), 6)
	equal(t, "paused", len(list(wire.ListTasksRequest{State: wire.StateInputRequired})), 1)
	recent := list(wire.ListTasksRequest{StatusTimestampAfter: since, IncludeArtifacts: true})
	equal(t, "recent", len(recent), 1)
	equal(t, "artifact", artifactText(&recent[0]), "answer")
	_, err := r.ListTasks(r.alice, a.call(), &wire.ListTasksRequest{PageToken: "nonsense"})
	wantError(t, err, wire.InvalidParams, "page token")
}

func TestAContextIsPagedWithItsFirstTask(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	send := func(request *wire.SendRequest) *wire.Task {
		time.Sleep(2 * time.Millisecond) // times are kept to the millisecond
		return r.task(r.alice, a, request, "")
	}
	first := send(say("ask"))
	second := send(say("hello", in(first.ContextID)))
	send(say("answer", to(first)))
	third := send(say("hello", in(first.ContextID)))

	request := &wire.ListTasksRequest{ContextID: first.ContextID, PageSize: new(1)}
	for _, want := range []*wire.Task{third, first, second} {
		page := must(r.ListTasks(r.alice, a.call(), request))
		equal(t, "total", page.TotalSize, 3)
		equal(t, "task", page.Tasks[0].ID, want.ID)
		request.PageToken = page.NextPageToken
	}
	equal(t, "the last token", request.PageToken, "")
}

func TestAnAdminSeesMetadataFreelyAndContentUnderAudit(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	id := r.task(r.alice, a, say("ask"), wire.StateInputRequired).ID
	must(r.SendMessage(r.bob, a.call(), say("chat")))
	audited := func() (actions string) {
		for _, entry := range must(r.cfg.DB.Read(r.root).AuditEntries(store.AuditFilter{Subject: id, Limit: 10})) {
			actions += entry.Actor + ":" + entry.Action + " "
		}
		return actions
	}
	list := func(query TaskQuery) []Summary {
		summaries, _, err := r.List(r.root, query)
		check(t, err)
		return summaries
	}
	equal(t, "the admin's own", len(list(TaskQuery{})), 0)
	equal(t, "everyone's", list(TaskQuery{All: true, Agent: a.id, State: "input-required"})[0].Caller, "alice")
	equal(t, "bare messages", list(TaskQuery{All: true, State: "replied"})[0].Caller, "bob")
	equal(t, "no content", must(r.Describe(r.root, id)).Task, nil)
	must(r.Task(r.alice, id))
	equal(t, "audit", audited(), "")

	equal(t, "content", must(r.Task(r.root, id)).Task.History[0].Text(), "ask")
	equal(t, "audit", audited(), "root:task.read ")
	equal(t, "cancelling shows no content", must(r.Cancel(r.root, id)).Task, nil)
	contains(t, audited(), "root:task.cancel")
	_, _, err := r.List(r.bob, TaskQuery{Caller: "alice"})
	wantError(t, err, wire.Forbidden, "only an admin")
}

func TestTheTimelineShowsRequestsAndEventsInOrder(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	task := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
	r.task(r.alice, a, say("blue", to(task)), wire.StateCompleted)
	var events []wire.Event
	for from := int64(0); ; {
		steps, next, err := r.Timeline(r.alice, task.ID, from, 2)
		check(t, err)
		for _, step := range steps {
			events = append(events, *step.Event)
		}
		if from = next; from == 0 {
			break
		}
	}
	equal(t, "timeline", story(events), "message:ask task:input-required message:blue working +blue completed")
}

func TestRetentionDeletesOnlyFinishedTasks(t *testing.T) {
	r := newRig(t)
	a := r.add("echo", "Repeat", nil)
	open := r.task(r.alice, a, say("ask"), wire.StateInputRequired)
	done := r.task(r.alice, a, say("answer", to(r.task(r.alice, a, say("ask"), ""))), wire.StateCompleted)
	check(t, r.deleteBefore(r.root, store.Now()-60_000))
	r.await(done.ID, wire.StateCompleted)

	check(t, r.deleteBefore(r.root, store.Now()+60_000))
	r.await(open.ID, wire.StateInputRequired)
	_, err := r.Task(r.alice, done.ID)
	wantError(t, err, wire.TaskNotFound, done.ID)
	equal(t, "segments left", len(must(r.cfg.DB.Read(r.root).TaskSegments(done.ID, -1, 99, 1))), 0)
}
