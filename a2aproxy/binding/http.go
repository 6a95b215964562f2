package binding

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"a2aregistry/a2aproxy/internal/capped"
	"a2aregistry/internal/problem"
	"a2aregistry/wire"
)

// format is all that differs between the replies of JSON-RPC and of HTTP+JSON.
type format struct {
	rpc         bool
	id          wire.Raw
	version     wire.Version
	contentType string // application/json unless set
}

func (f format) wrap(result wire.Value) wire.Value {
	if f.rpc {
		return &wire.RPCResponse{ID: f.id, Result: result}
	}
	return result
}

func (f format) wrapError(failure *wire.Error) wire.Value {
	if f.rpc {
		return &wire.RPCResponse{ID: f.id, Error: failure}
	}
	return &wire.RESTError{Error: failure}
}

func (f format) write(w http.ResponseWriter, status int, body wire.Value) {
	f.version.Borrow(body, func(pieces [][]byte) {
		length := 0
		for _, piece := range pieces {
			length += len(piece)
		}
		header := w.Header()
		header["Content-Type"] = []string{cmp.Or(f.contentType, "application/json")}
		header["Content-Length"] = []string{strconv.Itoa(length)}
		header["Cache-Control"] = []string{"no-store"}
		w.WriteHeader(status)
		for _, piece := range pieces {
			if _, err := w.Write(piece); err != nil {
				return // the client has gone
			}
		}
	})
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := capped.Read(r.Body, r.ContentLength, MaxRequestBytes)
	return body, bodyError(err)
}

// bodyError keeps a broken limit, and puts any other failure down to the client.
func bodyError(err error) error {
	if _, refused := errors.AsType[*problem.Problem](err); err == nil || refused || errors.Is(err, capped.ErrTooLarge) {
		return err
	}
	return wire.Errorf(wire.InvalidRequest, "the request ended before its body did")
}

// answer performs an operation and writes its reply. If err is set, reading the
// request already failed, and that is the reply.
func (s *Server) answer(w http.ResponseWriter, r *http.Request, f format, agent string, op wire.Operation, request wire.Request, err error) {
	ctx := r.Context()
	// JSON is taken under any media type, since curl calls it a form by default.
	if sent := r.Header.Get("Content-Type"); wire.CodeOf(err) == wire.ParseError && sent != "" && !strings.Contains(sent, "json") {
		err = wire.Errorf(wire.ContentTypeNotSupported, "the body is %.80q and must be application/json (%v)", sent, err)
	}
	var call *wire.Call
	if err == nil {
		call, err = newCall(r, agent, f.version, request)
	}
	if op.Streams() {
		s.stream(w, r, f, call, request, err)
		return
	}
	var reply wire.Value
	if err == nil {
		reply, err = s.invoke(ctx, call, op, request)
	}
	if err != nil {
		f.writeError(w, s.public(ctx, err))
		return
	}
	f.version.SetExtensions(w.Header(), call.Activated)
	f.write(w, http.StatusOK, f.wrap(reply))
}

func methodNotAllowed(w http.ResponseWriter, allowed string) *wire.Error {
	w.Header().Set("Allow", allowed)
	return &wire.Error{Code: wire.InvalidRequest, Message: "this path takes " + allowed, Status: http.StatusMethodNotAllowed}
}
