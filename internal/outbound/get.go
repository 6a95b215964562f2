package outbound

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"
)

const (
	// getTimeout gives a slow origin time to wake up and send a small document.
	getTimeout = 20 * time.Second
	// maxRedirects is what RFC 9309 asks of crawlers.
	maxRedirects = 5
	// maxDrain is how much of an unwanted body is read to keep its connection.
	maxDrain = 16 << 10
)

// Request asks for one document.
type Request struct {
	URL   string
	Reach Reach
	// Header is sent at every hop, so it must hold no secret.
	Header http.Header
	// MaxBytes limits the body, after decompression.
	MaxBytes int64
	// Timeout covers every hop and the body. Zero means 20 seconds.
	Timeout time.Duration
	// SameOrigin refuses a redirect to another origin, as is needed for keys.
	SameOrigin bool
	// Authenticated, if set, carries the first hop and no other, so that
	// credentials never follow a redirect. It must be built on a Transport.
	Authenticated http.RoundTripper
}

// Response is the reply at the end of any redirects.
type Response struct {
	Status int
	Header http.Header
	// Body is read only if Status is 200.
	Body []byte
	// URL is where the reply came from.
	URL *url.URL
	// Reach is that of any URL that the document names: Private only if every
	// hop was to a private address.
	Reach Reach
}

// Get fetches a document within limits of size and time. Any HTTP status is a
// Response, not an error.
func (g *Guard) Get(ctx context.Context, r Request) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, getTimeout))
	defer cancel()
	target, err := url.Parse(r.URL)
	if err != nil {
		return nil, refuse("it is not a valid URL")
	}
	for hops := range maxRedirects + 1 {
		resp, err := g.hop(ctx, r, target)
		if err != nil && hops > 0 {
			return nil, fmt.Errorf("%w, %w", ErrRedirected, err)
		}
		if err != nil {
			return nil, err
		}
		location := resp.Header.Get("Location")
		if resp.Status/100 != 3 || resp.Status == http.StatusNotModified || location == "" {
			return resp, nil
		}
		next, err := target.Parse(location)
		if err != nil {
			return nil, refuse("it redirects to something that is not a URL")
		}
		if r.SameOrigin && Origin(next) != Origin(target) {
			return nil, refuse("it redirects to another origin")
		}
		target, r.Reach, r.Authenticated = next, resp.Reach, nil
	}
	return nil, refuse(fmt.Sprintf("it redirects more than %d times", maxRedirects))
}

func (g *Guard) hop(ctx context.Context, r Request, target *url.URL) (*Response, error) {
	out := &Response{URL: target}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		out.Reach = Public
		if c := checked(info.Conn); c != nil {
			out.Reach = min(r.Reach, c.reach)
		}
	}})
	req := (&http.Request{Method: http.MethodGet, URL: target, Header: r.Header}).WithContext(ctx)
	if req.Header == nil {
		req.Header = http.Header{}
	}
	transport := r.Authenticated
	if transport == nil {
		transport = g.documents[r.Reach]
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	out.Status, out.Header = resp.StatusCode, resp.Header
	if out.Status != http.StatusOK {
		_, _ = io.CopyN(io.Discard, resp.Body, maxDrain) // Failing only costs the connection.
		return out, nil
	}
	if resp.ContentLength > r.MaxBytes {
		return nil, &TooLargeError{r.MaxBytes}
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), 1<<20)+bytes.MinRead))
	n, err := body.ReadFrom(io.LimitReader(resp.Body, r.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if n > r.MaxBytes {
		return nil, &TooLargeError{r.MaxBytes}
	}
	out.Body = body.Bytes()
	return out, nil
}
