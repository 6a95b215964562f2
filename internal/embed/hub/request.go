package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"a2aregistry/internal/period"
)

const (
	// maxPauses lets a refusal that lasts be reported.
	maxPauses = 3
	// maxPause is twelve of the hub's windows.
	maxPause = time.Hour
)

// statusError is an HTTP status with which the hub refused.
type statusError struct {
	status int
	// wait is how long the hub asked to be left alone.
	wait time.Duration
}

func refusalOf(response *http.Response) statusError {
	refusal := statusError{status: response.StatusCode}
	if refusal.status != http.StatusTooManyRequests && refusal.status != http.StatusServiceUnavailable {
		return refusal
	}
	refusal.wait = period.RetryAfter(response.Header, time.Now())
	// The hub itself gives the seconds to its next window, as in "resolvers";r=0;t=55.
	for parameter := range strings.SplitSeq(response.Header.Get("RateLimit"), ";") {
		if value, found := strings.CutPrefix(strings.TrimSpace(parameter), "t="); found && refusal.status == http.StatusTooManyRequests {
			seconds, _ := period.Seconds(value)
			refusal.wait = cmp.Or(refusal.wait, time.Duration(seconds)*time.Second)
		}
	}
	return refusal
}

func (s statusError) Error() string {
	text := fmt.Sprintf("the hub answered %d %s", s.status, http.StatusText(s.status))
	switch s.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		text += "; check the model's name, and for a private or gated one set HF_TOKEN"
	case http.StatusNotFound:
		text += "; check the model's name, or download it yourself and give its folder"
	case http.StatusTooManyRequests:
		text += "; HF_TOKEN raises the limit"
	}
	return text
}

// patiently runs work again after each wait that the hub asks for.
func (c Cache) patiently(ctx context.Context, work func() error) error {
	for pauses := 0; ; pauses++ {
		err := work()
		refusal, _ := errors.AsType[statusError](err)
		if refusal.wait == 0 || pauses == maxPauses {
			return err
		}
		c.Log.Warn("waiting as the model hub asks", "error", err, "for", refusal.wait)
		if !period.Sleep(ctx, min(refusal.wait, maxPause)) {
			return ctx.Err()
		}
	}
}

// tokenTransport repeats with the token a request that the hub refused without
// it, so a stale token cannot spoil a public download. The token goes to no
// other origin, where net/http would let it follow a redirect to a subdomain.
type tokenTransport struct{ endpoint, token string }

func (t tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil || t.token == "" || !t.isHub(request.URL) {
		return response, err
	}
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
		response.Body.Close()
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+t.token)
		return http.DefaultTransport.RoundTrip(request)
	}
	return response, nil
}

func (t tokenTransport) isHub(address *url.URL) bool {
	hub, err := url.Parse(t.endpoint)
	return err == nil && address.Scheme == hub.Scheme && address.Host == hub.Host
}
