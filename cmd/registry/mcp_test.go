package main

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
)

// startMCP runs the command on pipes, and returns a function that calls its tools.
func startMCP(t *testing.T, onProgress func(), args ...string) func(tool, arguments string) (string, bool) {
	stdin, requests := io.Pipe()
	replies, stdout := io.Pipe()
	a := &app{stdin: stdin, stdout: stdout, stderr: t.Output(), getenv: func(string) string { return "" }}
	exited := make(chan int)
	go func() { exited <- a.run(context.Background(), append([]string{"mcp"}, args...)) }()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { onProgress() },
	}).Connect(t.Context(), &sdk.IOTransport{Reader: replies, Writer: requests}, nil)
	testkit.Must(t, err)
	t.Cleanup(func() {
		session.Close()
		if code := <-exited; code != 0 {
			t.Errorf("it exited with %d when its input ended", code)
		}
	})
	return func(tool, arguments string) (string, bool) {
		params := &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
		params.SetProgressToken(1)
		result, err := session.CallTool(t.Context(), params)
		testkit.Must(t, err)
		if result.IsError == (result.StructuredContent != nil) {
			t.Errorf("a result has a structure unless it is a failure; got %+v", result)
		}
		return result.Content[0].(*sdk.TextContent).Text, result.IsError
	}
}

func TestMCPRelaysCallsAndProgressAndOutlivesTheRegistry(t *testing.T) {
	r, p := testkit.Start(t), testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices")
	r.Add(t, p.URL)
	call := startMCP(t, p.Release, "--server", r.URL, "--token", r.Token(t, "assistant"))

	done, _ := call("delegate", `{"text":"slow","query":"reconcile supplier invoices","data":{"id":9007199254740993},"waitSeconds":120}`)
	if gjson.Get(done, "state").Str != "completed" {
		t.Fatalf("got %s", done)
	}
	var timeline json.RawMessage
	testkit.Must(t, r.Admin.Get(t.Context(), "/v1/tasks/"+gjson.Get(done, "taskId").Str+"/events", &timeline))
	if !strings.Contains(string(timeline), "9007199254740993") {
		t.Errorf("the relay changed a large integer: %s", timeline)
	}
	read := `{"taskId":` + gjson.Get(done, "taskId").Raw + `}`
	r.Stop()
	if text, failed := call("get_task", read); !failed || !strings.HasPrefix(text, "no reply from the registry at "+r.URL) {
		t.Errorf("with the registry down, got %s", text)
	}
	r.Restart(t)
	if text, failed := call("get_task", read); failed {
		t.Errorf("after a restart, got %s", text)
	}
}

func TestMCPTellsTheModelWhyTheRegistryRefusedItsToken(t *testing.T) {
	call := startMCP(t, nil, "--server", testkit.Start(t).URL, "--token", "wrong")
	if text, failed := call("search_agents", `{}`); !failed || !strings.Contains(text, "token") {
		t.Errorf("got %s", text)
	}
}

func TestMCPDoesNotFallBackOnTheAdminToken(t *testing.T) {
	runCLI(t, map[string]string{"REGISTRY_ADMIN_TOKEN": testkit.AdminToken}, "", "mcp").want(t, exitUsage, "a token of its own")
}
