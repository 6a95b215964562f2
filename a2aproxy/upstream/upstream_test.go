package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/wire"
)

const (
	working   = `{"jsonrpc":"2.0","id":"1","result":{"task":{"id":"t","status":{"state":"TASK_STATE_WORKING"}}}}`
	completed = `{"jsonrpc":"2.0","id":"1","result":{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_COMPLETED"}}}}`
)

func newGuard(t *testing.T) *outbound.Guard {
	guard := outbound.New(outbound.Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	t.Cleanup(guard.Close)
	return guard
}

func newClient(t *testing.T) *upstream.Client {
	client := upstream.New(newGuard(t))
	t.Cleanup(client.Close)
	return client
}

func at(url string, binding card.Binding) *upstream.Target {
	return &upstream.Target{Endpoint: card.Endpoint{URL: url, Binding: binding, Version: "1.0"}, Reach: outbound.Private}
}

// agent starts a hand-written JSON-RPC agent.
func agent(t *testing.T, handler http.HandlerFunc) *upstream.Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return at(server.URL, card.JSONRPC)
}

func replying(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body) //nolint:errcheck // the client's error is the test
	}
}

func hello() *wire.SendRequest {
	return &wire.SendRequest{Message: &wire.Message{ID: "m", Role: wire.RoleUser, Parts: []wire.Part{wire.TextPart("hello")}}}
}

func expectFailure(t *testing.T, err error, outcome upstream.Outcome, code wire.Code, says string) {
	t.Helper()
	if err == nil || upstream.OutcomeOf(err) != outcome || wire.CodeOf(err) != code || !strings.Contains(err.Error(), says) {
		t.Fatalf("got outcome %d, code %d, %q; want %d, %d, %q", upstream.OutcomeOf(err), wire.CodeOf(err), err, outcome, code, says)
	}
	if public, _ := errors.AsType[*wire.Error](err); strings.Contains(public.Message+string(public.Data), "127.0.0.1") {
		t.Errorf("the error reveals the address: %v %s", public, public.Data)
	}
}

func TestEachFailureSaysWhatIsKnownOfTheRequest(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		outcome upstream.Outcome
		code    wire.Code
		says    string
	}{
		"own error":       {replying(200, `{"id":"1","error":{"code":7,"message":"see http://127.0.0.1:9/x","data":["127.0.0.1"]}}`), upstream.Refused, 7, "see http://[internal]/x"},
		"error with 400":  {replying(400, `{"error":{"code":-32005}}`), upstream.Refused, wire.ContentTypeNotSupported, "-32005"},
		"401":             {replying(401, `{"error":"invalid_token"}`), upstream.Refused, wire.Unauthenticated, "registry's credentials"},
		"429":             {replying(429, ""), upstream.Refused, wire.RateLimited, "429"},
		"503":             {replying(503, ""), upstream.Refused, wire.Unavailable, "503"},
		"redirect":        {replying(307, "", "Location", "/elsewhere"), upstream.Refused, wire.BadGateway, "not followed"},
		"gateway's page":  {replying(502, "<p>127.0.0.1 is down"), upstream.Unknown, wire.BadGateway, "502"},
		"gateway's JSON":  {replying(504, `{"error":{"code":504,"message":"timeout"}}`), upstream.Unknown, wire.Timeout, "504"},
		"hang-up":         {hangUp, upstream.Unknown, wire.BadGateway, "connection ended"},
		"half a reply":    {replying(200, "{", "Content-Length", "9"), upstream.Unknown, wire.BadGateway, "connection ended"},
		"a page":          {replying(200, "<html>"), upstream.Unknown, wire.InvalidAgentResponse, "invalid JSON"},
		"no result":       {replying(200, `{"result":null}`), upstream.Unknown, wire.InvalidAgentResponse, "no JSON-RPC result"},
		"strange result":  {replying(200, `{"result":{"ok":true}}`), upstream.Unknown, wire.InvalidAgentResponse, "neither"},
		"too large":       {replying(200, "", "Content-Length", fmt.Sprint(upstream.MaxReplyBytes+1)), upstream.Unknown, wire.InvalidAgentResponse, "limit of 64 MiB"},
		"an empty stream": {replying(200, "", "Content-Type", "text/event-stream"), upstream.Unknown, wire.BadGateway, "stream ended"},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			_, err := newClient(t).Send(t.Context(), agent(t, func(w http.ResponseWriter, r *http.Request) { requests.Add(1); c.handler(w, r) }), hello())
			expectFailure(t, err, c.outcome, c.code, c.says)
			if requests.Load() != 1 {
				t.Errorf("the agent got %d requests", requests.Load())
			}
		})
	}
}

func TestAGatewaysErrorInTheShapeOfAnAgentsProvesNothing(t *testing.T) {
	target := agent(t, replying(504, `{"error":{"code":504,"message":"upstream timeout"}}`))
	target.Endpoint.Binding = card.HTTPJSON
	_, err := newClient(t).Send(t.Context(), target, hello())
	expectFailure(t, err, upstream.Unknown, wire.Timeout, "upstream timeout")
}

func TestARequestThatNeverLeftIsKnownAsSuch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the guard let a request through") }))
	defer server.Close()
	for _, binding := range []card.Binding{card.JSONRPC, card.HTTPJSON, card.GRPC} {
		closed := httptest.NewServer(nil)
		closed.Close()
		_, err := newClient(t).Send(t.Context(), at(closed.URL, binding), hello())
		expectFailure(t, err, upstream.NotSent, wire.Unavailable, "nothing listens")

		public := at(strings.Replace(server.URL, "http", "https", 1), binding)
		public.Reach = outbound.Public
		_, err = newClient(t).Send(t.Context(), public, hello())
		expectFailure(t, err, upstream.NotSent, wire.Unavailable, "refused")
	}
	_, err := newClient(t).Send(t.Context(), at(server.URL, "websocket"), hello())
	expectFailure(t, err, upstream.NotSent, wire.UnsupportedOperation, "websocket")
}

