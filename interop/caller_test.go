package interop

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
)

const (
	working       = "TASK_STATE_WORKING"
	inputRequired = "TASK_STATE_INPUT_REQUIRED"
	completed     = "TASK_STATE_COMPLETED"
	canceled      = "TASK_STATE_CANCELED"
	failed        = "TASK_STATE_FAILED"
)

// caller is one SDK's client on one binding, signed in to call one agent.
type caller struct {
	*testing.T
	from   *peer
	target target
	agent  agent
}

func (s *stage) newCaller(t *testing.T, from *peer, binding string, to agent) caller {
	t.Helper()
	return caller{t, from, target{to.ProxyURL, binding, s.registry.Token(t, newID()), s.keys}, to}
}

func newID() string { return strings.ToLower(rand.Text()) }

// message returns a message whose first part tells the agent what to do.
func message(command string, parts ...object) object {
	return object{"messageId": newID(), "role": "ROLE_USER", "parts": append([]object{{"text": command}}, parts...)}
}

// parts has every kind of part, with all that both ends' versions can express.
func (c caller) parts() []object {
	parts := []object{
		{"text": "점심 🍜 <b>\"quoted\"</b>\n\ndata: not an event", "metadata": object{"lang": "ko"}},
		{"data": object{"seats": 6, "price": 12.5, "vegan": false, "note": nil, "items": []any{"rice", object{"kind": "soup"}}}},
		{"raw": "+/+/AAE=", "filename": "menu.bin", "mediaType": "application/octet-stream"},
		{"url": "https://files.invalid/menu.pdf?a=1&b=2", "filename": "menu.pdf", "mediaType": "application/pdf"},
	}
	if !c.from.legacy && !c.agent.legacy {
		parts = append(parts, object{"text": "# Menu", "mediaType": "text/markdown"})
		if !c.from.dropsArrays(c.target.Binding) && !c.agent.dropsArrays {
			parts = append(parts, object{"data": []any{1, "two"}})
		}
	}
	return parts
}

func (c caller) stream(method string, params object) []gjson.Result {
	c.Helper()
	results, err := c.from.collect(c.Context(), order{method, c.target, params})
	if err != nil || len(results) == 0 {
		c.Fatalf("%s gave %v and then: %v", method, results, err)
	}
	return results
}

func (c caller) call(method string, params object) gjson.Result {
	c.Helper()
	results := c.stream(method, params)
	if len(results) != 1 {
		c.Fatalf("%s gave more than one result: %v", method, results)
	}
	return results[0]
}

func (c caller) wantError(kind, method string, params object) {
	c.Helper()
	_, err := c.from.collect(c.Context(), order{method, c.target, params})
	c.wantKind(err, kind)
}

// wantKind checks that the SDK recognises an error, whether it calls it
// TaskNotFoundError or TASK_NOT_FOUND.
func (c caller) wantKind(err error, kind string) {
	c.Helper()
	got, ok := errors.AsType[*sdkError](err)
	if !ok || !strings.EqualFold(strings.NewReplacer("_", "", "Error", "", "ERROR", "").Replace(got.Kind), kind) {
		c.Errorf("got the error %v, want %s", err, kind)
	}
}

// want compares the value at a gjson path.
func (c caller) want(in gjson.Result, path string, want any) {
	c.Helper()
	var wanted any
	testkit.Must(c, json.Unmarshal(encode(want), &wanted))
	if diff := cmp.Diff(wanted, in.Get(path).Value()); diff != "" {
		c.Errorf("%s (-want +got):\n%s\nin %s", path, diff, in.Raw)
	}
}

// wantEcho checks that a stream starts with its task, carries the parts once
// each and in order, and ends when the task is completed.
func (c caller) wantEcho(events []gjson.Result) {
	c.Helper()
	id := events[0].Get("task.id").Str
	var parts []any
	for _, part := range events[0].Get("task.artifacts.0.parts").Array() {
		parts = append(parts, part.Value())
	}
	for _, event := range events[1:] {
		c.want(event, "*.taskId", id)
		if chunk := event.Get("artifactUpdate"); chunk.Exists() {
			if !chunk.Get("append").Bool() {
				parts = nil
			}
			for _, part := range chunk.Get("artifact.parts").Array() {
				parts = append(parts, part.Value())
			}
		}
	}
	c.want(gjson.ParseBytes(encode(parts)), "@this", c.parts())
	c.want(events[len(events)-1], "*.status.state", completed)
}

// startSlow starts a task that works until finish is called.
func (c caller) startSlow() (id string, finish func()) {
	c.Helper()
	open := make(chan struct{})
	finish = sync.OnceFunc(func() { close(open) })
	gate := serve(c.T, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-open }))
	c.Cleanup(finish)
	id = c.call("SendMessage", object{
		"message":       message("echo "+gate, c.parts()...),
		"configuration": object{"returnImmediately": true},
	}).Get("task.id").Str
	testkit.Eventually(c, "the task was working", func() bool {
		return c.call("GetTask", object{"id": id}).Get("status.state").Str == working
	})
	return id, finish
}
