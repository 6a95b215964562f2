package interop

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"a2aregistry/internal/testkit"
	"a2aregistry/internal/testkit/process"
)

// startDemo runs `registry demo`, and returns the variables that it tells its user to export.
func startDemo(t *testing.T, registry string) []string {
	t.Helper()
	output, writer, err := os.Pipe()
	testkit.Must(t, err)
	command := exec.CommandContext(context.WithoutCancel(t.Context()), registry, "demo", "--listen", "127.0.0.1:0")
	command.Stdout, command.Stderr = writer, os.Stderr
	demo, err := process.Start(command)
	testkit.Must(t, err)
	t.Cleanup(func() {
		testkit.Must(t, demo.Stop(syscall.SIGTERM))
		testkit.Must(t, output.Close())
	})
	testkit.Must(t, writer.Close())
	testkit.Must(t, output.SetReadDeadline(time.Now().Add(patience)))

	var tour strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &tour)); lines.Scan(); {
		if variables, ok := strings.CutPrefix(strings.TrimSpace(lines.Text()), "export "); ok {
			return strings.Fields(variables)
		}
	}
	t.Fatalf("the demo named no variables:\n%s", &tour)
	return nil
}

func TestExamplesAndMCPClientAgainstTheDemo(t *testing.T) {
	needSDKs(t)
	registry := buildRegistry(t)
	variables := startDemo(t, registry)
	const (
		python   = "interop/python/.venv-v1/bin/python"
		finding  = "A card's signature is a JWS over its canonical JSON."
		briefing = "# Signed agent cards\n\n- " + finding + "\n"
		lunch    = "ordered lunch over MCP"
	)
	for name, example := range map[string]struct {
		command []string
		want    string
	}{
		"go":             {[]string{"go", "run", "./examples/go"}, finding},
		"python":         {[]string{python, "examples/python/delegate.py"}, "is a JWS over its canonical JSON"},
		"python chain":   {[]string{python, "examples/python/chain.py"}, briefing},
		"typescript":     {[]string{"npm", "start", "--prefix", "examples/typescript"}, finding},
		"curl":           {[]string{"examples/curl/delegate.sh"}, finding},
		"curl chain":     {[]string{"examples/curl/chain.sh"}, briefing},
		"mcp over http":  {[]string{python, "interop/python/mcp_client.py", "http"}, lunch},
		"mcp over stdio": {[]string{python, "interop/python/mcp_client.py", "stdio", registry}, lunch},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := exec.CommandContext(t.Context(), example.command[0], example.command[1:]...)
			command.Dir, command.Env = "..", append(os.Environ(), variables...)
			output, err := command.CombinedOutput()
			if err != nil || !strings.Contains(string(output), example.want) {
				t.Errorf("%s ended with %v, and should have printed %q:\n%s", command, err, example.want, output)
			}
		})
	}
}
