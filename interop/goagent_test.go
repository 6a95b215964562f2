package interop

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"

	"a2aregistry/internal/testkit"
)

// goPeer is the peer on the Go SDK. It runs in the test's own process.
type goPeer struct {
	goClient
	mux    *http.ServeMux
	signer *a2acrypto.Signer
}

func startGoPeer(t *testing.T) *peer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	p := &goPeer{mux: http.NewServeMux()}
	p.signer, err = a2acrypto.NewSigner(a2acrypto.SignerConfig{PrivateKey: key, KeyID: "go"})
	testkit.Must(t, err)
	point, err := key.PublicKey.Bytes()
	testkit.Must(t, err)
	text := base64.RawURLEncoding.EncodeToString
	p.mux.Handle(testkit.KeysPath, static(encode(object{"keys": []object{
		{"kty": "EC", "crv": "P-256", "kid": "go", "x": text(point[1:33]), "y": text(point[33:])},
	}})))

	handler := a2asrv.NewHandler(goAgent{}, a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	p.mux.Handle("/jsonrpc", a2asrv.NewJSONRPCHandler(handler))
	p.mux.Handle("/rest/", http.StripPrefix("/rest", a2asrv.NewRESTHandler(handler)))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	grpcServer := grpc.NewServer()
	a2agrpc.NewHandler(handler).RegisterWith(grpcServer)
	go grpcServer.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(grpcServer.Stop)
	return &peer{name: "go", URL: serve(t, p.mux), GRPC: listener.Addr().String(), perform: p.perform}
}

type publication struct {
	Path string
	Card *a2a.AgentCard
}

func (p *goPeer) publish(ctx context.Context, request *publication) (object, error) {
	signature, err := p.signer.Sign(ctx, encode(request.Card))
	if err != nil {
		return nil, err
	}
	request.Card.Signatures = append(request.Card.Signatures, *signature)
	p.mux.Handle(request.Path, a2asrv.NewStaticAgentCardHandler(request.Card))
	return object{}, nil
}

func (p *goPeer) perform(ctx context.Context, o order) iter.Seq2[json.RawMessage, error] {
	if o.Method == "Publish" {
		return unary(ctx, o, p.publish)
	}
	return p.goClient.perform(ctx, o)
}

// goAgent is the agent that README.md describes.
type goAgent struct{}

func (goAgent) Execute(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		command, parts := task.Message.Parts[0], task.Message.Parts[1:]
		verb, gate, _ := strings.Cut(command.Text(), " ")
		if verb == "reply" {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, parts...), nil)
			return
		}
		if verb == "crash" {
			yield(nil, errors.New("crash"))
			return
		}
		if task.StoredTask == nil && !yield(a2a.NewSubmittedTask(task, task.Message), nil) {
			return
		}
		if state, stops := map[string]a2a.TaskState{"ask": a2a.TaskStateInputRequired, "fail": a2a.TaskStateFailed}[verb]; stops {
			yield(a2a.NewStatusUpdateEvent(task, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, task, command)), nil)
			return
		}
		if !yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateWorking, nil), nil) {
			return
		}
		if gate != "" {
			if _, err := download(ctx, gate); err != nil {
				return
			}
		}
		for i, part := range parts {
			chunk := a2a.NewArtifactUpdateEvent(task, "echo", part)
			chunk.Append, chunk.LastChunk = i > 0, i == len(parts)-1
			if !yield(chunk, nil) {
				return
			}
		}
		yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateCompleted, nil), nil)
	}
}

func (goAgent) Cancel(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateCanceled, a2a.NewMessageForTask(a2a.MessageRoleAgent, task, a2a.NewTextPart("cancel"))), nil)
	}
}

// serve runs a handler on loopback until the test ends, and returns its URL.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func static(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(content) // it fails only when the client has gone
	}
}
