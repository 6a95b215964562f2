package outbound

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/proxy"
)

// connectTimeout bounds a dial, and again a TLS handshake. It leaves room for
// three lost SYN packets.
const connectTimeout = 10 * time.Second

// conn is a connection to a checked address.
type conn struct {
	net.Conn
	reach   Reach
	written atomic.Int64
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.written.Add(int64(n))
	return n, err
}

// checked returns the conn beneath a connection that a Transport made.
func checked(c net.Conn) *conn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	own, _ := c.(*conn)
	return own
}

// DialContext returns a dialer of host:port addresses, in the shape that
// grpc.WithContextDialer takes. Set plaintext if TLS will not be spoken on the
// connection, which confines it to the allowed networks.
func (g *Guard) DialContext(reach Reach, plaintext bool) func(ctx context.Context, address string) (net.Conn, error) {
	direct := &net.Dialer{
		Resolver: g.config.Resolver,
		// The check runs on the address about to be connected to, so a name
		// cannot resolve one way for the check and another for the connection.
		Control: func(_, address string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(address)
			if err != nil {
				return refuse("it is not an IP address")
			}
			return g.checkAddr(reach, plaintext, target.Addr())
		},
	}
	return func(ctx context.Context, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		if !plaintext {
			via, err := g.config.Proxy(&url.URL{Scheme: "https", Host: address})
			if err != nil {
				return nil, fmt.Errorf("%w: %w", errProxy, err)
			}
			if via != nil {
				return g.dialVia(ctx, via, reach, address)
			}
		}
		c, err := direct.DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		remote, _ := c.RemoteAddr().(*net.TCPAddr)
		return &conn{Conn: c, reach: g.reachOf(remote.AddrPort().Addr())}, nil
	}
}

// dialVia resolves the name here and gives the proxy only the checked address.
func (g *Guard) dialVia(ctx context.Context, via *url.URL, reach Reach, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := g.config.Resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, addr := range addrs {
		if err := g.checkAddr(reach, false, addr); err != nil {
			failures = append(failures, err)
			continue
		}
		c, err := g.tunnel(ctx, via, net.JoinHostPort(addr.Unmap().String(), port))
		if err == nil {
			return &conn{Conn: c, reach: g.reachOf(addr)}, nil
		}
		failures = append(failures, fmt.Errorf("%w: %w", errProxy, err))
	}
	return nil, errors.Join(failures...)
}

// tunnel asks a proxy for a connection to target. The proxy's own address is
// the operator's choice, so it is not checked.
func (g *Guard) tunnel(ctx context.Context, via *url.URL, target string) (net.Conn, error) {
	var dialer proxy.ContextDialer = &net.Dialer{}
	port := "80"
	switch via.Scheme {
	case "http":
	case "https":
		dialer, port = &tls.Dialer{Config: g.TLSConfig()}, "443"
	default:
		socks, err := proxy.FromURL(via, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", target)
	}
	if via.Port() != "" {
		port = via.Port()
	}
	c, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), port))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err = connect(c, via.User, target)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func connect(c net.Conn, user *url.Userinfo, target string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(c); err != nil {
		return err
	}
	// The buffer can be dropped: a TLS server is silent until it is spoken to.
	resp, err := http.ReadResponse(bufio.NewReader(c), req) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("CONNECT was answered with HTTP %d", resp.StatusCode)
	}
	return nil
}
