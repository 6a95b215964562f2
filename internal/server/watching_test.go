package server_test

import (
	"bytes"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"a2aregistry/api/metrics"
	"a2aregistry/internal/server"
	"a2aregistry/internal/testkit"
)

func TestMetricsCountTrafficUnderBoundedLabels(t *testing.T) {
	r := testkit.Start(t)
	agent, alice := r.Add(t, testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices").URL), r.Caller(t, "alice")
	delegate(t, alice, map[string]any{"agent": agent.ID, "text": "hello"})
	for _, path := range []string{"/metrics", "/made-up/path", "/v1/tasks/made-up"} {
		if alice.Get(t.Context(), path, nil) == nil {
			t.Errorf("a caller got %s", path)
		}
	}
	response, err := r.Caller(t, "prometheus", metrics.Group).Open(t.Context(), http.MethodGet, "/metrics", nil, http.Header{"Accept": {"text/plain"}})
	testkit.Must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	for _, want := range []string{
		`registry_requests_total{method="POST",route="/v1/delegate",status="200"} 1`,
		`registry_requests_total{method="GET",route="/v1/tasks/:id",status="404"} 1`,
		`registry_agent_messages_total{agent="` + agent.ID + `"} 1`,
		"registry_agents 1", "registry_accepting_messages 1", "go_goroutines",
	} {
		if !bytes.Contains(page, []byte("\n"+want)) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if bytes.Contains(page, []byte("made-up")) {
		t.Error("a caller's text became a label")
	}
}

func TestATraceContinuesToTheAgent(t *testing.T) {
	const traceID, callerSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	var mu sync.Mutex
	var exported bytes.Buffer
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = exported.ReadFrom(r.Body) // what is missing fails the test below
	}))
	defer collector.Close()
	r := testkit.Start(t, func(c *server.Config) { c.TraceURL = collector.URL + "/v1/traces" })
	publisher := testkit.NewPublisher(t, "Reconciler", "Reconcile supplier invoices")
	request := map[string]string{"agent": r.Add(t, publisher.URL).ID, "text": "confidential"}
	response, err := r.Admin.Open(t.Context(), http.MethodPost, "/v1/delegate", request, http.Header{"Traceparent": {"00-" + traceID + "-" + callerSpan + "-01"}})
	testkit.Must(t, err)
	response.Body.Close()
	testkit.Must(t, r.Admin.Get(t.Context(), "/v1/search?q=confidential", nil))
	r.Stop()

	got, _ := publisher.Received()[0].Params.Get("Traceparent")
	fields := strings.Split(strings.Join(got, ""), "-")
	if len(fields) != 4 || fields[1] != traceID || fields[2] == callerSpan {
		t.Fatalf("the agent got the traceparent %q", got)
	}
	mu.Lock()
	defer mu.Unlock()
	if spans := hex.EncodeToString(exported.Bytes()); !strings.Contains(spans, fields[2]) || !strings.Contains(spans, callerSpan) {
		t.Error("the exported spans do not join the caller's to the agent's")
	}
	if bytes.Contains(exported.Bytes(), []byte("confidential")) {
		t.Error("a span holds a caller's text")
	}
}
