package wire

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
)

// HTTP+JSON and gRPC both report an error as a google.rpc.Status, whose
// details are typed. These are the types that mean something here.
const (
	errorInfoType = "type.googleapis.com/google.rpc.ErrorInfo"
	retryInfoType = "type.googleapis.com/google.rpc.RetryInfo"
	// valueType holds JSON-RPC error data that is no list of typed details.
	valueType   = "type.googleapis.com/google.protobuf.Value"
	errorDomain = "a2a-protocol.org"
)

// RESTError is the body of a failed HTTP+JSON call. After reading a body that
// is something else, Error is nil.
type RESTError struct {
	Error *Error
}

func (r *RESTError) encode(e *encoder) {
	e.open()
	e.name("error")
	e.open()
	e.int("code", new(r.Error.HTTPStatus()))
	e.required("status", code.Code(r.Error.grpcCode()).String())
	e.required("message", r.Error.Message)
	e.name("details")
	r.Error.encodeDetails(e)
	e.close(nil)
	e.close(nil)
}

func (r *RESTError) decode(d *decoder) {
	body := gjson.ParseBytes(d.raw())
	status := body.Get("error")
	switch {
	case status.IsObject():
		r.Error = &Error{Message: status.Get("message").Str}
		if n := int(status.Get("code").Int()); n < 0 {
			r.Error.Code = Code(n)
		} else {
			r.Error.Status = n
		}
		r.Error.readDetails(status.Get("details").Array())
	case body.Get("title").Exists() && body.Get("status").Exists():
		// Drafts of 1.0 used RFC 9457, with types such as …/errors/task-not-found.
		r.Error = &Error{Message: cmp.Or(body.Get("detail").Str, body.Get("title").Str), Status: int(body.Get("status").Int())}
		kind := body.Get("type").Str
		r.Error.Code = codeForReason(enumName(kind[strings.LastIndexByte(kind, '/')+1:], ""))
	}
}

// vague reports whether a status says more than the code does, as when an agent
// sends its own code with a 429.
func (c Code) vague() bool { return c == Internal || c.mapping().reason == agentReason }

func (e *Error) grpcCode() codes.Code {
	if e.Status != 0 && e.Code.vague() {
		return CodeForStatus(e.Status).mapping().grpc
	}
	return e.Code.mapping().grpc
}

func codeForReason(reason string) Code {
	m, _ := findMapping(func(m mapping) bool { return m.reason == reason })
	return m.code
}

func isProtocolInfo(detail gjson.Result) bool {
	return detailType(detail) == errorInfoType && detail.Get("domain").Str == errorDomain
}

func detailType(detail gjson.Result) string { return detail.Get(`\@type`).Str }

// details returns the error's data as typed details, with the ErrorInfo that
// names its code unless the agent gave that one.
func (e *Error) details() []string {
	m := e.Code.mapping()
	info := `{"@type":"` + errorInfoType + `","reason":"` + m.reason + `","domain":"` + errorDomain + `"`
	if m.reason == agentReason {
		info += `,"metadata":{"code":"` + strconv.Itoa(int(e.Code)) + `"}`
	}
	details := []string{info + "}"}
	data := gjson.ParseBytes(e.Data)
	if !data.Exists() {
		return details
	}
	var typed []string
	for _, detail := range data.Array() {
		if !data.IsArray() || detailType(detail) == "" {
			return append(details, `{"@type":"`+valueType+`","value":`+data.Raw+`}`)
		}
		if isProtocolInfo(detail) && detail.Get("reason").Str == m.reason {
			details = nil
		}
		typed = append(typed, detail.Raw)
	}
	return append(details, typed...)
}

func (e *Error) encodeDetails(enc *encoder) {
	details := e.details()
	enc.list(len(details), func(i int) { enc.write([]byte(details[i])) })
}

// readDetails is the inverse of details. It leaves Code alone if no detail
// names one.
func (e *Error) readDetails(details []gjson.Result) {
	var kept []string
	var value string
	named := false
	for _, detail := range details {
		switch reason := detail.Get("reason").Str; {
		case isProtocolInfo(detail) && !named && reason == agentReason:
			e.Code, named = Code(detail.Get("metadata.code").Int()), true
			continue
		case isProtocolInfo(detail) && !named && codeForReason(reason) != 0:
			e.Code, named = codeForReason(reason), true
			if !detail.Get("metadata").Exists() {
				continue // it says no more than the code does
			}
		case detailType(detail) == retryInfoType:
			e.RetryAfter, _ = time.ParseDuration(detail.Get("retryDelay").Str)
			continue
		case detailType(detail) == valueType:
			value = detail.Get("value").Raw
		}
		kept = append(kept, detail.Raw)
	}
	switch {
	case len(kept) == 1 && value != "":
		e.Data = Raw(value)
	case len(kept) > 0:
		e.Data = Raw("[" + strings.Join(kept, ",") + "]")
	}
}
