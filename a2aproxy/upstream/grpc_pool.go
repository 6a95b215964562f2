package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"a2aregistry/internal/outbound"
	"a2aregistry/wire"
)

const (
	// channelIdleTime is how long an unused gRPC connection is kept.
	channelIdleTime = time.Minute
	// pingAfter finds a dead connection under an idle stream. gRPC servers by
	// default hang up on clients that ping more often than every five minutes.
	pingAfter = 6 * time.Minute
)

// channelKey is all that a connection depends on.
type channelKey struct {
	address string
	reach   outbound.Reach
	// secrets is the stamp of the grant, which may bring TLS settings.
	secrets string
}

// channel is a connection that calls share.
type channel struct {
	conn *grpc.ClientConn
	// lastError is why it could not connect. gRPC itself keeps only the text.
	lastError atomic.Pointer[error]
	// The pool's lock guards these.
	users int
	idle  *time.Timer
}

type grpcPool struct {
	guard    *outbound.Guard
	mu       sync.Mutex
	channels map[channelKey]*channel
}

// newStream starts a call. Its message has yet to be written, so an error
// proves that the agent has not had it.
func (p *grpcPool) newStream(ctx context.Context, t *Target, desc *grpc.StreamDesc, method string) (grpc.ClientStream, func(), error) {
	key := channelKey{address: t.Endpoint.URL, reach: t.Reach, secrets: t.Grant.Stamp()}
	ch, err := p.acquire(key, t)
	if err != nil {
		return nil, nil, failure(NotSent, wire.Unavailable, err, "the agent's card gives no valid gRPC address")
	}
	stream, err := ch.conn.NewStream(ctx, desc, method)
	if err == nil {
		return stream, func() { p.release(key, ch, false) }, nil
	}
	// gRPC would fail every call until its backoff ends. Start afresh instead.
	p.release(key, ch, ctx.Err() == nil)
	if cause := ch.lastError.Load(); cause != nil {
		err = *cause
	}
	return nil, nil, networkFailure(ctx, &outbound.NotSentError{Err: err})
}

func (p *grpcPool) acquire(key channelKey, t *Target) (*channel, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ch := p.channels[key]
	if ch == nil {
		ch = new(channel)
		if err := ch.open(p.guard, t); err != nil {
			return nil, err
		}
		ch.idle = time.AfterFunc(channelIdleTime, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if ch.users == 0 {
				p.drop(key, ch)
			}
		})
		p.channels[key] = ch
	}
	ch.users++
	return ch, nil
}

func (p *grpcPool) release(key channelKey, ch *channel, failed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ch.users--; failed || p.channels[key] != ch {
		p.drop(key, ch)
	} else if ch.users == 0 {
		ch.idle.Reset(channelIdleTime)
	}
}

// drop takes a channel out of the pool, and closes it if it carries no call.
func (p *grpcPool) drop(key channelKey, ch *channel) {
	if p.channels[key] == ch {
		delete(p.channels, key)
	}
	if ch.users == 0 {
		ch.idle.Stop()
		go ch.conn.Close() // it may wait for the peer
	}
}

func (p *grpcPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, ch := range p.channels {
		p.drop(key, ch)
	}
}

// open prepares the connection, which is made at the first call.
func (ch *channel) open(guard *outbound.Guard, t *Target) error {
	address := t.Endpoint.URL
	if !strings.Contains(address, "://") {
		address = "grpc://" + address
	}
	u, err := url.Parse(strings.Replace(address, "dns:///", "grpc://", 1))
	if err != nil || u.Hostname() == "" {
		return cmp.Or(err, errors.New("the address has no host"))
	}
	config := t.Grant.TLS()
	security := &security{
		TransportCredentials: credentials.NewTLS(cmp.Or(config, guard.TLSConfig())),
		channel:              ch,
	}
	port := "443"
	switch {
	case u.Scheme == "http":
		security.TransportCredentials, port = insecure.NewCredentials(), "80"
	case u.Scheme == "grpc" && t.Reach == outbound.Private && config == nil:
		security.redial = guard.DialContext(t.Reach, true)
	}
	security.address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	dial := guard.DialContext(t.Reach, u.Scheme == "http")
	// passthrough leaves the name to the guard, and keeps DNS from supplying a
	// service configuration with retries in it.
	ch.conn, err = grpc.NewClient("passthrough:///"+security.address,
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := dial(ctx, address)
			return conn, ch.note(err)
		}),
		grpc.WithTransportCredentials(security),
		grpc.WithDisableRetry(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxReplyBytes)),
	)
	return err
}

func (ch *channel) note(err error) error {
	if err != nil {
		ch.lastError.Store(&err)
	}
	return err
}

// security is a channel's handshake. A bare host:port does not say whether it
// speaks TLS; in an allowed private network, where plain HTTP is open too, one
// that does not is spoken to without.
type security struct {
	credentials.TransportCredentials
	channel *channel
	address string
	redial  func(context.Context, string) (net.Conn, error) // nil if TLS is a must
}

// ClientHandshake implements credentials.TransportCredentials.
func (s *security) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := s.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err == nil || s.redial == nil || !notTLS(err) {
		return conn, info, s.channel.note(err)
	}
	plain, plainErr := s.redial(ctx, s.address)
	if plainErr != nil {
		return nil, nil, s.channel.note(err)
	}
	return insecure.NewCredentials().ClientHandshake(ctx, authority, plain)
}

// notTLS recognises a server that answers a TLS hello in the clear, or hangs up.
func notTLS(err error) bool {
	_, inClear := errors.AsType[tls.RecordHeaderError](err)
	return inClear || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
}
