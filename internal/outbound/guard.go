// Package outbound is the one way out of the registry. Every URL that a
// publisher, an agent or a caller supplies is reached through a Guard, which
// checks the address at the moment it connects.
package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"code.dny.dev/ssrf"
	"golang.org/x/net/http/httpproxy"
)

// Reach is the set of addresses that a request may go to.
type Reach uint8

const (
	// Public is HTTPS to public addresses.
	Public Reach = iota
	// Private adds the allowed networks, over plain HTTP too. It is for what an
	// admin registered, and for what a document from those networks names.
	Private
)

// Config holds an operator's choices. The zero value reaches public addresses only.
type Config struct {
	// AllowNetworks are the private ranges that Private opens.
	AllowNetworks []netip.Prefix
	// RootCAs are the trusted authorities; nil means the system's. See LoadRoots.
	RootCAs *x509.CertPool
	// Proxy picks the egress proxy (http, https or socks5) for a URL, or none.
	// Nil follows HTTPS_PROXY and NO_PROXY.
	Proxy func(*url.URL) (*url.URL, error)
	// Resolver looks up host names; nil means the system's.
	Resolver *net.Resolver
}

// Guard makes connections and requests that keep to a Reach. It is safe for
// concurrent use.
type Guard struct {
	config Config
	public *ssrf.Guardian
	// Documents have pools of their own, so that a crawl of many hosts does not
	// evict the connections that calls to agents depend on.
	calls, documents [2]*Transport
}

// New returns a Guard.
func New(config Config) *Guard {
	if config.Proxy == nil {
		config.Proxy = httpproxy.FromEnvironment().ProxyFunc()
	}
	g := &Guard{config: config, public: ssrf.New()}
	for _, reach := range []Reach{Public, Private} {
		g.calls[reach] = g.NewTransport(reach, g.TLSConfig())
		g.documents[reach] = g.newTransport(reach, g.TLSConfig(), idleDocuments)
	}
	return g
}

// Transport returns the shared pool for a reach.
func (g *Guard) Transport(reach Reach) *Transport { return g.calls[reach] }

// Client returns a client on the shared pool. See Transport.Client.
func (g *Guard) Client(reach Reach) *http.Client { return g.calls[reach].Client() }

// TLSConfig returns a fresh copy of the TLS settings, to be given to gRPC, or
// to NewTransport once a client certificate or other RootCAs are set.
func (g *Guard) TLSConfig() *tls.Config {
	return &tls.Config{RootCAs: g.config.RootCAs, MinVersion: tls.VersionTLS12}
}

// Close closes the idle connections of the shared pools.
func (g *Guard) Close() {
	for _, t := range slices.Concat(g.calls[:], g.documents[:]) {
		t.CloseIdleConnections()
	}
}

// CheckURL refuses a URL that no request within reach could go to. It looks up
// no name, so a URL that passes can still be refused when it is dialled.
func (g *Guard) CheckURL(reach Reach, rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil {
		return refuse("it is not a valid URL")
	}
	if err := g.checkForm(reach, u); err != nil {
		return err
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		if g.checkAddr(reach, u.Scheme == "http", netip.IPv6Loopback()) == nil {
			return nil
		}
		host = "127.0.0.1"
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return g.checkAddr(reach, u.Scheme == "http", addr)
	}
	return nil
}

func (g *Guard) checkForm(reach Reach, u *url.URL) error {
	switch {
	case u.Scheme != "https" && u.Scheme != "http":
		return refuse("the URL must start with https://")
	case u.Hostname() == "":
		return refuse("the URL has no host")
	case u.User != nil:
		return refuse("the URL must not hold a user name or password")
	case u.Scheme == "http" && (reach == Public || len(g.config.AllowNetworks) == 0):
		return refuse(httpsOnly)
	}
	return nil
}

const httpsOnly = "plain HTTP is only for private networks that the operator has allowed; use https://"

func (g *Guard) checkAddr(reach Reach, plaintext bool, addr netip.Addr) error {
	addr = addr.Unmap()
	if g.reachOf(addr) == Public {
		if plaintext {
			return refuse(httpsOnly)
		}
		return nil
	}
	if !slices.ContainsFunc(g.config.AllowNetworks, func(p netip.Prefix) bool { return p.Contains(addr) }) {
		return &RefusedError{Addr: addr, Reason: "it is not a public address, nor in a network that the operator has allowed"}
	}
	if reach == Public {
		return &RefusedError{Addr: addr, Reason: "it is a private address, and was named by a public one"}
	}
	return nil
}

// reachOf returns the least reach that takes in an address.
func (g *Guard) reachOf(addr netip.Addr) Reach {
	addr = addr.Unmap()
	if ssrf.IPv6NAT64Prefix.Contains(addr) { // How an IPv6-only host sees an IPv4 one.
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	if addr.IsValid() && g.public.SafeAddr(addr) == nil {
		return Public
	}
	return Private
}

// LoadRoots returns the system's certificate authorities plus those in the PEM files.
func LoadRoots(files ...string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's certificate authorities: %w", err)
	}
	for _, file := range files {
		pem, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("read certificate authority: %w", err)
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate (-----BEGIN CERTIFICATE-----)", file)
		}
	}
	return roots, nil
}
