package mcp

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"a2aregistry/internal/sse"
)

// The SDK opens a session for each request and parses it several times over,
// which costs more than twice what delegating does. So a tool call that is in
// perfect order is answered here. All else, and every refusal, is the SDK's.

// sessionless is the first version in which each request introduces its client.
const sessionless = "2026-07-28"

type directCall struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Meta      struct {
			ProgressToken jsontext.Value          `json:"progressToken"`
			Version       string                  `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities  *sdk.ClientCapabilities `json:"io.modelcontextprotocol/clientCapabilities"`
			Client        jsontext.Value          `json:"io.modelcontextprotocol/clientInfo"`
		} `json:"_meta"`
	} `json:"params"`
}

type directResult struct {
	Meta              map[string]any `json:"_meta,omitempty"`
	ResultType        string         `json:"resultType,omitempty"`
	Content           []any          `json:"content"`
	StructuredContent any            `json:"structuredContent,omitzero"`
	IsError           bool           `json:"isError,omitzero"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type envelope struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Result  *directResult  `json:"result,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  any            `json:"params,omitzero"`
}

// readDirect returns nil unless the request is a plain call of a tool.
func (d *door) readDirect(r *http.Request, body []byte) *directCall {
	var c directCall
	accept := r.Header.Get("Accept")
	if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || r.Header["Last-Event-Id"] != nil ||
		!strings.Contains(accept, "application/json") || !strings.Contains(accept, sse.MediaType) || json.Unmarshal(body, &c) != nil {
		return nil
	}
	if c.JSONRPC != "2.0" || c.Method != "tools/call" || !isID(c.ID) || d.tools[c.Params.Name].Tool == nil {
		return nil
	}
	meta, version := &c.Params.Meta, r.Header.Get("Mcp-Protocol-Version")
	early := meta.Version == "" && slices.Contains([]string{"", "2025-03-26", "2025-06-18", "2025-11-25"}, version)
	introduced := version == sessionless && meta.Version == version && meta.Capabilities != nil && isClient(meta.Client) &&
		r.Header.Get("Mcp-Method") == c.Method && r.Header.Get("Mcp-Name") == c.Params.Name
	if !early && !introduced {
		return nil
	}
	return &c
}

func isID(id jsontext.Value) bool { return id.Kind() == '"' || id.Kind() == '0' }

// isClient reports whether a client names itself properly, or not at all.
func isClient(info jsontext.Value) bool {
	return len(info) == 0 || info.Kind() == '{' && json.Unmarshal(info, new(sdk.Implementation)) == nil
}

// serveDirect answers with JSON, or with a stream once there is progress to report.
func (d *door) serveDirect(ctx context.Context, w http.ResponseWriter, header http.Header, request *directCall) {
	c := &call{header: header}
	var stream *sse.Writer
	send := func(message []byte) {
		_ = stream.Send(func(batch sse.Batch) { batch.Event("message", "", message) }) // it fails only when the client has gone
	}
	if token := request.Params.Meta.ProgressToken; isID(token) {
		c.progress = startProgress(func(step int, message string) {
			if stream == nil {
				stream = sse.New(w, sse.DefaultHeartbeat)
			}
			send(encode(envelope{Method: "notifications/progress", Params: map[string]any{"progressToken": token, "progress": step, "message": message}}))
		})
	}
	defer func() {
		if c.progress.stop(); stream != nil {
			stream.Stop()
		}
	}()
	result := d.run(ctx, d.tools[request.Params.Name], c, request.Params.Arguments)
	c.progress.stop()

	reply := directResult{StructuredContent: result.StructuredContent, IsError: result.IsError}
	for _, content := range result.Content {
		if text, ok := content.(*sdk.TextContent); ok {
			reply.Content = append(reply.Content, textContent{"text", text.Text})
		} else {
			reply.Content = append(reply.Content, content)
		}
	}
	if request.Params.Meta.Version != "" {
		reply.Meta, reply.ResultType = map[string]any{sdk.MetaKeyServerInfo: Implementation(d.Version)}, "complete"
	}
	message := encode(envelope{ID: request.ID, Result: &reply})
	if stream != nil {
		send(message)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(message) // it fails only when the client has gone
}

func encode(message envelope) []byte {
	message.JSONRPC = "2.0"
	encoded, _ := marshal(&message) // all of it has been read or written as JSON before
	return encoded
}
