package binding_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/card"
	"a2aregistry/wire"
)

// generator writes random JSON by hand, so that it owes nothing to the encoder
// under test. Unless rich is set, it keeps to what protobuf can express.
type generator struct {
	*rand.Rand
	rich bool
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) text() string {
	var text string
	for range 1 + g.IntN(4) {
		text += g.pick("a", "점심", "🍱", `\n`, `\"`, `\\`, `\u0000`, "<&>", "\u2028", "data: ", " ")
	}
	return `"` + text + `"`
}

func (g generator) list(most int, element func(i int) string) string {
	elements := make([]string, g.IntN(most+1))
	for i := range elements {
		elements[i] = element(i)
	}
	return strings.Join(elements, g.pick(",", ",\r\n\t"))
}

func (g generator) object(depth int) string {
	names := []string{`"kind"`, `"task_id"`, `"value"`, `""`, `"é"`}
	return "{" + g.list(len(names), func(i int) string { return names[i] + ":" + g.value(depth-1) }) + "}"
}

func (g generator) value(depth int) string {
	switch n := g.IntN(6); {
	case n == 0 && depth > 0:
		return g.object(depth)
	case n == 1 && depth > 0:
		return "[" + g.list(3, func(int) string { return g.value(depth - 1) }) + "]"
	case n == 2 && g.rich:
		return g.pick("9007199254740993", "-9223372036854775808", "1.10", "1E400", strconv.FormatUint(g.Uint64(), 10))
	case n == 3:
		return g.text()
	}
	return g.pick("null", "true", "false", "0", "-7", "0.5", "9007199254740992", `""`)
}

func (g generator) sometimes(member string) string { return g.pick("", ","+member) }

func (g generator) extras() string {
	extras := g.sometimes(`"metadata":{"k":` + g.value(2) + "}")
	if g.rich {
		extras += g.sometimes(`"x-vendor":` + g.value(2))
	}
	return extras
}

func (g generator) part() string {
	content := g.pick(`"text":`+g.text(), `"raw":"AAEC/w=="`, `"url":"https://example.com/a%20b"`, `"data":`+g.value(3), `"data":`+g.object(3))
	if g.rich && g.IntN(4) == 0 {
		content = g.pick(`"raw":"-_8"`, `"hologram":`+g.value(1))
	}
	return "{" + content + g.sometimes(`"filename":`+g.text()) + g.sometimes(`"mediaType":"a/b"`) + g.extras() + "}"
}

func (g generator) message() string {
	parts := g.part() + g.sometimes(g.part()) + g.sometimes(g.part())
	return `{"messageId":"m","role":"ROLE_USER","parts":[` + parts + "]" + g.sometimes(`"contextId":"c"`) +
		g.sometimes(`"referenceTaskIds":["1","2"]`) + g.sometimes(`"extensions":["urn:x"]`) + g.extras() + "}"
}

// sorted drops layout and the order of members, and leaves numbers as written.
func sorted(t *testing.T, data []byte) string {
	value := jsontext.Value(data).Clone()
	if err := value.Format(jsontext.ReorderRawObjects(true)); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return string(value)
}

func echo(_ context.Context, _ *wire.Call, r *wire.SendRequest) (wire.Event, error) {
	return wire.Event{Task: &wire.Task{
		ID: "t", ContextID: "c", Status: wire.Status{State: wire.StateCompleted}, Metadata: r.Metadata, History: []wire.Message{*r.Message},
	}}, nil
}

// sendEither sends a message plainly, or as a stream of which it returns the last item.
func sendEither(ctx context.Context, stream bool, client *upstream.Client, to *upstream.Target, r *wire.SendRequest) (last wire.Event, err error) {
	if !stream {
		return client.Send(ctx, to, r)
	}
	for events, failure := range batched(new(wire.Call), to, client.Stream(ctx, to, r)) {
		if last, err = (wire.Event{}), failure; err == nil {
			last = events[0]
		}
	}
	return last, err
}

func TestPayloadsPassUnchangedBetweenBindingsAndVersions(t *testing.T) {
	eachPair(t, scripted{send: echo}, func(t *testing.T, client *upstream.Client, to *upstream.Target, agent card.Endpoint) {
		g := generator{rand.New(rand.NewPCG(1, 2)), to.Endpoint.Binding != card.GRPC && agent.Binding != card.GRPC}
		for i := range 60 {
			message, metadata := g.message(), g.object(2)
			var request wire.SendRequest
			if err := json.Unmarshal([]byte(message), &request.Message); err != nil {
				t.Fatal(err)
			}
			request.Metadata = wire.Raw(metadata)
			reply, err := sendEither(t.Context(), i%2 == 0, client, to, &request)
			if err != nil {
				t.Fatalf("%s: %v", message, err)
			}
			want := `{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"},"metadata":` + metadata + `,"history":[` + message + `]}`
			if got, want := sorted(t, wire.Marshal(reply.Task)), sorted(t, []byte(want)); got != want {
				t.Fatalf("\n got %s\nwant %s", got, want)
			}
		}
	})
}

