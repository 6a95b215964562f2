package api

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestStoppingEndsStreamsAndLetsRequestsFinish(t *testing.T) {
	overBothVersions(t, Limits{}, func(t *testing.T, f *fixture) {
		events := f.open("alice", "/do/stream", nil)
		held := f.hold("bob", 0)
		go f.stop() //nolint:errcheck // the cleanup checks it
		f.wantEnded("shutting down")
		_, err := io.ReadAll(events)
		must(t, err)
		close(f.release)
		(<-held).want(t, http.StatusOK, "")
	})
}

func TestStoppingCutsOffARequestThatTakesTooLong(t *testing.T) {
	f := start(t, Config{Limits: Limits{Drain: time.Millisecond}})
	f.hold("bob", 0)
	must(t, f.stop())
	f.wantEnded("shutting down")
}

func TestAStoppingServerIsNotReadyWhileItStillServes(t *testing.T) {
	f := start(t, Config{DrainDelay: 2 * time.Second})
	t.Parallel()
	go f.stop() //nolint:errcheck // the cleanup checks it
	f.await("readiness to end", func() bool { return f.get("", "/readyz").status == http.StatusServiceUnavailable })
	f.get("alice", "/do/echo").want(t, http.StatusOK, "")
}

func TestRevokingATokenEndsItsStreamsAndNoOthers(t *testing.T) {
	f := start(t, Config{})
	f.open("alice", "/do/stream", nil)
	f.open("bob", "/do/stream", nil)
	_, err := f.tokens.Revoke(t.Context(), "root", "alice", "")
	must(t, err)
	f.wantEnded("revoked")
	f.await("one stream to be left", func() bool { open, _ := f.Load(); return open == 1 })
	f.release <- struct{}{}
}

// writeCertificate saves a new certificate and key for 127.0.0.1 in one file,
// and returns a client that trusts no other.
func writeCertificate(t *testing.T, path string) *http.Client {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	must(t, os.WriteFile(path, both, 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(both)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
}

func TestTLSTakesUpARenewedCertificateAndSurvivesABrokenOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tls.pem")
	first := writeCertificate(t, path)
	config, err := loadTLS(path, path, slog.New(slog.DiscardHandler), time.Nanosecond)
	must(t, err)
	f := start(t, Config{TLS: config})
	f.url, f.client = strings.Replace(f.url, "http", "https", 1), first
	f.get("alice", "/do/echo").want(t, http.StatusOK, "HTTP/2")

	f.client = writeCertificate(t, path)
	f.get("alice", "/do/echo").want(t, http.StatusOK, "")
	must(t, os.WriteFile(path, []byte("half written"), 0o600))
	f.get("alice", "/do/echo").want(t, http.StatusOK, "")
}
