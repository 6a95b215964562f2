//go:build unix

package a2aproxy_test

import (
	"bytes"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/internal/testkit"
)

// BenchmarkMCP compares the delegate tool with SendMessage over JSON-RPC, in one registry.
func BenchmarkMCP(b *testing.B) {
	for version, meta := range map[string]string{
		"2025-11-25": `"progressToken":1`,
		"2026-07-28": `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},` +
			`"io.modelcontextprotocol/clientInfo":{"name":"benchmark","version":"1"}`,
	} {
		b.Run(version, func(b *testing.B) {
			const connections, text = 64, "Reconcile these invoices"
			p := newPair(b, false, completeAtOnce)
			body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":{` + meta + `},"name":"delegate","arguments":{"agent":"` +
				path.Base(p.path) + `","text":"` + text + `"}}}`
			var tool, plain time.Duration
			for left, turn := b.N, max(b.N/10, 1); left > 0; left -= turn {
				tool += p.callTools(min(turn, left), connections, version, body)
				plain += p.load(p.registry, min(turn, left), connections, "SendMessage", text)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(tool.Microseconds())/float64(b.N), "mcp-cpu-µs/op")
			b.ReportMetric(float64(tool)/float64(plain), "times-jsonrpc")
		})
	}
}

func (p *pair) callTools(calls, connections int, version, body string) time.Duration {
	before, _ := p.registry.tell("")
	var made atomic.Int64
	var callers sync.WaitGroup
	for range connections {
		callers.Go(func() {
			for made.Add(1) <= int64(calls) && !p.b.Failed() {
				request := orPanic(http.NewRequest(http.MethodPost, p.registry.URL+"/mcp", strings.NewReader(body)))
				request.Header = http.Header{
					"Authorization": {"Bearer " + testkit.AdminToken}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
					"Mcp-Protocol-Version": {version}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"delegate"},
				}
				response := orPanic(p.http.Do(request))
				if reply := orPanic(io.ReadAll(response.Body)); !bytes.Contains(reply, []byte(`"state":"completed"`)) {
					p.b.Errorf("got %.300s", reply)
				}
				response.Body.Close()
			}
		})
	}
	callers.Wait()
	after, _ := p.registry.tell("")
	return after - before
}