func TestAFileAboveGRPCsDefaultLimitPasses(t *testing.T) {
	content := bytes.Repeat([]byte{0, 1, 0xff}, 3<<19)
	client, url := newClient(t), serve(t, scripted{send: echo})
	for name, dialect := range dialects {
		request := hello()
		request.Message.Parts = []wire.Part{wire.FilePart("a.bin", "", content)}
		reply, err := sendEither(t.Context(), true, client, target(endpointAt(url, dialect)), request)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, _ := reply.Task.History[0].Parts[0].Bytes(); !bytes.Equal(got, content) {
			t.Errorf("%s changed the file", name)
		}
	}
}

func TestAnAgentsErrorKeepsItsCodeDataAndRetryAfter(t *testing.T) {
	agent := scripted{send: func(context.Context, *wire.Call, *wire.SendRequest) (wire.Event, error) {
		return wire.Event{}, &wire.Error{Code: 4711, Message: "db at 10.0.0.7:5432 is busy", Data: wire.Raw(`{"quota":5}`), Status: 429, RetryAfter: 7 * time.Second}
	}}
	eachPair(t, agent, func(t *testing.T, client *upstream.Client, to *upstream.Target, _ card.Endpoint) {
		for _, stream := range []bool{false, true} {
			_, err := sendEither(t.Context(), stream, client, to, hello())
			got, ok := errors.AsType[*wire.Error](err)
			if !ok || got.Code != 4711 || got.RetryAfter != 7*time.Second || got.HTTPStatus() != 429 ||
				sorted(t, got.Data) != `{"quota":5}` || got.Message != "db at [internal] is busy" {
				t.Errorf("got %#v", got)
			}
		}
	})
}

func TestExtensionsAreAskedForAndReported(t *testing.T) {
	agent := scripted{send: func(ctx context.Context, call *wire.Call, r *wire.SendRequest) (wire.Event, error) {
		call.Activated = call.Extensions[1:]
		return echo(ctx, call, r)
	}}
	eachPair(t, agent, func(t *testing.T, client *upstream.Client, to *upstream.Target, _ card.Endpoint) {
		for _, stream := range []bool{false, true} {
			to.Extensions, to.Activated = []string{"urn:a", "urn:b", "urn:c"}, nil
			if _, err := sendEither(t.Context(), stream, client, to, hello()); err != nil || !slices.Equal(to.Activated, to.Extensions[1:]) {
				t.Errorf("got %q, %v", to.Activated, err)
			}
		}
	})
}

func TestAStreamThatBreaksOffEndsWithAnError(t *testing.T) {
	agent := scripted{stream: func(_ context.Context, _ *wire.Call, yield func([]wire.Event, error) bool) {
		yield([]wire.Event{statusEvent("", wire.StateWorking)}, nil)
	}}
	eachPair(t, agent, func(t *testing.T, client *upstream.Client, to *upstream.Target, _ card.Endpoint) {
		if _, err := sendEither(t.Context(), true, client, to, hello()); wire.CodeOf(err) != wire.BadGateway || upstream.OutcomeOf(err) != upstream.Refused {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnyTaskIDReachesTheAgentAsItIs(t *testing.T) {
	eachPair(t, scripted{}, func(t *testing.T, client *upstream.Client, to *upstream.Target, _ card.Endpoint) {
		for _, id := range []string{"../other", "..", "a/b?c#d", "1:cancel", "50% 점심"} {
			task, err := client.GetTask(t.Context(), to, &wire.GetTaskRequest{ID: id})
			if err != nil || task.ID != id || task.ContextID != "agent=one" {
				t.Errorf("%q gave %+v, %v", id, task, err)
			}
		}
	})
}

func TestTheExtendedCardIsFetchedOnEveryBinding(t *testing.T) {
	client, url := newClient(t), serve(t, scripted{})
	for name, dialect := range dialects {
		raw, err := client.ExtendedCard(t.Context(), target(endpointAt(url, dialect)))
		must(t, err)
		if got, _, err := card.Parse(raw); err != nil || got.Name != "card of one" {
			t.Errorf("%s: got %s, %v", name, raw, err)
		}
	}
}
