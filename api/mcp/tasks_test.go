package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
)

func TestDelegateFindsTheAgentAndReturnsItsOutput(t *testing.T) {
	r := newRig(t)
	done := r.call("delegate", args{
		"text": invoices, "data": args{"id": 1},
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

// mirror makes the agent one that answers with a bare message of the parts that
// it was sent, byte for byte. It returns the count of its messages.
func (r *rig) mirror() *atomic.Int64 {
	var calls atomic.Int64
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"message":{"messageId":"m","role":"ROLE_AGENT","parts":%s}}}`,
			gjson.GetBytes(body, "id").Raw, gjson.GetBytes(body, "params.message.parts").Raw)
	}))
	r.t.Cleanup(agent.Close)
	p := testkit.NewPublisher(r.t, "Mirror", "Repeat a message")
	p.Card.SupportedInterfaces[0].URL, p.Card.Capabilities.Streaming = agent.URL, false
	p.Publish(r.t)
	r.agent = r.registry.Add(r.t, p.URL).ID
	return &calls
}

func TestLargeIntegersPassUnchangedBothWays(t *testing.T) {
	r := newRig(t)
	r.mirror()
	const data = `{"id":9007199254740993}`
	for _, accept := range []string{acceptBoth, "*/*"} {
		_, messages := r.post(toolCall("delegate", `{"agent":"`+r.agent+`","data":`+data+`}`, ""), "Accept", accept)
		want(t, gjson.Get(messages[0], "result.structuredContent"), "state", "replied", "untrusted.output.0.data", data)
	}
}

func TestRestOfALongBareMessageIsReadWithoutAskingTheAgentAgain(t *testing.T) {
	r := newRig(t)
	calls := r.mirror()
	call := args{"agent": r.agent, "text": strings.Repeat("a", 20_000) + "z"}
	first := r.call("delegate", call)
	call["messageId"], call["offset"] = strings.Split(first.Get("next").Str, `"`)[1], first.Get("nextOffset").Int()
	const text = "untrusted.output.0.text"
	if whole := first.Get(text).Str + r.call("delegate", call).Get(text).Str; whole != call["text"] || calls.Load() != 1 {
		t.Errorf("read %d bytes, and the agent was asked %d times", len(whole), calls.Load())
	}
}
