//go:build linux

package crawler

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"a2aregistry/keys"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
	"a2aregistry/verify"
)

// BenchmarkDomains compares crawls with a bare loop that fetches each domain's
// card and keys and verifies the card. The publishers run in this process, so
// their cost is on both sides.
func BenchmarkDomains(b *testing.B) {
	for _, scheme := range []string{"https", "http"} {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", scheme, n), func(b *testing.B) {
				origins, roots := publishers(b, scheme, n)
				var bare, first, again cost
				for b.Loop() {
					bare.add(func() { fetchAndVerify(b, origins, roots) })
					r := rigWith(b, storetest.Open(b), loopbackGuard(b, roots), nil)
					first.add(func() {
						for part := range slices.Chunk(origins, 1000) {
							must(r.Add(b.Context(), "admin", false, part...))
						}
						r.settle()
					})
					r.crawlUnchanged(&again, n)
				}
				b.ReportMetric(float64(bare.cpu.Microseconds())/float64(b.N*n), "bare-cpu-µs/domain")
				first.report(b, "first", bare)
				again.report(b, "again", bare)
			})
		}
	}
}

// BenchmarkCatalog crawls one domain that lists 10,000 signed cards.
func BenchmarkCatalog(b *testing.B) {
	const n = 10_000
	s := newSite(b)
	s.publish(n)
	var first, again cost
	for b.Loop() {
		r := newRig(b)
		first.add(func() { r.begin(s.URL, false); r.settle() })
		r.crawlUnchanged(&again, n)
	}
	b.ReportMetric(first.cpu.Seconds()/float64(b.N), "first-cpu-s")
	b.ReportMetric(again.cpu.Seconds()/float64(b.N), "again-cpu-s")
}

func (r *rig) settle() {
	for !r.idle() {
		time.Sleep(50 * time.Millisecond)
	}
}

// crawlUnchanged times the next scheduled pass, which must give the index
// nothing to do: the index takes in an agent only when its edition changes.
func (r *rig) crawlUnchanged(c *cost, agents int) {
	defer r.stop()
	editions := func() (all []string) {
		for _, domain := range must(r.Domains(r.t.Context(), store.DomainFilter{Limit: agents})) {
			for _, agent := range r.config.Catalog.InDomain(domain.ID) {
				all = append(all, agent.Edition)
			}
		}
		return all
	}
	before := editions()
	r.config.Guard.Close()
	c.add(func() { r.pass(defaultInterval * 5 / 4); r.settle() })
	if active, _ := r.config.Catalog.Totals(); active != agents || !slices.Equal(editions(), before) {
		r.t.Errorf("%d of %d agents are active, or the second pass changed one", active, agents)
	}
}

type cost struct{ wall, cpu time.Duration }

func (c *cost) add(work func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for this process.
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began, used := time.Now(), cpu()
	work()
	c.wall, c.cpu = c.wall+time.Since(began), c.cpu+cpu()-used
}

func (c *cost) report(b *testing.B, name string, bare cost) {
	b.ReportMetric(c.wall.Seconds()/bare.wall.Seconds(), name+"/bare-time")
	b.ReportMetric(c.cpu.Seconds()/bare.cpu.Seconds(), name+"/bare-cpu")
}

func fetchAndVerify(b *testing.B, origins []string, roots *x509.CertPool) {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConns: 256}}
	defer client.CloseIdleConnections()
	get := func(url string) []byte {
		resp := must(client.Get(url)) //nolint:bodyclose // It is closed on the next line.
		defer resp.Body.Close()
		return must(io.ReadAll(resp.Body))
	}
	var workers errgroup.Group
	workers.SetLimit(64)
	for _, origin := range origins {
		workers.Go(func() error {
			if result := verify.Card(get(origin+cardPath), must(verify.ParseKeySet(get(origin+keys.WellKnownPath)))); result.Verdict != verify.Verified {
				return fmt.Errorf("%s: %s", origin, result.Reason)
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		b.Fatal(err)
	}
}

// publishers serves n domains, each with its own loopback address, certificate,
// key and card of three skills.
func publishers(b *testing.B, scheme string, n int) (origins []string, roots *x509.CertPool) {
	key, expiry := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), time.Now().Add(time.Hour)
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "benchmark"}, NotAfter: expiry, IsCA: true, BasicConstraintsValid: true}
	authority = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key))))
	roots = x509.NewCertPool()
	roots.AddCert(authority)

	files := map[string]http.HandlerFunc{}
	var listeners []net.Listener
	for i := range n {
		ip := net.IPv4(127, 1, byte(i/250), byte(1+i%250))
		listener := must(net.Listen("tcp", ip.String()+":0"))
		if scheme == "https" {
			leaf := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{IPAddresses: []net.IP{ip}, NotAfter: expiry}, authority, key.Public(), key))
			listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}})
		}
		host, name, signer := listener.Addr().String(), fmt.Sprint("agent", i), must(verify.GenerateSigner())
		skills := object{"skills": []object{skill(name + "-orders"), skill(name + "-refunds"), skill(name + "-quotes")}}
		files[host+cardPath] = file(must(signer.Sign(unsignedCard(scheme+"://"+host, name, skills), "")))
		files[host+keys.WellKnownPath] = file(signer.KeySet().JSON())
		origins, listeners = append(origins, scheme+"://"+host), append(listeners, listener)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler, ok := files[r.Host+r.URL.Path]; ok {
			handler(w, r)
		} else {
			http.NotFound(w, r)
		}
	})}
	b.Cleanup(func() { server.Close() })
	for _, listener := range listeners {
		go server.Serve(listener) //nolint:errcheck // It ends when the server is closed.
	}
	return origins, roots
}
