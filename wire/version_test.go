package wire

import (
	"errors"
	"math"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"
)

const legacyTask = `{"kind":"task","id":"t","contextId":"c",
"status":{"state":"input-required","message":{"kind":"message","messageId":"m","role":"agent","parts":[{"kind":"text","text":"Allergies?"}]}},
"artifacts":[{"artifactId":"a","parts":[
 {"kind":"file","file":{"bytes":"AAEC/w==","name":"a.bin","mimeType":"application/x","size":4}},
 {"kind":"file","file":{"uri":"https://example.com/a"}},
 {"kind":"data","data":{"n":9007199254740993},"metadata":{"k":1}},
 {"kind":"data","data":{"value":[1,2]},"metadata":{"data_part_compat":true}},
 {"frames":3,"kind":"hologram"}]}]}`

const currentTask = `{"id":"t","contextId":"c",
"status":{"state":"TASK_STATE_INPUT_REQUIRED","message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":"Allergies?"}]}},
"artifacts":[{"artifactId":"a","parts":[
 {"raw":"AAEC/w==","filename":"a.bin","mediaType":"application/x","file":{"size":4}},
 {"url":"https://example.com/a"},
 {"data":{"n":9007199254740993},"metadata":{"k":1}},
 {"data":[1,2]},
 {"frames":3,"kind":"hologram"}]}]}`

func TestEachObjectTranslatesBothWays(t *testing.T) {
	const legacyHook = `{"id":"h","url":"https://example.com","token":"s","authentication":{"schemes":["Bearer"],"credentials":"x"}}`
	const hook = `"id":"h","url":"https://example.com","token":"s","authentication":{"scheme":"Bearer","credentials":"x"}`
	for _, c := range []struct {
		name            string
		empty           func() Value
		legacy, current string
	}{
		{"task", func() Value { return new(Task) }, legacyTask, currentTask},
		{"last status", func() Value { return new(Event) },
			`{"kind":"status-update","taskId":"t","contextId":"c","status":{"state":"auth-required"},"final":true}`,
			`{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":"TASK_STATE_AUTH_REQUIRED"}}}`},
		{"unknown status", func() Value { return new(Event) },
			`{"kind":"status-update","taskId":"t","contextId":"c","status":{"state":"unknown"},"final":false}`,
			`{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":"TASK_STATE_UNSPECIFIED"}}}`},
		{"chunk", func() Value { return new(Event) },
			`{"kind":"artifact-update","taskId":"t","contextId":"c","artifact":{"artifactId":"a","parts":[]},"append":true}`,
			`{"artifactUpdate":{"taskId":"t","contextId":"c","artifact":{"artifactId":"a","parts":[]},"append":true}}`},
		{"blocking send", func() Value { return new(SendRequest) }, `{"configuration":{"acceptedOutputModes":[],"blocking":true}}`, `{}`},
		{"send with a webhook", func() Value { return new(SendRequest) },
			`{"configuration":{"acceptedOutputModes":["a/b"],"historyLength":0,"blocking":false,"pushNotificationConfig":` + legacyHook + `}}`,
			`{"configuration":{"acceptedOutputModes":["a/b"],"historyLength":0,"returnImmediately":true,"taskPushNotificationConfig":{` + hook + `}}}`},
		{"webhooks", func() Value { return new(PushConfigList) },
			`[{"taskId":"t","pushNotificationConfig":` + legacyHook + `}]`, `{"configs":[{"taskId":"t",` + hook + `}]}`},
		{"no webhooks", func() Value { return new(PushConfigList) }, `[]`, `{"configs":[]}`},
		{"one webhook", func() Value { return new(PushConfigRequest) }, `{"id":"t","pushNotificationConfigId":"h"}`, `{"taskId":"t","id":"h"}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			up, down := c.empty(), c.empty()
			if err := errors.Join(V03.Unmarshal([]byte(c.legacy), up), V1.Unmarshal([]byte(c.current), down)); err != nil {
				t.Fatal(err)
			}
			sameJSON(t, V1.Marshal(up), c.current)
			sameJSON(t, V03.Marshal(down), c.legacy)
		})
	}
}

func TestAnEmptyListOfTasksIsNotNull(t *testing.T) {
	sameJSON(t, Marshal(new(TaskList)), `{"tasks":[],"nextPageToken":"","pageSize":0,"totalSize":0}`)
}

func TestVersionsAreComparedWithoutTheirPatch(t *testing.T) {
	for text, want := range map[string]Version{
		"1.0": V1, "1.0.1": V1, "1": V1, "0.3.0": V03, "v0.2.5": V03, "0.1": "", "1.1": "", "2.0": "", "10": "", "": "",
	} {
		if got, ok := ParseVersion(text); got != want || ok != (want != "") {
			t.Errorf("%q gave %q, %v", text, got, ok)
		}
	}
}

func TestANumberThatJSONLacksBecomesAString(t *testing.T) {
	list, _ := structpb.NewList([]any{math.Inf(1), math.NaN(), 1e21, []any{}})
	sameJSON(t, appendValue(nil, structpb.NewListValue(list)), `["Infinity","NaN",1e+21,[]]`)
}

func TestGRPCKeepsEveryDigitAndEveryPart(t *testing.T) {
	in := read[Task](t, V1, `{"id":"t","metadata":[],"status":{"state":"TASK_STATE_WORKING"},"artifacts":[{"artifactId":"a","parts":[
		{"data":{"big":9007199254740993,"fits":9007199254740992,"half":0.5,"huge":1e999}},{"data":null},{"raw":"-_8"},{"text":"\ud83d"},{"hologram":1}]}]}`)
	message, out := GetTask.ProtoReply(), new(Task)
	if err := errors.Join(ToProto(in, message), FromProto(message, out)); err != nil {
		t.Fatal(err)
	}
	sameJSON(t, Marshal(out), `{"id":"t","metadata":{"value":[]},"status":{"state":"TASK_STATE_WORKING"},"artifacts":[{"artifactId":"a","parts":[
		{"data":{"big":"9007199254740993","fits":9007199254740992,"half":0.5,"huge":"1e999"}},{"data":null},{"raw":"+/8="},{"text":"\ufffd"},{"data":{"hologram":1}}]}]}`)

	if err := ToProto(read[Task](t, V1, `{"artifacts":[{"parts":[{"raw":"not base64!"}]}]}`), GetTask.ProtoReply()); err == nil {
		t.Error("bytes that are not base64 were taken")
	}
}
