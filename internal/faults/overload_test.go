//go:build linux

package faults

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"a2aregistry/api/rest"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
)

// hangingAgent registers an agent that answers nothing until the test ends.
func (c *capped) hangingAgent() string {
	return c.agentAt(serve(c.t, func(http.ResponseWriter, *http.Request) { <-c.t.Context().Done() }))
}

// hold keeps n messages open, and waits until the registry has so many in all.
func (c *capped) hold(caller *client.Client, agent, text string, n int, total int64) {
	var callers sync.WaitGroup
	c.t.Cleanup(callers.Wait)
	for range n {
		callers.Go(func() {
			if err := caller.Post(c.t.Context(), "/v1/delegate", rest.DelegateRequest{Agent: agent, Text: text}, nil); c.t.Context().Err() == nil {
				c.t.Errorf("a message within the limits got: %v", err)
			}
		})
	}
	testkit.Eventually(c.t, "the messages are open", func() bool { return c.metric("registry_sends_waiting") == total || c.t.Failed() })
}

// refusal sends once, whereas the client would wait out a 429.
func (c *capped) refusal(token, agent, text string) string {
	body := fmt.Sprintf(`{"agent":%q,"text":%q}`, agent, text)
	request := must(http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.URL+"/v1/delegate", strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	testkit.Must(c.t, err)
	defer response.Body.Close()
	return fmt.Sprintf("%d after %s: %s", response.StatusCode, response.Header.Get("Retry-After"), must(io.ReadAll(response.Body)))
}

func wantWords(t *testing.T, got string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			t.Errorf("%.300q lacks %q", got, word)
		}
	}
}

func TestASlowAgentStarvesNoOther(t *testing.T) {
	c := startCapped(t)
	slow := c.hangingAgent()
	c.hold(c.Admin, slow, "hello", 512, 512)
	wantRefusal(t, c.send(rest.DelegateRequest{Agent: slow, Text: "hello"}), http.StatusServiceUnavailable, "512 messages")
	for range 20 {
		testkit.Must(t, c.send(rest.DelegateRequest{Text: "hello"}))
	}
	t.Logf("with 512 messages hanging, %d MiB are resident", must(c.Usage()).Memory/mib)
}

func TestABusyCallerIsRefusedBeforeOthersAre(t *testing.T) {
	c := startCapped(t, "--max-caller-requests", "50", "--max-requests", "101", "--max-bytes-in-flight", "200000")
	slow := c.hangingAgent()
	first, second, third := c.Token(t, "first"), c.Token(t, "second"), c.Token(t, "third")
	c.hold(client.New(c.URL, first), slow, "hello", 50, 50)
	wantWords(t, c.refusal(first, c.agent, "hello"), "429 after 1", "50 requests")

	c.hold(client.New(c.URL, second), slow, filler(90_000), 1, 51)
	wantWords(t, c.refusal(second, c.agent, filler(90_000)), "429 after 1", "100000 bytes")
	c.hold(client.New(c.URL, third), slow, filler(90_000), 1, 52)
	wantWords(t, c.refusal(testkit.AdminToken, c.agent, filler(90_000)), "503 after 1", "200000 bytes")
	testkit.Must(t, c.send(rest.DelegateRequest{Text: "hello"}))

	// The last place goes to a stream, since counting the others takes a request.
	c.hold(client.New(c.URL, second), slow, "hello", 48, 100)
	stream, err := c.Admin.Open(t.Context(), http.MethodPost, "/v1/delegate", rest.DelegateRequest{Agent: c.agent, Text: "slow", Stream: true}, nil)
	testkit.Must(t, err)
	defer stream.Body.Close()
	wantWords(t, c.refusal(third, c.agent, "hello"), "503 after 1", "limit of 101")
	testkit.Must(t, c.get("/readyz"))
}

func TestACallerPastItsRateIsRefusedAlone(t *testing.T) {
	c := startCapped(t, "--rate-limit", "2")
	looping, got := c.Token(t, "loop"), ""
	testkit.Eventually(t, "the loop is refused", func() bool {
		got = c.refusal(looping, "missing", "hello")
		return strings.HasPrefix(got, "429")
	})
	wantWords(t, got, "after 1", "2 requests per second")
	wantWords(t, c.refusal(c.Token(t, "other"), c.agent, "hello"), "TASK_STATE_COMPLETED")
}

func TestStalledClientsAreCut(t *testing.T) {
	t.Parallel() // it waits out the real timeouts
	c := startCapped(t)
	var large rest.Delegation
	testkit.Must(t, c.Admin.Post(t.Context(), "/v1/delegate", rest.DelegateRequest{Agent: c.agent, Text: filler(10 * mib)}, &large))
	headers := " HTTP/1.1\r\nHost: registry\r\nAuthorization: Bearer " + testkit.AdminToken + "\r\n"
	var stalled []net.Conn
	for _, sent := range []string{
		"GET /v1/tasks/" + large.Task.ID + headers + "\r\n", // and reads none of the reply
		"POST /v1/delegate" + headers + "Content-Length: 1000\r\n\r\n{",
		"GET /v1/tasks" + headers,
		"",
	} {
		conn := must(net.Dial("tcp", strings.TrimPrefix(c.URL, "http://")))
		defer conn.Close()
		must(io.WriteString(conn, sent))
		stalled = append(stalled, conn)
	}
	// Reading the metrics is a request too.
	for _, open := range []int64{3, 1} {
		testkit.Eventually(t, fmt.Sprint(open, " requests are open"), func() bool {
			time.Sleep(500 * time.Millisecond)
			return c.metric("registry_open_requests") == open
		})
	}
	for i, conn := range stalled {
		testkit.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("connection %d is still open", i)
		}
	}
}
