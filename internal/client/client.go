// Package client calls a registry's REST API. A refusal is returned as a
// [*problem.Problem].
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"a2aregistry/internal/apijson"
	"a2aregistry/internal/period"
	"a2aregistry/internal/problem"
)

const (
	// A problem is a few sentences, or a short list of candidates.
	maxProblemBytes = 1 << 20
	// A bulk command outruns the rate limit; it waits this often for one request.
	maxRateWaits = 5
	// A longer wait is for the user to decide on.
	maxRateWait = 5 * time.Second
)

// ErrUnreachable reports that the registry gave no reply.
var ErrUnreachable = errors.New("no reply from the registry")

// Client is one caller of one registry.
type Client struct {
	// Server is the registry's URL, without a trailing slash.
	Server string
	Token  string
	HTTP   *http.Client
}

// New returns a client of the registry at server.
func New(server, token string) *Client {
	// Following a redirect would turn a POST into a GET, or hide a login page.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{Server: strings.TrimRight(server, "/"), Token: token, HTTP: &http.Client{CheckRedirect: stay}}
}

// Path fills each %s of a path with one escaped segment.
func Path(format string, segments ...string) string {
	escaped := make([]any, len(segments))
	for i, segment := range segments {
		escaped[i] = url.PathEscape(segment)
	}
	return fmt.Sprintf(format, escaped...)
}

// Query appends the parameters that are not empty to a path.
func Query(path string, parameters url.Values) string {
	kept := url.Values{}
	for name, values := range parameters {
		for _, value := range values {
			if value != "" {
				kept.Add(name, value)
			}
		}
	}
	if len(kept) == 0 {
		return path
	}
	return path + "?" + kept.Encode()
}

// Get reads the JSON at path into reply.
func (c *Client) Get(ctx context.Context, path string, reply any) error {
	return c.Do(ctx, http.MethodGet, path, nil, reply)
}

// Post sends body as JSON and reads the answer into reply. Either may be nil.
func (c *Client) Post(ctx context.Context, path string, body, reply any) error {
	return c.Do(ctx, http.MethodPost, path, body, reply)
}

// Delete removes what is at path.
func (c *Client) Delete(ctx context.Context, path string) error {
	return c.Do(ctx, http.MethodDelete, path, nil, nil)
}

// Do is [Client.Post] for any method.
func (c *Client) Do(ctx context.Context, method, path string, body, reply any) error {
	response, err := c.Open(ctx, method, path, body, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	if reply == nil {
		return nil
	}
	if err := json.Unmarshal(content, reply); err != nil {
		return fmt.Errorf("%s did not answer as a registry does; check the address: %w", c.Server, err)
	}
	return nil
}

// Open sends a request and returns a successful response, whose body the caller
// must close. A body of type []byte is sent as it is, and any other as JSON.
func (c *Client) Open(ctx context.Context, method, path string, body any, header http.Header) (*http.Response, error) {
	content, raw := body.([]byte)
	if !raw && body != nil {
		var err error
		if content, err = jsonv2.Marshal(body, apijson.Options()); err != nil {
			return nil, err
		}
	}
	for waits := 0; ; waits++ {
		response, err := c.send(ctx, method, path, content, header)
		if err != nil || response.StatusCode < http.StatusMultipleChoices {
			return response, err
		}
		refusal := c.refusal(response)
		if refusal.Status != http.StatusTooManyRequests || waits == maxRateWaits || refusal.RetryAfter == 0 || refusal.RetryAfter > maxRateWait {
			return nil, refusal
		}
		if !period.Sleep(ctx, refusal.RetryAfter) {
			return nil, ctx.Err()
		}
	}
}

func (c *Client) send(ctx context.Context, method, path string, content []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.Server+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for name, values := range header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	}
	return response, nil
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.Server, err)
}

// refusal reads and closes a failed response.
func (c *Client) refusal(response *http.Response) *problem.Problem {
	defer response.Body.Close()
	var refusal problem.Problem
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxProblemBytes))
	decoder.UseNumber()
	if err := decoder.Decode(&refusal); err != nil || refusal.Detail == "" {
		refusal = *problem.New(response.StatusCode, "%s answered %s, and not as a registry does; check the address and any proxy in between", c.Server, response.Status)
	}
	refusal.Status = response.StatusCode
	refusal.RetryAfter = period.RetryAfter(response.Header, time.Now())
	return &refusal
}
