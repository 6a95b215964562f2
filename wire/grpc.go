package wire

import (
	"github.com/tidwall/gjson"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
)

// A status travels in headers, of which most gRPC clients take 8 KiB. The
// message is there twice: percent-encoded, and in base64 with the details.
const (
	maxStatusMessage = 1 << 10
	maxStatusBytes   = 3 << 10
)

// GRPCStatus returns the error as gRPC reports it. A detail of a type that has
// no protobuf definition here travels as a Struct.
func (e *Error) GRPCStatus() *status.Status {
	s := &spb.Status{Code: int32(e.grpcCode()), Message: validText(e.Message[:min(len(e.Message), maxStatusMessage)])}
	add := func(detail *anypb.Any, err error) {
		if err == nil && proto.Size(s)+proto.Size(detail) <= maxStatusBytes {
			s.Details = append(s.Details, detail)
		}
	}
	if e.RetryAfter > 0 {
		add(anypb.New(&errdetails.RetryInfo{RetryDelay: durationpb.New(e.RetryAfter)}))
	}
	for _, detail := range e.details() {
		typed := new(anypb.Any)
		switch parsed := gjson.Parse(detail); {
		case detailType(parsed) == valueType:
			add(anypb.New(protoValue(Raw(parsed.Get("value").Raw))))
		case protojson.Unmarshal([]byte(detail), typed) == nil:
			add(typed, nil)
		default:
			add(anypb.New(protoStruct(Raw(detail))))
		}
	}
	return status.FromProto(s)
}

// FromGRPCStatus returns the error that an agent reported over gRPC.
func FromGRPCStatus(s *status.Status) *Error {
	general, ok := findMapping(func(m mapping) bool { return m.grpc == s.Code() })
	if !ok || s.Code() == codes.Unknown {
		general = Internal.mapping()
	}
	e := &Error{Code: general.code, Message: s.Message()}
	var details []gjson.Result
	for _, detail := range s.Proto().GetDetails() {
		text, err := protojson.Marshal(detail)
		if err != nil {
			continue // bytes of an unknown type have no JSON form
		}
		parsed := gjson.ParseBytes(text)
		if inner := parsed.Get("value"); detailType(inner) != "" && detailType(parsed) != valueType {
			parsed = inner
		}
		details = append(details, parsed)
	}
	e.readDetails(details)
	if e.Code.vague() {
		e.Status = general.status
	}
	return e
}
