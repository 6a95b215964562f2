package wire

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
)

// Code is a JSON-RPC error code. An agent may use any.
type Code int

// The codes of JSON-RPC and A2A.
const (
	ParseError                Code = -32700
	InvalidRequest            Code = -32600
	MethodNotFound            Code = -32601
	InvalidParams             Code = -32602
	Internal                  Code = -32603
	TaskNotFound              Code = -32001
	TaskNotCancelable         Code = -32002
	PushNotSupported          Code = -32003
	UnsupportedOperation      Code = -32004
	ContentTypeNotSupported   Code = -32005
	InvalidAgentResponse      Code = -32006
	ExtendedCardNotConfigured Code = -32007
	ExtensionRequired         Code = -32008
	VersionNotSupported       Code = -32009
)

// Codes for failures that A2A leaves to HTTP. Each is -31000 less its HTTP
// status, as the Go SDK numbers the first two.
const (
	Unauthenticated Code = -31401
	Forbidden       Code = -31403
	NotFound        Code = -31404
	TooLarge        Code = -31413
	RateLimited     Code = -31429
	// BadGateway says that the agent failed, and may have had the request.
	BadGateway  Code = -31502
	Unavailable Code = -31503
	Timeout     Code = -31504
)

// Error is a failure that is fit to show to a caller, on any binding.
type Error struct {
	Code    Code
	Message string
	// Data is the error's data or details, as the agent wrote them.
	Data Raw
	// Status is the HTTP status that came with the error, or 0 for the code's own.
	Status     int
	RetryAfter time.Duration
}

// Errorf returns an error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// CodeOf returns the code of the *Error in err's chain, or 0 if there is none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// HTTPStatus returns the status with which a REST door reports the error.
func (e *Error) HTTPStatus() int {
	if e.Status >= http.StatusBadRequest {
		return e.Status
	}
	return e.Code.mapping().status
}

// mapping is how one code is written in each binding.
type mapping struct {
	code   Code
	reason string
	status int
	grpc   codes.Code
}

// mappings is the table of section 5.4 of the specification, extended to every
// code. An error that has only a status or a gRPC code gets the first match.
var mappings = [...]mapping{
	{InvalidParams, "INVALID_PARAMS", http.StatusBadRequest, codes.InvalidArgument},
	{Internal, "INTERNAL_ERROR", http.StatusInternalServerError, codes.Internal},
	{Unauthenticated, "UNAUTHENTICATED", http.StatusUnauthorized, codes.Unauthenticated},
	{Forbidden, "UNAUTHORIZED", http.StatusForbidden, codes.PermissionDenied},
	{NotFound, "NOT_FOUND", http.StatusNotFound, codes.NotFound},
	{RateLimited, "RATE_LIMITED", http.StatusTooManyRequests, codes.ResourceExhausted},
	{TooLarge, "TOO_LARGE", http.StatusRequestEntityTooLarge, codes.ResourceExhausted},
	{Unavailable, "UNAVAILABLE", http.StatusServiceUnavailable, codes.Unavailable},
	// Not Unavailable, which gRPC clients take as leave to send again.
	{BadGateway, "BAD_GATEWAY", http.StatusBadGateway, codes.Unknown},
	{Timeout, "TIMEOUT", http.StatusGatewayTimeout, codes.DeadlineExceeded},
	{MethodNotFound, "METHOD_NOT_FOUND", http.StatusNotImplemented, codes.Unimplemented},
	{ParseError, "PARSE_ERROR", http.StatusBadRequest, codes.InvalidArgument},
	{InvalidRequest, "INVALID_REQUEST", http.StatusBadRequest, codes.InvalidArgument},
	{UnsupportedOperation, "UNSUPPORTED_OPERATION", http.StatusBadRequest, codes.FailedPrecondition},
	{TaskNotFound, "TASK_NOT_FOUND", http.StatusNotFound, codes.NotFound},
	{TaskNotCancelable, "TASK_NOT_CANCELABLE", http.StatusBadRequest, codes.FailedPrecondition},
	{PushNotSupported, "PUSH_NOTIFICATION_NOT_SUPPORTED", http.StatusBadRequest, codes.FailedPrecondition},
	{ContentTypeNotSupported, "CONTENT_TYPE_NOT_SUPPORTED", http.StatusBadRequest, codes.InvalidArgument},
	{InvalidAgentResponse, "INVALID_AGENT_RESPONSE", http.StatusInternalServerError, codes.Internal},
	{ExtendedCardNotConfigured, "EXTENDED_AGENT_CARD_NOT_CONFIGURED", http.StatusBadRequest, codes.FailedPrecondition},
	{ExtensionRequired, "EXTENSION_SUPPORT_REQUIRED", http.StatusBadRequest, codes.FailedPrecondition},
	{VersionNotSupported, "VERSION_NOT_SUPPORTED", http.StatusBadRequest, codes.FailedPrecondition},
}

// agentReason marks an error whose code is the agent's own.
const agentReason = "AGENT_ERROR"

func (c Code) mapping() mapping {
	if m, ok := findMapping(func(m mapping) bool { return m.code == c }); ok {
		return m
	}
	return mapping{c, agentReason, http.StatusInternalServerError, codes.Unknown}
}

func findMapping(matches func(mapping) bool) (mapping, bool) {
	for _, m := range mappings {
		if matches(m) {
			return m, true
		}
	}
	return mapping{}, false
}

// CodeForStatus returns the code for a failure that has only an HTTP status.
func CodeForStatus(status int) Code {
	if m, ok := findMapping(func(m mapping) bool { return m.status == status }); ok {
		return m.code
	}
	if status >= http.StatusBadRequest && status < http.StatusInternalServerError {
		return InvalidRequest
	}
	return BadGateway
}
