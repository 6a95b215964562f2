package outbound

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"
)

const (
	// writeBuffer holds an ordinary request. Every open stream keeps one.
	writeBuffer = 2 << 10
	// idleCalls keeps a connection for every call of a busy agent. Go's default
	// of two per host nearly triples the cost of a proxied call.
	idleCalls = 2048
	// idleDocuments covers the domains being crawled at one time, each of which
	// would otherwise shake hands again between its card and its keys.
	idleDocuments = 1024
	// idleTimeout is under the 60 seconds after which common load balancers hang
	// up, since a request that crosses a hang-up has an unknown outcome.
	idleTimeout = 50 * time.Second
	// pingAfter is the silence after which an HTTP/2 connection is probed, so
	// that a dead one is found without a timer on the streams it carries.
	pingAfter = 30 * time.Second
	// maxHeaderBytes is well above what common servers will send.
	maxHeaderBytes = 256 << 10
	// maxResends bounds the new tries after pooled connections prove stale.
	maxResends = 3
)

// Transport is a pool of guarded connections. It speaks HTTP/1.1 and HTTP/2,
// puts no time limit on a reply, and never lets a request that changes
// something arrive twice. NotSent tells which of its errors prove non-delivery.
type Transport struct {
	guard         *Guard
	reach         Reach
	secure, plain *http.Transport
}

// NewTransport returns a new pool with its own TLS settings, such as a client
// certificate. Start from Guard.TLSConfig, and keep the pool for reuse.
func (g *Guard) NewTransport(reach Reach, config *tls.Config) *Transport {
	return g.newTransport(reach, config, idleCalls)
}

func (g *Guard) newTransport(reach Reach, config *tls.Config, idle int) *Transport {
	pool := func(plaintext bool) *http.Transport {
		dial := g.DialContext(reach, plaintext)
		return &http.Transport{
			DialContext:            func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
			TLSClientConfig:        config.Clone(),
			TLSHandshakeTimeout:    connectTimeout,
			ForceAttemptHTTP2:      !plaintext,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfter},
			MaxIdleConns:           idle,
			MaxIdleConnsPerHost:    idle,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
			WriteBufferSize:        writeBuffer,
		}
	}
	return &Transport{guard: g, reach: reach, secure: pool(false), plain: pool(true)}
}

// Client returns a client that follows no redirect: a 3xx is the reply.
func (t *Transport) Client() *http.Client {
	return &http.Client{
		Transport:     t,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// CloseIdleConnections closes the connections that carry no request.
func (t *Transport) CloseIdleConnections() {
	t.secure.CloseIdleConnections()
	t.plain.CloseIdleConnections()
}

// RoundTrip implements http.RoundTripper. A request with GetBody is sent again
// if a pooled connection turns out to have been closed before it left.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.guard.checkForm(t.reach, req.URL); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, &NotSentError{err}
	}
	pool := t.secure
	if req.URL.Scheme == "http" {
		pool = t.plain
	}
	body := req.Body
	for resends := 0; ; resends++ {
		var a attempt
		out := req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{GotConn: a.gotConn}))
		out.Body = body
		forbidReplay(out)
		resp, err := pool.RoundTrip(out)
		switch {
		case err == nil:
			resp.Request = req
			return resp, nil
		case !a.neverLeft(err):
			return nil, err
		case a.conns == 0 || req.GetBody == nil || resends == maxResends || req.Context().Err() != nil:
			return nil, &NotSentError{err}
		}
		if body, err = req.GetBody(); err != nil {
			return nil, &NotSentError{err}
		}
	}
}

// forbidReplay closes the two ways in which net/http silently repeats a POST
// that may have been acted on: after an HTTP/2 PROTOCOL_ERROR if it has GetBody,
// and after a lost connection if it has an idempotency key. The key is still
// sent, in a spelling that net/http does not look for.
func forbidReplay(req *http.Request) {
	req.GetBody = nil
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok {
			req.Header = maps.Clone(req.Header)
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
}

// attempt gathers the evidence on whether one request left.
type attempt struct {
	conns   int
	http1   *conn
	written int64
}

func (a *attempt) gotConn(info httptrace.GotConnInfo) {
	a.conns++
	if secure, ok := info.Conn.(*tls.Conn); ok && secure.ConnectionState().NegotiatedProtocol == "h2" {
		return
	}
	a.http1 = checked(info.Conn)
	a.written = a.http1.written.Load()
}

func (a *attempt) neverLeft(err error) bool {
	switch {
	case a.conns != 1:
		return a.conns == 0
	case a.http1 != nil:
		return a.http1.written.Load() == a.written
	}
	// GOAWAY and REFUSED_STREAM promise that a request was not processed (RFC
	// 9113, section 8.7). net/http reports them only as text; were the text to
	// change, the outcome would count as unknown, which is the safe side.
	text := err.Error()
	return strings.HasPrefix(text, "http2: Transport: cannot retry err [") && !strings.Contains(text, "PROTOCOL_ERROR")
}
