//go:build linux

package faults

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"a2aregistry/api/rest"
	"a2aregistry/auth"
	"a2aregistry/internal/client"
	"a2aregistry/internal/testkit"
	"a2aregistry/wire"
)

const (
	kib, mib = 1 << 10, 1 << 20
	// memoryCap is enforced by the kernel, so a registry that passes it dies.
	memoryCap = 1536 * mib
	// refusalCPU is in seconds. Unlike elapsed time, it holds on a busy machine.
	refusalCPU = 3
)

// limit is tried at one size that must pass and one that must be refused.
type limit struct {
	name         string
	below, above int
	// words are what the refusal must say.
	words string
	try   func(size int) error
}

// capped is a registry under a memory cap, with an agent and a finished task.
type capped struct {
	*replica
	agent, task string
}

func startCapped(t *testing.T, flags ...string) *capped {
	c := &capped{replica: startReplica(t, flags...)}
	testkit.Must(t, unix.Prlimit(c.ID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	c.agent = c.Add(t, testkit.NewPublisher(t, "Echo", "Repeat a message").URL).ID
	var first rest.Delegation
	testkit.Must(t, c.Admin.Post(t.Context(), "/v1/delegate", rest.DelegateRequest{Agent: c.agent, Text: "hello"}, &first))
	c.task = first.Task.ID
	return c
}

func (c *capped) tryAll(limits []limit) {
	t := c.t
	for _, l := range limits {
		if err := l.try(l.below); err != nil {
			t.Errorf("%s: %d was refused: %.300v", l.name, l.below, err)
		}
		before := must(c.Usage()).CPUSeconds
		err := l.try(l.above)
		if c.Ended() {
			t.Fatalf("%s: the registry died of %d", l.name, l.above)
		}
		if err == nil || !strings.Contains(err.Error(), l.words) {
			t.Errorf("%s: %d got %.300v, want a refusal with %q", l.name, l.above, err, l.words)
		}
		cpu := must(c.Usage()).CPUSeconds - before
		if t.Logf("%-26s %9d passes, %10d is refused in %.2f s of CPU", l.name, l.below, l.above, cpu); cpu > refusalCPU {
			t.Errorf("%s: the refusal is slow", l.name)
		}
	}
	var record rest.TaskReply
	if testkit.Must(t, c.Admin.Get(t.Context(), "/v1/tasks/"+c.task, &record)); len(record.Task.Artifacts) != 1 {
		t.Errorf("the first task is now %s", wire.Marshal(record.Task))
	}
	testkit.Must(t, c.send(rest.DelegateRequest{Text: "hello"}))
	t.Logf("%d limits, at most %d MiB resident", len(limits), must(c.Usage()).PeakMemory/mib)
}

func (c *capped) post(path string, body any) error {
	return c.Admin.Post(c.t.Context(), path, body, nil)
}

func (c *capped) send(request rest.DelegateRequest) error {
	if request.Agent == "" {
		request.Agent = c.agent
	}
	return c.post("/v1/delegate", request)
}

func filler(size int) string { return strings.Repeat("x", size) }

// list joins n items, each with its number in place of #.
func list(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// spaces is endless white space.
type spaces struct{}

func (spaces) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = ' '
	}
	return len(buffer), nil
}

// padded is a JSON document after white space, which costs the test no memory.
func padded(size int, document string) io.Reader {
	return io.MultiReader(io.LimitReader(spaces{}, int64(size-len(document))), strings.NewReader(document))
}

// upload sends a body as curl does, which learns of a refusal before it sends.
func (c *capped) upload(path string, size int, document string) error {
	request := must(http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.URL+path, padded(size, document)))
	request.ContentLength = int64(size)
	request.Header = http.Header{"Authorization": {"Bearer " + testkit.AdminToken}, "Content-Type": {"application/json"}, "A2a-Version": {"1.0"}, "Expect": {"100-continue"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusBadRequest || strings.Contains(string(reply), `"error":`) {
		return fmt.Errorf("%s: %s", response.Status, reply)
	}
	return nil
}

// bareAgent registers an agent that answers any message with a bare one, whose
// size in bytes the message may give as its text.
func (c *capped) bareAgent() string {
	return c.agentAt(serve(c.t, func(w http.ResponseWriter, r *http.Request) {
		const reply = `{"jsonrpc":"2.0","id":1,"result":{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":"ok"}]}}}`
		body, _ := io.ReadAll(r.Body)
		size := len(reply)
		_, asked, _ := strings.Cut(string(body), "reply with ")
		_, _ = fmt.Sscanf(asked, "%d", &size) // most ask for nothing
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.Copy(w, padded(size, reply)) // the registry hangs up on a long one
	}))
}

// agentAt registers an agent that does not stream, and returns its id.
func (r *replica) agentAt(endpoint string) string {
	publisher := testkit.NewPublisher(r.t, "Other", "Do something else")
	publisher.Card.SupportedInterfaces[0].URL, publisher.Card.Capabilities.Streaming = endpoint, false
	publisher.Publish(r.t)
	return r.Add(r.t, publisher.URL).ID
}

func TestLimitsOnMessages(t *testing.T) {
	c := startCapped(t)
	bare := c.bareAgent()
	call := func(parts string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[` + parts + `]}}}`
	}
	rpc := func(parts string) error { return c.upload("/a2a/agents/"+bare, len(call(parts)), call(parts)) }
	c.tryAll([]limit{
		{"A2A request bytes", 32 * mib, 10 << 30, "limit", func(n int) error { return c.upload("/a2a/agents/"+bare, n, call(`{"text":"hi"}`)) }},
		{"delegation bytes", 32*mib - 1, 60 * mib, "limit", func(n int) error { return c.upload("/v1/delegate", n, `{"text":"hi","agent":"`+bare+`"}`) }},
		{"parts", 499_000, 2_500_000, "limit of 500000", func(n int) error { return rpc(list(n, `{"text":""}`)) }},
		{"JSON depth", 9_900, 10_000_000, "depth", func(n int) error { return rpc(`{"data":` + nested(n) + `}`) }},
		{"id bytes", 512, 10 * mib, "limit of 512", func(n int) error { return c.send(rest.DelegateRequest{Text: "hi", MessageID: filler(n)}) }},
		{"inputs", 20, 100_000, "limit of 20", func(n int) error {
			return c.post("/v1/delegate", fmt.Appendf(nil, `{"agent":%q,"inputs":[%s]}`, bare, list(n, `{"taskId":"`+c.task+`"}`)))
		}},
		{"referenced tasks", 100, 100_000, "limit of 100", func(n int) error {
			return c.post("/v1/delegate", fmt.Appendf(nil, `{"agent":%q,"text":"hi","message":{"referenceTaskIds":[%s]}}`, c.agent, list(n, `"`+c.task+`"`)))
		}},
		{"webhook settings bytes", 15 * kib, 10 * mib, "limit of 16 KiB", func(n int) error {
			return c.send(rest.DelegateRequest{Text: "hi", Webhook: &rest.Webhook{URL: serve(t, func(http.ResponseWriter, *http.Request) {}), Token: filler(n)}})
		}},
		{"registries in a chain", 7, 50, "limit of 8", func(n int) error {
			response, err := c.Admin.Open(t.Context(), http.MethodPost, "/v1/delegate", rest.DelegateRequest{Agent: bare, Text: "hi"}, http.Header{"Via": {list(n, "1.1 a2a-0123456789abcdef")}})
			if err == nil {
				err = response.Body.Close()
			}
			return err
		}},
		{"agent's reply bytes", 64 * mib, 10 << 30, "limit of 64 MiB", func(n int) error {
			var reply rest.Delegation
			err := c.Admin.Post(t.Context(), "/v1/delegate", rest.DelegateRequest{Agent: bare, Text: fmt.Sprint("reply with ", n)}, &reply)
			if err == nil && reply.Task != nil {
				return fmt.Errorf("%s", reply.Task.Status.Message.Text())
			}
			return err
		}},
	})
}

func TestLimitsOnTheAPI(t *testing.T) {
	c := startCapped(t)
	page := func(path string) func(int) error {
		return func(n int) error { return c.get(fmt.Sprint(path, "limit=", n)) }
	}
	check := func(text string) error {
		return c.Admin.Do(t.Context(), http.MethodPut, "/v1/policy", rest.PolicyText{Text: text}, nil)
	}
	c.tryAll([]limit{
		{"body bytes", mib - 1, 50 * mib, "1048576", func(n int) error { return c.upload("/v1/tokens", n, `{"name":"padded"}`) }},
		{"header bytes", 60 * kib, 200 * kib, "431", func(n int) error {
			return client.New(c.URL, filler(n)).Get(t.Context(), "/readyz", nil)
		}},
		{"token name", 128, 500_000, "128", func(n int) error { return c.post("/v1/tokens", auth.Grant{Name: filler(n)}) }},
		{"token groups", 256, 50_000, "256", func(n int) error {
			return c.post("/v1/tokens", auth.Grant{Name: "grouped", Groups: strings.Split(list(n, "g#"), ",")})
		}},
		{"query characters", 4096, 500_000, "4096", func(n int) error {
			return c.post("/v1/delegate", rest.DelegateRequest{Query: strings.Repeat("repeat messages ", n/16), DryRun: true})
		}},
		{"filter values", 100, 5000, "100", func(n int) error { return c.get("/v1/search?" + strings.ReplaceAll(list(n, "tag=t#"), ",", "&")) }},
		{"page of hits", 200, 1 << 30, "200", page("/v1/search?q=repeat&")},
		{"page of agents", 1000, 1 << 30, "1000", page("/v1/agents?")},
		{"page of reviews", 100, 1 << 30, "100", page("/v1/review?")},
		{"page of the audit log", 1000, 1 << 30, "1000", page("/v1/audit?")},
		{"page of tasks", 500, 1 << 30, "500", page("/v1/tasks?")},
		{"page of a timeline", 500, 1 << 30, "500", page("/v1/tasks/" + c.task + "/events?")},
		{"domains in an import", 1000, 100_000, "1000", func(n int) error { return c.post("/v1/imports", []byte(`{"domains":[`+list(n, `"a b"`)+`]}`)) }},
		{"comment characters", 1000, 500_000, "1000", func(n int) error {
			return c.post("/v1/agents/"+c.agentAt(c.URL)+"/block", map[string]string{"comment": filler(n)})
		}},
		{"policy bytes", 4*mib - 20, 8 * mib, "limit of 4 MiB", func(n int) error { return check("mode: open\n#" + filler(n)) }},
		{"policy values by alias", 300, 20_000, "1000000 values", func(n int) error {
			return check("mode: open\ngroups: {all: &all [" + list(n, "c#") + "]," + list(n, "g#: *all") + "}")
		}},
	})
}
