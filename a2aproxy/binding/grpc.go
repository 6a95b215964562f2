package binding

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"a2aregistry/a2aproxy/internal/capped"
	"a2aregistry/wire"
)

const grpcPath = "/" + wire.GRPCService + "/"

func isGRPC(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, grpcPath) }

// newGRPCServer handles every method as a stream. On the wire a unary call is
// a stream of one, so all eleven share a handler.
func (s *Server) newGRPCServer() *grpc.Server {
	return grpc.NewServer(grpc.MaxRecvMsgSize(MaxRequestBytes), grpc.UnknownServiceHandler(s.handleGRPC))
}

type requestKey struct{}

// serveGRPC keeps the end of the request's context from the library, which
// would hang up without a status. The handler watches it, and says why it ended.
func (s *Server) serveGRPC(w http.ResponseWriter, r *http.Request) {
	s.grpc.ServeHTTP(w, r.WithContext(context.WithValue(context.WithoutCancel(r.Context()), requestKey{}, r)))
}

func (s *Server) handleGRPC(_ any, stream grpc.ServerStream) (err error) {
	r := stream.Context().Value(requestKey{}).(*http.Request)
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	defer context.AfterFunc(r.Context(), func() { cancel(context.Cause(r.Context())) })()
	defer func() {
		// This goroutine is the library's, so nothing else would stop a panic.
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		if err != nil {
			err = s.public(ctx, err).GRPCStatus().Err()
		}
	}()
	return s.answerGRPC(ctx, r, stream)
}

func (s *Server) answerGRPC(ctx context.Context, r *http.Request, stream grpc.ServerStream) error {
	op, version := wire.ParseMethod(strings.TrimPrefix(r.URL.Path, grpcPath))
	if op == "" || version != wire.V1 {
		return wire.Errorf(wire.MethodNotFound, "A2A 1.0 has no such method")
	}
	if err := requireV1(r); err != nil {
		return err
	}
	request := op.NewRequest()
	if err := receive(stream, op, request); err != nil {
		return err
	}
	call, err := newCall(r, "", wire.V1, request)
	if err != nil {
		return err
	}
	out := grpcWriter{stream: stream, op: op, call: call}
	if !op.Streams() {
		reply, err := s.invoke(ctx, call, op, request)
		if err != nil {
			return err
		}
		return out.send(reply)
	}
	var failure error
	err = s.pump(ctx, call, request, func(events []wire.Event) error {
		for i := 0; i < len(events) && failure == nil; i++ {
			failure = out.send(&events[i])
		}
		return failure
	})
	return cmp.Or(failure, err)
}

func receive(stream grpc.ServerStream, op wire.Operation, into wire.Request) error {
	message := op.ProtoRequest()
	switch err := stream.RecvMsg(message); {
	case err == nil:
		return wire.FromProto(message, into)
	case status.Code(err) == codes.ResourceExhausted:
		return capped.ErrTooLarge
	default:
		return wire.Errorf(wire.ParseError, "the request could not be read: %s", status.Convert(err).Message())
	}
}

type grpcWriter struct {
	stream  grpc.ServerStream
	op      wire.Operation
	call    *wire.Call
	started bool
}

func (g *grpcWriter) send(value wire.Value) error {
	if !g.started && len(g.call.Activated) > 0 {
		_ = g.stream.SetHeader(metadata.Pairs(wire.ExtensionsHeader, strings.Join(g.call.Activated, ","))) // fails only once a reply is sent
	}
	g.started = true
	message := g.op.ProtoReply()
	if err := wire.ToProto(value, message); err != nil {
		return wire.Errorf(wire.InvalidAgentResponse, "%v; use JSON-RPC or HTTP+JSON to read this reply", err)
	}
	if err := g.stream.SendMsg(message); err != nil {
		return wire.Errorf(wire.Unavailable, "the reply could not be sent")
	}
	return nil
}

// refuseGRPC writes a response of trailers only, without reading the request.
func refuseGRPC(w http.ResponseWriter, failure *wire.Error) {
	s := failure.GRPCStatus()
	details, _ := proto.Marshal(s.Proto()) // it holds only valid text
	header := w.Header()
	header.Set("Content-Type", "application/grpc")
	header.Set("Grpc-Status", strconv.Itoa(int(s.Code())))
	header.Set("Grpc-Message", url.PathEscape(s.Message()))
	header.Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(details))
	w.WriteHeader(http.StatusOK)
}
