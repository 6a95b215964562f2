package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func newGuard(t *testing.T, config Config) *Guard {
	if config.Proxy == nil {
		config.Proxy = func(*url.URL) (*url.URL, error) { return nil, nil }
	}
	g := New(config)
	t.Cleanup(g.Close)
	return g
}

// loopback allows the loopback network, and trusts the given servers.
func loopback(trusted ...*httptest.Server) Config {
	config := Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, RootCAs: x509.NewCertPool()}
	for _, server := range trusted {
		config.RootCAs.AddCert(server.Certificate())
	}
	return config
}

func unstarted(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := unstarted(t, handler)
	server.Start()
	return server
}

func serveTLS(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := unstarted(t, handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	return server
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

func wantFailure(t *testing.T, err error, class Failure, words string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", class)
	}
	if got, text := Explain(err); got != class || !strings.Contains(text, words) || strings.Contains(text, "127.0") {
		t.Errorf("%v is explained as %s: %q; want %s with %q and no address", err, got, text, class, words)
	}
}

// CheckURL makes no connection, so these addresses are only ever compared.
func TestURLsAreJudgedBySchemeAddressAndReach(t *testing.T) {
	g := newGuard(t, Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}})
	for address, want := range map[string][2]bool{ // Public, then Private
		"https://acme.example/x":       {true, true},
		"https://93.184.216.34:8443":   {true, true},
		"https://[2606:2800:220:1::1]": {true, true},
		"https://[64:ff9b::5db8:d822]": {true, true},
		"https://10.1.2.3":             {false, true},
		"http://10.1.2.3":              {false, true},
		"https://[::ffff:10.1.2.3]":    {false, true},
		"http://intranet":              {false, true},
		"http://93.184.216.34":         {},
		"https://10.2.0.1":             {},
		"https://127.0.0.1":            {},
		"https://LOCALHOST.":           {},
		"https://0.0.0.0":              {},
		"https://169.254.1.1":          {},
		"https://100.64.0.1":           {},
		"https://[::1]":                {},
		"https://[::ffff:127.0.0.1]":   {},
		"https://[64:ff9b::7f00:1]":    {},
		"https://[2002:7f00:1::]":      {},
		"https://[fd00::1]":            {},
		"https://[fe80::1%25eth0]":     {},
		"https://me:pw@acme.example":   {},
		"file:///card.json":            {},
		"https:///card.json":           {},
	} {
		if got := [2]bool{g.CheckURL(Public, address) == nil, g.CheckURL(Private, address) == nil}; got != want {
			t.Errorf("%s passes %v, want %v", address, got, want)
		}
	}
}

func TestARefusedAddressIsNeverConnectedTo(t *testing.T) {
	var connections atomic.Int64
	server := unstarted(t, hello)
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.StartTLS()
	for _, address := range []string{server.URL, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)} {
		for g, reach := range map[*Guard]Reach{newGuard(t, Config{}): Private, newGuard(t, loopback(server)): Public} {
			_, err := g.Get(t.Context(), Request{URL: address, Reach: reach, MaxBytes: 5})
			if wantFailure(t, err, Refused, "address"); !NotSent(err) {
				t.Errorf("%v does not prove non-delivery", err)
			}
			_, err = g.DialContext(reach, false)(t.Context(), strings.TrimPrefix(address, "https://"))
			wantFailure(t, err, Refused, "address")
		}
	}
	if n := connections.Load(); n != 0 {
		t.Errorf("the server saw %d connection events", n)
	}
}

func TestAPrivateAuthorityIsTrustedOnlyOnceLoaded(t *testing.T) {
	server := serveTLS(t, hello)
	config, request := loopback(), Request{URL: server.URL, Reach: Private, MaxBytes: 5}
	_, err := newGuard(t, config).Get(t.Context(), request)
	wantFailure(t, err, TLS, "unknown authority")

	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if config.RootCAs, err = LoadRoots(file); err != nil {
		t.Fatal(err)
	}
	if resp, err := newGuard(t, config).Get(t.Context(), request); err != nil || string(resp.Body) != "hello" || resp.Reach != Private {
		t.Errorf("got %+v, %v", resp, err)
	}
	if _, err := LoadRoots("guard.go"); err == nil || !strings.Contains(err.Error(), "no PEM certificate") {
		t.Errorf("loading a file that is no certificate: %v", err)
	}
}

func TestAClientCertificateIsPresentedByItsOwnPoolAlone(t *testing.T) {
	server := unstarted(t, func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	g := newGuard(t, loopback(server))
	config := g.TLSConfig()
	config.Certificates = server.TLS.Certificates
	request := Request{URL: server.URL, Reach: Private, Authenticated: g.NewTransport(Private, config)}
	for _, want := range []int{http.StatusOK, http.StatusUnauthorized} {
		if resp, err := g.Get(t.Context(), request); err != nil || resp.Status != want {
			t.Errorf("got %+v, %v; want %d", resp, err, want)
		}
		request.Authenticated = nil
	}
}

func TestARefusalSaysWhetherAllowingANetworkWouldHelp(t *testing.T) {
	for address, want := range map[string]bool{"http://localhost": true, "https://127.0.0.1": true, "ftp://localhost": false} {
		refused, _ := errors.AsType[*RefusedError](New(Config{}).CheckURL(Private, address))
		if refused == nil || refused.OfNetwork() != want {
			t.Errorf("%s: got %v", address, refused)
		}
	}
}
