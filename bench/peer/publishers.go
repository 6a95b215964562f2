package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"a2aregistry/bench/corpus"
	"a2aregistry/keys"
	"a2aregistry/verify"
)

const cardPath = "/.well-known/agent-card.json"

// document serves JSON as a static host does, with an ETag.
func document(content []byte) http.Handler {
	etag := fmt.Sprintf(`"%.8x"`, sha256.Sum256(content))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	})
}

func (s settings) authorityFile() string { return filepath.Join(s.dir, "authority.pem") }

// publishers serves one domain for each agent, each with its own loopback address,
// certificate, signing key and card. Its own URL lists their origins.
func publishers(s settings) http.Handler {
	key, expiry := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "benchmark"}, NotAfter: expiry, IsCA: true, BasicConstraintsValid: true}
	authority = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key))))
	check(os.WriteFile(s.authorityFile(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw}), 0o600))

	origins := make([]string, s.agents)
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range origins {
		workers.Go(func() error {
			ip, signer := net.IPv4(127, 1, byte(i/250), byte(1+i%250)), must(verify.GenerateSigner())
			leaf := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{IPAddresses: []net.IP{ip}, NotAfter: expiry}, authority, key.Public(), key))
			listener := must(tls.Listen("tcp", ip.String()+":0", &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}}))
			origins[i] = "https://" + listener.Addr().String()

			mux, skills := http.NewServeMux(), corpus.Skills(s.seed, i, s.skills)
			mux.Handle(cardPath, document(must(signer.Sign(corpus.Card(fmt.Sprint(skills[0].Name, " ", i), s.agentURL, false, skills), ""))))
			mux.Handle(keys.WellKnownPath, document(signer.KeySet().JSON()))
			// Idle connections would use up the file descriptors that the listeners leave.
			server := &http.Server{Handler: mux, IdleTimeout: 2 * time.Second}
			go func() { log.Fatal(server.Serve(listener)) }()
			return nil
		})
	}
	check(workers.Wait())
	return document(must(json.Marshal(origins)))
}

// fetchAndVerify takes a list of origins, and keeps nothing of what it finds.
func fetchAndVerify(s settings) http.Handler {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(s.authorityFile())))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConns: 256}}
	get := func(url string) []byte {
		response, err := client.Get(url)
		check(err)
		defer response.Body.Close()
		return must(io.ReadAll(response.Body))
	}
	return inProcess(func(origins string) {
		var workers errgroup.Group
		workers.SetLimit(64)
		for origin := range strings.FieldsSeq(origins) {
			workers.Go(func() error {
				return verified(get(origin+cardPath), must(verify.ParseKeySet(get(origin+keys.WellKnownPath))))
			})
		}
		check(workers.Wait())
	})
}
