// Package mcp offers the catalog and the proxy as tools of the Model Context
// Protocol. It keeps no session, so any replica can answer any request.
package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"a2aregistry/a2aproxy"
	"a2aregistry/catalog"
	"a2aregistry/internal/problem"
)

// Path is where the tools are served.
const Path = "/mcp"

// maxRequestBytes is many times what a model can write as arguments.
const maxRequestBytes = 4 << 20

const instructions = `This is a registry of agents that you may hand work to. delegate finds the best agent for a request and sends it, in one call. To choose the agent yourself, use search_agents and get_agent first.
Follow the "next" field of a result. ` + notice

// Config is what [New] needs.
type Config struct {
	Catalog *catalog.Catalog
	Proxy   *a2aproxy.Proxy
	Version string
	Log     *slog.Logger
}

type door struct {
	Config
	tools     map[string]tool
	transport http.Handler
}

type requestKey struct{}

// New returns the handler for [Path]. Its requests must have a caller.
func New(config Config) http.Handler {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	d := &door{Config: config, tools: map[string]tool{}}
	for _, t := range tools() {
		d.tools[t.Name] = t
	}
	server := NewServer(config.Version, d.handle)
	d.transport = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, MaxRequestBodyBytes: maxRequestBytes,
		// It would refuse a reverse proxy on the same host. A page that rebinds
		// its name to this address still has no token.
		DisableLocalhostProtection: true,
	})
	return http.NewCrossOriginProtection().Handler(d)
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes+1))
	refusal, told := errors.AsType[*problem.Problem](err)
	switch {
	case told:
		refusal.Write(w)
	case err != nil:
		problem.New(http.StatusBadRequest, "the request's body broke off").Write(w)
	case len(body) > maxRequestBytes:
		problem.New(http.StatusRequestEntityTooLarge, "the request is over the limit of %d MiB; pass a large file by its url", maxRequestBytes>>20).Write(w)
	default:
		if request := d.readDirect(r, body); request != nil {
			d.serveDirect(r.Context(), w, r.Header, request)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), requestKey{}, r.Context()))
		r.Body = io.NopCloser(bytes.NewReader(body))
		d.transport.ServeHTTP(w, r)
	}
}

// NewServer returns a server that lists the registry's tools and hands each call to handle.
func NewServer(version string, handle sdk.ToolHandler) *sdk.Server {
	server := sdk.NewServer(Implementation(version), &sdk.ServerOptions{
		Instructions: instructions,
		// The list never changes, so clients need hold no stream open to hear of that.
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	for _, t := range tools() {
		server.AddTool(t.Tool, handle)
	}
	return server
}

// Implementation is how the registry names itself to the other side.
func Implementation(version string) *sdk.Implementation {
	return &sdk.Implementation{Name: "a2a-registry", Title: "Agent registry", Version: version}
}

func (d *door) handle(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	c := &call{header: request.Extra.Header}
	if token := request.Params.GetProgressToken(); token != nil {
		c.progress = startProgress(func(step int, message string) {
			// It fails only when the client has gone, which ends the call too.
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(step), Message: message})
		})
		defer c.progress.stop()
	}
	// The SDK's context outlives the request, and a wait should not.
	return d.run(ctx.Value(requestKey{}).(context.Context), d.tools[request.Params.Name], c, request.Params.Arguments), nil
}