func TestRetryAfterIsReadAsSecondsOrADate(t *testing.T) {
	for _, value := range []string{"3600", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
		_, err := newClient(t).Send(t.Context(), agent(t, replying(429, "", "Retry-After", value)), hello())
		if got, _ := errors.AsType[*wire.Error](err); got.Status != 429 || got.RetryAfter.Round(time.Hour) != time.Hour {
			t.Errorf("%s gave %#v", value, got)
		}
	}
}

func TestAnAgentIsSpokenToInTheVersionItReallySpeaks(t *testing.T) {
	for _, declared := range []string{"1.0", "0.3", "0.2"} {
		var seen []string
		target := agent(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			call := gjson.GetBytes(body, "method").Str + " " + r.Header.Get("A2A-Version")
			if seen = append(seen, call); call != "message/send 0.3" || gjson.GetBytes(body, "params.message.parts.0.kind").Str != "text" {
				replying(200, `{"id":"1","error":{"code":-32601,"message":"no such method"}}`)(w, r)
				return
			}
			replying(200, `{"id":"1","result":{"kind":"task","id":"t","status":{"state":"completed"}}}`)(w, r)
		})
		target.Endpoint.Version = declared
		client := newClient(t)
		for range 2 {
			if reply, err := client.Send(t.Context(), target, hello()); err != nil || reply.State() != wire.StateCompleted {
				t.Fatalf("%s: %v", declared, err)
			}
		}
		want := []string{"message/send 0.3", "message/send 0.3"}
		if declared == "1.0" {
			want = slices.Insert(want, 0, "SendMessage 1.0", "SendMessage 1.0") // the second without the message
		}
		if !slices.Equal(seen, want) {
			t.Errorf("%s: the agent saw %q", declared, seen)
		}
	}
}

func TestTheTenantIsTheOneThatTheInterfaceDeclares(t *testing.T) {
	var path, tenant string
	target := agent(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		path, tenant = r.URL.RequestURI(), gjson.GetBytes(body, "params.tenant").Str+gjson.GetBytes(body, "tenant").Str
		replying(500, "")(w, r)
	})
	target.Endpoint.URL += "/v1/?key=1"
	target.Endpoint.Tenant = "team/a"
	for binding, want := range map[card.Binding]string{card.JSONRPC: "/v1/?key=1", card.HTTPJSON: "/v1/team%2Fa/message:send?key=1"} {
		request := hello()
		request.Tenant, target.Endpoint.Binding = "chosen by the caller", binding
		if _, err := newClient(t).Send(t.Context(), target, request); err == nil || path != want || tenant != "team/a" {
			t.Errorf("%s went to %s for %q", binding, path, tenant)
		}
	}
}

func states(t *testing.T, client *upstream.Client, target *upstream.Target) (string, error) {
	var seen []string
	stream := client.Stream(t.Context(), target, hello())
	defer stream.Close()
	for {
		ev, err := stream.Next()
		if wire.CodeOf(err) != 0 {
			return strings.Join(seen, " "), err
		}
		if errors.Is(err, io.EOF) {
			return strings.Join(seen, " "), nil
		}
		seen = append(seen, ev.State().Short())
	}
}

func TestStreamsAreReadAsServersWriteThem(t *testing.T) {
	for name, body := range map[string]string{
		"plain":             "data: " + working + "\n\ndata: " + completed + "\n\n",
		"CRLF and comments": "\xef\xbb\xbfdata:" + working + "\r\n\r\n: ping\r\n\r\nevent: x\r\nid: 2\r\ndata: " + completed + "\r\n\r\n",
		"several lines":     "data: " + strings.ReplaceAll(working, ",", ",\ndata: ") + "\n\ndata:\n\ndata: " + completed,
		"a later kind":      "data: " + working + "\n\ndata: {\"result\":{\"progress\":{}}}\n\ndata: " + completed + "\n\ndata: [DONE]\n\n",
	} {
		got, err := states(t, newClient(t), agent(t, replying(200, body, "Content-Type", "text/event-stream; charset=utf-8")))
		if got != "working completed" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAStreamThatStopsEarlyIsNoSuccess(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		replying(200, "data: "+working+"\n\n", "Content-Type", "text/event-stream"),
		replying(200, working), // an agent that does not really stream
	} {
		if got, err := states(t, newClient(t), agent(t, handler)); got != "working" || !errors.Is(err, upstream.ErrStreamCut) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestAnEndlessEventIsCutAtTheLimit(t *testing.T) {
	_, err := states(t, newClient(t), agent(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		line := []byte("data: " + strings.Repeat("a", 8<<20))
		for range 2 * upstream.MaxReplyBytes / len(line) {
			if _, err := w.Write(line); err != nil {
				return
			}
		}
	}))
	expectFailure(t, err, upstream.Unknown, wire.InvalidAgentResponse, "limit of 64 MiB")
}

func TestOnlyTheContextEndsASilentStream(t *testing.T) {
	target := agent(t, func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body) //nolint:errcheck // so that the server notices a hang-up
		replying(200, "data: "+working+"\n\n", "Content-Type", "text/event-stream")(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream := newClient(t).Subscribe(ctx, target, "t")
	defer stream.Close()
	if _, err := stream.Next(); err != nil {
		t.Fatal(err)
	}
	cancel()
	if _, last := stream.Next(); !errors.Is(last, context.Canceled) {
		t.Errorf("got %v", last)
	}
}
