package outbound

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
)

func post(t *testing.T, g *Guard, address string, header http.Header) error {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader("order"))
	if err != nil {
		return err
	}
	if header != nil {
		req.Header = header
	}
	resp, err := g.Client(Private).Do(req)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.Body.Close()
}

func TestAPostIsNotReplayedWhenAPooledConnectionDrops(t *testing.T) {
	var drops atomic.Int64
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") == "1" {
			drops.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	g := newGuard(t, loopback())
	if err := post(t, g, server.URL, nil); err != nil {
		t.Fatal(err)
	}
	err := post(t, g, server.URL, http.Header{"Idempotency-Key": {"1"}})
	if err == nil || NotSent(err) || drops.Load() != 1 {
		t.Errorf("arrived %d times with error %v; want once, with an unknown outcome", drops.Load(), err)
	}
}

func TestFailingToConnectProvesNonDelivery(t *testing.T) {
	closed := serve(t, hello)
	closed.Close()
	for _, address := range []string{closed.URL, serveTLS(t, hello).URL, "ftp://127.0.0.1/"} {
		if err := post(t, newGuard(t, loopback()), address, nil); !NotSent(err) {
			t.Errorf("%s: %v does not prove non-delivery", address, err)
		}
	}
}

func TestAnHTTP2PostIsResentOnlyIfThePeerDisownsIt(t *testing.T) {
	for name, test := range map[string]struct {
		turnDown func(f *http2.Framer, stream uint32) error
		resent   bool
	}{
		"REFUSED_STREAM":    {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) }, true},
		"GOAWAY before it":  {func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, true},
		"PROTOCOL_ERROR":    {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeProtocol) }, false},
		"INTERNAL_ERROR":    {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeInternal) }, false},
		"a lost connection": {func(*http2.Framer, uint32) error { return io.EOF }, false},
	} {
		t.Run(name, func(t *testing.T) {
			var arrivals atomic.Int64
			server := unstarted(t, nil)
			server.EnableHTTP2 = true
			server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, c *tls.Conn, _ http.Handler) {
				_, _ = io.CopyN(io.Discard, c, int64(len(http2.ClientPreface)))
				framer := http2.NewFramer(c, c)
				for err := framer.WriteSettings(); err == nil; {
					var frame http2.Frame
					frame, err = framer.ReadFrame()
					if data, ok := frame.(*http2.DataFrame); !ok || !data.StreamEnded() {
						continue
					}
					if id := frame.Header().StreamID; arrivals.Add(1) == 1 {
						err = test.turnDown(framer, id)
					} else {
						const status200 = 0x88
						err = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
					}
				}
			}}
			server.StartTLS()
			err := post(t, newGuard(t, loopback(server)), server.URL, nil)
			if n := arrivals.Load(); test.resent && (err != nil || n != 2) || !test.resent && (err == nil || NotSent(err) || n != 1) {
				t.Errorf("arrived %d times with error %v", n, err)
			}
		})
	}
}

func TestConcurrentCallsKeepTheirConnections(t *testing.T) {
	const callers = 32
	var opened atomic.Int64
	var together sync.WaitGroup
	server := unstarted(t, func(w http.ResponseWriter, r *http.Request) { together.Done(); together.Wait(); hello(w, r) })
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	g := newGuard(t, loopback())
	for range 4 {
		together.Add(callers)
		var calls sync.WaitGroup
		for range callers {
			calls.Go(func() {
				if err := post(t, g, server.URL, nil); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	}
	// net/http may give up on a connection whose write is slow to be confirmed.
	if n := opened.Load(); n >= 2*callers {
		t.Errorf("%d connections served four rounds of %d calls", n, callers)
	}
}
