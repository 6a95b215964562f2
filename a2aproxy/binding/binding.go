// Package binding serves A2A over JSON-RPC 1.0 and 0.3, HTTP+JSON and gRPC, all
// on one port. It only translates: each request becomes one call of a Service.
//
// It expects the server in front of it to authenticate callers and to cut
// clients that stall, as package api does for every door.
package binding

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"a2aregistry/internal/sse"
	"a2aregistry/wire"
)

// MaxRequestBytes bounds a request. It leaves room for a 20 MB file in base64.
const MaxRequestBytes = 32 << 20

// Service is the operations of A2A. It finds the caller in the context, and
// gets only requests that have passed Validate. A *wire.Error in an error's
// chain is shown to the caller; any other error is only logged.
type Service interface {
	SendMessage(context.Context, *wire.Call, *wire.SendRequest) (wire.Event, error)
	SendStreamingMessage(context.Context, *wire.Call, *wire.SendRequest) wire.Stream
	GetTask(context.Context, *wire.Call, *wire.GetTaskRequest) (*wire.Task, error)
	ListTasks(context.Context, *wire.Call, *wire.ListTasksRequest) (*wire.TaskList, error)
	CancelTask(context.Context, *wire.Call, *wire.TaskRequest) (*wire.Task, error)
	SubscribeToTask(context.Context, *wire.Call, *wire.TaskRequest) wire.Stream
	CreatePushConfig(context.Context, *wire.Call, *wire.PushConfig) (*wire.PushConfig, error)
	GetPushConfig(context.Context, *wire.Call, *wire.PushConfigRequest) (*wire.PushConfig, error)
	ListPushConfigs(context.Context, *wire.Call, *wire.ListPushConfigsRequest) (*wire.PushConfigList, error)
	DeletePushConfig(context.Context, *wire.Call, *wire.PushConfigRequest) error
}

// Cards supplies the cards that the registry serves.
type Cards interface {
	// Card returns an agent's proxy card as the caller in the context may see
	// it, or for "" the registry's own card, which needs no caller.
	Card(ctx context.Context, agentID string, version wire.Version) ([]byte, error)
	// Keys returns the key set that verifies the cards.
	Keys() []byte
}

// Config describes a server.
type Config struct {
	Service Service
	Cards   Cards
	// Heartbeat is the silence after which a stream gets a comment. Zero means 15 seconds.
	Heartbeat time.Duration
	Log       *slog.Logger
}

// Server is the handler for Paths and PublicPaths.
type Server struct {
	service   Service
	cards     Cards
	heartbeat time.Duration
	log       *slog.Logger
}

// New returns a server.
func New(config Config) *Server {
	return &Server{
		service:   config.Service,
		cards:     config.Cards,
		heartbeat: cmp.Or(config.Heartbeat, sse.DefaultHeartbeat),
		log:       cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
	}
}

const (
	rootPath       = "/a2a"
	agentsPath     = "/agents/"
	cardPath       = "/.well-known/agent-card.json"
	legacyCardPath = "/.well-known/agent.json"
	keysPath       = "/.well-known/jwks.json"
)

// Paths are the gin patterns of what needs a caller.
func Paths() []string { return []string{rootPath, rootPath + "/*rest", grpcPath + ":method"} }

// PublicPaths are those of the registry's own card and keys.
func PublicPaths() []string { return []string{cardPath, legacyCardPath, keysPath} }

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if isGRPC(r) {
		s.serveGRPC(w, r)
		return
	}
	switch agent, rest := splitPath(r.URL); rest {
	case "":
		s.serveJSONRPC(w, r, agent)
	case cardPath, legacyCardPath:
		s.serveCard(w, r, agent)
	case keysPath:
		serveDocument(w, r, "application/jwk-set+json", "public", s.cards.Keys())
	default:
		s.serveREST(w, r, agent, rest)
	}
}

// splitPath returns the agent that a URL names, and the escaped path below it.
func splitPath(u *url.URL) (agent, rest string) {
	rest = strings.TrimSuffix(strings.TrimPrefix(u.EscapedPath(), rootPath), "/")
	below, ok := strings.CutPrefix(rest, agentsPath)
	if !ok || strings.HasPrefix(below, "/") {
		return "", rest
	}
	agent, _, _ = strings.Cut(below, "/")
	return unescape(agent), below[len(agent):]
}

func unescape(segment string) string {
	text, _ := url.PathUnescape(segment) // EscapedPath returns only what is valid
	return text
}

// newCall checks a request and gathers what came beside it. Spoken is the
// version that the request is written in.
func newCall(r *http.Request, agent string, spoken wire.Version, request wire.Request) (*wire.Call, error) {
	// At the registry's own address, as on all of gRPC, the tenant names the agent.
	tenant := wire.Tenant(request)
	call := &wire.Call{
		Agent:       cmp.Or(agent, *tenant),
		Version:     spoken,
		Extensions:  wire.Extensions(r.Header),
		Header:      r.Header,
		LastEventID: r.Header.Get("Last-Event-Id"),
	}
	*tenant = ""
	return call, request.Validate()
}

// askedVersion returns the version that a request states, or "" if it states none.
func askedVersion(r *http.Request) (wire.Version, error) {
	asked := r.Header.Get(wire.VersionHeader)
	if asked == "" && r.URL.RawQuery != "" {
		asked = r.URL.Query().Get("A2A-Version")
	}
	version, ok := wire.ParseVersion(asked)
	if asked != "" && !ok {
		return "", wire.Errorf(wire.VersionNotSupported, "A2A version %.20q is not supported; use 1.0, or 0.3 over JSON-RPC", asked)
	}
	return version, nil
}

// requireV1 is the negotiation of the bindings that have no 0.3 here. Their 0.3
// had other paths, so a request that states no version can only mean 1.0.
func requireV1(r *http.Request) error {
	version, err := askedVersion(r)
	if version == wire.V03 {
		return wire.Errorf(wire.VersionNotSupported, "A2A 0.3 is supported over JSON-RPC only; use that, or 1.0")
	}
	return err
}
