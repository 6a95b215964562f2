//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// senders is how many calls are under way at once.
const senders = 64

// sending is a contender for SendMessage over JSON-RPC.
func (l *lab) sending(name string, target *server, to *caller) *contender {
	return calling(name, target, senders, to.posting(l.sendMessage, completed))
}

func (r *registry) sending(name string) *contender {
	return r.lab.sending(name, r.server, r.proxyOf(r.plain))
}

// plainProxy starts the proxy that most rows are measured against.
func (l *lab) plainProxy() (*server, *caller) {
	plain := l.peer("plain-proxy")
	return plain, l.caller(plain.url, adminToken)
}

const plainName = "`httputil.ReverseProxy`"

func (l *lab) compareSend() {
	r, sdk, stock := l.newRegistry(), l.peer("sdk-proxy"), l.peer("stock-proxy")
	plain, toPlain := l.plainProxy()
	ours, bare := r.sending("registry"), l.sending(plainName, plain, toPlain)
	usual := l.sending(plainName+" with no pool of buffers", stock, l.caller(stock.url, adminToken))
	executor := l.sending("A proxy on the Go SDK's executor", sdk, l.caller(sdk.url, adminToken))
	executor.slowness = 2
	// The registry asks such an agent for a stream, to learn its task's id at once.
	streamed := l.sending("registry", r.server, r.proxyOf(r.streaming))
	l.race(l.sends, ours, usual, bare, executor, streamed)
	l.report.compareCPU("Tracked SendMessage", ours, usual, noTarget)
	l.report.compareCPU("Tracked SendMessage", ours, bare, 2)
	l.report.compareCPU("Tracked SendMessage", ours, executor, 1.0/3)
	l.report.compareCPU("Tracked SendMessage, to an agent that streams", streamed, bare, 2)

	ours = calling("registry", r.server, 1, r.proxyOf(r.plain).posting(l.sendMessage, completed))
	bare = calling(plainName, plain, 1, toPlain.posting(l.sendMessage, completed))
	l.race(l.sends/10, ours, bare)
	l.report.compareCPU("Tracked SendMessage, one at a time", ours, bare, noTarget)
}

func (l *lab) sendMessage() string { return jsonRPC("SendMessage", sendParams(l.request())) }

func (l *lab) compareDoors() {
	r := l.newRegistry()
	legacy := r.proxyOf(r.plain)
	legacy.header.Set("A2A-Version", "0.3")
	door := func(name string, operation func() error) *contender {
		return calling(name, r.server, senders, operation)
	}
	doors := []*contender{
		r.sending("JSON-RPC"),
		door("HTTP+JSON", r.proxyOf(r.plain+"/message:send").posting(func() string { return sendParams(l.request()) }, completed)),
		door("gRPC", r.sendingGRPC()),
		door("A2A 0.3", legacy.posting(func() string { return legacySend(l.request()) }, `"completed"`)),
		door("`/v1/delegate`", r.caller("/v1/delegate").posting(func() string { return delegation(r.plain, l.request()) }, completed)),
		door("MCP", r.caller("/mcp").posting(func() string { return toolCall("delegate", delegation(r.plain, l.request())) }, `"completed"`)),
	}
	l.race(l.sends/2, doors...)
	for _, other := range doors[1:] {
		l.report.compareCPU("SendMessage over "+other.name, other, doors[0], 2)
	}
}

func (r *registry) sendingGRPC() func() error {
	connection := must(grpc.NewClient("passthrough:///"+strings.TrimPrefix(r.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	r.lab.cleanup(func() { connection.Close() })
	service := a2apb.NewA2AServiceClient(connection)
	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+r.token, "a2a-version", "1.0")
	return func() error {
		reply, err := service.SendMessage(ctx, &a2apb.SendMessageRequest{Tenant: r.plain, Message: &a2apb.Message{
			MessageId: uuid.NewString(), Role: a2apb.Role_ROLE_USER, Parts: []*a2apb.Part{{Content: &a2apb.Part_Text{Text: r.lab.request()}}},
		}})
		if err == nil && reply.GetTask().GetStatus().GetState() != a2apb.TaskState_TASK_STATE_COMPLETED {
			err = fmt.Errorf("the task did not complete: %v", reply)
		}
		return err
	}
}
