//go:build unix

package a2aproxy_test

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
	"a2aregistry/store"
	"a2aregistry/store/storetest"
)

var (
	stored  = flag.Int("stored", 0, "how many tasks to store before BenchmarkSend measures")
	profile = flag.String("registryprofile", "", "write the registry's CPU profile to this file")
)

// pair is a registry and a bare reverse proxy, each a process, before one agent.
type pair struct {
	b               *testing.B
	registry, plain *child
	path            string
	http            *http.Client
}

func newPair(b *testing.B, streaming bool, agent http.HandlerFunc) *pair {
	endpoint := httptest.NewServer(agent)
	b.Cleanup(func() { endpoint.Config.Close() })
	config := testkit.Config(b)
	config.Limits.CallerRequests, config.Limits.Requests = 20_000, 20_000
	p := &pair{
		b: b, registry: startChild(b, role{Registry: config}), plain: startChild(b, role{PlainProxyTo: endpoint.URL}),
		http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}},
	}
	p.path = "/a2a/agents/" + p.registry.register(endpoint.URL, streaming)
	return p
}

func (p *pair) open(to *child, method, text string) *http.Response {
	body := `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{"message":{"messageId":"` + uuid.NewString() +
		`","role":"ROLE_USER","parts":[{"text":"` + text + `"}]}}}`
	request := orPanic(http.NewRequest(http.MethodPost, to.URL+p.path, strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + testkit.AdminToken}, "A2a-Version": {"1.0"}, "Content-Type": {"application/json"}}
	return orPanic(p.http.Do(request))
}

// load makes calls from several connections, and returns the process's CPU time.
func (p *pair) load(to *child, calls, connections int, method, text string) time.Duration {
	before, _ := to.tell("")
	var made atomic.Int64
	var callers sync.WaitGroup
	for range connections {
		callers.Go(func() {
			for made.Add(1) <= int64(calls) && !p.b.Failed() {
				response := p.open(to, method, text)
				if reply := orPanic(io.ReadAll(response.Body)); !bytes.Contains(reply, []byte("TASK_STATE_COMPLETED")) {
					p.b.Errorf("got %.300s", reply)
				}
				response.Body.Close()
			}
		})
	}
	callers.Wait()
	after, _ := to.tell("")
	return after - before
}

// compare takes turns between the two, so that both see the same machine.
func (p *pair) compare(connections int, method, text string) {
	if *profile != "" {
		p.registry.tell("profile to " + *profile)
		defer p.registry.tell("stop profiling")
	}
	var registry, plain time.Duration
	for left, turn := p.b.N, max(p.b.N/10, 1); left > 0; left -= turn {
		registry += p.load(p.registry, min(turn, left), connections, method, text)
		plain += p.load(p.plain, min(turn, left), connections, method, text)
	}
	p.b.ReportMetric(0, "ns/op")
	p.b.ReportMetric(float64(registry.Microseconds())/float64(p.b.N), "registry-cpu-µs/op")
	p.b.ReportMetric(float64(plain.Microseconds())/float64(p.b.N), "plain-cpu-µs/op")
	p.b.ReportMetric(float64(registry)/float64(plain), "times-plain")
}

func replyOpening(r *http.Request) string {
	return `{"jsonrpc":"2.0","id":` + gjson.GetBytes(orPanic(io.ReadAll(r.Body)), "id").Raw + `,"result":`
}

func completeAtOnce(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `%s{"task":{"id":%q,"contextId":%q,"status":{"state":"TASK_STATE_COMPLETED","timestamp":"2026-01-02T03:04:05.678Z"},`+
		`"artifacts":[{"artifactId":"answer","parts":[{"text":%q}]}]}}}`, replyOpening(r), uuid.NewString(), uuid.NewString(), strings.Repeat("word ", 60))
}

// Run these with a count, such as -benchtime 20000x: each starts two processes.

func BenchmarkSend(b *testing.B) {
	p := newPair(b, false, completeAtOnce)
	if b.N > 1 && *stored > 0 {
		p.registry.kill()
		fill(b, store.Config{Dir: p.registry.role.Registry.Data, URL: p.registry.role.Registry.Database}, path.Base(p.path))
		p.registry.start()
	}
	p.compare(64, "SendMessage", "Reconcile these invoices")
}

// fill stores finished tasks of the size that BenchmarkSend makes.
func fill(b *testing.B, database store.Config, agent string) {
	db := storetest.OpenConfig(b, database)
	defer db.Close()
	writer, opening := orPanic(db.TaskWriter(b.Context())), bytes.Repeat([]byte{' '}, 800)
	for left := *stored; left > 0; left -= 20_000 {
		testkit.Must(b, writer.Write(func(tx *store.TaskTx) error {
			for range min(left, 20_000) {
				key := uuid.New()
				task := store.Task{ID: uuid.Must(uuid.NewV7()).String(), RetryKey: key[:], Caller: "admin", AgentID: agent}
				orPanic(tx.InsertTask(&task))
				orPanic(tx.AdvanceTask(task.ID, 0, &store.TaskProgress{State: "completed", UpdatedAt: store.Now()}, opening))
			}
			return nil
		}))
	}
}

func BenchmarkPartOf20MB(b *testing.B) {
	p := newPair(b, false, completeAtOnce)
	_, before := p.registry.tell("")
	p.compare(1, "SendMessage", strings.Repeat("0123456789", 2<<20))
	_, after := p.registry.tell("")
	b.ReportMetric(float64(after-before)/1024, "more-MiB")
}

func streamOf(events int, hold bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		opening := replyOpening(r)
		w.Header().Set("Content-Type", "text/event-stream")
		send := func(event string) {
			fmt.Fprintf(w, "data: %s%s}\n\n", opening, event)
			w.(http.Flusher).Flush()
		}
		send(`{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_WORKING"}}}`)
		for range events {
			send(`{"artifactUpdate":{"taskId":"t","contextId":"c","append":true,"artifact":{"artifactId":"a","parts":[{"text":"one more word "}]}}}`)
		}
		if hold {
			<-r.Context().Done()
		}
		send(`{"statusUpdate":{"taskId":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}}`)
	}
}

func BenchmarkSendToAnAgentThatStreams(b *testing.B) {
	newPair(b, true, streamOf(1, false)).compare(64, "SendMessage", "Reconcile these invoices")
}

func BenchmarkStream(b *testing.B) {
	for _, events := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(events, " events"), func(b *testing.B) {
			newPair(b, true, streamOf(events, false)).compare(1, "SendStreamingMessage", "Write")
		})
	}
}

// BenchmarkIdleStreams opens b.N streams, which takes twice as many files.
func BenchmarkIdleStreams(b *testing.B) {
	p := newPair(b, true, streamOf(0, true))
	for range b.N {
		response := p.open(p.registry, "SendStreamingMessage", "Wait")
		defer response.Body.Close()
		if line, _ := bufio.NewReaderSize(response.Body, 64).ReadString('\n'); !strings.HasPrefix(line, "id:") {
			b.Fatalf("got %s", line)
		}
	}
	idle := min(time.Duration(b.N)*10*time.Millisecond, 30*time.Second) // two heartbeats
	before, _ := p.registry.tell("")
	time.Sleep(idle)
	after, memory := p.registry.tell("")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(memory)/1024, "MiB")
	b.ReportMetric(100*float64(after-before)/float64(idle), "%-of-a-core")
}
