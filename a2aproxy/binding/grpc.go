package binding

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/protobuf/proto"

	"a2aregistry/wire"
)

const grpcPath = "/" + wire.GRPCService + "/"

func isGRPC(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, grpcPath) }

func (s *Server) serveGRPC(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor < 2 || r.Method != http.MethodPost || !strings.HasPrefix(r.Header.Get("Content-Type"), grpcMediaType) {
		restFormat(r).writeError(w, &wire.Error{
			Code: wire.ContentTypeNotSupported, Status: http.StatusUnsupportedMediaType,
			Message: "this path takes gRPC over HTTP/2; a reverse proxy in between must speak HTTP/2 to the registry",
		})
		return
	}
	ctx := r.Context()
	if timeout, ok := grpcTimeout(r.Header); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	out := grpcWriter{w: w}
	if err := s.answerGRPC(ctx, r, &out); err != nil {
		out.end(s.public(ctx, err))
	} else {
		out.end(nil)
	}
}

func (s *Server) answerGRPC(ctx context.Context, r *http.Request, out *grpcWriter) error {
	op, version := wire.ParseMethod(strings.TrimPrefix(r.URL.Path, grpcPath))
	if op == "" || version != wire.V1 {
		return wire.Errorf(wire.MethodNotFound, "A2A 1.0 has no such method")
	}
	request, err := readGRPC(r, op)
	if err != nil {
		return err
	}
	call, err := newCall(r, "", wire.V1, request)
	if err != nil {
		return err
	}
	if op.Streams() {
		return s.streamGRPC(ctx, call, op, request, out)
	}
	reply, err := s.invoke(ctx, call, op, request)
	if err != nil {
		return err
	}
	wire.V1.SetExtensions(out.w.Header(), call.Activated)
	return out.send(op, reply)
}

func (s *Server) streamGRPC(ctx context.Context, call *wire.Call, op wire.Operation, request wire.Request, out *grpcWriter) error {
	return s.pump(ctx, call, request, func(events []wire.Event) error {
		if !out.opened {
			wire.V1.SetExtensions(out.w.Header(), call.Activated)
		}
		for i := range events {
			if err := out.send(op, &events[i]); err != nil {
				return err
			}
		}
		return out.flush()
	})
}

func readGRPC(r *http.Request, op wire.Operation) (wire.Request, error) {
	if err := requireV1(r); err != nil {
		return nil, err
	}
	data, err := readFrame(r.Body)
	if err != nil {
		return nil, err
	}
	message, request := op.ProtoRequest(), op.NewRequest()
	if err := proto.Unmarshal(data, message); err != nil {
		return nil, wire.Errorf(wire.ParseError, "the request is not the protobuf message that %s takes: %v", op, err)
	}
	return request, wire.FromProto(message, request)
}
