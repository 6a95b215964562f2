package binding_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"a2aregistry/card"
)

// lunch asks a question, and answers the reply with an artifact in two chunks.
// Told to wait, it works until it is cancelled.
type lunch struct{}

func (lunch) Execute(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		status := func(state a2a.TaskState) bool { return yield(a2a.NewStatusUpdateEvent(task, state, nil), nil) }
		switch text := task.Message.Parts[0].Text(); {
		case text == "hi":
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("hello")), nil)
		case task.StoredTask != nil:
			first := a2a.NewArtifactEvent(task, a2a.NewTextPart("rice"))
			_ = status(a2a.TaskStateWorking) && yield(first, nil) &&
				yield(a2a.NewArtifactUpdateEvent(task, first.Artifact.ID, task.Message.Parts[1:]...), nil) && status(a2a.TaskStateCompleted)
		case !yield(a2a.NewSubmittedTask(task, task.Message), nil):
		case text == "wait":
			status(a2a.TaskStateWorking)
			<-ctx.Done()
		default:
			status(a2a.TaskStateInputRequired)
		}
	}
}

func (lunch) Cancel(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateCanceled, nil), nil)
	}
}

func sdkAgent(t *testing.T, dialect card.Endpoint) card.Endpoint {
	handler := a2asrv.NewHandler(lunch{}, a2asrv.WithLogger(slog.New(slog.DiscardHandler)), a2asrv.WithTaskStore(taskstore.NewInMemory(nil)))
	switch {
	case dialect.Binding == card.GRPC:
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		server := grpc.NewServer()
		a2agrpc.NewHandler(handler).RegisterWith(server)
		go server.Serve(listener) //nolint:errcheck // it ends with Stop
		t.Cleanup(server.Stop)
		dialect.URL = listener.Addr().String()
	case dialect.Binding == card.HTTPJSON:
		dialect.URL = listen(t, a2asrv.NewRESTHandler(handler))
	case dialect.Version == "0.3":
		dialect.URL = listen(t, a2av0.NewJSONRPCHandler(handler))
	default:
		dialect.URL = listen(t, a2asrv.NewJSONRPCHandler(handler))
	}
	return dialect
}

func sdkClient(t *testing.T, at card.Endpoint) *a2aclient.Client {
	if at.Binding == card.GRPC {
		at.URL = strings.TrimPrefix(at.URL, "http://")
	}
	client, err := a2aclient.NewFromEndpoints(t.Context(),
		[]*a2a.AgentInterface{{URL: at.URL, ProtocolBinding: a2a.TransportProtocol(at.Binding), ProtocolVersion: a2a.ProtocolVersion(at.Version), Tenant: at.Tenant}},
		a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
		a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{}))
	must(t, err)
	t.Cleanup(func() { must(t, client.Destroy()) })
	return client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func say(text string, more ...*a2a.Part) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, append([]*a2a.Part{a2a.NewTextPart(text)}, more...)...)}
}

func TestEverySDKClientReachesEverySDKAgent(t *testing.T) {
	for agentName, agentDialect := range dialects {
		proxyURL := serve(t, &relay{client: newClient(t), agent: sdkAgent(t, agentDialect)})
		for callerName, callerDialect := range dialects {
			t.Run(callerName+" to "+agentName, func(t *testing.T) {
				client := sdkClient(t, endpointAt(proxyURL, callerDialect))
				pauseAndResume(t, client)
				subscribeAndCancel(t, client)
				reply, err := client.SendMessage(t.Context(), say("hi"))
				if message, ok := reply.(*a2a.Message); !ok || message.Parts[0].Text() != "hello" {
					t.Errorf("a bare message became %v, %v", reply, err)
				}
			})
		}
	}
}

