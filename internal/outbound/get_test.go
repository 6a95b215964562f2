package outbound

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"code.dny.dev/ssrf"
)

type bearer struct{ next http.RoundTripper }

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "secret")
	return b.next.RoundTrip(req)
}

// redirector redirects to the URL in its query, and otherwise echoes Authorization.
func redirector(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery != "" {
		http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
		return
	}
	_, _ = io.WriteString(w, "got "+r.Header.Get("Authorization"))
}

func TestCredentialsNeverFollowARedirect(t *testing.T) {
	first, second := serve(t, redirector), serve(t, redirector)
	g := newGuard(t, loopback())
	for path, want := range map[string]string{"/": "got secret", "/?/here": "got ", "/?" + second.URL: "got "} {
		resp, err := g.Get(t.Context(), Request{URL: first.URL + path, Reach: Private, MaxBytes: 99, Authenticated: bearer{g.Transport(Private)}})
		if err != nil || string(resp.Body) != want {
			t.Errorf("%s: got %+v, %v; want %q", path, resp, err, want)
		}
	}
	resp, err := g.Client(Private).Get(first.URL + "/?/here")
	if err != nil || resp.StatusCode != http.StatusFound {
		t.Fatalf("the client got %v, %v; want the redirect itself", resp, err)
	}
	resp.Body.Close()
}

func TestRedirectsKeepToTheirLimits(t *testing.T) {
	first, second := serve(t, redirector), serve(t, redirector)
	get := func(path string) error {
		_, err := newGuard(t, loopback()).Get(t.Context(), Request{URL: first.URL + path, Reach: Private, MaxBytes: 99, SameOrigin: true})
		return err
	}
	if err := get(strings.Repeat("/?", maxRedirects) + "/"); err != nil {
		t.Error(err)
	}
	wantFailure(t, get(strings.Repeat("/?", maxRedirects+1)+"/"), Refused, "more than 5 times")
	wantFailure(t, get("/?"+second.URL), Refused, "another origin")
}

// pretendPublic makes a guard take a loopback address for a public one.
func pretendPublic(g *Guard) {
	g.public = ssrf.New(ssrf.WithAllowedV4Prefixes(netip.MustParsePrefix("127.0.0.1/32")))
}

func TestAPublicServerCannotRedirectIntoAnAllowedNetwork(t *testing.T) {
	public := serveTLS(t, redirector)
	g := newGuard(t, loopback(public))
	pretendPublic(g)
	if resp, err := g.Get(t.Context(), Request{URL: public.URL, Reach: Private, MaxBytes: 99}); err != nil || resp.Reach != Public {
		t.Fatalf("got %+v, %v; want public reach", resp, err)
	}
	private := strings.Replace(public.URL, "127.0.0.1", "127.0.0.2", 1)
	_, err := g.Get(t.Context(), Request{URL: public.URL + "/?" + private, Reach: Private})
	if wantFailure(t, err, Refused, "named by a public one"); !errors.Is(err, ErrRedirected) {
		t.Errorf("%v does not tell of the redirect", err)
	}
	_, err = g.Get(t.Context(), Request{URL: serve(t, hello).URL, Reach: Private})
	wantFailure(t, err, Refused, "plain HTTP")
}

func TestFailuresAreClassifiedAndExplained(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/long":
			_, _ = w.Write(make([]byte, 1001))
		case "/bomb":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = zipped.Write(make([]byte, 100_000))
			zipped.Close()
		case "/cut":
			w.Header().Set("Content-Length", "100")
			hello(w, r)
		case "/stall":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	closed := serve(t, hello)
	closed.Close()
	config := loopback()
	config.Resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no DNS") }}
	get := func(address string, timeout time.Duration) error {
		_, err := newGuard(t, config).Get(t.Context(), Request{URL: address, Reach: Private, MaxBytes: 1000, Timeout: timeout})
		return err
	}
	wantFailure(t, get(server.URL+"/long", 0), TooLarge, "1000 bytes")
	wantFailure(t, get(server.URL+"/bomb", 0), TooLarge, "1000 bytes")
	wantFailure(t, get(server.URL+"/cut", 0), Broken, "complete")
	wantFailure(t, get(server.URL+"/stall", 50*time.Millisecond), Timeout, "in time")
	wantFailure(t, get(closed.URL, 0), Unreachable, "refused")
	wantFailure(t, get("https://acme.invalid", 0), DNS, "DNS")
	wantFailure(t, get(strings.Replace(server.URL, "http", "https", 1), 0), TLS, "does not speak TLS")
}

func TestAnEgressProxyIsGivenOnlyTheCheckedAddress(t *testing.T) {
	server := serveTLS(t, hello)
	asked := make(chan string, 10)
	egress := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if asked <- r.Method + " " + r.Host; r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		defer upstream.Close()
		downstream, _, _ := w.(http.Hijacker).Hijack()
		defer downstream.Close()
		_, _ = io.WriteString(downstream, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(upstream, downstream) //nolint:errcheck // It ends with the connection.
		_, _ = io.Copy(downstream, upstream)
	})
	via, _ := url.Parse(egress.URL)
	config := loopback(server)
	config.Proxy = func(*url.URL) (*url.URL, error) { return via, nil }
	g := newGuard(t, config)
	named := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)

	_, err := g.Get(t.Context(), Request{URL: named, Reach: Public})
	if wantFailure(t, err, Refused, "address"); len(asked) > 0 {
		t.Fatalf("the proxy was asked for %s", <-asked)
	}
	_, err = g.Get(t.Context(), Request{URL: named, Reach: Private})
	wantFailure(t, err, Unreachable, "egress proxy")
	if got, want := <-asked, "CONNECT "+server.Listener.Addr().String(); got != want {
		t.Errorf("the proxy was asked for %q, want %q", got, want)
	}
	via.User = url.UserPassword("me", "pw")
	if resp, err := g.Get(t.Context(), Request{URL: server.URL, Reach: Private, MaxBytes: 5}); err != nil || string(resp.Body) != "hello" || resp.Reach != Private {
		t.Errorf("got %+v, %v", resp, err)
	}
}
