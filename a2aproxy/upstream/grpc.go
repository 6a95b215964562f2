package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"a2aregistry/a2aproxy/internal/capped"
	"a2aregistry/wire"
)

// grpcReplies reads a gRPC call. A unary one is a stream of one reply.
type grpcReplies struct {
	ctx     context.Context
	target  *Target
	op      wire.Operation
	stream  grpc.ClientStream
	started bool
	release func()
}

func (c *Client) openGRPC(ctx context.Context, t *Target, op wire.Operation, request wire.Request) (replies, error) {
	message := op.ProtoRequest()
	if err := wire.ToProto(request, message); err != nil {
		return nil, failure(NotSent, wire.InvalidParams, err, "%v", err)
	}
	md, err := t.metadata(ctx)
	if err != nil {
		return nil, networkFailure(ctx, err)
	}
	callCtx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, md))
	method := "/" + wire.GRPCService + "/" + string(op)
	stream, release, err := c.grpc.newStream(callCtx, t, &grpc.StreamDesc{ServerStreams: op.Streams()}, method)
	if err != nil {
		cancel()
		return nil, err
	}
	// If this fails, the reason is what RecvMsg returns.
	_ = stream.SendMsg(message)
	return &grpcReplies{ctx: ctx, target: t, op: op, stream: stream, release: func() { cancel(); release() }}, nil
}

func (t *Target) metadata(ctx context.Context) (metadata.MD, error) {
	credentials, err := t.Grant.Header(ctx)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	maps.Copy(header, t.Header)
	maps.Copy(header, credentials)
	header.Set(wire.VersionHeader, string(wire.V1))
	wire.V1.SetExtensions(header, t.Extensions)
	md := make(metadata.MD, len(header))
	for name, values := range header {
		md.Append(name, values...)
	}
	return md, nil
}

func (r *grpcReplies) next(into wire.Value) error {
	message := r.op.ProtoReply()
	if err := r.stream.RecvMsg(message); errors.Is(err, io.EOF) {
		return io.EOF
	} else if err != nil {
		return r.explain(err)
	}
	if !r.started {
		r.started = true
		header, _ := r.stream.Header() // it came before the message
		r.target.Activated = wire.Extensions(http.Header{wire.ExtensionsHeader: header.Get(wire.ExtensionsHeader)})
	}
	if err := wire.FromProto(message, into); err != nil {
		return invalidReply(err.Error())
	}
	return nil
}

// explain tells the agent's own errors from those of the library and of
// gateways, which use the same codes and put addresses in their text.
func (r *grpcReplies) explain(err error) error {
	s := status.Convert(err)
	if r.ctx.Err() != nil {
		return networkFailure(r.ctx, err)
	}
	if len(s.Proto().GetDetails()) == 0 {
		switch s.Code() {
		case codes.Unavailable, codes.Canceled:
			return networkFailure(r.ctx, err)
		case codes.Internal, codes.Unknown, codes.DataLoss:
			return r.target.reported(Unknown, wire.FromGRPCStatus(s))
		case codes.NotFound: // an unknown method is Unimplemented, so this is about a task
			return r.target.reported(Refused, wire.Errorf(wire.TaskNotFound, "%s", s.Message()))
		case codes.DeadlineExceeded:
			return networkFailure(r.ctx, errors.Join(context.DeadlineExceeded, err))
		case codes.ResourceExhausted:
			// gRPC has one code for too many and too large, on either side.
			if strings.HasSuffix(s.Message(), fmt.Sprintf("vs. %d)", MaxReplyBytes)) {
				return networkFailure(r.ctx, capped.ErrTooLarge)
			} else if strings.Contains(s.Message(), "larger than max") {
				return r.target.reported(Refused, wire.Errorf(wire.TooLarge, "%s", s.Message()))
			}
		}
	}
	if s.Code() == codes.Unauthenticated {
		r.target.Grant.Rejected()
	}
	return r.target.reported(Refused, wire.FromGRPCStatus(s))
}

func (r *grpcReplies) close() { r.release() }
