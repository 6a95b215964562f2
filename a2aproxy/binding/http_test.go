package binding_test

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"a2aregistry/a2aproxy/binding"
	"a2aregistry/internal/problem"
	"a2aregistry/wire"
)

func rpc(method, params string) string {
	return `{"jsonrpc":"2.0","id":9007199254740993,"method":"` + method + `","params":` + params + `}`
}

func TestRequestsAreRoutedNegotiatedAndRefused(t *testing.T) {
	url := serve(t, scripted{})
	get := rpc("GetTask", `{"id":"t"}`)
	for _, c := range []struct {
		name, request, body, version string
		status                       int
		has                          string
	}{
		{"64-bit id", "POST /a2a", get, "1.0", 200, `"id":9007199254740993,`},
		{"patch version", "POST /a2a/agents/a/", get, "1.0.1", 200, `"agent=a"`},
		{"1.0 with no version", "POST /a2a", get, "", 200, "TASK_STATE_WORKING"},
		{"0.3 that says 1.0", "POST /a2a", rpc("tasks/get", `{"id":"t"}`), "1.0", 200, `"working"`},
		{"later version", "POST /a2a", get, "2.0", 200, "-32009"},
		{"version in the query", "GET /a2a/tasks/t?A2A-Version=9.9", "", "", 400, "VERSION_NOT_SUPPORTED"},
		{"0.3 over HTTP+JSON", "GET /a2a/tasks/t", "", "0.3", 400, "JSON-RPC only"},
		{"tenant", "POST /a2a", rpc("GetTask", `{"id":"t","tenant":"b"}`), "", 200, `"agent=b"`},
		{"the path outranks the tenant", "GET /a2a/agents/a/tasks/t?tenant=b", "", "", 200, `"agent=a"`},
		{"broken JSON", "POST /a2a", `{"jsonrpc"`, "", 200, "-32700"},
		{"broken JSON over HTTP+JSON", "POST /a2a/message:send", `{`, "", 400, "PARSE_ERROR"},
		{"no body", "POST /a2a/message:stream", ``, "", 400, "message is required"},
		{"bad query", "GET /a2a/tasks/t?history_length=x", "", "", 400, "whole number"},
		{"no webhook id", "POST /a2a", rpc("GetTaskPushNotificationConfig", `{"taskId":"t"}`), "", 200, "-32602"},
		{"no such path", "GET /a2a/tasks/t/x", "", "", 404, "no such path"},
		{"wrong verb", "PUT /a2a/tasks/t", "", "", 405, "takes GET"},
		{"wrong verb for JSON-RPC", "PUT /a2a", get, "", 405, "takes GET, POST"},
		{"proxy card", "GET /a2a/agents/a/.well-known/agent-card.json", "", "1.0", 200, `"card of a","version":"1.0"`},
		{"card at its old path", "GET /a2a/agents/a/.well-known/agent.json", "", "", 200, `"card of a","version":""`},
		{"card at the proxy URL", "GET /a2a/agents/a", "", "", 200, `"card of a"`},
		{"hidden card", "GET /a2a/agents/hidden", "", "", 404, "no such agent"},
		{"own card", "GET /.well-known/agent-card.json", "", "", 200, `"card of "`},
		{"keys", "GET /.well-known/jwks.json", "", "", 200, `"keys"`},
		{"gRPC over HTTP/1.1", "POST /lf.a2a.v1.A2AService/GetTask", "", "", 415, "HTTP/2"},
		{"a call at a public path", "POST /.well-known/agent-card.json", get, "", 405, "takes GET"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if status, _, body := do(t, method, url+path, c.body, "A2A-Version", c.version); status != c.status || !strings.Contains(body, c.has) {
			t.Errorf("%s: got %d %s, want %d with %s", c.name, status, body, c.status, c.has)
		}
	}
}

func TestJSONIsTakenUnderAnyMediaTypeAndNothingElseIs(t *testing.T) {
	url := serve(t, scripted{}) + "/a2a"
	for body, want := range map[string]string{rpc("GetTask", `{"id":"t"}`): `"result"`, "id=t": "-32005"} {
		if _, _, got := do(t, http.MethodPost, url, body, "Content-Type", "application/x-www-form-urlencoded"); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", body, got)
		}
	}
}

func TestAnUnchangedCardIsNotSentAgain(t *testing.T) {
	url := serve(t, scripted{}) + "/a2a/agents/a"
	_, header, _ := do(t, http.MethodGet, url, "")
	if status, _, _ := do(t, http.MethodGet, url, "", "If-None-Match", header.Get("ETag")); status != http.StatusNotModified {
		t.Errorf("got %d", status)
	}
	if got := header.Get("Cache-Control"); !strings.HasPrefix(got, "private") {
		t.Errorf("a shared cache may keep one caller's card: %s", got)
	}
}

