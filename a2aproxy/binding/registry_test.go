package binding_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"a2aregistry/a2aproxy/binding"
	"a2aregistry/api"
	"a2aregistry/card"
	"a2aregistry/internal/testkit"
	"a2aregistry/wire"
)

func TestAnSDKClientUsesEveryInterfaceOfAProxyCard(t *testing.T) {
	registry, publisher := testkit.Start(t), testkit.NewPublisher(t, "Lunch", "Orders lunch")
	agent, bearer := registry.Add(t, publisher.URL), "Bearer "+registry.Token(t, "alice")
	proxyCard, err := agentcard.DefaultResolver.Resolve(t.Context(), agent.ProxyURL, agentcard.WithRequestHeader("Authorization", bearer))
	must(t, err)
	if len(proxyCard.SupportedInterfaces) != len(dialects) {
		t.Fatalf("the card has the interfaces %v", proxyCard.SupportedInterfaces)
	}
	for _, i := range proxyCard.SupportedInterfaces {
		t.Run(fmt.Sprint(i.ProtocolBinding, i.ProtocolVersion), func(t *testing.T) {
			client := sdkClient(t, card.Endpoint{URL: i.URL, Binding: card.Binding(i.ProtocolBinding), Version: string(i.ProtocolVersion), Tenant: i.Tenant})
			if _, err := client.SendMessage(t.Context(), say("lunch")); err == nil || !errors.Is(err, a2a.ErrUnauthenticated) && !strings.Contains(err.Error(), "401") {
				t.Errorf("without a token: %v", err)
			}
			ctx := a2aclient.AttachServiceParams(t.Context(), a2aclient.ServiceParams{"authorization": {bearer}, "cookie": {"session=1"}})
			paused, err := client.SendMessage(ctx, say("ask"))
			must(t, err)
			answer := say("rice")
			answer.Message.TaskID = paused.TaskInfo().TaskID
			for _, err := range client.SendStreamingMessage(ctx, answer) {
				must(t, err)
			}
			task, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: answer.Message.TaskID})
			if err != nil || task.Status.State != a2a.TaskStateCompleted || task.Artifacts[0].Parts[0].Text() != "rice" {
				t.Errorf("got %+v, %v", task, err)
			}
			if extended, err := client.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{}); err != nil || extended.Name != "Lunch" {
				t.Errorf("got %+v, %v", extended, err)
			}
		})
	}
	for _, received := range publisher.Received() {
		for _, name := range []string{"authorization", "cookie"} {
			if _, ok := received.Params.Get(name); ok {
				t.Errorf("the caller's %s reached the agent", name)
			}
		}
	}
}

// behindTheDoor serves a service through the real server, with little patience for stalls.
func behindTheDoor(t *testing.T, stall time.Duration, service binding.Service) string {
	server := api.New(api.Config{Limits: api.Limits{Stall: stall}})
	server.Mount(api.Door{Paths: binding.Paths(), Handler: binding.New(binding.Config{Service: service}), Refuse: binding.Refuse, Public: true})
	return listen(t, server)
}

func TestNoTimerCutsASilentStream(t *testing.T) {
	const stall = 250 * time.Millisecond
	client := newClient(t)
	url := behindTheDoor(t, stall, scripted{stream: func(ctx context.Context, _ *wire.Call, yield func([]wire.Event, error) bool) {
		yield([]wire.Event{statusEvent("1", wire.StateWorking)}, nil)
		time.Sleep(3 * stall)
		yield([]wire.Event{statusEvent("2", wire.StateCompleted)}, ctx.Err())
	}})
	for name, dialect := range dialects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if last, err := sendEither(t.Context(), true, client, target(endpointAt(url, dialect)), hello()); err != nil || last.State() != wire.StateCompleted {
				t.Errorf("got %v, %v", last.State(), err)
			}
		})
	}
}

func TestAReaderThatStallsIsCut(t *testing.T) {
	cut := make(chan struct{})
	url := behindTheDoor(t, 250*time.Millisecond, scripted{stream: func(_ context.Context, _ *wire.Call, yield func([]wire.Event, error) bool) {
		defer close(cut)
		large := wire.Event{Artifact: &wire.ArtifactUpdate{Artifact: wire.Artifact{Parts: []wire.Part{wire.TextPart(strings.Repeat("a", 1<<20))}}}}
		for yield([]wire.Event{large}, nil) { // until the server gives up
		}
	}})
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /a2a/tasks/t:subscribe HTTP/1.1\r\nHost: registry\r\n\r\n")
	must(t, err)
	select {
	case <-cut:
	case <-time.After(time.Minute):
		t.Fatal("the stream is still open")
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err == nil {
		t.Error("the cut stream looks complete")
	}
}
