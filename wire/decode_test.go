package wire

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// sameJSON compares without regard to the order of members, and with numbers as written.
func sameJSON(t testing.TB, got []byte, want string) {
	t.Helper()
	normal := func(data []byte) string {
		value := jsontext.Value(data).Clone()
		if err := value.Format(jsontext.ReorderRawObjects(true)); err != nil {
			t.Fatalf("%v in %s", err, data)
		}
		return string(value)
	}
	if g, w := normal(got), normal([]byte(want)); g != w {
		t.Errorf("\n got %s\nwant %s", g, w)
	}
}

func read[T any, P pointerTo[T]](t testing.TB, version Version, data string) *T {
	t.Helper()
	value := new(T)
	if err := version.Unmarshal([]byte(data), P(value)); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

func TestWhatAnAgentWrotePassesUnchanged(t *testing.T) {
	for name, part := range map[string]string{
		"64-bit integer":     `{"data":{"order":9007199254740993,"ratio":1.10}}`,
		"unknown member":     `{"text":"a","x-vendor":{"n":18446744073709551615}}`,
		"unknown kind":       `{"hologram":{"frames":3}}`,
		"null data":          `{"data":null}`,
		"base64url":          `{"raw":"-_-_","filename":"a.bin","mediaType":"application/x"}`,
		"empty text":         `{"text":""}`,
		"part metadata":      `{"url":"https://example.com/a","metadata":{"n":9007199254740993}}`,
		"a member like 0.3s": `{"text":"a","type":"note"}`,
	} {
		t.Run(name, func(t *testing.T) {
			task := `{"task":{"id":"1","x":1,"status":{"state":"TASK_STATE_WORKING","y":2},"artifacts":[{"artifactId":"a","kind":3,"parts":[` + part + `]}]}}`
			ev := read[Event](t, V1, task)
			sameJSON(t, Marshal(ev), task)
			sameJSON(t, Marshal(read[Event](t, V03, string(V03.Marshal(ev)))), task)
		})
	}
}

func TestHalfASurrogatePairSurvivesInAChunk(t *testing.T) {
	const part = `{"text":"smile \ud83d"}`
	if got := Marshal(read[Part](t, V1, part)); string(got) != part {
		t.Errorf("got %s", got)
	}
}

func TestLooseRepliesAreRead(t *testing.T) {
	const working = `{"task":{"id":"7","status":{"state":"TASK_STATE_WORKING"}}}`
	const stamped = `{"task":{"id":"7","status":{"state":"TASK_STATE_WORKING","timestamp":"2025-10-28T10:30:00.123456Z"}}}`
	for _, c := range []struct {
		name     string
		version  Version
		in, want string
	}{
		{"numbered task", V1, `{"task":{"id":7,"status":{"state":2}}}`, working},
		{"nulls for unset", V1, `{"message":null,"task":{"id":"7","contextId":null,"history":null,"metadata":null,"status":{"state":"TASK_STATE_WORKING","message":null,"timestamp":null}},"statusUpdate":null}`, working},
		{"byte order mark", V1, "\xef\xbb\xbf" + working, working},
		{"0.3 from a 1.0 agent", V1, `{"kind":"task","id":"7","status":{"state":"working"}}`, working},
		{"1.0 from a 0.3 agent", V03, working, working},
		{"no kind", V03, `{"id":"7","status":"working"}`, working},
		{"no zone", V1, `{"task":{"id":"7","status":{"state":"working","timestamp":"2025-10-28T10:30:00.123456"}}}`, stamped},
		{"another zone", V03, `{"id":"7","status":{"state":"working","timestamp":"2025-10-28 19:30:00.123456+09:00"}}`, stamped},
		{"unreadable time", V03, `{"id":"7","status":{"state":"working","timestamp":"yesterday"}}`, working},
		{"snake case", V1, `{"artifact_update":{"task_id":"7","context_id":"c","last_chunk":true,"artifact":{"artifact_id":"a","parts":[{"text":"x","media_type":"text/x","data":null,"raw":null}]}}}`,
			`{"artifactUpdate":{"taskId":"7","contextId":"c","lastChunk":true,"artifact":{"artifactId":"a","parts":[{"text":"x","mediaType":"text/x"}]}}}`},
		{"0.2 parts", V03, `{"role":"agent","messageId":"m","parts":[{"type":"text","text":"x"}]}`,
			`{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":"x"}]}}`},
	} {
		t.Run(c.name, func(t *testing.T) { sameJSON(t, Marshal(read[Event](t, c.version, c.in)), c.want) })
	}
}

func TestNoSpellingOfAnIDOrAWebhookPassesUnread(t *testing.T) {
	for _, name := range []string{"task_id", "TASKID", "TaskId", `task\u0049d`, "taſkId", "tas\u212aId"} {
		r := read[SendRequest](t, V1, `{"message":{"taskId":"mine","`+name+`":"theirs"},"`+name+`":"theirs"}`)
		r.Message.TaskID = "mapped"
		if out := string(Marshal(r)); strings.Contains(out, "theirs") {
			t.Errorf("%s got through: %s", name, out)
		}
	}
	r := read[SendRequest](t, V1, `{"configuration":{"pushNotificationConfig":{"url":"https://hook.example"}}}`)
	if r.Config.Push == nil || len(r.Config.Unknown) > 0 {
		t.Errorf("the other version's webhook went unread: %+v", r.Config)
	}
}

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	call := func(method, params string) string {
		return `{"params":` + params + `,"method":"` + method + `","jsonrpc":"2.0","id":9007199254740993}`
	}
	send := func(members string) string {
		return call("SendMessage", `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"x"}],`+members+`}}`)
	}
	for _, c := range []struct {
		body string
		code Code
		says string
	}{
		{``, ParseError, "no value"},
		{`{"jsonrpc":`, ParseError, "at byte"},
		{call("GetTask", `{"id":"1"}`) + "}", ParseError, "more after"},
		{call("GetTask", strings.Repeat(`{"a":`, 20_000)), ParseError, "depth"},
		{`[{}]`, InvalidRequest, "batches"},
		{`{"jsonrpc":"1.0","method":"GetTask"}`, InvalidRequest, "2.0"},
		{`{"jsonrpc":"2.0","id":{},"method":"GetTask"}`, InvalidRequest, "id must be"},
		{`{"jsonrpc":"2.0"}`, InvalidRequest, "method"},
		{call("tasks/send", `{}`), MethodNotFound, "tasks/send"},
		{call("GetTask", `[]`), InvalidParams, "/params must be an object"},
		{call("GetTask", `{}`), InvalidParams, "id is required"},
		{call("GetTask", `{"id":"1","history_length":-1}`), InvalidParams, "negative"},
		{call("GetTask", `{"id":"1","historyLength":1.5}`), InvalidParams, "whole number"},
		{call("GetTask", `{"id":"a\u0000"}`), InvalidParams, "NUL"},
		{call("ListTasks", `{"pageSize":101}`), InvalidParams, "between 1 and 100"},
		{call("ListTasks", `{"status":"busy"}`), InvalidParams, "not a task state"},
		{call("ListTasks", `{"statusTimestampAfter":"soon"}`), InvalidParams, "not a time"},
		{call("SendMessage", `{}`), InvalidParams, "message is required"},
		{send(`"messageId":""`), InvalidParams, "messageId is required"},
		{send(`"role":"boss"`), InvalidParams, "role"},
		{send(`"parts":[]`), InvalidParams, "at least one part"},
		{send(`"parts":[{}]`), InvalidParams, "parts[0] needs"},
		{send(`"parts":"x"`), InvalidParams, "/params/message/parts must be a list"},
		{send(`"contextId":"` + strings.Repeat("c", MaxIDLength+1) + `"`), InvalidParams, "limit of 512"},
		{send(`"extensions":[` + strings.Repeat(`"",`, MaxItems) + `""]`), InvalidParams, "limit of 500000"},
		{call("CreateTaskPushNotificationConfig", `{"task_id":"1"}`), InvalidParams, "url is required"},
	} {
		r, err := ParseRPCRequest([]byte(c.body))
		if err == nil {
			err = r.Params.Validate()
		}
		if CodeOf(err) != c.code || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.100s: got %d %v, want %d %q", c.body, CodeOf(err), err, c.code, c.says)
		}
		if (c.code == InvalidParams || c.code == MethodNotFound) && string(r.ID) != "9007199254740993" {
			t.Errorf("%.100s: the id became %s", c.body, r.ID)
		}
	}
}

