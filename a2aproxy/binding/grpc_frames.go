package binding

import (
	"encoding/base64"
	"encoding/binary"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"a2aregistry/a2aproxy/internal/capped"
	"a2aregistry/wire"
)

// This file is gRPC's framing over net/http. grpc.Server can share a port too,
// but then it takes more goroutines for each call and flushes each event alone.

const (
	grpcMediaType = "application/grpc"
	// A message follows a flag for compression and its length.
	prefixBytes = 5
)

func readFrame(body io.Reader) ([]byte, error) {
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(body, prefix[:]); err != nil {
		return nil, bodyError(err)
	}
	if prefix[0] != 0 {
		// Unimplemented, which is what gRPC asks for.
		return nil, wire.Errorf(wire.MethodNotFound, "compressed requests are not supported; turn compression off")
	}
	data, err := capped.Read(body, int64(binary.BigEndian.Uint32(prefix[1:])), MaxRequestBytes)
	if err == nil {
		// Reading the end stops the server's clock on the body.
		if n, _ := body.Read(prefix[:1]); n > 0 {
			return nil, wire.Errorf(wire.InvalidRequest, "a call takes one request message")
		}
	}
	return data, bodyError(err)
}

var timeoutUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// grpcTimeout reads the client's deadline, which is written as 30S or 250m.
func grpcTimeout(header http.Header) (time.Duration, bool) {
	text := header.Get("Grpc-Timeout")
	if text == "" {
		return 0, false
	}
	unit := timeoutUnits[text[len(text)-1]]
	count, err := strconv.ParseInt(text[:len(text)-1], 10, 64)
	return time.Duration(count) * unit, err == nil && unit != 0 && time.Duration(count) <= math.MaxInt64/unit
}

// grpcWriter writes the messages and the status of one call.
type grpcWriter struct {
	w      http.ResponseWriter
	opened bool
}

func (g *grpcWriter) open() {
	if !g.opened {
		g.opened = true
		header := g.w.Header()
		header["Content-Type"], header["Grpc-Accept-Encoding"] = []string{grpcMediaType}, []string{"identity"}
		// Given a length, some clients would not wait for the trailers.
		header["Content-Length"] = nil
		g.w.WriteHeader(http.StatusOK)
	}
}

func (g *grpcWriter) send(op wire.Operation, value wire.Value) error {
	message := op.ProtoReply()
	if err := wire.ToProto(value, message); err != nil {
		return wire.Errorf(wire.InvalidAgentResponse, "%v; use JSON-RPC or HTTP+JSON to read this reply", err)
	}
	frame, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, prefixBytes), message)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-prefixBytes))
	g.open()
	_, err = g.w.Write(frame)
	return gone(err)
}

func (g *grpcWriter) flush() error {
	g.open()
	return gone(http.NewResponseController(g.w).Flush())
}

// end writes the status: as trailers, or in the header if nothing came before.
func (g *grpcWriter) end(failure *wire.Error) {
	header, prefix := g.w.Header(), ""
	if g.opened {
		prefix = http.TrailerPrefix
	}
	header[prefix+"Grpc-Status"] = []string{"0"}
	if failure != nil {
		status := failure.GRPCStatus()
		details, _ := proto.Marshal(status.Proto()) // it holds only valid text
		header[prefix+"Grpc-Status"] = []string{strconv.Itoa(int(status.Code()))}
		header[prefix+"Grpc-Message"] = []string{url.PathEscape(status.Message())}
		header[prefix+"Grpc-Status-Details-Bin"] = []string{base64.RawStdEncoding.EncodeToString(details)}
	}
	g.open()
}
