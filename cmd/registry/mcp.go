package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"a2aregistry/api/mcp"
	"a2aregistry/internal/client"
	"a2aregistry/internal/problem"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Offer a registry's MCP tools on standard input and output",
		Long: "Offer a registry's MCP tools on standard input and output, for an assistant that starts its own servers.\n" +
			"Each call goes to the running registry, as the caller whose token is given.",
		Example: "  claude mcp add registry --env REGISTRY_TOKEN=TOKEN -- registry mcp --server https://registry.example.com",
		Args:    needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			// Other commands would use the admin's, with which a model could read anyone's tasks.
			if strings.TrimSpace(a.token) == "" {
				return usagef("an assistant needs a token of its own; make one with `registry token create assistant`, and set REGISTRY_TOKEN")
			}
			transport := &sdk.IOTransport{Reader: io.NopCloser(a.stdin), Writer: unclosed{a.stdout}}
			err := mcp.NewServer(version(), a.relayTool).Run(command.Context(), transport)
			if errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		},
	}
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// relayTool finds the registry anew for each call, so the assistant may start
// before it and outlive its restarts. A failure is a result, which the model
// can pass on to its user.
func (a *app) relayTool(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	c, err := a.client()
	if err != nil {
		return mcp.Failure(err.Error()), nil
	}
	result, err := callTool(ctx, c, request)
	if err != nil {
		return mcp.Failure(err.Error()), nil
	}
	return result, nil
}

func callTool(ctx context.Context, c *client.Client, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	relay := sdk.NewClient(mcp.Implementation(version()), &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, progress *sdk.ProgressNotificationClientRequest) {
			progress.Params.ProgressToken = request.Params.GetProgressToken()
			_ = request.Session.NotifyProgress(ctx, progress.Params) // it fails only when the assistant has gone
		},
	})
	through := &asCaller{client: c}
	session, err := relay.Connect(ctx, &sdk.StreamableClientTransport{
		Endpoint: c.Server + mcp.Path, HTTPClient: &http.Client{Transport: through}, DisableStandaloneSSE: true, MaxRetries: -1,
	}, nil)
	if err != nil {
		return nil, through.explain(err)
	}
	defer session.Close()
	params := &sdk.CallToolParams{Name: request.Params.Name}
	if len(request.Params.Arguments) > 0 {
		params.Arguments = request.Params.Arguments
	}
	if request.Params.GetProgressToken() != nil {
		params.SetProgressToken("relay")
	}
	reply, err := session.CallTool(ctx, params)
	if err != nil {
		err = through.explain(err)
		if _, refused := errors.AsType[*problem.Problem](err); !refused {
			err = fmt.Errorf("%w; the call may have taken effect, so ask the user before you delegate the same work again", err)
		}
		return nil, err
	}
	result := &sdk.CallToolResult{Content: reply.Content, IsError: reply.IsError}
	// The SDK has rounded the structure's large integers. The text is the same JSON, exact.
	if reply.StructuredContent != nil && len(reply.Content) > 0 {
		if text, ok := reply.Content[0].(*sdk.TextContent); ok {
			result.StructuredContent = json.RawMessage(text.Text)
		}
	}
	return result, nil
}

// asCaller sends the SDK's requests as every command sends its own.
type asCaller struct {
	client *client.Client
	// failure is in plainer words than what the SDK makes of it.
	failure atomic.Pointer[error]
}

func (t *asCaller) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		body, _ = io.ReadAll(r.Body) // it is in memory
	}
	response, err := t.client.Open(r.Context(), r.Method, mcp.Path, body, r.Header)
	t.failure.Store(&err)
	return response, err
}

func (t *asCaller) explain(err error) error {
	if failure := t.failure.Load(); failure != nil && *failure != nil {
		return *failure
	}
	return err
}
