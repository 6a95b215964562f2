package binding

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"

	"a2aregistry/a2aproxy/internal/capped"
	"a2aregistry/internal/problem"
	"a2aregistry/store"
	"a2aregistry/wire"
)

// Refuse answers a request that was turned away before it reached the server,
// in the binding that the request used.
func Refuse(w http.ResponseWriter, r *http.Request, refusal *problem.Problem) {
	failure := fromProblem(refusal)
	switch _, rest := splitPath(r.URL); {
	case isGRPC(r):
		(&grpcWriter{w: w}).end(failure)
	case rest == "":
		format{rpc: true, version: wire.V1}.writeError(w, failure)
	default:
		restFormat(r).writeError(w, failure)
	}
}

func fromProblem(p *problem.Problem) *wire.Error {
	return &wire.Error{Code: wire.CodeForStatus(p.Status), Message: p.Detail, Status: p.Status, RetryAfter: p.RetryAfter}
}

// public returns what a caller may be told of an error.
func (s *Server) public(ctx context.Context, err error) *wire.Error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = context.Cause(ctx)
	}
	if failure, ok := errors.AsType[*wire.Error](err); ok {
		return failure
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return fromProblem(p)
	}
	switch {
	case errors.Is(err, capped.ErrTooLarge):
		return wire.Errorf(wire.TooLarge, "the request is over the limit of %d MiB; send a large file as a URL part", MaxRequestBytes>>20)
	case ctx.Err() != nil:
		return wire.Errorf(wire.Timeout, "the call was given up; a task that it started goes on")
	}
	s.log.ErrorContext(ctx, "an A2A call failed", "error", err)
	return fromProblem(store.Problem(err))
}

// gone marks a failed write, which is the client's doing and not worth a log line.
func gone(err error) error {
	if err != nil {
		return wire.Errorf(wire.Unavailable, "the reply could not be sent")
	}
	return nil
}

// rpcStatus is 200, as JSON-RPC clients expect, except for the failures that
// HTTP clients and gateways act on.
func rpcStatus(failure *wire.Error) int {
	switch status := failure.HTTPStatus(); status {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusUnsupportedMediaType,
		http.StatusInternalServerError, http.StatusNotImplemented:
		if failure.Code != wire.NotFound {
			return http.StatusOK
		}
		return status
	default:
		return status
	}
}

func (f format) status(failure *wire.Error) int {
	if f.rpc {
		return rpcStatus(failure)
	}
	return failure.HTTPStatus()
}

func (f format) writeError(w http.ResponseWriter, failure *wire.Error) {
	if failure.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(failure.RetryAfter.Seconds()))))
	}
	f.write(w, f.status(failure), f.wrapError(failure))
}
