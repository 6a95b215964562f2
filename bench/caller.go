//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/uuid"
)

// completed is in every reply that ends a task well, whatever its version of A2A.
const completed = "TASK_STATE_COMPLETED"

// caller makes requests of one server, over connections that it keeps.
type caller struct {
	url    string
	header http.Header
	client *http.Client
}

func (l *lab) caller(url, token string) *caller {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	l.cleanup(transport.CloseIdleConnections)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &caller{url: url, client: &http.Client{Transport: transport, CheckRedirect: stay, Timeout: patience}, header: http.Header{
		"Authorization": {"Bearer " + token}, "A2a-Version": {"1.0"},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}}
}

// caller returns the registry's caller, for the paths below a prefix.
func (r *registry) caller(prefix string) *caller { return r.lab.caller(r.url+prefix, r.token) }

func (r *registry) proxyOf(agent string) *caller { return r.caller("/a2a/agents/" + agent) }

func (c *caller) open(method, path, body string) (*http.Response, error) {
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.header
	return c.client.Do(request)
}

// fetch returns the reply to a request, which must succeed and have want in it.
func (c *caller) fetch(method, path, body, want string) ([]byte, error) {
	response, err := c.open(method, path, body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode >= http.StatusBadRequest || !bytes.Contains(reply, []byte(want))) {
		err = fmt.Errorf("%s %s: wanted %q, and got %s: %.500s", method, c.url+path, want, response.Status, reply)
	}
	return reply, err
}

// posting returns an operation that posts a new body each time.
func (c *caller) posting(body func() string, want string) func() error {
	return func() error {
		_, err := c.fetch(http.MethodPost, "", body(), want)
		return err
	}
}

// The bodies below take text that needs no escaping.

func jsonRPC(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
}

func sendParams(text string) string {
	return `{"message":{"messageId":"` + uuid.NewString() + `","role":"ROLE_USER","parts":[{"text":"` + text + `"}]}}`
}

func legacySend(text string) string {
	return jsonRPC("message/send", `{"message":{"kind":"message","messageId":"`+uuid.NewString()+`","role":"user","parts":[{"kind":"text","text":"`+text+`"}]}}`)
}

func toolCall(name, arguments string) string {
	return jsonRPC("tools/call", `{"name":"`+name+`","arguments":`+arguments+`}`)
}

func delegation(agent, text string) string { return `{"agent":"` + agent + `","text":"` + text + `"}` }
