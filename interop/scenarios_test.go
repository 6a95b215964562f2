package interop

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
)

func (s *stage) runScenarios(t *testing.T, from *peer, binding string, to agent) {
	c := s.newCaller(t, from, binding, to)
	for _, scenario := range []struct {
		name string
		run  func(caller)
	}{
		{"send and get", sendAndGet},
		{"bare message", bareMessage},
		{"stream", stream},
		{"pause and answer", pauseAndAnswer},
		{"pause and answer in streams", pauseAndAnswerInStreams},
		{"failure", failure},
		{"crash", crash},
		{"list", list},
		{"cancel", cancel},
		{"subscribe", subscribe},
		{"push", push},
		{"extended card", extendedCard},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			c.T = t
			scenario.run(c)
		})
	}
}

func sendAndGet(c caller) {
	request := message("echo", c.parts()...)
	request["contextId"] = newID()
	sent := c.call("SendMessage", object{"message": request}).Get("task")
	id := object{"id": sent.Get("id").Str}
	for _, task := range []gjson.Result{sent, c.call("GetTask", id)} {
		c.want(task, "status.state", completed)
		c.want(task, "contextId", request["contextId"])
		c.want(task, "artifacts.#.parts", [][]object{c.parts()})
	}
	c.want(c.call("GetTask", id), "history.#.messageId", []any{request["messageId"]})
	c.want(c.call("SendMessage", object{"message": request}), "task.id", id["id"]) // a retry
	c.wantError("TaskNotCancelable", "CancelTask", id)
	c.wantError("TaskNotFound", "GetTask", object{"id": newID()})
}

func bareMessage(c caller) {
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		reply := c.call(method, object{"message": message("reply", c.parts()...)})
		c.want(reply, "message.role", "ROLE_AGENT")
		c.want(reply, "message.parts", c.parts())
	}
}

func stream(c caller) {
	c.wantEcho(c.stream("SendStreamingMessage", object{"message": message("echo", c.parts()...)}))
}

func answer(c caller, task gjson.Result) object {
	reply := message("echo", c.parts()...)
	reply["taskId"], reply["contextId"] = task.Get("id").Str, task.Get("contextId").Str
	return object{"message": reply}
}

func pauseAndAnswer(c caller) {
	paused := c.call("SendMessage", object{"message": message("ask")}).Get("task")
	c.want(paused, "status.state", inputRequired)
	c.want(paused, "status.message.parts.0.text", "ask")
	done := c.call("SendMessage", answer(c, paused)).Get("task")
	c.want(done, "id", paused.Get("id").Str)
	c.want(done, "status.state", completed)
	c.want(done, "artifacts.#.parts", [][]object{c.parts()})
	c.want(c.call("GetTask", object{"id": done.Get("id").Str}), "history.#.role", []string{"ROLE_USER", "ROLE_AGENT", "ROLE_USER"})
	c.wantError("UnsupportedOperation", "SendMessage", answer(c, paused))
}

func pauseAndAnswerInStreams(c caller) {
	events := c.stream("SendStreamingMessage", object{"message": message("ask")})
	c.want(events[len(events)-1], "*.status.state", inputRequired)
	c.wantEcho(c.stream("SendStreamingMessage", answer(c, events[0].Get("task"))))
}

func failure(c caller) {
	task := c.call("SendMessage", object{"message": message("fail")}).Get("task")
	c.want(task, "status.state", failed)
	c.want(task, "status.message.parts.0.text", "fail")
}

// An SDK reports its agent's exception as an internal error or as a failed task.
func crash(c caller) {
	request := object{"message": message("crash")}
	if results, err := c.from.collect(c.Context(), order{"SendMessage", c.target, request}); err == nil {
		c.want(results[0], "task.status.state", failed)
	} else {
		c.wantKind(err, "Internal")
	}
}