func TestLargePayloadsAreNeitherCopiedNorWrittenInto(t *testing.T) {
	body := []byte(`{"messageId":"m","parts":[{"raw":"` + strings.Repeat("A", 2*shareAbove) + `"},{"text":"after"}]}`)
	var m Message
	if err := Unmarshal(body, &m); err != nil {
		t.Fatal(err)
	}
	pieces := V1.Pieces(nil, &m)
	if len(pieces) != 3 || &pieces[1][0] != &body[strings.Index(string(body), `"AAA`)] {
		t.Errorf("the payload was copied; there are %d pieces", len(pieces))
	}
	sameJSON(t, Marshal(&m), string(body))
}

func TestEncodingJSONUsesTheSameForm(t *testing.T) {
	in := struct{ Task Task }{Task{ID: "1", Status: Status{State: StateWorking, Timestamp: time.Unix(0, 0).UTC()}}}
	data, err := json.Marshal(in)
	if err != nil {
		t.Fatal(err)
	}
	sameJSON(t, data, `{"Task":{"id":"1","status":{"state":"TASK_STATE_WORKING","timestamp":"1970-01-01T00:00:00.000Z"}}}`)
	var out struct{ Task *Task }
	if err := json.Unmarshal(data, &out); err != nil || out.Task.Status.State != StateWorking {
		t.Errorf("got %+v, %v", out.Task, err)
	}
}

