package testkit

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"a2aregistry/verify"
)

// The paths at which a [Publisher] serves.
const (
	CardPath = "/.well-known/agent-card.json"
	KeysPath = "/.well-known/jwks.json"
	RPCPath  = "/rpc"
)

// Publisher is a domain with a key, a signed card, and an agent on the official
// Go SDK. The agent echoes a message's parts as an artifact. If the message has
// the word "ask" it pauses for input instead, and if it has "slow" it works
// until Release is called. For "count" it sends the chunks 1 to 5, a moment apart.
type Publisher struct {
	*httptest.Server
	Signer *verify.Signer
	// Card is what [Publisher.Publish] signs and serves.
	Card *a2a.AgentCard
	// Release lets slow tasks finish, now and from now on.
	Release func()

	released chan struct{}
	mu       sync.Mutex
	files    map[string][]byte
	received []Received
}

// Received is a message that reached the agent, and the headers that came with it.
type Received struct {
	Message *a2a.Message
	Params  *a2asrv.ServiceParams
}

// NewPublisher starts a domain whose one agent has one skill, so described.
func NewPublisher(t testing.TB, name, skill string) *Publisher {
	t.Helper()
	signer, err := verify.GenerateSigner()
	Must(t, err)
	p := &Publisher{Signer: signer, released: make(chan struct{}), files: map[string][]byte{KeysPath: signer.KeySet().JSON()}}
	p.Release = sync.OnceFunc(func() { close(p.released) })

	mux := http.NewServeMux()
	mux.Handle(RPCPath, a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(p.execute))))
	mux.HandleFunc("/", p.serveFile)
	p.Server = httptest.NewServer(mux)
	t.Cleanup(func() {
		p.Release()
		p.CloseClientConnections()
		p.Close()
	})

	modes := []string{"text/plain", "application/json"}
	p.Card = &a2a.AgentCard{
		Name: name, Description: skill, Version: "1.0.0",
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(p.URL+RPCPath, a2a.TransportProtocolJSONRPC)},
		Capabilities:        a2a.AgentCapabilities{Streaming: true},
		DefaultInputModes:   modes, DefaultOutputModes: modes,
		Skills: []a2a.AgentSkill{{ID: "main", Name: name, Description: skill, Tags: []string{"test"}}},
	}
	p.Publish(t)
	return p
}

// Publish signs Card as it is now, and serves it.
func (p *Publisher) Publish(t testing.TB) {
	t.Helper()
	plain, err := json.Marshal(p.Card)
	Must(t, err)
	signed, err := p.Signer.Sign(plain, "")
	Must(t, err)
	p.Serve(CardPath, signed)
}

// Serve sets the content at a path. Nil removes it.
func (p *Publisher) Serve(path string, content []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.files[path] = content
}

// Received returns the messages that have reached the agent, in order.
func (p *Publisher) Received() []Received {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.received)
}

func (p *Publisher) serveFile(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	content := p.files[r.URL.Path]
	p.mu.Unlock()
	if content == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(content) // it fails only when the client has gone
}

func (p *Publisher) execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	p.mu.Lock()
	p.received = append(p.received, Received{call.Message, call.ServiceParams})
	p.mu.Unlock()
	var words []string
	for _, part := range call.Message.Parts {
		words = append(words, strings.Fields(part.Text())...)
	}
	return func(yield func(a2a.Event, error) bool) {
		if call.StoredTask == nil && !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
			return
		}
		if slices.Contains(words, "ask") {
			question := a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart("Which one?"))
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired, question), nil)
			return
		}
		if !yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateWorking, nil), nil) {
			return
		}
		if slices.Contains(words, "slow") {
			select {
			case <-p.released:
			case <-ctx.Done():
				return
			}
		}
		result := a2a.NewArtifactEvent(call, call.Message.Parts...)
		if slices.Contains(words, "count") {
			result.Artifact.Parts = a2a.ContentParts{a2a.NewTextPart("1")}
			for next := 2; next <= 5; next++ {
				if !yield(result, nil) {
					return
				}
				time.Sleep(20 * time.Millisecond)
				result = a2a.NewArtifactUpdateEvent(call, result.Artifact.ID, a2a.NewTextPart(strconv.Itoa(next)))
			}
		}
		if yield(result, nil) {
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
		}
	}
}
