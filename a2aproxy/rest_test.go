package a2aproxy_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"a2aregistry/a2aproxy"
	"a2aregistry/api/rest"
	"a2aregistry/internal/problem"
	"a2aregistry/internal/testkit"
	"a2aregistry/wire"
)

func wantProblem(t *testing.T, err error, status int, words string) {
	t.Helper()
	refusal, ok := errors.AsType[*problem.Problem](err)
	if !ok || refusal.Status != status || !strings.Contains(refusal.Detail, words) {
		t.Fatalf("got %#v, want a %d that says %q", err, status, words)
	}
}

func TestTheRESTDoorWithAnAgentOnTheGoSDK(t *testing.T) {
	registry, publisher := testkit.Start(t), testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices against purchase orders")
	agent := registry.Add(t, publisher.URL)
	ctx, alice, bob := t.Context(), registry.Caller(t, "alice"), registry.Caller(t, "bob")
	const job = "reconcile supplier invoices"

	var plan, asked rest.Delegation
	testkit.Must(t, alice.Post(ctx, "/v1/delegate", rest.DelegateRequest{Text: job, DryRun: true}, &plan))
	if plan.Agent.ID != agent.ID || len(plan.Candidates) != 1 || len(publisher.Received()) != 0 {
		t.Fatalf("the dry run gave %+v", plan)
	}
	testkit.Must(t, alice.Post(ctx, "/v1/delegate", rest.DelegateRequest{Text: job + " and ask"}, &asked))
	task := "/v1/tasks/" + asked.Task.ID

	var names []string
	var streamed wire.Task
	answer := json.RawMessage(`{"taskId":"` + asked.Task.ID + `","stream":true,"message":{"parts":[{"text":"blue"}]}}`)
	for sent, err := range alice.Events(ctx, http.MethodPost, "/v1/delegate", answer, "") {
		testkit.Must(t, err)
		var event wire.Event
		if names = append(names, sent.Type); sent.Type == "" {
			testkit.Must(t, wire.Unmarshal([]byte(sent.Data), &event))
			streamed.Apply(event)
		}
	}
	var record rest.TaskReply
	testkit.Must(t, alice.Get(ctx, task, &record))
	if names[0] != "route" || record.Task.Status.State != wire.StateCompleted || string(wire.Marshal(&streamed)) != string(wire.Marshal(record.Task)) {
		t.Fatalf("events %q added up to\n%s\nand the task is\n%s", names, wire.Marshal(&streamed), wire.Marshal(record.Task))
	}
	if s := record.Summary; s.Caller != "alice" || s.Revision != agent.Revision || s.SigningKey == "" || record.Agent.Name != "Reconciler" {
		t.Fatalf("the task ran under %+v", s)
	}

	var page rest.TaskPage
	var timeline rest.Timeline
	var health a2aproxy.Health
	testkit.Must(t, registry.Admin.Get(ctx, "/v1/tasks?all=true&state=completed&agent="+agent.ID, &page))
	testkit.Must(t, alice.Get(ctx, task+"/events?limit=1", &timeline))
	testkit.Must(t, alice.Get(ctx, "/v1/agents/"+agent.ID+"/health", &health))
	if len(page.Tasks) != 1 || timeline.Events[0].Kind != "request" || timeline.Next != 1 || health.Status != "up" || health.Messages != 2 {
		t.Fatalf("got %+v, %+v and %+v", page, timeline, health)
	}

	for _, path := range []string{task, task + "/events", task + "/stream", task + "/deliveries"} {
		wantProblem(t, bob.Get(ctx, path, nil), http.StatusNotFound, "you have no task")
	}
	wantProblem(t, bob.Get(ctx, "/v1/tasks?all=true", nil), http.StatusForbidden, "only an admin")
	wantProblem(t, alice.Get(ctx, "/v1/tasks?state=bored", nil), http.StatusBadRequest, "not a state")
	wantProblem(t, alice.Post(ctx, task+"/cancel", nil, nil), http.StatusConflict, "already finished")
	for body, want := range map[string]problem.Problem{
		`{}`:                                         {Status: 422, Detail: "nothing to send"},
		`{"text":"x","dryrunn":true}`:                {Status: 422, Detail: "dryrunn"},
		`{"text":"x","filter":{"tag":["a"]}}`:        {Status: 422, Detail: "tag"},
		`{"text":"x","agent":"nobody"}`:              {Status: 404, Detail: "no agent"},
		`{"text":"` + job + `","minConfidence":1}`:   {Status: 404, Detail: "below the threshold"},
		`{"text":"` + job + `","webhook":{"url":1}}`: {Status: 422, Detail: "url"},
	} {
		err := alice.Post(ctx, "/v1/delegate", json.RawMessage(body), nil)
		wantProblem(t, err, want.Status, want.Detail)
		refusal, _ := errors.AsType[*problem.Problem](err)
		if data, _ := json.Marshal(refusal.Data); strings.Contains(body, "minConfidence") && !strings.Contains(string(data), agent.ID) {
			t.Errorf("the refusal lacks the candidates: %s", data)
		}
	}
	if n := len(publisher.Received()); n != 2 {
		t.Errorf("the agent got %d messages", n)
	}
}
