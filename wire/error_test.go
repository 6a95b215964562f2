package wire

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

func throughREST(t *testing.T, e *Error) *Error {
	return read[RESTError](t, V1, string(Marshal(&RESTError{e}))).Error
}

func TestEveryCodeSurvivesEveryBinding(t *testing.T) {
	all := []Code{-32000, 4711}
	for _, m := range mappings {
		all = append(all, m.code)
	}
	for _, code := range all {
		for _, data := range []string{``, `{"limit":5}`, `"text"`, `[1]`, `[{"@type":"example.com/Quota","left":0}]`,
			`[{"@type":"type.googleapis.com/google.rpc.BadRequest","fieldViolations":[{"field":"a"}]}]`} {
			sent := &Error{Code: code, Message: "no", Data: Raw(data)}
			for binding, got := range map[string]*Error{
				"JSON-RPC":  read[RPCResponse](t, V03, string(V03.Marshal(&RPCResponse{Error: sent}))).Error,
				"HTTP+JSON": throughREST(t, sent),
				"gRPC":      FromGRPCStatus(sent.GRPCStatus()),
			} {
				if got.Code != code || got.Message != "no" || (data == "") != (got.Data == nil) {
					t.Fatalf("%s turned %d %s into %d %q %s", binding, code, data, got.Code, got.Message, got.Data)
				}
				if data != "" {
					sameJSON(t, got.Data, data)
				}
			}
		}
	}
}

func TestAnErrorIsWrittenAsTheSpecificationShows(t *testing.T) {
	const info = `[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"TASK_NOT_FOUND","domain":"a2a-protocol.org"}]`
	e := Errorf(TaskNotFound, "no task")
	sameJSON(t, Marshal(&RESTError{e}), `{"error":{"code":404,"status":"NOT_FOUND","message":"no task","details":`+info+`}}`)
	sameJSON(t, Marshal(&RPCResponse{Error: e}), `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"no task","data":`+info+`}}`)
}

func TestAnAgentsOwnCodeWithA429StillSaysToBackOff(t *testing.T) {
	e := &Error{Code: 4711, Status: http.StatusTooManyRequests, RetryAfter: 7 * time.Second}
	s := e.GRPCStatus()
	if got := FromGRPCStatus(s); s.Code() != codes.ResourceExhausted || got.RetryAfter != e.RetryAfter || got.Code != e.Code {
		t.Errorf("got %v, %+v", s.Code(), got)
	}
	if got := throughREST(t, e); got.Status != e.Status {
		t.Errorf("got %+v", got)
	}
}

func TestAHugeErrorStillFitsInGRPCsHeaders(t *testing.T) {
	long := strings.Repeat("긴", 20_000)
	s := (&Error{Code: 4711, Message: long, Data: quote(nil, long)}).GRPCStatus()
	if got := FromGRPCStatus(s); proto.Size(s.Proto()) > maxStatusBytes || got.Code != 4711 {
		t.Errorf("%d bytes hold the code %d", proto.Size(s.Proto()), got.Code)
	}
}

func TestAProblemFromADraftAgentKeepsItsMeaning(t *testing.T) {
	got := read[RESTError](t, V1, `{"type":"https://a2a-protocol.org/errors/task-not-found","title":"Task Not Found","status":404,"detail":"gone"}`).Error
	if got.Code != TaskNotFound || got.Message != "gone" {
		t.Errorf("got %+v", got)
	}
}