func pauseAndResume(t *testing.T, client *a2aclient.Client) {
	reply, err := client.SendMessage(t.Context(), say("lunch"))
	must(t, err)
	task := reply.(*a2a.Task)
	if task.Status.State != a2a.TaskStateInputRequired {
		t.Fatalf("the task is %s", task.Status.State)
	}
	answer := say("no nuts", a2a.NewDataPart(map[string]any{"people": 4}), a2a.NewRawPart([]byte{0, 0xff}), a2a.NewFileURLPart("https://example.com/a", "text/plain"))
	answer.Message.TaskID, answer.Message.ContextID = task.ID, task.ContextID
	chunks := 0
	for event, err := range client.SendStreamingMessage(t.Context(), answer) {
		must(t, err)
		if _, ok := event.(*a2a.TaskArtifactUpdateEvent); ok {
			chunks++
		}
	}
	task, err = client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: task.ID, HistoryLength: new(1)})
	must(t, err)
	if chunks != 2 || task.Status.State != a2a.TaskStateCompleted || len(task.History) != 1 {
		t.Fatalf("after %d chunks the task is %+v", chunks, task)
	}
	if p := task.Artifacts[0].Parts; p[1].Data().(map[string]any)["people"] == nil || string(p[2].Raw()) != "\x00\xff" || p[3].URL() != "https://example.com/a" {
		t.Errorf("the parts changed: %v %v %v", p[1], p[2], p[3])
	}
	if _, err = client.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: task.ID}); !errors.Is(err, a2a.ErrTaskNotCancelable) {
		t.Errorf("cancelling a finished task gave %v", err)
	}
}

func subscribeAndCancel(t *testing.T, client *a2aclient.Client) {
	request := say("wait")
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	reply, err := client.SendMessage(t.Context(), request)
	must(t, err)
	id := reply.TaskInfo().TaskID
	var last a2a.Event
	for event, err := range client.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: id}) {
		must(t, err)
		if last == nil {
			_, err = client.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: id})
			must(t, err)
		}
		last = event
	}
	if update, ok := last.(*a2a.TaskStatusUpdateEvent); !ok || update.Status.State != a2a.TaskStateCanceled {
		t.Errorf("the stream ended with %+v", last)
	}
	if _, err := client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: "none"}); !errors.Is(err, a2a.ErrTaskNotFound) {
		t.Errorf("reading no task gave %v", err)
	}
	err = nil
	for _, err = range client.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: "none"}) { //nolint:revive // only the last is wanted
	}
	if !errors.Is(err, a2a.ErrTaskNotFound) {
		t.Errorf("subscribing to no task gave %v", err)
	}
}

func TestTheSDKManagesWebhooksListsTasksAndGetsTheCard(t *testing.T) {
	url := serve(t, new(relay))
	for name, dialect := range dialects {
		t.Run(name, func(t *testing.T) {
			ctx, client := t.Context(), sdkClient(t, endpointAt(url, dialect))
			auth := a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "x"}
			_, err := client.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: "t", ID: "h", URL: "https://example.com/h", Auth: &auth})
			must(t, err)
			hook, err := client.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigRequest{TaskID: "t", ID: "h"})
			must(t, err)
			hooks, err := client.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: "t"})
			if err != nil || len(hooks) != 1 || hook.URL != "https://example.com/h" || *hook.Auth != auth {
				t.Errorf("got %+v and %v, %v", hook, hooks, err)
			}
			must(t, client.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: "t", ID: "h"}))

			card, err := client.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{})
			if err != nil || !strings.HasSuffix(card.Name, "one") {
				t.Errorf("got %+v, %v", card, err)
			}
			if dialect.Version == "0.3" {
				return // it has no ListTasks
			}
			list, err := client.ListTasks(ctx, &a2a.ListTasksRequest{ContextID: "c", Status: a2a.TaskStateWorking, PageSize: 3, IncludeArtifacts: true})
			if err != nil || list.PageSize != 3 || list.Tasks[0].ContextID != "c" || list.Tasks[0].Status.State != a2a.TaskStateWorking {
				t.Errorf("got %+v, %v", list, err)
			}
		})
	}
}
