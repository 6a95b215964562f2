package wire

import (
	"github.com/tidwall/gjson"
)

// RPCRequest is a JSON-RPC request.
type RPCRequest struct {
	// ID is kept as written: a float64 would round a 64-bit one.
	ID        Raw
	Operation Operation
	// Version is the one whose name for the operation the request used.
	Version Version
	Params  Request
}

// RPCResponse is a JSON-RPC response. To read one, set Result to the value
// that a result should be read into; it is nil afterwards if there was none.
type RPCResponse struct {
	ID     Raw
	Result Value
	Error  *Error
}

// ParseRPCRequest reads a request of any version, envelope and parameters in
// one pass. With an error it still returns the id to answer to, if it can.
func ParseRPCRequest(body []byte) (RPCRequest, error) {
	r := RPCRequest{Version: V1}
	err := Unmarshal(body, &r)
	if err != nil && CodeOf(err) != ParseError && r.ID == nil {
		if id := gjson.GetBytes(body, "id"); (id.Type == gjson.String || id.Type == gjson.Number) && gjson.Valid(id.Raw) {
			r.ID = Raw(id.Raw)
		}
	}
	return r, err
}

func (r *RPCRequest) decode(d *decoder) {
	if d.peek() != '{' {
		d.raw()
		d.fail(InvalidRequest, "a JSON-RPC request must be one object; batches are not supported")
		return
	}
	// The parameters' type depends on the method, which may come after them.
	method := gjson.GetBytes(d.data, "method")
	if r.Operation, r.Version = ParseMethod(method.Str); r.Operation != "" {
		r.Params, d.version = r.Operation.NewRequest(), r.Version
	}
	var protocol, id Raw
	for name := range d.members(nil) {
		switch string(name) {
		case "jsonrpc":
			protocol = d.raw()
		case "id":
			id = d.optional()
		case "params":
			if r.Params != nil {
				r.Params.decode(d)
			}
		}
	}
	if len(id) > MaxIDLength || id != nil && id[0] != '"' && id[0] != '-' && (id[0] < '0' || id[0] > '9') {
		d.fail(InvalidRequest, "id must be a number, or a string of at most %d bytes", MaxIDLength)
		r.ID = Raw("null")
		return
	}
	r.ID = id
	switch {
	case string(protocol) != `"2.0"`:
		d.fail(InvalidRequest, `jsonrpc must be "2.0"`)
	case method.Str == "":
		d.fail(InvalidRequest, "method must be a string such as SendMessage")
	case r.Operation == "":
		d.fail(MethodNotFound, "there is no method %.80q; use one of A2A 1.0 or 0.3, such as SendMessage", method.Str)
	}
}

func (r *RPCRequest) encode(e *encoder) {
	e.envelope(r.ID)
	e.required("method", e.version.Method(r.Operation))
	if r.Operation != GetExtendedCard || !e.version.legacy() {
		e.value("params", r.Params)
	}
	e.close(nil)
}

func (r *RPCResponse) decode(d *decoder) {
	into := r.Result
	r.Result = nil
	for name := range d.members(nil) {
		switch string(name) {
		case "id":
			r.ID = d.raw()
		case "result":
			if into != nil && !d.null() {
				r.Result = into
				into.decode(d)
			}
		case "error":
			if failure := decodeOptional[rpcError](d); failure != nil {
				r.Error = (*Error)(failure)
			}
		}
	}
}

func (r *RPCResponse) encode(e *encoder) {
	e.envelope(r.ID)
	if r.Error != nil {
		e.value("error", (*rpcError)(r.Error))
	} else {
		e.value("result", r.Result)
	}
	e.close(nil)
}

func (e *encoder) envelope(id Raw) {
	if len(id) == 0 {
		id = Raw("null")
	}
	e.open()
	e.required("jsonrpc", "2.0")
	e.raw("id", id)
}

// rpcError is an Error as JSON-RPC writes it.
type rpcError Error

func (r *rpcError) decode(d *decoder) {
	r.Code = Internal
	if d.peek() == '"' {
		r.Message = d.string()
		return
	}
	for name := range d.members(nil) {
		switch string(name) {
		case "code":
			if code := gjson.ParseBytes(d.raw()).Int(); code != 0 {
				r.Code = Code(code)
			}
		case "message":
			r.Message = unquote(d.raw())
		case "data":
			r.Data = d.optional()
		}
	}
}

func (r *rpcError) encode(e *encoder) {
	e.open()
	e.int("code", new(int(r.Code)))
	e.required("message", r.Message)
	if len(r.Data) > 0 || e.version.legacy() {
		e.raw("data", r.Data)
	} else {
		e.name("data")
		(*Error)(r).encodeDetails(e)
	}
	e.close(nil)
}
