package binding_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"a2aregistry/wire"
)

func TestBadGRPCFramesGetAStatus(t *testing.T) {
	url := serve(t, scripted{stream: func(ctx context.Context, _ *wire.Call, _ func([]wire.Event, error) bool) { <-ctx.Done() }})
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	const taskT = "\x00\x00\x00\x00\x03\x12\x01t"
	for _, c := range []struct{ name, method, body, timeout, status string }{
		{"a good one", "GetTask", taskT, "99999999H", "0"},
		{"no message", "GetTask", "", "", "3"},
		{"half a message", "GetTask", taskT[:6], "", "3"},
		{"two messages", "GetTask", taskT + taskT, "", "3"},
		{"not protobuf", "GetTask", "\x00\x00\x00\x00\x01\xff", "", "3"},
		{"four gigabytes", "GetTask", "\x00\xff\xff\xff\xff", "", "8"},
		{"compressed", "GetTask", "\x01" + taskT[1:], "", "12"},
		{"no such method", "Dance", taskT, "", "12"},
		{"a deadline", "SubscribeToTask", taskT, "1m", "4"},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/"+wire.GRPCService+"/"+c.method, strings.NewReader(c.body))
		request.Header = http.Header{"Content-Type": {"application/grpc+proto"}, "Grpc-Timeout": {c.timeout}}
		response, err := transport.RoundTrip(request)
		must(t, err)
		_, err = io.Copy(io.Discard, response.Body)
		must(t, err)
		response.Body.Close()
		if got := response.Header.Get("Grpc-Status") + response.Trailer.Get("Grpc-Status"); got != c.status {
			t.Errorf("%s: got status %q, want %s", c.name, got, c.status)
		}
	}
}