func TestARequestOverTheLimitIsRefusedByName(t *testing.T) {
	client, url := newClient(t), serve(t, scripted{send: echo})
	request := hello()
	request.Message.Parts[0].Content = wire.Raw(`"` + strings.Repeat("a", binding.MaxRequestBytes) + `"`)
	_, err := client.Send(t.Context(), target(endpointAt(url, dialects["gRPC"])), request)
	if err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
		t.Errorf("gRPC gave %v", err)
	}
	status, _, body := do(t, http.MethodPost, url+"/a2a", string(wire.Marshal(request)), "Expect", "100-continue")
	if status != http.StatusRequestEntityTooLarge || !strings.Contains(body, "limit of 32 MiB") {
		t.Errorf("got %d %s", status, body)
	}
}

func TestAnUnexpectedErrorRevealsNothing(t *testing.T) {
	client := newClient(t)
	url := serve(t, scripted{send: func(context.Context, *wire.Call, *wire.SendRequest) (wire.Event, error) {
		return wire.Event{}, errors.New("secret")
	}})
	for name, dialect := range dialects {
		if _, err := client.Send(t.Context(), target(endpointAt(url, dialect)), hello()); wire.CodeOf(err) != wire.Internal || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestARefusalAtTheDoorIsInTheCallersBinding(t *testing.T) {
	client := newClient(t)
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		binding.Refuse(w, r, problem.New(http.StatusTooManyRequests, "100%% used: 잠시").After(3*time.Second))
	}))
	for name, dialect := range dialects {
		_, err := client.Send(t.Context(), target(endpointAt(url, dialect)), hello())
		if got, _ := errors.AsType[*wire.Error](err); got.Code != wire.RateLimited || got.RetryAfter != 3*time.Second || got.Message != "100% used: 잠시" {
			t.Errorf("%s: got %#v", name, got)
		}
	}
}

func TestA03StreamIsRefusedWithAnEventWhicheverAcceptHeaderAsksForOne(t *testing.T) {
	service := scripted{stream: func(_ context.Context, _ *wire.Call, yield func([]wire.Event, error) bool) {
		yield(nil, wire.Errorf(wire.TaskNotFound, "no task"))
	}}
	body := `{"jsonrpc": "2.0", "id": 1, "method": "tasks/resubscribe", "params": {"id": "t"}}`
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, listen(t, binding.New(binding.Config{Service: service}))+"/a2a", strings.NewReader(body))
	request.Header["Accept"] = []string{"*/*", "text/event-stream"}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if got := response.Header.Get("Content-Type"); !strings.HasPrefix(got, "text/event-stream") {
		t.Errorf("the refusal is %s", got)
	}
}

func TestAStreamResumesFlushesAtOnceAndBeatsWhileIdle(t *testing.T) {
	release := make(chan struct{})
	service := scripted{stream: func(ctx context.Context, call *wire.Call, yield func([]wire.Event, error) bool) {
		yield([]wire.Event{statusEvent("after "+call.LastEventID, wire.StateWorking)}, nil)
		select {
		case <-release:
			yield([]wire.Event{statusEvent("last", wire.StateCompleted)}, nil)
		case <-ctx.Done():
		}
	}}
	url := listen(t, binding.New(binding.Config{Service: service, Heartbeat: time.Millisecond}))
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/a2a/tasks/t:subscribe", nil)
	request.Header.Set("Last-Event-ID", "41")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	await := func(prefix string) {
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), prefix) {
				return
			}
		}
		t.Fatalf("the stream ended before %q", prefix)
	}
	await("id: after 41")
	await(`data: {"statusUpdate"`)
	await(":")
	if lines.Scan(); !strings.HasPrefix(lines.Text(), ":") {
		t.Errorf("a heartbeat was followed by %q, which some clients take for an event", lines.Text())
	}
	close(release)
	await("id: last")
}

func TestAStreamThatTheServerEndsSaysWhy(t *testing.T) {
	type cancelKey struct{}
	server := binding.New(binding.Config{Service: scripted{stream: func(ctx context.Context, _ *wire.Call, yield func([]wire.Event, error) bool) {
		yield([]wire.Event{statusEvent("1", wire.StateWorking)}, nil)
		ctx.Value(cancelKey{}).(context.CancelCauseFunc)(problem.New(http.StatusUnauthorized, "the token was revoked"))
		<-ctx.Done()
	}}})
	client := newClient(t)
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		server.ServeHTTP(w, r.WithContext(context.WithValue(ctx, cancelKey{}, cancel)))
	}))
	for name, dialect := range dialects {
		if _, err := sendEither(t.Context(), true, client, target(endpointAt(url, dialect)), hello()); wire.CodeOf(err) != wire.Unauthenticated {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
