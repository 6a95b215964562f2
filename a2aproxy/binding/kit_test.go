package binding_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"a2aregistry/a2aproxy/binding"
	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/wire"
)

// dialects are the four ways to speak to a server, without their addresses.
var dialects = map[string]card.Endpoint{
	"JSON-RPC":     {Binding: card.JSONRPC, Version: "1.0"},
	"JSON-RPC 0.3": {Binding: card.JSONRPC, Version: "0.3"},
	"HTTP+JSON":    {Binding: card.HTTPJSON, Version: "1.0"},
	"gRPC":         {Binding: card.GRPC, Version: "1.0"},
}

// listen serves HTTP/1.1 and HTTP/2 without TLS on one loopback port.
func listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func serve(t testing.TB, service binding.Service) string {
	return listen(t, binding.New(binding.Config{Service: service, Cards: cards{}}))
}

// endpointAt is where the agent "one" is on a server of this package.
func endpointAt(base string, dialect card.Endpoint) card.Endpoint {
	dialect.URL = base + "/a2a/agents/one"
	if dialect.Binding == card.GRPC {
		dialect.URL, dialect.Tenant = base, "one"
	}
	return dialect
}

func newClient(t testing.TB) *upstream.Client {
	guard := outbound.New(outbound.Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	client := upstream.New(guard)
	t.Cleanup(func() { client.Close(); guard.Close() })
	return client
}

func target(endpoint card.Endpoint) *upstream.Target {
	return &upstream.Target{Endpoint: endpoint, Reach: outbound.Private}
}

func hello() *wire.SendRequest {
	return &wire.SendRequest{Message: &wire.Message{ID: "m", Role: wire.RoleUser, Parts: []wire.Part{wire.TextPart("hello")}}}
}

func statusEvent(id string, state wire.State) wire.Event {
	return wire.Event{ID: id, Status: &wire.StatusUpdate{TaskID: "t", ContextID: "c", Status: wire.Status{State: state}}}
}

// do makes a request with headers given as pairs of name and value.
func do(t testing.TB, method, url, body string, header ...string) (int, http.Header, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, response.Header, string(reply)
}

type cards struct{}

func (cards) Keys() []byte { return []byte(`{"keys":[]}`) }

func (cards) Card(_ context.Context, agentID string, version wire.Version) ([]byte, error) {
	if agentID == "hidden" {
		return nil, wire.Errorf(wire.NotFound, "no such agent")
	}
	return []byte(`{"name":"card of ` + agentID + `","version":"` + string(version) + `","description":"d","capabilities":{},"skills":[{"id":"s","name":"s","description":"d","tags":["t"]}],
		"defaultInputModes":["a/b"],"defaultOutputModes":["a/b"],"supportedInterfaces":[{"url":"u","protocolBinding":"GRPC","protocolVersion":"1.0"}]}`), nil
}

// scripted is a service whose sends, streams and reads a test supplies.
type scripted struct {
	binding.Service
	send   func(context.Context, *wire.Call, *wire.SendRequest) (wire.Event, error)
	stream func(context.Context, *wire.Call, func([]wire.Event, error) bool)
}

func (s scripted) SendMessage(ctx context.Context, call *wire.Call, r *wire.SendRequest) (wire.Event, error) {
	return s.send(ctx, call, r)
}

func (s scripted) SendStreamingMessage(ctx context.Context, call *wire.Call, r *wire.SendRequest) wire.Stream {
	return func(yield func([]wire.Event, error) bool) {
		if s.stream != nil {
			s.stream(ctx, call, yield)
		} else if reply, err := s.send(ctx, call, r); err != nil {
			yield(nil, err)
		} else {
			yield([]wire.Event{reply}, nil)
		}
	}
}

func (s scripted) SubscribeToTask(ctx context.Context, call *wire.Call, _ *wire.TaskRequest) wire.Stream {
	return s.SendStreamingMessage(ctx, call, nil)
}

// GetTask tells what it was asked, in the task's ids.
func (scripted) GetTask(_ context.Context, call *wire.Call, r *wire.GetTaskRequest) (*wire.Task, error) {
	return &wire.Task{ID: r.ID, ContextID: "agent=" + call.Agent, Status: wire.Status{State: wire.StateWorking}}, nil
}

// relay is the least that a proxy can be: it passes each call to one agent,
// and keeps one webhook itself.
type relay struct {
	client *upstream.Client
	agent  card.Endpoint
	hooks  []wire.PushConfig
}

func (p *relay) SendMessage(ctx context.Context, call *wire.Call, r *wire.SendRequest) (wire.Event, error) {
	t := target(p.agent)
	t.Extensions = call.Extensions
	reply, err := p.client.Send(ctx, t, r)
	call.Activated = t.Activated
	return reply, err
}

func (p *relay) SendStreamingMessage(ctx context.Context, call *wire.Call, r *wire.SendRequest) wire.Stream {
	t := target(p.agent)
	t.Extensions = call.Extensions
	return batched(call, t, p.client.Stream(ctx, t, r))
}

func (p *relay) SubscribeToTask(ctx context.Context, call *wire.Call, r *wire.TaskRequest) wire.Stream {
	t := target(p.agent)
	return batched(call, t, p.client.Subscribe(ctx, t, r.ID))
}

func batched(call *wire.Call, t *upstream.Target, events *upstream.Stream) wire.Stream {
	return func(yield func([]wire.Event, error) bool) {
		defer events.Close()
		for {
			ev, err := events.Next()
			if wire.CodeOf(err) != 0 {
				yield(nil, err)
			}
			if call.Activated = t.Activated; err != nil || !yield([]wire.Event{ev}, nil) {
				return
			}
		}
	}
}

func (p *relay) GetTask(ctx context.Context, _ *wire.Call, r *wire.GetTaskRequest) (*wire.Task, error) {
	return p.client.GetTask(ctx, target(p.agent), r)
}

func (p *relay) CancelTask(ctx context.Context, _ *wire.Call, r *wire.TaskRequest) (*wire.Task, error) {
	return p.client.CancelTask(ctx, target(p.agent), r)
}

// ListTasks returns one task made of the filters.
func (p *relay) ListTasks(_ context.Context, _ *wire.Call, r *wire.ListTasksRequest) (*wire.TaskList, error) {
	task := wire.Task{ID: "t", ContextID: r.ContextID, Status: wire.Status{State: r.State}}
	return &wire.TaskList{Tasks: []wire.Task{task}, PageSize: *r.PageSize, TotalSize: 1}, nil
}

func (p *relay) CreatePushConfig(_ context.Context, _ *wire.Call, c *wire.PushConfig) (*wire.PushConfig, error) {
	p.hooks = []wire.PushConfig{*c}
	return c, nil
}

func (p *relay) GetPushConfig(_ context.Context, _ *wire.Call, r *wire.PushConfigRequest) (*wire.PushConfig, error) {
	if len(p.hooks) == 0 || p.hooks[0].ID != r.ID || p.hooks[0].TaskID != r.TaskID {
		return nil, wire.Errorf(wire.TaskNotFound, "no such webhook")
	}
	return &p.hooks[0], nil
}

func (p *relay) ListPushConfigs(context.Context, *wire.Call, *wire.ListPushConfigsRequest) (*wire.PushConfigList, error) {
	return &wire.PushConfigList{Configs: p.hooks}, nil
}

func (p *relay) DeletePushConfig(ctx context.Context, call *wire.Call, r *wire.PushConfigRequest) error {
	_, err := p.GetPushConfig(ctx, call, r)
	p.hooks = nil
	return err
}

// eachPair runs a test for each dialect of caller and each dialect of agent,
// with a relay between them.
func eachPair(t *testing.T, agent binding.Service, test func(t *testing.T, client *upstream.Client, to *upstream.Target, agent card.Endpoint)) {
	client, agentURL := newClient(t), serve(t, agent)
	for agentName, agentDialect := range dialects {
		proxyURL := serve(t, &relay{client: client, agent: endpointAt(agentURL, agentDialect)})
		for callerName, callerDialect := range dialects {
			t.Run(callerName+" to "+agentName, func(t *testing.T) {
				test(t, client, target(endpointAt(proxyURL, callerDialect)), agentDialect)
			})
		}
	}
}