func list(c caller) {
	if c.from.legacy {
		c.Skip("A2A 0.3 cannot list tasks over JSON-RPC")
	}
	query := object{"contextId": newID(), "pageSize": 1, "includeArtifacts": true}
	if none := c.call("ListTasks", query); none.Get("tasks.0").Exists() {
		c.Errorf("a new context has tasks: %s", none)
	}
	var ids []string
	for range 2 {
		request := message("echo", c.parts()...)
		request["contextId"] = query["contextId"]
		ids = append(ids, c.call("SendMessage", object{"message": request}).Get("task.id").Str)
	}
	first := c.call("ListTasks", query)
	c.want(first, "tasks.#.id", ids[1:])
	c.want(first, "tasks.0.artifacts.0.parts", c.parts())
	c.want(first, "totalSize", 2)
	query["pageToken"] = first.Get("nextPageToken").Str
	c.want(c.call("ListTasks", query), "tasks.#.id", ids[:1])
}

func cancel(c caller) {
	busy, _ := c.startSlow()
	paused := c.call("SendMessage", object{"message": message("ask")}).Get("task.id").Str
	for _, id := range []string{busy, paused} {
		c.want(c.call("CancelTask", object{"id": id}), "status.state", canceled)
		task := c.call("GetTask", object{"id": id})
		c.want(task, "status.state", canceled)
		if id == busy { // only the agent writes this
			c.want(task, "status.message.parts.0.text", "cancel")
		}
	}
}

func subscribe(c caller) {
	events := c.follow(c.startSlow())
	c.want(events[0], "task.status.state", working)
	c.wantEcho(events)
}

// follow subscribes to a slow task, and lets it finish once the first event has come.
func (c caller) follow(id string, finish func()) []gjson.Result {
	c.Helper()
	ctx, stop := context.WithTimeout(c.Context(), patience)
	defer stop()
	var events []gjson.Result
	for event, err := range c.from.perform(ctx, order{"SubscribeToTask", c.target, object{"id": id}}) {
		testkit.Must(c, err)
		events = append(events, gjson.ParseBytes(event))
		finish()
	}
	if len(events) < 2 {
		c.Fatalf("the subscription ended after %v", events)
	}
	return events
}

func push(c caller) {
	hook := object{"id": "hook", "token": newID()}
	ended := make(chan gjson.Result, 1)
	hook["url"] = serve(c.T, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the wait below
		event := gjson.ParseBytes(body)
		done := event.Get("*.status.state").Str == completed
		if c.from.legacy { // in 0.3 the body is the task
			done = event.Get("status.state").Str == "completed"
		}
		if done && r.Header.Get("X-A2A-Notification-Token") == hook["token"] {
			select {
			case ended <- event:
			default:
			}
		}
	}))
	wantDelivery := func(id string) {
		c.Helper()
		select {
		case event := <-ended:
			c.want(event, "[id,task.id,statusUpdate.taskId]", []string{id})
		case <-time.After(patience):
			c.Fatal("the webhook never heard that the task was completed")
		}
	}

	sent := c.call("SendMessage", object{"message": message("echo", c.parts()...), "configuration": object{"taskPushNotificationConfig": hook}})
	wantDelivery(sent.Get("task.id").Str)

	id, finish := c.startSlow()
	hook["taskId"] = id
	key := object{"taskId": id, "id": hook["id"]}
	for _, config := range []gjson.Result{c.call("CreateTaskPushNotificationConfig", hook), c.call("GetTaskPushNotificationConfig", key)} {
		c.want(config, "[taskId,id,url]", []any{id, hook["id"], hook["url"]})
	}
	finish()
	wantDelivery(id)
	if c.from.legacy {
		return // its client has no method to list or delete them
	}
	c.want(c.call("ListTaskPushNotificationConfigs", object{"taskId": id}), "configs.#.id", []any{hook["id"]})
	c.call("DeleteTaskPushNotificationConfig", key)
	if left := c.call("ListTaskPushNotificationConfigs", object{"taskId": id}); left.Get("configs.0").Exists() {
		c.Errorf("a deleted configuration is still listed: %s", left)
	}
}

func extendedCard(c caller) {
	c.want(c.call("GetExtendedAgentCard", object{}), "name", c.agent.Name)
}
