package interop

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"a2aregistry/internal/testkit"
)

// The bindings, as cards name them.
const (
	jsonRPC  = "JSONRPC"
	httpJSON = "HTTP+JSON"
	gRPC     = "GRPC"
)

// patience only keeps a broken test from hanging, and says nothing of speed.
const patience = time.Minute

type object = map[string]any

// peer is a client and an agent on one SDK.
type peer struct {
	name string
	// legacy is true for A2A 0.3.
	legacy bool
	// URL and GRPC are where its agent listens.
	URL, GRPC string
	perform   func(context.Context, order) iter.Seq2[json.RawMessage, error]
}

// order asks a peer for one A2A method, or to Resolve or Publish a card. Its
// parameters and results are A2A 1.0 JSON.
type order struct {
	Method string `json:"method"`
	To     target `json:"to"`
	Params object `json:"params"`
}

// target says whom a client calls, and how. Keys is the key set that must have signed the card.
type target struct {
	URL     string `json:"url"`
	Binding string `json:"binding"`
	Token   string `json:"token"`
	Keys    string `json:"keys"`
}

// sdkError is an error as an SDK reported it. Kind is the SDK's name for it.
type sdkError struct{ Kind, Text string }

func (e *sdkError) Error() string { return e.Kind + ": " + e.Text }

func (p *peer) bindings() []string {
	if p.legacy {
		return []string{jsonRPC}
	}
	return []string{jsonRPC, httpJSON, gRPC}
}

// dropsArrays reports a fault of the Go SDK: over gRPC it reads any data part
// that is not an object as {}.
func (p *peer) dropsArrays(binding string) bool { return p.name == "go" && binding == gRPC }

// collect carries out an order, and returns all its results.
func (p *peer) collect(ctx context.Context, o order) ([]gjson.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var results []gjson.Result
	for result, err := range p.perform(ctx, o) {
		if err != nil {
			return results, err
		}
		results = append(results, gjson.ParseBytes(result))
	}
	return results, nil
}

func startPeers(t *testing.T) []*peer {
	t.Helper()
	v1 := startProcess(t, "python", ".venv-v1/bin/python", "-m", "v1")
	v03 := startProcess(t, "python", ".venv-v03/bin/python", "-m", "v03")
	js := startProcess(t, "typescript", "node", "dist/peer.js")
	return []*peer{
		startGoPeer(t),
		v1(&peer{name: "python"}),
		v03(&peer{name: "python0.3", legacy: true}),
		js(&peer{name: "javascript"}),
	}
}

// startProcess starts a peer's process, and returns a function that waits until it listens.
// The process ends when its standard input closes, so it cannot outlive the test.
func startProcess(t *testing.T, dir, program string, args ...string) func(*peer) *peer {
	t.Helper()
	var log bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr, command.WaitDelay = dir, &log, 5*time.Second
	input, err := command.StdinPipe()
	testkit.Must(t, err)
	command.Cancel = input.Close
	output, err := command.StdoutPipe()
	testkit.Must(t, err)
	if err := command.Start(); err != nil {
		t.Fatalf("%v; run .ci/interop to install the SDKs", err)
	}
	t.Cleanup(func() {
		_ = command.Wait() // it reports the end of the test's context
		if t.Failed() && log.Len() > 0 {
			t.Logf("%s wrote:\n%s", command, &log)
		}
	})
	return func(p *peer) *peer {
		if err := json.NewDecoder(output).Decode(p); err != nil {
			t.Fatalf("%s did not start: %v", p.name, err)
		}
		p.perform = p.post
		return p
	}
}

// post sends an order to a peer's process, which answers with a line per result.
func (p *peer) post(ctx context.Context, o order) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+"/order", bytes.NewReader(encode(o)))
		if err != nil {
			yield(nil, err)
			return
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			yield(nil, err)
			return
		}
		defer response.Body.Close()
		for lines := json.NewDecoder(response.Body); ; {
			var line struct {
				Result json.RawMessage
				Error  *sdkError
			}
			err := lines.Decode(&line)
			if line.Error != nil {
				err = line.Error
			}
			if errors.Is(err, io.EOF) || !yield(line.Result, err) || err != nil {
				return
			}
		}
	}
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func needSDKs(t *testing.T) {
	t.Helper()
	if os.Getenv("TEST_INTEROP") != "1" {
		t.Skip("needs Python and Node.js: run .ci/interop")
	}
}
