package upstream_test

import (
	"context"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"a2aregistry/a2aproxy/binding"
	"a2aregistry/a2aproxy/upstream"
	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/credential"
	"a2aregistry/internal/outbound"
	"a2aregistry/internal/seal"
	"a2aregistry/store/storetest"
	"a2aregistry/wire"
)

type grpcAgent struct {
	a2apb.UnimplementedA2AServiceServer
	send func(context.Context) error
}

func (a grpcAgent) SendMessage(ctx context.Context, r *a2apb.SendMessageRequest) (*a2apb.SendMessageResponse, error) {
	return &a2apb.SendMessageResponse{Payload: &a2apb.SendMessageResponse_Message{Message: r.GetMessage()}}, a.send(ctx)
}

func serveGRPC(t *testing.T, address string, send func(context.Context) error) (*grpc.Server, *upstream.Target) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	a2apb.RegisterA2AServiceServer(server, grpcAgent{send: send})
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return server, at(listener.Addr().String(), card.GRPC)
}

func TestAGRPCCodeWithoutDetailsIsJudgedByWhoCouldHaveSentIt(t *testing.T) {
	for code, want := range map[codes.Code]struct {
		outcome upstream.Outcome
		code    wire.Code
	}{
		codes.Unauthenticated:   {upstream.Refused, wire.Unauthenticated},
		codes.ResourceExhausted: {upstream.Refused, wire.RateLimited},
		codes.InvalidArgument:   {upstream.Refused, wire.InvalidParams},
		codes.NotFound:          {upstream.Refused, wire.TaskNotFound},
		codes.Internal:          {upstream.Unknown, wire.Internal},
		codes.Unavailable:       {upstream.Unknown, wire.BadGateway},
		codes.DeadlineExceeded:  {upstream.Unknown, wire.Timeout},
	} {
		_, target := serveGRPC(t, "127.0.0.1:0", func(context.Context) error { return status.Error(code, "at 127.0.0.1:1") })
		_, err := newClient(t).Send(t.Context(), target, hello())
		expectFailure(t, err, want.outcome, want.code, "")
	}
}

func TestAGRPCAgentThatDiesMidCallIsNotCalledAgainUntilAsked(t *testing.T) {
	var calls atomic.Int32
	received := make(chan struct{})
	server, target := serveGRPC(t, "127.0.0.1:0", func(ctx context.Context) error {
		calls.Add(1)
		close(received)
		<-ctx.Done()
		return ctx.Err()
	})
	go func() { <-received; server.Stop() }()
	client := newClient(t)
	_, err := client.Send(t.Context(), target, hello())
	expectFailure(t, err, upstream.Unknown, wire.BadGateway, "")
	server.Stop()
	_, err = client.Send(t.Context(), target, hello())
	expectFailure(t, err, upstream.NotSent, wire.Unavailable, "")

	serveGRPC(t, target.Endpoint.URL, func(context.Context) error { calls.Add(1); return nil })
	if _, err = client.Send(t.Context(), target, hello()); err != nil || calls.Load() != 2 {
		t.Errorf("once it was back, call %d gave %v", calls.Load(), err)
	}
}

func TestAnHTTPSAddressNeverFallsBackToPlaintext(t *testing.T) {
	_, target := serveGRPC(t, "127.0.0.1:0", func(context.Context) error { t.Error("it was called"); return nil })
	target.Endpoint.URL = "https://" + target.Endpoint.URL
	_, err := newClient(t).Send(t.Context(), target, hello())
	expectFailure(t, err, upstream.NotSent, wire.Unavailable, "")
}

// whoami is an agent that answers with the credentials that it was shown.
type whoami struct{ binding.Service }

func (whoami) SendMessage(_ context.Context, call *wire.Call, _ *wire.SendRequest) (wire.Event, error) {
	shown := call.Header.Get("Authorization") + " via " + call.Header.Get("Via")
	return wire.Event{Message: &wire.Message{ID: "m", Parts: []wire.Part{wire.TextPart(shown)}}}, nil
}

func TestStoredCredentialsAndAPrivateAuthorityWorkOnEveryBinding(t *testing.T) {
	server := httptest.NewUnstartedServer(binding.New(binding.Config{Service: whoami{}}))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()

	box, _ := seal.New(strings.Repeat("s", 32))
	vault, err := credential.Open(t.Context(), storetest.Open(t), box, newGuard(t), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	agentCard := &card.Card{SecuritySchemes: []card.SecurityScheme{{Name: "token", Kind: card.HTTPAuth, Scheme: "bearer"}}, Security: []card.Requirement{{"token": nil}}}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	_, _, err = vault.Put(t.Context(), "admin", credential.Draft{
		Settings: credential.Settings{Agent: "a", Scheme: "token", Authorities: string(authority)},
		Secret:   "s3cret", Card: agentCard, Endpoints: []card.Endpoint{{URL: server.URL}}, Reach: outbound.Private,
	}, "")
	if err != nil {
		t.Fatal(err)
	}
	client := newClient(t)
	for _, target := range []*upstream.Target{
		at(server.URL+"/a2a", card.JSONRPC), at(server.URL+"/a2a", card.HTTPJSON), at(server.Listener.Addr().String(), card.GRPC),
	} {
		_, err := client.Send(t.Context(), target, hello())
		expectFailure(t, err, upstream.NotSent, wire.Unavailable, "unknown authority")

		target.Header = http.Header{"Via": {"1.1 registry"}}
		if target.Grant, err = vault.Select(auth.Caller{ID: "alice"}, credential.Target{AgentID: "a", Card: agentCard, URL: target.Endpoint.URL}); err != nil {
			t.Fatal(err)
		}
		if reply, err := client.Send(t.Context(), target, hello()); err != nil || reply.Message.Text() != "Bearer s3cret via 1.1 registry" {
			t.Errorf("%s: got %q, %v", target.Endpoint.Binding, reply.Message.Text(), err)
		}
	}

	quoting := agent(t, replying(401, `{"id":"1","error":{"code":-32050,"message":"s3cret has expired","data":{"got":"Bearer s3cret"}}}`))
	if quoting.Grant, err = vault.Select(auth.Caller{ID: "alice"}, credential.Target{AgentID: "a", Card: agentCard, URL: server.URL}); err != nil {
		t.Fatal(err)
	}
	_, err = client.Send(t.Context(), quoting, hello())
	if shown, _ := errors.AsType[*wire.Error](err); shown == nil || shown.Message != "[credential] has expired" || shown.Data != nil {
		t.Errorf("an error that quotes the credential is shown as %+v", shown)
	}
}
