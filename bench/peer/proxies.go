package main

import (
	"context"
	"iter"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// pooled keeps a connection for every caller. Go's default of two would nearly
// triple a proxy's cost.
func pooled() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 1024} }

// buffers spares the plain proxy a new 32 KiB buffer for each reply.
type buffers struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (b *buffers) Get() []byte     { return b.pool.Get().(*buffer)[:] }
func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }

// plainProxy authenticates nobody and remembers nothing.
func plainProxy(s settings) http.Handler {
	return reverseProxy(s, &buffers{sync.Pool{New: func() any { return new(buffer) }}})
}

// stockProxy is the plain proxy as it is usually set up, pooling connections alone.
func stockProxy(s settings) http.Handler { return reverseProxy(s, nil) }

func reverseProxy(s settings, pool httputil.BufferPool) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.agentURL)))
	proxy.Transport, proxy.BufferPool = pooled(), pool
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the server closes the request's body at the first flush, and the
		// transport, if it has yet to read the end of that body, drops the stream.
		check(http.NewResponseController(w).EnableFullDuplex())
		proxy.ServeHTTP(w, r)
	})
}

// sdkProxy is an agent on the Go SDK that passes each message on. It keeps its
// tasks in memory.
func sdkProxy(s settings) http.Handler {
	endpoints := []*a2a.AgentInterface{a2a.NewAgentInterface(s.agentURL, a2a.TransportProtocolJSONRPC)}
	upstream := must(a2aclient.NewFromEndpoints(context.Background(), endpoints, a2aclient.WithJSONRPCTransport(&http.Client{Transport: pooled()})))
	forward := func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			message := *call.Message
			message.TaskID, message.ContextID = "", ""
			result, err := upstream.SendMessage(ctx, &a2a.SendMessageRequest{Message: &message})
			if task, ok := result.(*a2a.Task); ok {
				task.ID, task.ContextID = call.TaskID, call.ContextID
			}
			yield(result, err)
		}
	}
	return a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(forward)))
}
