package binding

import (
	"cmp"
	"net/http"

	"a2aregistry/wire"
)

// serveJSONRPC answers in the version whose name for the method was used. No
// name is in both, and clients often state no version, or the wrong one.
func (s *Server) serveJSONRPC(w http.ResponseWriter, r *http.Request, agent string) {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		s.serveCard(w, r, agent) // what someone who opens the URL is looking for
		return
	}
	request := wire.RPCRequest{Version: wire.V1}
	body, err := readBody(r)
	if r.Method != http.MethodPost {
		err = methodNotAllowed(w, "GET, POST")
	}
	if err == nil {
		request, err = wire.ParseRPCRequest(body)
	}
	_, unsupported := askedVersion(r)
	f := format{rpc: true, id: request.ID, version: request.Version}
	s.answer(w, r, f, agent, request.Operation, request.Params, cmp.Or(unsupported, err))
}