// FuzzAnyInputGivesAnErrorOrValidJSON guards the encoder, which trusts what the decoder let in.
func FuzzAnyInputGivesAnErrorOrValidJSON(f *testing.F) {
	f.Add(legacyTask)
	f.Add(`{"task":` + currentTask + `}`)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"message":{"parts":[{"kind":"data","data":{"value":1},"metadata":{"data_part_compat":true}}]}}}`)
	f.Add(`{"error":{"code":404,"message":"x","details":[{"@type":"t","value":[1]}]}}`)
	f.Fuzz(func(t *testing.T, data string) {
		check := func(value Value) {
			for _, version := range []Version{V1, V03} {
				if out := version.Marshal(value); !json.Valid(out) {
					t.Fatalf("%q became %q", data, out)
				}
			}
		}
		for _, version := range []Version{V1, V03} {
			if ev := new(Event); version.Unmarshal([]byte(data), ev) == nil {
				check(ev)
				var task Task
				task.Apply(*ev)
				task.Apply(*ev)
				check(&task)
				_ = ToProto(ev, SubscribeToTask.ProtoReply()) // it may refuse, but must not panic
			}
		}
		if r, err := ParseRPCRequest([]byte(data)); err == nil {
			check(&r)
		} else {
			check(&RPCResponse{ID: r.ID, Error: Errorf(CodeOf(err), "%v", err)})
		}
		if r := new(RESTError); Unmarshal([]byte(data), r) == nil && r.Error != nil {
			check(r)
			check(&RPCResponse{Error: r.Error})
			check(&RESTError{FromGRPCStatus(r.Error.GRPCStatus())})
		}
	})
}

func BenchmarkReadAndWriteTask(b *testing.B) {
	for name, data := range map[string][]byte{
		"small": []byte(currentTask),
		"20MB":  []byte(`{"id":"1","artifacts":[{"parts":[{"raw":"` + strings.Repeat("QUJD", 5<<20) + `"}]}]}`),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			buf := make([]byte, 0, 4096)
			for b.Loop() {
				var task Task
				if err := Unmarshal(data, &task); err != nil {
					b.Fatal(err)
				}
				V1.Pieces(buf, &task)
			}
		})
	}
}

func TestEveryNameFoldsAlikeByTheShortWayAndTheLong(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	pieces := []string{"a", "z", "A", "Z", "task", "ID", "_", "@", "[", "`", "{", "1", "\x01", `\u0041`, "K", "ſ", "\xc1", strings.Repeat("x", 30)}
	var d decoder
	for range 5000 {
		name := []byte{'"'}
		for range random.IntN(5) {
			name = append(name, pieces[random.IntN(len(pieces))]...)
		}
		name = append(name, '"')
		if short, long := string(d.fold(name)), string(d.foldAny(name)); short != long {
			t.Fatalf("%s folds to %q and to %q", name, short, long)
		}
	}
}
