package mcp_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
)

func TestDelegateFindsTheAgentAndReturnsItsOutput(t *testing.T) {
	r := newRig(t)
	done := r.call("delegate", args{
		"text": invoices, "data": json.RawMessage(`{"id":9007199254740993}`),
		"files": []args{{"filename": "march.csv", "mediaType": "text/plain", "text": "a,b\n"}},
	})
	want(t, done, "state", "completed", "agent", r.agent, "next", "", "untrusted.skill", "main",
		"untrusted.output.0.text", invoices, "untrusted.output.2.filename", "march.csv", "untrusted.output.2.text", "a,b\n")
	if sent := r.publisher.Received(); len(sent) != 1 || strings.Contains(fmt.Sprint(sent[0].Params), r.token) {
		t.Errorf("the agent must get one message and not the token, and got %v", sent)
	}
	chained := r.call("delegate", args{"agent": r.agent, "inputs": []args{{"taskId": done.Get("taskId").Str}}})
	want(t, chained, "untrusted.output.0.text", invoices)
}

func TestPauseComesBackAsAQuestionThatDelegateAnswers(t *testing.T) {
	r := newRig(t)
	paused := r.call("delegate", args{"agent": r.agent, "text": "ask"})
	id := paused.Get("taskId").Str
	want(t, paused, "state", "input-required", "untrusted.question", "Which one?")
	want(t, r.call("get_task", args{"taskId": id}), "untrusted.question", "Which one?", "next", paused.Get("next").Str)
	want(t, r.call("delegate", args{"taskId": id, "text": "March"}), "state", "completed", "taskId", id, "untrusted.output.0.text", "March")
}

func TestLongTaskReturnsAHandleAndReportsProgress(t *testing.T) {
	r := newRig(t)
	open := r.call("delegate", args{"agent": r.agent, "text": "slow", "waitSeconds": 0})
	id := open.Get("taskId").Str
	if state := open.Get("state").Str; id == "" || state != "working" && state != "submitted" || !strings.Contains(open.Get("next").Str, "get_task") {
		t.Fatalf("want a handle, got %s", open.Raw)
	}
	go func() {
		for message := range r.progress {
			if message == "Task "+id+" is working." {
				r.publisher.Release()
				return
			}
		}
	}()
	params := &sdk.CallToolParams{Name: "get_task", Arguments: args{"taskId": id, "waitSeconds": 120}}
	params.SetProgressToken("p")
	_, text := r.try(params)
	want(t, gjson.Parse(text), "state", "completed", "untrusted.output.0.text", "slow")
}

func TestOnlyItsCallerReadsOrCancelsATask(t *testing.T) {
	r := newRig(t)
	id := r.call("delegate", args{"agent": r.agent, "text": "ask"}).Get("taskId").Str
	bob := connect(t, r.registry.URL, r.registry.Token(t, "bob"))
	bob.refused("get_task", args{"taskId": id}, "you have no task")
	bob.refused("cancel_task", args{"taskId": id}, "you have no task")
	bob.refused("delegate", args{"taskId": id, "text": "March"}, "you have no task")
	want(t, r.call("cancel_task", args{"taskId": id}), "state", "canceled")

	id = r.call("delegate", args{"agent": r.agent, "text": "ask"}).Get("taskId").Str
	want(t, connect(t, r.registry.URL, testkit.AdminToken).call("cancel_task", args{"taskId": id}), "state", "canceled", "taskId", id)
}

func TestRepeatWithAMessageIDReachesTheAgentOnce(t *testing.T) {
	r := newRig(t)
	call := args{"agent": r.agent, "text": "pay", "messageId": "m1"}
	want(t, r.call("delegate", call), "taskId", r.call("delegate", call).Get("taskId").Str, "state", "completed")
	if sent := len(r.publisher.Received()); sent != 1 {
		t.Errorf("the agent got %d messages", sent)
	}
}

func TestLongOutputIsReadInPagesWithNothingLost(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("größer 世界 ", 4000)
	page := r.call("delegate", args{"agent": r.agent, "text": long})
	var read strings.Builder
	for {
		if len(page.Raw) > 17_000 {
			t.Fatalf("a page has %d bytes", len(page.Raw))
		}
		read.WriteString(page.Get("untrusted.output.0.text").Str)
		if !page.Get("nextOffset").Exists() {
			break
		}
		page = r.call("get_task", args{"taskId": page.Get("taskId").Str, "offset": page.Get("nextOffset").Int()})
	}
	if read.String() != long {
		t.Errorf("read %d bytes of %d", read.Len(), len(long))
	}
}

func TestBadArgumentsAreExplainedAndNothingIsSent(t *testing.T) {
	r := newRig(t)
	for words, call := range map[string]args{
		"nothing to send":       {},
		`no argument "dry_run"`: {"text": invoices, "dry_run": true},
		"wrong type":            {"text": 7},
		"from 0 to 600":         {"text": invoices, "waitSeconds": 1e300},
		"either a url or":       {"text": invoices, "files": []args{{"filename": "a"}}},
		"needs the messageId":   {"text": invoices, "offset": 5},
		"no agent fits":         {"text": "compose a sonnet on zebras"},
		"NUL character":         {"text": invoices, "taskId": "\x00"},
	} {
		r.refused("delegate", call, words)
	}
	r.refused("search_agents", args{"limit": 21}, "from 1 to 20")
	r.refused("search_agents", args{"query": strings.Repeat("a", 5000)}, "over the limit")
	if sent := r.publisher.Received(); len(sent) > 0 {
		t.Errorf("the agent got %v", sent)
	}
}
